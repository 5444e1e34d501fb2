"""Pushes the host's launches to the worker, keeping the host one launch ahead."""

from collections import Counter
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from time import monotonic

from runtime.eager.async_queue import AsyncQueue
from runtime.eager.host import Host
from runtime.eager.kernel_task import KernelTask, Observer
from runtime.eager.launches import Launch, Request
from runtime.eager.timeline import KEPT_LAUNCHES, Timeline
from runtime.errors import OperandError
from runtime.graph.model import Node
from runtime.run.execution import reason_for
from runtime.run.state import Failure

_SLICE_SECONDS = 0.02
# The host waits for its worker this often, so that a failure is still among the recent launches.
_MOST_IN_FLIGHT = KEPT_LAUNCHES // 2 - 1
# A task in flight keeps its tensors alive, though the pool has counted them as freed.
_MOST_BYTES_IN_FLIGHT = 64 * 2**20


class Driver:
    """One execution, which can only go forwards."""

    def __init__(
        self,
        host: Host,
        timeline: Timeline,
        variables: Set[str],
        iterations: int,
        observer: Observer | None,
    ) -> None:
        self.host, self.timeline = host, timeline
        self.position = 0
        self.failure: Failure | None = None
        self.failed_node: Node | None = None
        self.error: Exception | None = None
        self.upcoming: Launch | None = None
        # The names whose task failed or was dropped.
        self.unwritten: set[str] = set()
        self.last: KernelTask | None = None
        # By the id of a node: how often it has been launched.
        self.passes = Counter[int]()
        self._observer = observer
        self._variables = variables
        self._requests = host.requests(iterations)
        self._worker = AsyncQueue()
        self._in_flight: list[KernelTask] = []
        self._bytes_in_flight = 0
        self._prepare_next()

    @property
    def is_blocked(self) -> bool:
        return self.upcoming is not None and self.timeline.is_blocked(self.upcoming)

    def slices(self, target: int, stops: Callable[[], object] | None) -> Iterator[None]:
        """Advance to `target`, or until `stops`, and yield whenever the device is idle.

        Call `finish` afterwards.
        """
        began = monotonic()
        while self.position < target and self.upcoming and not self.is_blocked:
            self._push(self.upcoming)
            self._prepare_next()
            if stops and stops():
                return
            if self._is_backlogged() or monotonic() - began > _SLICE_SECONDS:
                if self.wait():
                    yield
                began = monotonic()

    def finish(self) -> None:
        """Let the device catch up, and end the worker's thread."""
        self.wait()
        self._worker.worker_join()

    def _is_backlogged(self) -> bool:
        is_long = len(self._in_flight) >= _MOST_IN_FLIGHT
        return is_long or self._bytes_in_flight > _MOST_BYTES_IN_FLIGHT

    def _push(self, launch: Launch) -> None:
        task = launch.task
        self.timeline.launch(launch)
        self._in_flight.append(task)
        written = (address.type for address in task.context.output_addrs if address)
        self._bytes_in_flight += sum(made.nbytes for made in written if made.is_static)
        self.last, task.observer = task, self._observer
        self.passes[id(task.node)] += task.is_node
        self._worker.push(task)
        self.position += 1

    def _prepare_next(self) -> None:
        """Let the host go on until it has its next launch ready."""
        self.upcoming = None
        try:
            for request in self._requests:
                if isinstance(request, Launch):
                    self.upcoming = request
                    return
                if not self.wait():
                    return
                self.timeline.sync()
        except Exception as error:
            if self.wait():
                self._fail(self.position, self.host.node, error)

    def wait(self) -> bool:
        """Wait for the worker, and say whether all tasks have succeeded."""
        in_flight, self._in_flight, self._bytes_in_flight = self._in_flight, [], 0
        try:
            self._worker.wait()
        except Exception as error:
            lost = [task.node for task in in_flight if task.exception]
            self.position -= len(lost) - 1
            lost += self._launch_until_sync(self.position + _MOST_IN_FLIGHT)
            self.unwritten = {name for node in lost for name in node.outputs} - set(self._variables)
            self._fail(self.position - 1, lost[0], error)
        return self.failure is None

    def _launch_until_sync(self, limit: int) -> list[Node]:
        """After a failure: the nodes that the host still launches before its next sync."""
        dropped = []
        request: Request | None = self.upcoming
        with suppress(OperandError):
            while isinstance(request, Launch) and self.timeline.launches < limit:
                self.timeline.launch(request)
                dropped.append(request.task.node)
                request = next(self._requests, None)
        return dropped

    def _fail(self, index: int, node: Node | None, error: Exception) -> None:
        op, name = (node.op, node.name) if node else ("", "")
        message = f"Launch {index} ({op} {name!r}, stream 0) failed: {reason_for(error)}"
        self.failure = Failure(task=index, stream=0, op=op, message=message)
        self.failed_node, self.error = node, error
        self.upcoming = None
