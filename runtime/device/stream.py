"""A stream, and the commands that tasks append to it when they are distributed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from runtime.ops.kernel import Launch

# The time of something that has not happened.
NEVER = inf

# A step's outcome is the index of the task that it jumped to or started, or one of these.
NO_OUTCOME = -1
LOST = -2
# Not a step: a task that was still waiting when the history ended.
BLOCKED = -3
# The first step of a call, whose stream stays on it.
POSTED = -4


class NoPickError(Exception):
    """A switch on an unknown value cannot run until it is told which way to go."""


def do_nothing() -> None:
    """The launch of a task that only marks a place."""


class Command(Struct, kw_only=True):
    """A task as the device sees it. It has a `launch` or an `effect`."""

    # Work that touches memory alone.
    launch: Launch | None = None
    # Any other work. It gets the simulated time at which the task ends, and returns its outcome.
    effect: Callable[[float], int] | None = None
    # The time at which the task was released, or NEVER while it is blocked.
    gate: Callable[[], float] | None = None
    # The simulated time of each of its steps, where that is not the task's.
    cost_us: float | None = None
    # For a switch: the effect of going each way, for when its operand has no known value.
    branches: tuple[Callable[[float], int], ...] = ()

    def apply(self, time: float) -> int:
        if self.effect is not None:
            return self.effect(time)
        if self.launch is not None:
            self.launch()
        return NO_OUTCOME

    def with_effect(self, effect: Callable[[float], int]) -> "Command":
        return replace(self, launch=None, effect=effect)

    def wrapped(self, wrapper: "Wrapper") -> "Command":
        """With `wrapper` in place of its work. A launch stays one, since that is faster."""
        return replace(self, effect=wrapper) if self.effect else replace(self, launch=wrapper)


class Wrapper(Protocol):
    """Serves as a launch or as an effect."""

    def __call__(self, time: float = 0.0) -> int: ...


@dataclass(slots=True, eq=False)
class Stream:
    id: int
    # Its position among the model's streams, which indexes the device's per-stream state.
    lane: int
    wait_active: bool
    # The index in the sink of each command's task.
    tasks: list[int]
    commands: list[Command] = field(default_factory=list)

    def append(self, command: Command) -> None:
        self.commands.append(command)
