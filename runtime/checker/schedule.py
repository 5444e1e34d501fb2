"""One schedule of a sink, with its happens-before order and its races."""

from collections.abc import Sequence

from runtime.checker.engine.context import CheckContext
from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Key
from runtime.checker.rules.captured_races import captured_races
from runtime.checker.rules.races import racing_pairs
from runtime.device.stream import LOST
from runtime.run.state import Choice


class Schedule:
    def __init__(
        self,
        context: CheckContext,
        picks: Sequence[Choice],
        choices: Sequence[Choice],
        max_steps: int,
        is_feasible: bool,
    ) -> None:
        trace = self.trace = Trace(context, picks, choices, max_steps)
        order = self.order = HappensBefore(trace)
        # Some real values take its branches.
        self.is_feasible = is_feasible
        # By pair of tasks: the steps that race and, for a capture, more of that race.
        self.captured = captured_races(trace, order) if trace.sink.capture else {}
        self.races = (
            {pair: race.steps for pair, race in self.captured.items()}
            if trace.sink.capture
            else racing_pairs(trace, order)
        )
        kinds = trace.run.device.channels.values()
        self.host_roles = {c: role for kind in kinds for c, role in kind.host_roles().items()}
        # Of all its findings, also those that another schedule had shown already.
        self.keys: set[Key] = set()

    def stands_for_all(self) -> bool:
        """Whether every schedule runs the same tasks, paired in the same way."""
        trace, context = self.trace, self.trace.context
        racing = {task for pair in self.races for task in pair}
        return not (
            self.order.unordered
            or LOST in trace.outcome_array
            or any(trace.reached[role.competitors].any() for role in self.host_roles.values())
            # A failure cuts the other streams short, wherever they happen to be.
            or (trace.status == "failed" and context.table.lane_count > 1)
            or (racing and racing & context.control_slice.tasks)
        )
