"""An eager run, which moves like a run of a sink: one step is one kernel task."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from time import monotonic

import numpy as np
from numpy.typing import ArrayLike

from runtime.compiler.pipeline import MAX_SINK_SIZE, Inputs, build_program, check_range
from runtime.debug.eager_views import LaunchView
from runtime.debug.execution import Execution, Progress, reason_for
from runtime.debug.feed import complete_inputs, paced
from runtime.debug.inspection import queue_state
from runtime.debug.tensors import host_state, require_tensor, state_of
from runtime.debug.views import (
    Failure,
    RunState,
    Status,
    StreamState,
    StreamStatus,
    TensorState,
    Usage,
)
from runtime.device.memory import DeviceMemory
from runtime.device.queues import DeviceQueue
from runtime.device.stream import Stream
from runtime.eager.address import DeviceContext
from runtime.eager.async_queue import AsyncQueue
from runtime.eager.host import Host
from runtime.eager.kernel_task import KernelTask
from runtime.eager.launches import Launch, Launcher, Request
from runtime.eager.timeline import KEPT_LAUNCHES, Timeline
from runtime.errors import InputError, OperandError
from runtime.graph.model import Graph, Node
from runtime.graph.types import Value
from runtime.ops.cost import Profile
from runtime.tasks.sink import Sink
from runtime.tasks.tensor import Tensor

_PROGRESS_SECONDS = 0.02
# The host waits for its worker this often, so that a failure is still among the recent launches.
_MOST_IN_FLIGHT = KEPT_LAUNCHES // 2 - 1
_STREAM_STATUS: dict[Status, StreamStatus] = {"finished": "finished", "deadlocked": "blocked"}


class EagerRun(Execution):
    """Runs `graph` op by op. Going back replays from the start of the execution.

    `inputs` may be a list, of which the first is run and all decide the open dimensions.
    """

    def __init__(
        self,
        graph: Graph,
        inputs: Inputs = None,
        *,
        dims: Mapping[str, int] | None = None,
        dynamic: Collection[str] = (),
        sink_size: int = 1,
        host_interval_us: float | None = None,
        profile: Profile | None = None,
    ) -> None:
        check_range("sink_size", sink_size, MAX_SINK_SIZE)
        self._sink_size = sink_size
        program = self._program = build_program(graph, inputs, dims or {}, dynamic)
        self.output_names = program.outputs
        # The model as the host sees it from outside: inputs and queues, and no tasks.
        self._interface = Sink(
            name=program.name,
            tensors={
                n: Tensor(type=program.types[n], value=program.values.get(n))
                for n in program.inputs
            },
            inputs=tuple(program.inputs),
            queues=program.queues
            if host_interval_us is None
            else paced(program.queues, host_interval_us),
            tasks=(),
            profile=profile or Profile(),
        )
        self._worker = AsyncQueue()
        self._values, self._draws = dict(program.values), Counter[str]()
        self._begin(
            inputs if inputs is None or isinstance(inputs, Mapping) else next(iter(inputs), None)
        )

    def restart(self, inputs: Mapping[str, ArrayLike] | None = None) -> None:
        """Begin the next execution. Variables keep their values."""
        for name in self._program.variables & self._program.values.keys():
            self._values[name] = self.tensor(name)
        self._draws = self._launcher.draws
        self._begin(inputs)

    def close(self) -> None:
        self._host.close()
        for queue in self._queues.values():
            queue.free()

    @property
    def status(self) -> Status:
        if self.failure:
            return "failed"
        if self._next is None:
            return "finished"
        return "deadlocked" if self._timeline.is_blocked(self._next) else "paused"

    @property
    def furthest(self) -> int:
        return self.position

    @property
    def queues(self) -> Mapping[str, DeviceQueue]:
        return self._queues

    def launches(self) -> list[LaunchView]:
        """The latest kernel tasks, and then the next one."""
        failed = self.failure.task if self.failure else self._timeline.launches
        views = [
            replace(
                view,
                status="done"
                if view.index < failed
                else "failed"
                if view.index == failed
                else "dropped",
            )
            for view in self._timeline.recent
        ]
        return [*views, self._timeline.forecast(self._next)] if self._next else views

    def state(self, most: int | None = None) -> RunState:
        timeline, pool, status = self._timeline, self.memory.pool, self.status
        upcoming = self.position if self._next else None
        waits_for = (
            f"queue {self._next.task.node.attrs['queue']!r}"
            if self._next and status == "deadlocked"
            else None
        )
        stream = StreamState(
            id=0,
            status=_STREAM_STATUS.get(status, "ready"),
            task=upcoming,
            position=upcoming,
            tasks=self.position + bool(self._next),
            waits_for=waits_for,
            time_us=timeline.device_us,
        )
        usage = Usage(
            launches=timeline.launches,
            syncs=timeline.syncs,
            planned_bytes=0,
            pool_bytes=pool.used,
            pool_peak_bytes=pool.peak,
        )
        return RunState(
            mode="eager",
            status=status,
            step=self.position,
            seed=0,
            time_us=timeline.now,
            last_task=self.last_task,
            next_task=upcoming if status == "paused" else None,
            streams=[stream],
            labels=[],
            events=[],
            queues=list(map(queue_state, self._queues.values())),
            usage=usage,
            iteration=self._host.iteration,
            sink_size=self._sink_size,
            failure=self.failure,
            notices=self.notices,
        )

    @property
    def last_task(self) -> int | None:
        return self.position - 1 if self.position else None

    def task_name(self, index: int) -> str:
        if self._next and index == self.position:
            return self._next.task.node.name
        return next((v.name for v in reversed(self._timeline.recent) if v.index == index), "")

    def last_writes(self) -> tuple[str, ...]:
        return self._last_writes

    def value(self, name: str) -> Value:
        if name not in self._program.types and name in (drained := self.drained()):
            return drained[name]
        require_tensor(name, self._program.types)
        address = self._host.addresses.get(name)
        if address is None or address.value is None:
            cure = "Go to a step between its writer and its last reader."
            raise InputError(f"Tensor {name!r}", "no tensor has that name at this step", cure)
        return (
            address.value
            if isinstance(address.value, tuple)
            else np.array(address.value, order="C")
        )

    def tensor_state(self, name: str) -> TensorState:
        if name not in self._program.types and name in (drained := self.drained()):
            return host_state(name, drained[name])
        require_tensor(name, self._program.types)
        planned, address = self._program.types[name], self._host.addresses.get(name)
        if address is None or address.value is None or name in self._spoiled:
            was_made = name in self._made and name not in self._spoiled
            return state_of(name, planned, (), None, "freed" if was_made else "unwritten", None)
        placement = address.storage.placement if address.storage else None
        return state_of(name, planned, address.value, placement, "valid", None)

    def _begin(self, inputs: Mapping[str, ArrayLike] | None) -> None:
        self.inputs, notices = complete_inputs(self._interface, inputs or {})
        self._load_notices = [*self._program.notices, *notices]
        self._rewind()

    def _rewind(self) -> None:
        interface = self._interface
        self.memory = DeviceMemory(Sink(tensors={}, tasks=()))
        self._queues = {
            name: DeviceQueue(name, spec, self.memory) for name, spec in interface.queues.items()
        }
        for queue in self._queues.values():
            queue.create()
            queue.reset(self.inputs)
        device, stream = DeviceContext(self.memory), Stream(0, 0, False, [])
        self._launcher = Launcher(
            device, stream, interface.profile, self._queues, self._draws.copy()
        )
        given = {name: self.inputs[name] for name in interface.inputs if name in self.inputs}
        try:
            self._host = Host(self._program, self._launcher, self._values | given)
        except OperandError as error:
            raise error.at(f"Graph {interface.name!r}") from None
        self._requests = self._host.requests(self._sink_size)
        self._timeline = Timeline(interface.profile)
        self._in_flight: list[KernelTask] = []
        # The names that have had a value, and those whose task failed or was dropped.
        self._made: set[str] = set()
        self._spoiled: set[str] = set()
        self._last_writes: tuple[str, ...] = ()
        self.position, self.failure = 0, None
        self._next: Launch | None = None
        self._look_ahead()

    def _move(self, target: int, progress: Progress | None) -> None:
        if target < self.position:
            self._rewind()
        reported = monotonic()
        try:
            while self.position < target and self._next and self.status == "paused":
                self._push(self._next)
                self._look_ahead()
                is_due = monotonic() - reported > _PROGRESS_SECONDS
                if (
                    (is_due or len(self._in_flight) >= _MOST_IN_FLIGHT)
                    and self._wait()
                    and progress
                ):
                    reported = monotonic()
                    progress(self.position)
        finally:
            self._wait()
            self._worker.worker_join()

    def _push(self, launch: Launch) -> None:
        self._timeline.launch(launch)
        self._in_flight.append(launch.task)
        node = launch.task.node
        # Packing an input, or copying a jump's argument, is done on a node's behalf.
        is_own = launch.task.kind not in ("contiguous", "copy") or (node.op, launch.task.kind) == (
            "Assign",
            "copy",
        )
        self._last_writes = tuple(filter(None, node.outputs)) if is_own else ()
        self._made.update(self._last_writes)
        self._worker.push(launch.task)
        self.position += 1

    def _look_ahead(self) -> None:
        """Let the host go on until it has its next launch ready."""
        self._next = None
        try:
            for request in self._requests:
                if isinstance(request, Launch):
                    self._next = request
                    return
                if not self._wait():
                    return
                self._timeline.sync()
        except Exception as error:
            if self._wait():
                self._fail(self.position, self._host.node, error)

    def _wait(self) -> bool:
        """Wait for the worker, and say whether the run is still sound."""
        in_flight, self._in_flight = self._in_flight, []
        try:
            self._worker.wait()
        except Exception as error:
            lost = [task for task in in_flight if task.exception]
            self.position -= len(lost) - 1
            lost += self._run_on(self.position + _MOST_IN_FLIGHT)
            made = {name for task in lost for name in task.node.outputs}
            self._spoiled = made - self._program.variables
            self._fail(self.position - 1, lost[0].node, error)
        return self.failure is None

    def _run_on(self, limit: int) -> list[KernelTask]:
        """What the host launches before its own next wait, however the run was being stepped."""
        dropped = []
        request: Request | None = self._next
        with suppress(OperandError):
            while isinstance(request, Launch) and self._timeline.launches < limit:
                self._timeline.launch(request)
                dropped.append(request.task)
                request = next(self._requests, None)
        return dropped

    def _fail(self, index: int, node: Node | None, error: Exception) -> None:
        op, name = (node.op, node.name) if node else ("", "")
        message = f"Launch {index} ({op} {name!r}, stream 0) failed: {reason_for(error)}"
        self.failure, self._next = Failure(task=index, stream=0, op=op, message=message), None


def require_graph(model: Graph | Sink) -> Graph:
    if isinstance(model, Sink):
        problem = "it runs a graph, and this file is a task list"
        raise InputError("Eager mode", problem, "Give the graph that the sink was compiled from.")
    return model
