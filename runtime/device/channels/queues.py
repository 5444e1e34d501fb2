"""A queue is a ring of entries: a get waits for an entry, and a put for room."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from runtime.device.channel import ChannelKind, Deadlock, Explanation, HostRole, Link
from runtime.device.context import ModelContext
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.past import Past
from runtime.device.queues import DeviceQueue
from runtime.device.snapshots import Part
from runtime.device.stream import BLOCKED
from runtime.errors import OperandError, listing
from runtime.graph.inputs import feed_names
from runtime.graph.types import Array
from runtime.sink.channels import Channel
from runtime.sink.info import (
    QueueClearTaskInfo,
    QueueGetTaskInfo,
    QueuePutTaskInfo,
    QueueSizeTaskInfo,
    QueueTaskInfo,
)
from runtime.sink.wording import Note
from runtime.text import counted

QueueInfo = TypeVar("QueueInfo", bound=QueueTaskInfo)
# In place of an entry of the history.
_HOST = -1


class Queues(ChannelKind, name="queue"):
    carries_data = True
    # The queues on which a task's effect can depend on simulated time.
    _timed: tuple[DeviceQueue, ...] = ()

    @cached_property
    def queues(self) -> dict[str, DeviceQueue]:
        queues = {name: DeviceQueue(name, q, self.memory) for name, q in self.sink.queues.items()}
        for queue in queues.values():
            queue.create()
        return queues

    def state(self) -> Iterable[Part]:
        for name, queue in self.queues.items():
            yield from queue.state(Channel(self.name, name))
        # With a host that is at rest, a loop that uses a timed queue has still not come round.
        yield Part([], key=lambda: [(queue.puts, queue.pops) for queue in self._timed])

    def begin(self, inputs: Mapping[str, Array]) -> None:
        for queue in self.queues.values():
            queue.feed_from(inputs)
        self._timed = tuple(filter(self._is_timed, self.queues.values()))

    def unload(self) -> None:
        for queue in self.queues.values():
            queue.free()

    def releases(self, past: Past) -> Iterator[Link]:
        """From a put to the gets of its entry, and from a pop to the put that fills its slot."""
        for name, queue in self.queues.items():
            # By entry: the step that put it, and the one that popped it.
            puts, pops = [_HOST] * (queue.fed + queue.unfed), list[int]()
            for entry, index, outcome in past.entries(self.users.get(name, [])):
                task, source = self.sink.tasks[index], _HOST
                if outcome == BLOCKED:
                    break
                if isinstance(task, QueuePutTaskInfo):
                    if 0 <= (freed := len(puts) - queue.spec.size) < len(pops):
                        source = pops[freed]
                    puts.append(entry)
                elif isinstance(task, QueueGetTaskInfo):
                    source = puts[len(pops)] if len(pops) < len(puts) else _HOST
                    pops += [entry] * task.pop
                elif isinstance(task, QueueClearTaskInfo):
                    pops += [entry] * (len(puts) - len(pops))
                if source != _HOST:
                    yield source, entry

    def conflicts(self, past: Past) -> Iterator[Link]:
        """A put follows the previous put, a get the previous get, and the others follow both."""
        for users in self.users.values():
            latest: dict[str, int] = {}
            for entry, index, outcome in past.entries(users):
                own = self.sink.tasks[index].type
                ends = [own] if own in ("queue_put", "queue_get") else ["queue_put", "queue_get"]
                yield from ((latest[end], entry) for end in ends if end in latest)
                if outcome != BLOCKED:
                    latest |= dict.fromkeys(ends, entry)

    def why_stuck(self, index: int, deadlock: Deadlock) -> Explanation:
        (channel,) = self.sink.tasks[index].waits_on
        queue = self.queues[str(channel.key)]
        if channel.side:
            traffic = (
                f"{queue.puts:,} put, {queue.pops:,} popped, {counted(queue.spec.size, 'slot')}"
            )
            return Explanation("full_queue", f"which is full ({traffic}) with no pop left to come")
        pops = [get for get in self.sink.waiters[channel] if self.sink.tasks[get].signals]
        passes, least = deadlock.passes_without(channel), queue.puts + 1
        wanted = f"at least {least:,}" if passes is None else f"{max(passes[pops].sum(), least):,}"
        text = (
            f"which was fed {counted(queue.puts, 'entry', 'entries')} where the run wants {wanted}"
        )
        arrays = listing(feed_names(queue.name, queue.spec))
        hint = f"The host feeds it from the input arrays {arrays}."
        # The host refuses to feed a queue that it drains.
        is_for_host = not (self.sink.releasers(index) or queue.spec.drain)
        return Explanation("starved_queue", text, [Note(None, hint)] * is_for_host)

    def awaited(self, index: int) -> str:
        (channel,) = self.sink.tasks[index].waits_on
        return f"{channel.side or 'an entry'} in {channel}"

    def host_roles(self) -> dict[Channel, HostRole]:
        return {Channel(self.name, name): self._host_role(q) for name, q in self.queues.items()}

    def depends_on_time(self, *, ever: bool) -> bool:
        if ever:
            return any(queue.spec.drain or queue.unfed for queue in self._timed)
        return any(queue.has_pending_host_move for queue in self._timed)

    def _host_role(self, queue: DeviceQueue) -> HostRole:
        """A get or a put that only waits for the host has the same effect whenever that comes."""
        spec, users = queue.spec, {i: self.sink.tasks[i] for i in self.users.get(queue.name, ())}
        entries, is_slow = queue.fed + queue.unfed, spec.host_interval_us > 0
        # A host that takes no time fills the ring before the first task.
        is_busy = spec.drain or entries > (0 if is_slow else spec.size)
        hosts_part = QueueGetTaskInfo if spec.drain else QueuePutTaskInfo
        competitors = [i for i, task in users.items() if is_busy and isinstance(task, hosts_part)]
        observers = [i for i, task in users.items() if (is_busy or entries) and not task.waits_on]
        return HostRole(competitors, observers, is_slow)

    def _is_timed(self, queue: DeviceQueue) -> bool:
        """Even a host that takes no time lags, as seen from a stream whose clock is behind."""
        role = self._host_role(queue)
        streams = {self.sink.tasks[index].stream for index in self.users.get(queue.name, ())}
        return bool(role.competitors or (role.observers and (role.is_slow or len(streams) > 1)))


class QueueTask(Task[QueueInfo]):
    def __init__(self, context: ModelContext, info: QueueInfo, index: int) -> None:
        super().__init__(context, info, index)
        queues = context.channel_kind(Queues).queues
        if info.queue not in queues:
            problem = f"the model has no queue {info.queue!r}"
            raise OperandError(problem, f"It has: {listing(queues)}.")
        self.queue, self.unknown = queues[info.queue], context.unknown
        self.entry = [context.memory.view(name) for name in info.reads + info.writes]


@TASK_FACTORY.register(QueuePutTaskInfo)
class QueuePutTask(QueueTask[QueuePutTaskInfo]):
    def distribute(self) -> None:
        self.queue.enqueue_put(self.stream, self._put)

    def _put(self) -> bool:
        if self.unknown.is_tracked:
            self.queue.unknown[self.queue.rear] = [name in self.unknown for name in self.info.reads]
        return self.queue.put(self.entry)


@TASK_FACTORY.register(QueueGetTaskInfo)
class QueueGetTask(QueueTask[QueueGetTaskInfo]):
    def distribute(self) -> None:
        self.queue.enqueue_get(self.stream, self._get)

    def _get(self) -> bool:
        flags = self.queue.unknown[self.queue.front].tolist()
        has_entry = self.queue.get(self.entry, self.info.pop)
        if self.unknown.is_tracked:
            for name, is_unknown in zip(self.info.writes, flags, strict=True):
                self.unknown.mark(name, is_unknown)
        return has_entry


@TASK_FACTORY.register(QueueSizeTaskInfo)
class QueueSizeTask(QueueTask[QueueSizeTaskInfo]):
    def distribute(self) -> None:
        self.queue.enqueue(self.stream, self._count)

    def _count(self) -> None:
        self.entry[0].fill(self.queue.available_size())
        self.unknown.mark(self.info.output, False)


@TASK_FACTORY.register(QueueClearTaskInfo)
class QueueClearTask(QueueTask[QueueClearTaskInfo]):
    def distribute(self) -> None:
        self.queue.enqueue(self.stream, self.queue.clear)
