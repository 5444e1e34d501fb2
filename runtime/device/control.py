"""Where each stream stands and which events are set: all that control tasks act on."""

from dataclasses import dataclass, field

from runtime.device.stream import LOST, NEVER, NO_OUTCOME, Stream

# The cursor of a stream that is not running.
DORMANT, STOPPED, FINISHED = -1, -2, -3


@dataclass(slots=True)
class ControlState:
    """Commands hold on to these lists, so they are only ever changed in place."""

    # By lane: the index of the next task, and the time at which the last one ended.
    cursors: list[int] = field(default_factory=list)
    clocks: list[float] = field(default_factory=list)
    # By event: when it was set, or NEVER while it is clear.
    set_at: list[float] = field(default_factory=list)

    def reset(self, streams: list[Stream], event_count: int) -> None:
        self.cursors[:] = [DORMANT if s.wait_active else first_task(s) for s in streams]
        self.clocks[:] = [0.0] * len(streams)
        self.set_at[:] = [NEVER] * event_count

    def start(self, lane: int, task: int, time: float) -> int:
        """Start a stream at `task`, unless it is still running."""
        if self.cursors[lane] >= 0:
            return LOST
        self.cursors[lane] = task
        self.clocks[lane] = max(self.clocks[lane], time)
        return max(task, NO_OUTCOME)

    def copy(self) -> "ControlState":
        return ControlState(self.cursors.copy(), self.clocks.copy(), self.set_at.copy())

    def restore(self, saved: "ControlState") -> None:
        self.cursors[:], self.clocks[:], self.set_at[:] = saved.cursors, saved.clocks, saved.set_at


def first_task(stream: Stream) -> int:
    return stream.tasks[0] if stream.tasks else FINISHED
