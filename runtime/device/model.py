"""A sink loaded onto the simulated device."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from runtime.device import task_types  # noqa: F401 - fills the factory
from runtime.device.context import ModelContext
from runtime.device.control import ControlState
from runtime.device.dynamic_kernel import DynamicLaunch
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.labels import Label, LabelManager
from runtime.device.memory import DeviceMemory, MemorySnapshot
from runtime.device.queues import DeviceQueue, QueueSnapshot
from runtime.device.scheduler import Scheduler
from runtime.device.stream import Command, Stream
from runtime.device.unknown import UnknownValues
from runtime.errors import OperandError
from runtime.gc_pause import gc_paused
from runtime.graph.types import Array
from runtime.sink.sink import Sink


@dataclass(frozen=True, slots=True)
class Snapshot:
    """All of the device that a step can change."""

    memory: MemorySnapshot
    control: ControlState
    queues: dict[str, QueueSnapshot]
    unknown: UnknownValues
    draws: Counter[int]
    dynamic_launches: dict[int, DynamicLaunch]

    @property
    def nbytes(self) -> int:
        flags = sum(flags.nbytes for flags in self.unknown.flags.values())
        queues = sum(queue.nbytes for queue in self.queues.values())
        return self.memory.nbytes + flags + queues + 8 * len(self.control.set_at)


class RuntimeModel:
    """Loading creates the streams, events, labels and tasks, then distributes each task."""

    @gc_paused()
    def __init__(self, sink: Sink, watch: "Watch | None" = None) -> None:
        self.sink = sink
        self.context = context = _create_resources(sink)
        self.memory, self.control = context.memory, context.control
        self.streams = list(context.streams.values())
        self.unknown = UnknownValues(sink)
        self.tasks: list[Task[Any]] = []
        for index, info in enumerate(sink.tasks):
            try:
                self.tasks.append(TASK_FACTORY.create(context, info, index))
                self._distribute(self.tasks[-1], watch)
            except OperandError as error:
                raise error.at(sink.task_place(index)) from None
        costs = [sink.kernels.cost_us(index) for index in range(len(sink.tasks))]
        self.scheduler = Scheduler(self.streams, self.control, costs)
        self._has_run = False

    def begin(self, inputs: Mapping[str, Array]) -> None:
        """Submit the model: write the inputs, clear the events, and start the head streams."""
        if self._has_run:
            self.memory.poison_temporaries()
            self.context.dynamic_launches.clear()
            inputs = {**self._defaults(), **inputs}
        self._has_run = True
        self.unknown.reset()
        self.control.reset(self.streams, len(self.context.events))
        for name in self.sink.inputs:
            if name in inputs:
                # A slot takes the array over, and the caller may change its own.
                is_static = self.sink.tensors[name].type.is_static
                try:
                    self.memory.store(name, inputs[name] if is_static else inputs[name].copy())
                except OperandError as error:
                    raise error.at(f"Input {name!r}") from None
        for queue in self.context.queues.values():
            queue.reset(inputs)

    def unload(self) -> None:
        for task in self.tasks:
            task.release()
        for queue in self.context.queues.values():
            queue.free()
        for stream in self.streams:
            stream.commands.clear()
        self.tasks.clear()
        self.scheduler.release()
        self.memory.unload()

    def snapshot(self, *, at_start: bool = False) -> Snapshot:
        return Snapshot(
            self.memory.snapshot(at_start=at_start),
            self.control.copy(),
            {name: queue.snapshot() for name, queue in self.context.queues.items()},
            self.unknown.copy(),
            self.context.draws.copy(),
            self.context.dynamic_launches.copy(),
        )

    def restore(self, snapshot: Snapshot) -> None:
        self.memory.restore(snapshot.memory)
        self.control.restore(snapshot.control)
        for name, queue in self.context.queues.items():
            queue.restore(snapshot.queues[name])
        self.unknown.restore(snapshot.unknown)
        self.context.draws.clear()
        self.context.draws.update(snapshot.draws)
        self.context.dynamic_launches.clear()
        self.context.dynamic_launches.update(snapshot.dynamic_launches)

    def _defaults(self) -> dict[str, Array]:
        """What the last execution was given must not stand in for an input that is left out."""
        sink = self.sink
        values = ((name, sink.tensors[name].value) for name in sink.inputs)
        return {
            name: value
            for name, value in values
            if value is not None and not sink.writers.of(name)[0]
        }

    def _distribute(self, task: Task[Any], watch: "Watch | None") -> None:
        task.distribute()
        commands = task.stream.commands
        commands[-1] = self.unknown.guard(task.info, commands[-1], self.context)
        if watch:
            commands[-1] = watch(self, task.index, commands[-1])
        if task.info.frees:
            commands[-1] = self._then_free(commands[-1], task.info.frees)

    def _then_free(self, command: Command, names: tuple[str, ...]) -> Command:
        def effect(time: float) -> int:
            outcome = command.apply(time)
            for name in names:
                self.memory.free(name)
            return outcome

        return command.with_effect(effect)


# Gets each task's index and command as it is distributed, and gives the command to use.
Watch: TypeAlias = Callable[[RuntimeModel, int, Command], Command]


def _create_resources(sink: Sink) -> ModelContext:
    memory = DeviceMemory(sink)
    streams = {
        stream_id: Stream(stream_id, lane, stream_id in sink.wait_active, tasks)
        for lane, (stream_id, tasks) in enumerate(sink.stream_tasks.items())
    }
    queues = {name: DeviceQueue(name, spec, memory) for name, spec in sink.queues.items()}
    for queue in queues.values():
        queue.create()
    return ModelContext(
        sink=sink,
        memory=memory,
        control=ControlState(),
        label_manager=LabelManager(memory, sink.graph_id),
        streams=streams,
        labels={
            label: Label(label, streams[sink.tasks[task].stream], task)
            for label, task in sink.label_tasks.items()
        },
        events={event: position for position, event in enumerate(sink.event_tasks)},
        queues=queues,
    )
