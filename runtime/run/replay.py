"""Deterministic replay: moves a loaded sink to any step, from the nearest checkpoint."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from runtime.arguments import require, require_named
from runtime.device.history import History
from runtime.device.memory import Slot
from runtime.device.model import RuntimeModel
from runtime.device.past import Past
from runtime.device.queues import DeviceQueue
from runtime.device.scheduler import TaskFailedError
from runtime.device.state import DeviceState, Observer
from runtime.device.stream import NoPickError
from runtime.errors import InputError, NotInPoolError, OutOfRangeError
from runtime.graph.dims import with_defaults_named
from runtime.graph.types import Value
from runtime.limits import max_history_steps
from runtime.run.checkpoints import Checkpoints
from runtime.run.choices import Choices
from runtime.run.execution import Execution, Progress, history_notice, reason_for
from runtime.run.executions import Beginning, Recipe, still_needed
from runtime.run.failures import task_sources, with_input_advice
from runtime.run.inputs import complete_inputs, paced
from runtime.run.state import (
    Choice,
    Failure,
    PendingBranch,
    Status,
)
from runtime.sink.sink import Sink

# Long moves go in slices of about this length, between which progress is reported.
_SLICE_SECONDS = 0.02
# A slice of cheap tasks may run into heavy ones, so slices stay short in steps too.
_FIRST_SLICE, _LONGEST_SLICE = 8, 4096


class _UnreadResults(Observer):
    """While `slots` is set: keeps the pooled results that their own writer frees."""

    def __init__(self, sink: Sink) -> None:
        self._tasks = sink.tasks
        self.slots: dict[str, Slot] | None = None

    def watches(self, index: int) -> bool:
        task = self._tasks[index]
        return bool(task.frees) and not set(task.frees).isdisjoint(task.writes)

    def after(self, index: int, device: DeviceState) -> None:
        if self.slots is not None:
            self.slots.update(device.slots)


class Replay(Execution):
    """The moving part of a `Run`: the loaded model, its history, checkpoints and forced choices."""

    def __init__(
        self,
        sink: Sink,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        seed: int = 0,
        host_interval_us: float | None = None,
        choices: Sequence[Choice] = (),
        draws: Mapping[int, int] | None = None,
        observers: Sequence[Observer] = (),
        idle: Container[int] = (),
    ) -> None:
        require("sink", sink, Sink)
        require_named("inputs", inputs, "arrays")
        if sink.recording:
            problem = "flight-recorder dumps say where a real job stood, and hold no program to run"
            raise InputError(f"Sink {sink.name!r}", problem, "Check it, or inspect it.")
        if host_interval_us is not None:
            sink = replace(sink, queues=paced(sink.queues, host_interval_us))
        self.sink = sink
        self.seed = seed
        self.input_names, self.output_names = sink.inputs, sink.outputs
        self.has_unread_arrays = sink.has_unread_arrays
        self._unread = _UnreadResults(sink)
        try:
            self.model = RuntimeModel(sink, [self._unread, *observers], idle=idle)
        except InputError as error:
            raise with_defaults_named(error, sink.default_dims) from None
        self.device = self.model.state
        self.earlier_executions = 0
        self._recipes: list[Recipe[Beginning]] = []
        self._begin(inputs, draws)
        self._choose(choices)

    def restart(self, inputs: Mapping[str, ArrayLike] | None = None) -> None:
        """Begin the next execution on the same loaded model. Variables keep their values."""
        require_named("inputs", inputs, "arrays")
        recipes = still_needed(self.recipes(), self._held(self.variables))
        self._begin(inputs)
        self._recipes = recipes
        self.earlier_executions += 1

    def _held(self, names: Iterable[str]) -> Iterator[Value]:
        """The values of those that have not gone back to the pool."""
        for name in names:
            with suppress(NotInPoolError):
                yield self.device.value(name)

    @cached_property
    def variables(self) -> set[str]:
        """The tensors that have a first value, and that tasks may change."""
        sink = self.sink
        loaded = (name for name, tensor in sink.tensors.items() if tensor.value is not None)
        return {name for name in loaded if not sink.layout.is_constant(name)}

    def recipes(self) -> list[Recipe[Beginning]]:
        """The earlier executions that are kept, then this one up to its position."""
        first = self._checkpoints.first
        own = Recipe(
            number=self.earlier_executions + 1,
            inputs=self.inputs,
            state=(first, self.choices),
            nbytes=first.nbytes,
            steps=self.position - bool(self.failure),
        )
        return [*self._recipes, own]

    def begin_as(self, recipe: Recipe[Beginning]) -> None:
        """Stand at the start of an execution of another run of this sink."""
        snapshot, choices = recipe.state
        self._begin(recipe.inputs)
        self.model.restore(snapshot)
        self._checkpoints = Checkpoints(self.model)
        self._choose(choices)

    def _begin(
        self, inputs: Mapping[str, ArrayLike] | None, draws: Mapping[int, int] | None = None
    ) -> None:
        self.inputs, notices = complete_inputs(self.sink, inputs or {})
        self._load_notices = [*self.sink.all_notices, *notices]
        self.model.begin(self.inputs, draws)
        self.position = 0
        self.failure = None
        # Runs ahead of `position` after a move back.
        self.history = History()
        self._choose(())
        # How often each random kernel had run when this execution began.
        self.first_draws = dict(self.device.draws)
        self._checkpoints = Checkpoints(self.model)

    def close(self) -> None:
        """Unload the model and free its device memory."""
        self.model.unload()
        self._checkpoints.drop_after(-1)

    @property
    def status(self) -> Status:
        if self.failure:
            return "failed"
        if self.device.ready_lanes():
            return "paused"
        return "deadlocked" if max(self.device.cursors, default=-1) >= 0 else "finished"

    @property
    def choices(self) -> list[Choice]:
        return self._choices.all

    @property
    def pending_branch(self) -> PendingBranch | None:
        index = self.next_task if self.sink.has_unknowns else None
        if index is None or not self.device.needs_pick(index):
            return None
        return PendingBranch(task=index, options=self.sink.tasks[index].branches)

    @property
    def furthest(self) -> int:
        return len(self.history)

    @property
    def last_task(self) -> int | None:
        return self.history.tasks[self.position - 1] if self.position else None

    @property
    def next_task(self) -> int | None:
        lane = self._next_lane()
        return None if lane is None else self.device.cursors[lane]

    @property
    def blocked_tasks(self) -> list[int]:
        return self.device.blocked_tasks

    def past(self, *, with_failure: bool = True) -> Past:
        """The steps so far. A task that failed is a step, but has had no effect."""
        steps = self.position - bool(self.failure and not with_failure)
        return Past(self.history, steps, len(self.sink.tasks))

    def past_until(self, step: int) -> Past:
        """The first steps of its history, which may go beyond its position."""
        return Past(self.history, step, len(self.sink.tasks))

    def slot_after(self, step: int, name: str, progress: Progress | None) -> Value | None:
        """Move to `step`, and give the pooled tensor's value, even if that step frees it."""
        self.seek(step - 1, progress=progress)
        unfreed: dict[str, Slot] = {}
        self._unread.slots = unfreed
        try:
            self._advance(step - self.position)
        finally:
            self._unread.slots = None
        slot = {**unfreed, **self.device.slots}.get(name)
        return slot.value if slot else None

    @property
    def queues(self) -> Mapping[str, DeviceQueue]:
        return self.device.queues

    def step_stream(self, stream: int) -> None:
        """Complete the next task of `stream`, whatever the seed says. Going back replays that."""
        lane = self._ready_lane(stream)
        if self.failure or lane is None:
            raise InputError(f"Stream {stream}", "it cannot move now", "Step one that is ready.")
        if lane != self._next_lane():
            self._diverge(Choice(self.position, stream))
        self.step()

    def take_branch(self, branch: int) -> None:
        """Complete the next task, a switch on an unknown value, by taking `branch`."""
        index = self.next_task
        task = None if index is None else self.sink.tasks[index]
        is_open = task and any(self.device.is_unknown(name) for name in task.reads)
        if task is None or not is_open or not (options := task.branches):
            problem = "the next task is no switch on an unknown value"
            raise InputError(f"Branch {branch}", problem, "Continue until the run asks for one.")
        if not 0 <= branch < len(options):
            listed = ", ".join(f"{number} for {option}" for number, option in enumerate(options))
            raise InputError(f"Branch {branch}", "the switch has no such way", f"Give {listed}.")
        self._diverge(
            Choice(self.position, task.stream), Choice(self.position, task.stream, 0, branch)
        )
        self.step()

    def _diverge(self, *choices: Choice) -> None:
        """Replace the choices from this step on, and drop the history after it."""
        if self.is_at_history_limit:
            raise InputError(f"Step {self.position + 1}", "it is past the limit", history_notice())
        self._choose([*self._choices.before(self.position, self.device.picks_used), *choices])
        self.history.truncate(self.position)
        self._checkpoints.drop_after(self.position)

    def _choose(self, choices: Sequence[Choice]) -> None:
        self._choices = Choices(choices)
        self.model.set_picks(self._choices.branches())

    def slices(self, target: int, *, skip_to: int | None = None) -> Iterator[None]:
        """Advance to `target`, yielding after each short slice of work.

        With `skip_to`, begin at the last checkpoint up to that step, unless the run is nearer.
        """
        if skip_to is not None:
            nearest = self._checkpoints.latest(skip_to)
            if skip_to < self.position or nearest > self.position:
                self._checkpoints.restore(nearest)
                self.position, self.failure = nearest, None
        target, length = min(target, max_history_steps()), _FIRST_SLICE
        while self.position < target and not self.failure:
            wanted, began = min(length, target - self.position), perf_counter()
            taken = self._advance(wanted)
            seconds = perf_counter() - began
            if taken < wanted or self.failure:
                return
            self._checkpoints.passed(self.position, seconds)
            yield
            fitting = int(length * _SLICE_SECONDS / max(seconds, 1e-6))
            length = max(1, min(fitting, 2 * length, _LONGEST_SLICE))

    def _next_lane(self) -> int | None:
        if self.failure:
            return None
        forced, _ = self._forced(1)
        if forced is not None:
            return forced
        return self.device.next_lane(self.seed, self.position)

    def _forced(self, count: int) -> tuple[int | None, int]:
        """The lane that a choice forces now, if it can move, and for how many steps that holds."""
        chosen, count = self._choices.turn_at(self.position, count)
        if chosen is None:
            return None, count
        lane = self._ready_lane(chosen)
        return lane, 1 if lane is None else count

    def _ready_lane(self, stream: int) -> int | None:
        tasks = self.sink.stream_tasks.get(stream)
        lane = self.sink.lanes[tasks[0]] if tasks else None
        return lane if lane in self.device.ready_lanes() else None

    def _move(self, target: int, progress: Progress | None) -> None:
        for _ in self.slices(target, skip_to=target):
            if progress and self.position < target:
                progress(self.position)

    def _advance(self, count: int) -> int:
        start = self.position
        while not self.failure and self.position < start + count:
            lane, length = self._forced(start + count - self.position)
            log = History()
            failed = None
            try:
                self.model.advance(length, log, seed=self.seed, step=self.position, lane=lane)
            except TaskFailedError as error:
                if isinstance(error.__cause__, NoPickError):
                    log.truncate(len(log) - 1)
                else:
                    failed = error
            if not log:
                break
            self.history.extend(log, skip=len(self.history) - self.position)
            self.position += len(log)
            if failed:
                self.failure = self._describe(failed)
        return self.position - start

    def _describe(self, error: TaskFailedError) -> Failure:
        task, cause = self.sink.tasks[error.task], error.__cause__
        failure = Failure(
            task=error.task,
            stream=task.stream,
            op=task.op_type,
            message=f"{self.sink.task_place(error.task)} failed: {reason_for(cause)}",
            out_of_range=isinstance(cause, OutOfRangeError | IndexError),
        )
        if task.is_unsupported or isinstance(cause, NotInPoolError):
            return failure
        ran = np.unique(self.past().tasks).tolist() if self.inputs.generated else []
        return with_input_advice(
            failure, cause, self.inputs, task_sources(self.sink, error.task, ran)
        )
