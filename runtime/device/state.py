"""What the layers above may see of a loaded model. Nothing here changes it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runtime.device.channel import ChannelKind, Link
from runtime.device.channels.communicators import Communicators
from runtime.device.channels.events import Events
from runtime.device.channels.queues import Queues
from runtime.device.context import ModelContext
from runtime.device.dynamic_kernel import DynamicKernel, DynamicLaunch
from runtime.device.memory import Slot, as_bytes
from runtime.device.past import Past
from runtime.device.queues import DeviceQueue
from runtime.device.scheduler import Scheduler
from runtime.graph.types import Array, Value
from runtime.sink.channels import START
from runtime.sink.layout import Placement


class DeviceState:
    """A live view: it follows the device from step to step. A lane is a stream's position."""

    def __init__(self, context: ModelContext, scheduler: Scheduler) -> None:
        self.sink = context.sink
        # By lane: the next task, negative if the stream is not running, and when the last ended.
        self.cursors: Sequence[int] = context.control.cursors
        self.clocks: Sequence[float] = context.control.clocks
        self.channels: Mapping[str, ChannelKind] = context.channels
        self.queues: Mapping[str, DeviceQueue] = context.channel_kind(Queues).queues
        self.communicators = context.channel_kind(Communicators)
        self.is_set = context.channel_kind(Events).is_set
        # The tensors that are in the pool.
        self.slots: Mapping[str, Slot] = context.memory.slots
        # By task: how often a random kernel has run, and a dynamic kernel's latest launch.
        self.draws: Mapping[int, int] = context.draws
        self.dynamic_launches: Mapping[int, DynamicLaunch] = context.dynamic_launches
        self.dynamic_kernels: Mapping[int, DynamicKernel] = context.dynamic_kernels
        self.ready_lanes, self.next_lane = scheduler.ready_lanes, scheduler.next_lane
        self._memory, self._unknown = context.memory, context.unknown

    @property
    def blocked_tasks(self) -> list[int]:
        ready = set(self.ready_lanes())
        return sorted(t for lane, t in enumerate(self.cursors) if t >= 0 and lane not in ready)

    @property
    def used_bytes(self) -> int:
        return self._memory.used_bytes

    @property
    def pool_bytes(self) -> tuple[int, int]:
        """Now, and at the peak."""
        return self._memory.pool.used, self._memory.pool.peak

    @property
    def picks_used(self) -> Counter[int]:
        """By stream: how many of its switches on unknown values have run."""
        return self._unknown.picks_used.copy()

    def value(self, name: str) -> Value:
        """A tensor's bytes, not copied. Raises `NotInPoolError` for one that has none."""
        return self._memory.load(name)

    def bytes_of(self, name: str) -> Array:
        """Those of a tensor with a fixed address, not copied."""
        return as_bytes(self._memory.view(name))

    def number(self, name: str) -> Any:
        return self._memory.scalar_reader(name)()

    def placement(self, name: str) -> Placement | None:
        return self._memory.placement(name)

    def is_unknown(self, name: str) -> bool:
        return name in self._unknown

    def unknown_bytes(self, name: str) -> Array:
        return self._unknown.flags_of(name)

    def needs_pick(self, index: int) -> bool:
        """Whether the task is a switch on an unknown value, and nobody has said where it goes."""
        return self._unknown.needs_pick(self.sink.tasks[index])

    def has_posted(self, lane: int) -> bool:
        """Whether the stream stands between the two steps of a call."""
        return lane in self.communicators.posts or lane in self.communicators.matches

    def kind_of(self, index: int) -> ChannelKind:
        """The kind of channel that a task uses."""
        return self.channels[self.sink.channels_of(index)[0].kind]

    def awaited(self, index: int) -> str:
        """What a task waits for, in words."""
        return self.kind_of(index).awaited(index)

    def starts(self, past: Past) -> Iterator[Link]:
        """From each task that started another stream to the first step that the stream took."""
        return self.channels[START].releases(past)

    def releases(self, past: Past) -> Iterator[Link]:
        """From each signal to the wait that it released."""
        kinds = (kind for kind in self.channels.values() if kind.users and kind.name != START)
        return (link for kind in kinds for link in kind.releases(past))


class Observer:
    """Is called around each step of the tasks that it watches."""

    def watches(self, index: int) -> bool:
        return True

    def before(self, index: int, device: DeviceState) -> None:
        """The task is about to take effect."""

    def after(self, index: int, device: DeviceState) -> None:
        """The task has taken effect, and has not yet freed anything."""
