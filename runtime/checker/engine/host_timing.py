"""Where simulated time can change what tasks do: at the queues that the host feeds or drains."""

from collections.abc import Hashable, Mapping

from runtime.device.model import RuntimeModel
from runtime.graph.inputs import feed_names
from runtime.graph.types import Array
from runtime.sink.sink import Sink


class HostTiming:
    """A get or a put that only waits for the host has the same effect whenever the host comes."""

    def __init__(self, sink: Sink, inputs: Mapping[str, Array]) -> None:
        # By queue: the puts into one that the host feeds, and the gets from one that it drains.
        self.competitors: dict[str, list[int]] = {}
        # By queue: the sizes and clears, which see how far the host has got.
        self.observers: dict[str, list[int]] = {}
        for name, queue in sink.queues.items():
            entries = len(inputs.get(feed_names(name, queue)[0], ()))
            # A host that takes no time fills the ring before the first task.
            if not queue.drain and entries <= (0 if queue.host_interval_us else queue.size):
                continue
            users = {index: sink.tasks[index] for index in sink.queue_tasks[name]}
            hosts_role = "queue_get" if queue.drain else "queue_put"
            self.competitors[name] = [i for i, task in users.items() if task.type == hosts_role]
            # Even such a host can lag, as seen from a stream whose clock is behind another's.
            if queue.host_interval_us or len({task.stream for task in users.values()}) > 1:
                kinds = "queue_size", "queue_clear"
                self.observers[name] = [i for i, task in users.items() if task.type in kinds]
        self._timed = [
            name for name, tasks in self.competitors.items() if tasks or self.observers.get(name)
        ]

    def times(self, model: RuntimeModel) -> Hashable:
        """All of the device's clocks, for as long as a task's effect can depend on them."""
        queues = [model.context.queues[name] for name in self._timed]
        if not any(queue.spec.drain or queue.unfed for queue in queues):
            return None
        control, queues = model.control, list(model.context.queues.values())
        return repr((control.clocks, control.set_at, [queue.times() for queue in queues]))

    def traffic_at_rest(self, model: RuntimeModel) -> list[tuple[int, int]] | None:
        """The puts and pops of the timed queues, or None if waiting would change them."""
        queues = [model.context.queues[name] for name in self._timed]
        if any(queue.has_pending_host_move for queue in queues):
            return None
        return [(queue.puts, queue.pops) for queue in queues]
