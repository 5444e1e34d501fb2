"""A sink loaded onto the simulated device."""

from collections.abc import Collection, Container, Mapping, Sequence
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from runtime.device.channel import CHANNEL_KINDS
from runtime.device.context import ModelContext
from runtime.device.control import DORMANT, ControlState, first_task
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.labels import Label, LabelManager
from runtime.device.memory import DeviceMemory
from runtime.device.scheduler import Scheduler
from runtime.device.snapshots import Part, Role, Snapshot, StateList
from runtime.device.state import DeviceState, Observer
from runtime.device.stream import Command, Stream, do_nothing
from runtime.device.unknown import UnknownValues
from runtime.errors import OperandError
from runtime.gc_pause import gc_paused
from runtime.graph.types import Array
from runtime.sink.channels import Channel
from runtime.sink.info import TaskInfo
from runtime.sink.sink import Sink


class RuntimeModel:
    """Loading creates the streams, channels, labels and tasks, then distributes each task.

    Waits on the channel `unblocked` always pass, for a trial of how far a run would get.
    The kernels in `idle` take their time but compute nothing, for a check that needs no result.
    """

    @gc_paused()
    def __init__(
        self,
        sink: Sink,
        observers: Sequence[Observer] = (),
        unblocked: Channel | None = None,
        idle: Container[int] = (),
    ) -> None:
        self.sink = sink
        self._context = context = _create_resources(sink)
        self._observers, self._unblocked = observers, unblocked
        self._idle = idle
        of_channels = [part for kind in context.channels.values() for part in kind.state()]
        self._channel_state = StateList(of_channels)
        self._at_load = self._channel_state.snapshot(compact=True)
        self._state = StateList([
            *of_channels,
            *context.memory.state(),
            *context.unknown.state(),
            Part(context.draws, "data"),
            Part(context.dynamic_launches, "report"),
        ])  # fmt: skip
        self.tasks: list[Task[Any]] = []
        for index, info in enumerate(sink.tasks):
            try:
                self.tasks.append(TASK_FACTORY.create(context, info, index))
                self._distribute(self.tasks[-1])
            except OperandError as error:
                raise error.at(sink.task_place(index)) from None
        woken = {n: kind.woken for n, kind in context.channels.items() if kind.woken is not None}
        self._scheduler = Scheduler(sink, list(context.streams.values()), context.control, woken)
        for stream in context.streams.values():
            stream.commands.clear()
        self.advance = self._scheduler.advance
        self.state = DeviceState(context, self._scheduler)
        self._has_run = False

    def begin(self, inputs: Mapping[str, Array], draws: Mapping[int, int] | None = None) -> None:
        """Submit the model: write the inputs, clear the channels, and start the head streams."""
        context = self._context
        if self._has_run:
            context.memory.poison_temporaries()
            context.dynamic_launches.clear()
            self._channel_state.restore(self._at_load)
            inputs = {**self._defaults(), **inputs}
        self._has_run = True
        context.draws.update(draws or {})
        context.unknown.reset()
        for name in self.sink.inputs:
            if name in inputs:
                # A slot takes the array over, and the caller may change its own.
                is_static = self.sink.tensors[name].type.is_static
                try:
                    context.memory.store(name, inputs[name] if is_static else inputs[name].copy())
                except OperandError as error:
                    raise error.at(f"Input {name!r}") from None
        for kind in context.channels.values():
            kind.begin(inputs)

    def set_picks(self, picks: dict[int, list[int]], *, afresh: bool = False) -> None:
        """By stream: the branches of its switches on unknown values, from the start or from now."""
        self._context.unknown.picks = picks
        if afresh:
            self._context.unknown.picks_used.clear()

    def overwrite(self, name: str, value: Array) -> None:
        """Change a tensor between two steps. A replay knows nothing of that."""
        self._context.memory.store(name, value)

    def release_tasks(self) -> None:
        """No step can follow, but the state can still be read."""
        for task in self.tasks:
            task.release()
        self.tasks.clear()
        self._scheduler.release()

    def unload(self) -> None:
        self.release_tasks()
        for kind in self._context.channels.values():
            kind.unload()
        self._context.dynamic_kernels.clear()
        self._state = self._channel_state = StateList(())
        self._context.memory.unload()

    @property
    def snapshot_bytes(self) -> int:
        return self._state.nbytes

    def snapshot(self, *, compact: bool = False) -> Snapshot:
        return self._state.snapshot(compact=compact)

    def restore(self, snapshot: Snapshot) -> None:
        self._state.restore(snapshot)

    def state_keys(self, roles: Collection[Role], channels: Collection[Channel] = ()) -> list[Any]:
        return self._state.keys(roles, channels)

    def _defaults(self) -> dict[str, Array]:
        """What the last execution was given must not stand in for an input that is left out."""
        sink = self.sink
        values = ((name, sink.tensors[name].value) for name in sink.inputs)
        return {
            name: value
            for name, value in values
            if value is not None and not sink.writers.of(name)[0]
        }

    def _distribute(self, task: Task[Any]) -> None:
        info, context = task.info, self._context
        has_no_values = not context.memory.holds_values and info.writes and not info.channels
        if has_no_values or task.index in self._idle:
            task.stream.append(Command(launch=do_nothing))
        else:
            task.distribute()
        command = context.unknown.guard(info, task.stream.commands[-1])
        if command.gate:
            command = self._gated(info, command)
        for observer in self._observers:
            if observer.watches(task.index):
                command = command.wrapped(_Observed(command, observer, task.index, self))
        if info.frees:
            command = command.wrapped(_ThenFree(command, context.memory, info.frees))
        task.stream.commands[-1] = command

    def _gated(self, info: TaskInfo, command: Command) -> Command:
        if not (channels := info.waits_on):
            problem = "it can block, but declares no channel that it waits on"
            raise OperandError(problem, f"Give {type(info).__name__} a `waits_on`.")
        return replace(command, gate=None) if self._unblocked in channels else command


class _Observed(Struct):
    command: Command
    observer: Observer
    index: int
    model: RuntimeModel

    def __call__(self, time: float = 0.0) -> int:
        self.observer.before(self.index, self.model.state)
        outcome = self.command.apply(time)
        self.observer.after(self.index, self.model.state)
        return outcome


class _ThenFree(Struct):
    command: Command
    memory: DeviceMemory
    names: tuple[str, ...]

    def __call__(self, time: float = 0.0) -> int:
        outcome = self.command.apply(time)
        for name in self.names:
            self.memory.free(name)
        return outcome


@cache
def _register_kinds() -> None:
    for name in "runtime.device.channels", "runtime.device.task_types":
        for module in iter_modules(import_module(name).__path__):
            import_module(f"{name}.{module.name}")


def _create_resources(sink: Sink) -> ModelContext:
    _register_kinds()
    memory = DeviceMemory(sink)
    streams = {
        stream_id: Stream(stream_id, lane, stream_id in sink.wait_active, tasks)
        for lane, (stream_id, tasks) in enumerate(sink.stream_tasks.items())
    }
    cursors = [DORMANT if s.wait_active else first_task(s) for s in streams.values()]
    control = ControlState(cursors, [0.0] * len(cursors))
    return ModelContext(
        sink=sink,
        memory=memory,
        control=control,
        label_manager=LabelManager(memory, sink.graph_id),
        streams=streams,
        labels={
            label: Label(label, streams[sink.tasks[task].stream], task)
            for label, task in sink.label_tasks.items()
        },
        channels={name: kind(sink, memory, control) for name, kind in CHANNEL_KINDS.items()},
        unknown=UnknownValues(sink, memory),
    )
