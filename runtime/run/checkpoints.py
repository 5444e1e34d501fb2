"""Snapshots along a run, spaced by the time that replay takes and kept within a budget."""

from bisect import bisect_right, insort
from time import perf_counter

from runtime.device.model import RuntimeModel
from runtime.device.snapshots import Snapshot
from runtime.limits import max_checkpoint_bytes

_REPLAY_SECONDS = 0.04
# Replay between checkpoints is at least this many times the cost of taking one.
_WORK_RATIO = 30
_MOST = 512


class Checkpoints:
    """Where they fall depends on the wall clock, which never changes a result."""

    def __init__(self, model: RuntimeModel) -> None:
        self._model = model
        self._budget = max_checkpoint_bytes()
        self._snapshots: dict[int, Snapshot] = {}
        self._positions: list[int] = []
        self._spacing = _REPLAY_SECONDS
        self._unsaved_seconds = 0.0
        self._take(0)
        self._one_more_fits = self.nbytes + model.snapshot_bytes <= self._budget

    @property
    def nbytes(self) -> int:
        return sum(snapshot.nbytes for snapshot in self._snapshots.values())

    @property
    def first(self) -> Snapshot:
        return self._snapshots[0]

    def latest(self, position: int) -> int:
        """The last position with a checkpoint that is not after `position`."""
        return self._positions[bisect_right(self._positions, position) - 1]

    def restore(self, position: int) -> None:
        self._model.restore(self._snapshots[position])
        self._unsaved_seconds = 0.0

    def passed(self, position: int, seconds: float) -> None:
        """Note that the run has reached `position` by `seconds` more of work."""
        self._unsaved_seconds += seconds
        is_due = self._unsaved_seconds >= self._spacing and position > self._positions[-1]
        if is_due and self._one_more_fits:
            self._take(position)

    def drop_after(self, position: int) -> None:
        self._keep(self._positions[: bisect_right(self._positions, position)])

    def _take(self, position: int) -> None:
        began = perf_counter()
        self._snapshots[position] = self._model.snapshot(compact=not position)
        insort(self._positions, position)
        self._spacing = max(self._spacing, _WORK_RATIO * (perf_counter() - began))
        self._unsaved_seconds = 0.0
        # The one at position 0 always stays.
        while len(self._positions) > _MOST or (self._positions[-1] and self.nbytes > self._budget):
            self._keep(self._positions[::2])
            self._spacing *= 2

    def _keep(self, positions: list[int]) -> None:
        self._positions = positions
        self._snapshots = {position: self._snapshots[position] for position in positions}
