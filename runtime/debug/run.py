"""One execution of a sink, which can be moved to any step."""

from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Self, TypeAlias

from numpy.typing import ArrayLike

from runtime.debug import inspection, tensors
from runtime.debug.checkpoints import Checkpoints
from runtime.debug.feed import complete_inputs
from runtime.debug.views import Failure, RunState, Status, TensorState
from runtime.device.history import History
from runtime.device.model import RuntimeModel
from runtime.device.scheduler import TaskFailedError
from runtime.errors import OperandError
from runtime.graph.inputs import feed_names
from runtime.graph.types import Array
from runtime.tasks.sink import Sink

DEFAULT_MAX_STEPS = 10_000_000
Progress: TypeAlias = Callable[[int], object]

# Long moves go in slices of about this length, between which progress is reported.
_SLICE_SECONDS = 0.02
# A slice of cheap tasks may run into heavy ones, so slices stay short in steps too.
_LONGEST_SLICE = 4096


class Run:
    """A loaded sink at some step. Its state follows from the sink, inputs, seed and position.

    Seed 0 completes tasks in order of simulated time; other seeds pick other legal orders.
    Missing inputs are generated, and `notices` says so.
    """

    def __init__(
        self, sink: Sink, inputs: Mapping[str, ArrayLike] | None = None, *, seed: int = 0
    ) -> None:
        self.sink = sink
        self.seed = seed
        self.model = RuntimeModel(sink)
        self.restart(inputs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def restart(self, inputs: Mapping[str, ArrayLike] | None = None) -> None:
        """Begin the next execution on the same loaded model. Variables keep their values."""
        self.inputs, notices = complete_inputs(self.sink, inputs or {})
        self.notices = [*self.sink.notices, *notices]
        self.model.begin(self.inputs)
        self.position = 0
        self.failure: Failure | None = None
        # Runs ahead of `position` after a move back.
        self.history = History()
        self._checkpoints = Checkpoints(self.model)

    def close(self) -> None:
        """Unload the model and free its device memory."""
        self.model.unload()

    @property
    def status(self) -> Status:
        if self.failure:
            return "failed"
        if self.model.scheduler.ready_lanes():
            return "paused"
        return "deadlocked" if max(self.model.control.cursors, default=-1) >= 0 else "finished"

    def step(self, count: int = 1, *, progress: Progress | None = None) -> None:
        """Complete `count` tasks; a negative count goes back."""
        self.seek(self.position + count, progress=progress)

    def seek(self, step: int, *, progress: Progress | None = None) -> None:
        """Go to the state after `step` steps, or to the end if that comes first.

        `progress` gets the position now and then. If it raises, the run stays valid there.
        """
        self._move(min(step, len(self.history) + DEFAULT_MAX_STEPS), progress)

    def resume(
        self, *, max_steps: int = DEFAULT_MAX_STEPS, progress: Progress | None = None
    ) -> None:
        """Run to the end, or pause after `max_steps` more steps."""
        self._move(self.position + max_steps, progress)

    def state(self, most: int | None = None) -> RunState:
        """Streams, labels, events and queues now. `most` keeps only the busiest of each."""
        return inspection.run_state(self, most)

    def tensor(self, name: str) -> Array:
        """A copy of the tensor's bytes as they are now, whatever they hold."""
        return tensors.value_of(self.model, name)

    def tensor_state(self, name: str) -> TensorState:
        return tensors.tensor_state(self, name)

    def outputs(self) -> dict[str, Array]:
        """The outputs in the graph's order, then what the host has drained from queues."""
        outputs = {name: self.tensor(name) for name in self.sink.outputs}
        for name, queue in self.model.context.queues.items():
            if queue.spec.drain:
                outputs.update(zip(feed_names(name, queue.spec), queue.drained(), strict=True))
        return outputs

    def _move(self, target: int, progress: Progress | None) -> None:
        target = max(target, 0)
        nearest = self._checkpoints.latest(target)
        if target < self.position or nearest > self.position:
            self._checkpoints.restore(nearest)
            self.position, self.failure = nearest, None
        length = 8
        while self.position < target and not self.failure:
            wanted, began = min(length, target - self.position), perf_counter()
            taken = self._advance(wanted)
            seconds = perf_counter() - began
            if taken < wanted or self.failure:
                return
            self._checkpoints.passed(self.position, seconds)
            if progress and self.position < target:
                progress(self.position)
            fitting = int(length * _SLICE_SECONDS / max(seconds, 1e-6))
            length = max(1, min(fitting, 2 * length, _LONGEST_SLICE))

    def _advance(self, count: int) -> int:
        log = History()
        try:
            self.model.scheduler.advance(count, log, seed=self.seed, step=self.position)
        except TaskFailedError as error:
            self.failure = self._describe(error)
        self.history.extend(log, skip=len(self.history) - self.position)
        self.position += len(log)
        return len(log)

    def _describe(self, error: TaskFailedError) -> Failure:
        task, cause = self.sink.tasks[error.task], error.__cause__
        reason = cause if isinstance(cause, OperandError) else f"{type(cause).__name__}: {cause}"
        message = f"{self.sink.task_place(error.task)} failed: {reason}"
        return Failure(task=error.task, stream=task.stream, op=task.op_type, message=message)
