"""A run of a sink: a replay, with its state, tensors, breakpoints and look-ahead."""

from collections.abc import Sequence
from functools import cached_property

from runtime.device.stream import POSTED
from runtime.graph.types import Value
from runtime.run import inspection, last_written, tensors
from runtime.run.dynamic import DynamicKernelState, dynamic_kernel_state
from runtime.run.execution import Progress
from runtime.run.look_ahead import LookAhead
from runtime.run.replay import Replay
from runtime.run.state import Breakpoint, Choice, Content, Length, RunState, TensorState
from runtime.run.stops import Stops
from runtime.sink.info import CleanTaskInfo


class Run(Replay):
    """A loaded sink at some step. Its state follows from the sink, inputs, seed and position.

    Seed 0 completes tasks in order of simulated time; other seeds pick other legal orders.
    Missing inputs are generated, and `notices` says so. `host_interval_us` sets the simulated time
    that the host takes to feed or drain one entry, for every queue. `choices` force an order.
    `draws` says by task how often a random kernel counts as having run already.
    """

    mode = "sink"
    look_ahead: LookAhead

    @cached_property
    def stops(self) -> Stops:
        return Stops(self, ())

    def state(self, most: int | None = None) -> RunState:
        """Streams, labels, events and queues now. `most` keeps only the busiest of each."""
        return inspection.run_state(self, self.stops, most)

    def task_name(self, index: int) -> str:
        return self.sink.task_name(index)

    def last_writes(self) -> tuple[str, ...]:
        task = self.sink.tasks[self.history.tasks[self.position - 1]]
        is_post = self.history.outcomes[self.position - 1] == POSTED
        return () if is_post or isinstance(task, CleanTaskInfo) else task.writes

    def value(self, name: str) -> Value:
        if name not in self.sink.tensors and name in (drained := self.drained()):
            return drained[name]
        return tensors.value_of(self.device, name)

    def tensor_state(self, name: str) -> TensorState:
        if name not in self.sink.tensors and name in (drained := self.drained()):
            return tensors.host_state(name, drained[name])
        return tensors.tensor_state(self.device, self.past(with_failure=False), name)

    def content(self, name: str) -> tuple[Content, int]:
        if name not in self.sink.tensors:
            return "valid", 0
        content, _, unwritten_bytes = tensors.content_of(
            self.device, self.past(with_failure=False), name
        )
        return content, unwritten_bytes

    def recover(
        self, name: str, progress: Progress | None = None
    ) -> tuple[TensorState, Value | None]:
        if name not in self.sink.tensors and name in (drained := self.drained()):
            return tensors.host_state(name, drained[name]), drained[name]
        return last_written.recover(self, name, progress)

    def dynamic_kernel(self, task: int) -> DynamicKernelState | None:
        """The phases of the task's latest launch, if it is a dynamic kernel."""
        return dynamic_kernel_state(self.device, self.past(), task)

    @property
    def breakpoints(self) -> list[Breakpoint]:
        return self.stops.points

    def set_breakpoints(self, points: list[Breakpoint]) -> None:
        self.stops = Stops(self, points)

    def _move_to_stop(self, limit: int, task: int | None, progress: Progress | None) -> None:
        stops = self.stops if task is None else Stops(self, [Breakpoint(kind="task", target=task)])
        if limit < self.position:
            stops.backwards(limit, progress)
        elif limit > self.position:
            stops.forwards(limit, progress)

    def length(self, seconds: float | None = None, progress: Progress | None = None) -> Length:
        return self.look_ahead.length(seconds, progress)

    def _choose(self, choices: Sequence[Choice]) -> None:
        super()._choose(choices)
        # Other choices, or a new execution, lead to other steps.
        self.look_ahead = LookAhead(self)
