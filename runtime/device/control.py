"""Where each stream stands."""

from dataclasses import dataclass

from runtime.device.stream import LOST, NO_OUTCOME, Stream

# The cursor of a stream that is not running.
DORMANT, STOPPED, FINISHED = -1, -2, -3


@dataclass(slots=True)
class ControlState:
    """Commands hold on to these lists, so they are only ever changed in place."""

    # By lane: the index of the next task, and the time at which the last one ended.
    cursors: list[int]
    clocks: list[float]

    def start(self, lane: int, task: int, time: float) -> int:
        """Start a stream at `task`, unless it is still running."""
        if self.cursors[lane] >= 0:
            return LOST
        self.cursors[lane] = task
        self.clocks[lane] = max(self.clocks[lane], time)
        return max(task, NO_OUTCOME)


def first_task(stream: Stream) -> int:
    return stream.tasks[0] if stream.tasks else FINISHED
