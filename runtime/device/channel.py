"""The interface of a kind of channel: all that the checker, views and pages know about waiting."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from typing import ClassVar, NamedTuple, TypeAlias

from runtime.device.control import ControlState
from runtime.device.memory import DeviceMemory
from runtime.device.past import Past
from runtime.device.snapshots import Part
from runtime.graph.types import Array
from runtime.sink.channels import Channel
from runtime.sink.control_flow import ControlFlow
from runtime.sink.sink import Sink
from runtime.sink.wording import Note

# Two entries of a history, the earlier first.
Link: TypeAlias = tuple[int, int]
# The entries of some signals, and that of a step which surely comes after them all.
Dependency: TypeAlias = tuple[tuple[int, ...], int]
CHANNEL_KINDS: "dict[str, type[ChannelKind]]" = {}


class Explanation(NamedTuple):
    """Why a wait is stuck."""

    cause: str
    # Continues "Task 3 waits for event 1, ...".
    text: str
    notes: Sequence[Note] = ()
    # Where other ranks are to blame: a whole sentence, and those ranks.
    headline: str = ""
    ranks: Sequence[int] = ()


class Deadlock(NamedTuple):
    """A run that cannot go on."""

    past: Past
    flow: ControlFlow
    # The tasks that could still run if the blocked ones were released.
    ahead: Set[int]
    # How often each task would run if waits on this channel always passed, if that is known.
    passes_without: Callable[[Channel], Array | None]


class HostRole(NamedTuple):
    """How the host, which takes no steps, shows on one channel."""

    # The tasks that do what the host does too, in an order that nothing fixes.
    competitors: list[int]
    # The tasks that see how far the host has got.
    observers: list[int]
    # False if it is declared to take no time.
    is_slow: bool = False


class ChannelKind(ABC):
    """All the channels of one kind in a loaded model. Subclassing registers the kind."""

    name: ClassVar[str]
    # Whether waits receive values, so that their order among each other matters to the results.
    carries_data: ClassVar[bool] = False
    # The kind of finding for a signal that is lost.
    lost_kind: ClassVar[str] = "lost_signal"

    # If not None: the lanes that the latest step may have released. It spares a scan of all users.
    woken: list[int] | None = None

    def __init_subclass__(cls, *, name: str) -> None:
        cls.name, CHANNEL_KINDS[name] = name, cls

    def __init__(self, sink: Sink, memory: DeviceMemory, control: ControlState) -> None:
        self.sink, self.memory, self.control = sink, memory, control
        # By key: the indices of the tasks that use that channel.
        self.users = sink.channel_tasks(self.name)

    @abstractmethod
    def state(self) -> Iterable[Part]:
        """All that a step can change. Each execution starts from the state at load."""

    @abstractmethod
    def releases(self, past: Past) -> Iterator[Link]:
        """From each signal to the wait that it released."""

    def releasers_of(self, past: Past, entries: Set[int]) -> dict[int, int]:
        """For those of a few steps that were released: the signal that did it."""
        return {wait: signal for signal, wait in self.releases(past) if wait in entries}

    def dependencies(self, past: Past, *, blocking: bool) -> Iterator[Dependency]:
        """The happens-before edges. `blocking` adds those that only the simulated device has."""
        return (((signal,), wait) for signal, wait in self.releases(past))

    def conflicts(self, past: Past) -> Iterator[Link]:
        """Steps that must be ordered, or else another schedule could pair the waits differently.

        `past` may end with blocked tasks. By default each use conflicts with the one before it.
        """
        latest: dict[Channel, int] = {}
        for entry, index, _ in self.uses(past):
            for channel in self.sink.channels_of(index):
                if channel.kind == self.name and channel in latest:
                    yield latest[channel], entry
                latest[channel] = entry

    @abstractmethod
    def why_stuck(self, index: int, deadlock: Deadlock) -> Explanation:
        """For a wait whose signals do not stand behind another blocked task."""

    def needed_signals(self, index: int) -> list[Sequence[int]]:
        """Sets of tasks. A blocked task goes on once one task of each has run."""
        return [self.sink.releasers(index)]

    def stuck_with(self, index: int) -> Hashable:
        """Equal for blocked tasks that one explanation serves, such as the members of a call."""
        return index

    def certain_cause(self, index: int, deadlock: Deadlock) -> Explanation | None:
        """A cause, such as a lost signal, that holds whatever else is blocked."""
        return None

    def skipped_signal(self, index: int, deadlock: Deadlock) -> Explanation | None:
        """If a jump went past the signal for this wait."""
        return None

    def describe_loss(self, entry: int, past: Past) -> tuple[str, list[Note]]:
        """For a step whose outcome is `LOST`: words that continue "Task 3 ...", and notes."""
        return "sends a signal that is lost", []

    def awaited(self, index: int) -> str:
        """Continues "Task 3 waits for ..."."""
        return " and ".join(map(str, self.sink.tasks[index].waits_on))

    def begin(self, inputs: Mapping[str, Array]) -> None:  # noqa: B027 - most kinds have no input
        """Take what the host supplies to one execution."""

    def unload(self) -> None:  # noqa: B027 - most kinds have no device memory
        """Give back device memory."""

    def host_roles(self) -> dict[Channel, HostRole]:
        return {}

    def depends_on_time(self, *, ever: bool) -> bool:
        """Whether merely waiting would change what a task does: now, or `ever` from here on."""
        return False

    def uses(self, past: Past) -> Iterator[tuple[int, int, int]]:
        """The entry, task and outcome of each step on a channel of this kind."""
        return past.entries([index for tasks in self.users.values() for index in tasks])
