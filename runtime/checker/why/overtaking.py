"""A search for a schedule in which one task begins before another has ended."""

import numpy as np

from runtime.checker.engine.context import CheckContext
from runtime.checker.engine.state_search import Lead, Move, Position, Search
from runtime.checker.engine.trace import choices_for
from runtime.checker.findings import Witness


class Overtaking(Search):
    """It never lets `held` end, and stops once `goal` has begun."""

    def __init__(self, context: CheckContext, budget: int, goal: int, held: int | None) -> None:
        super().__init__(context, budget, is_proof=False)
        # A failure ends the run, so its causes also decide which tasks are reached.
        self._slice = context.fault_slice
        self.goal, self._held = goal, held
        self.witness: Witness | None = None
        self._has_doubtful_way = False

    @property
    def is_decided(self) -> bool:
        return bool(self.witness) or (self.result.is_complete and not self._has_doubtful_way)

    def _may_move(self, position: Position, lane: int) -> bool:
        task = self._device.cursors[lane]
        # A call may post, but not complete.
        is_held = task == self._held and (
            not self._sink.tasks[task].is_call or lane in self._device.communicators.matches
        )
        return not is_held and super()._may_move(position, lane)

    def _step(self, position: Position, move: Move) -> bool:
        is_goal = self._device.cursors[move.lane] == self.goal
        has_succeeded = super()._step(position, move)
        self._has_doubtful_way |= is_goal
        if is_goal and position.condition.is_feasible and not self.witness:
            lead = Lead(position.path, True)
            lanes = np.array([lane for lane, _ in lead.steps()], np.int64)
            choices = [*lead.picks(self._sink), *choices_for(self._context, lanes)]
            self.witness = Witness(step=len(lanes) - 1, choices=choices)
            self.result.is_complete = False
        return has_succeeded
