"""An eager run, which moves like a run of a sink: one step is one kernel task."""

from collections import Counter
from collections.abc import Collection, Mapping
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from runtime.compiler.pipeline import (
    MAX_SINK_SIZE,
    Inputs,
    build_program,
    check_range,
    executions_in,
)
from runtime.device.memory import DeviceMemory
from runtime.device.queues import DeviceQueue
from runtime.device.stream import Stream
from runtime.eager.address import DeviceContext
from runtime.eager.driver import Driver
from runtime.eager.host import Host
from runtime.eager.launches import Launcher
from runtime.eager.state import LaunchView
from runtime.eager.timeline import Timeline
from runtime.errors import InputError, OperandError
from runtime.graph.blocks import Program
from runtime.graph.model import Graph
from runtime.graph.op_traits import COMMUNICATION_OPS
from runtime.graph.types import Value
from runtime.ops.cost import Profile
from runtime.run.capabilities import CAPABILITIES
from runtime.run.execution import FREED_CURE, Execution, Progress, require_array
from runtime.run.failures import node_sources, with_input_advice
from runtime.run.inputs import complete_inputs, paced
from runtime.run.inspection import queue_state
from runtime.run.state import (
    Content,
    RunState,
    Status,
    StreamState,
    StreamStatus,
    TensorState,
    Usage,
)
from runtime.run.tensors import host_state, require_tensor, state_of
from runtime.sink.jobs import Job
from runtime.sink.sink import Sink
from runtime.sink.tensor import Tensor

_STREAM_STATUS: dict[Status, StreamStatus] = {"finished": "finished", "deadlocked": "blocked"}


class EagerRun(Execution):
    """Runs `graph` op by op. Going back replays from the start of the execution.

    `inputs` may be a list, of which the first is run and all decide the open dimensions.
    """

    mode = "eager"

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
        _refuse_communication(graph)
        self._sink_size = sink_size
        program = self._program = build_program(graph, inputs, dims or {}, dynamic)
        self.input_names, self.output_names = tuple(program.inputs), program.outputs
        self.has_unread_arrays = graph.has_unread_arrays
        self._interface = _interface(program, host_interval_us, profile or Profile())
        self._values, self._draws = dict(program.values), Counter[str]()
        self._begin(next(iter(executions_in(inputs)), None))

    def restart(self, inputs: Mapping[str, ArrayLike] | None = None) -> None:
        """Begin the next execution. Variables keep their values."""
        for name in self._program.variables & self._program.values.keys():
            self._values[name] = require_array(name, self.value(name))
        self._draws = self._launcher.draws
        self._begin(inputs)

    def close(self) -> None:
        self._driver.host.close()
        for queue in self._queues.values():
            queue.free()

    @property
    def status(self) -> Status:
        if self.failure:
            return "failed"
        if self._driver.upcoming is None:
            return "finished"
        return "deadlocked" if self._driver.is_blocked else "paused"

    @property
    def furthest(self) -> int:
        return self.position

    @property
    def queues(self) -> Mapping[str, DeviceQueue]:
        return self._queues

    def launches(self) -> list[LaunchView]:
        """The latest kernel tasks, and then the next one."""
        timeline, upcoming = self._driver.timeline, self._driver.upcoming
        views = timeline.launched(self.failure.task if self.failure else None)
        return [*views, timeline.forecast(upcoming)] if upcoming else views

    def state(self, most: int | None = None) -> RunState:
        timeline, pool, status = self._driver.timeline, self.memory.pool, self.status
        launch = self._driver.upcoming
        upcoming = self.position if launch else None
        waits_for = None
        if launch and status == "deadlocked":
            waits_for = f"queue {launch.task.node.attrs['queue']!r}"
        stream = StreamState(
            id=0,
            status=_STREAM_STATUS.get(status, "ready"),
            task=upcoming,
            position=upcoming,
            tasks=self.position + bool(launch),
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
            mode=self.mode,
            capabilities=CAPABILITIES[self.mode],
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
            iteration=self._driver.host.iteration,
            sink_size=self._sink_size,
            failure=self.failure,
            notices=self.notices,
        )

    @property
    def last_task(self) -> int | None:
        return self.position - 1 if self.position else None

    def task_name(self, index: int) -> str:
        upcoming, recent = self._driver.upcoming, self._driver.timeline.recent
        if upcoming and index == self.position:
            return upcoming.task.node.name
        return next((view.name for view in reversed(recent) if view.index == index), "")

    def last_writes(self) -> tuple[str, ...]:
        return self._driver.last_writes

    def value(self, name: str) -> Value:
        if name not in self._program.types and name in (drained := self.drained()):
            return drained[name]
        require_tensor(name, self._program.types)
        address = self._driver.host.addresses.get(name)
        if address is None or address.value is None:
            raise InputError(f"Tensor {name!r}", "no tensor has that name at this step", FREED_CURE)
        value = address.value
        return value if isinstance(value, tuple) else np.array(value, order="C")

    def tensor_state(self, name: str) -> TensorState:
        if name not in self._program.types and name in (drained := self.drained()):
            return host_state(name, drained[name])
        require_tensor(name, self._program.types)
        planned, address = self._program.types[name], self._driver.host.addresses.get(name)
        if address is None or address.value is None or name in self._driver.unwritten:
            was_made = name in self._driver.host.made and name not in self._driver.unwritten
            return state_of(name, planned, (), None, "freed" if was_made else "unwritten", None)
        placement = address.storage.placement if address.storage else None
        return state_of(name, planned, address.value, placement, "valid", None)

    def content(self, name: str) -> tuple[Content, int]:
        return "unwritten" if name in self._driver.unwritten else "valid", 0

    def recover(
        self, name: str, progress: Progress | None = None
    ) -> tuple[TensorState, Value | None]:
        state = self.tensor_state(name)
        if state.content == "valid":
            return state, self.value(name)
        if state.content == "unwritten" and name not in self._driver.unwritten:
            return state, None
        # Rewinding gives the copy a device of its own.
        with copy(self) as replay:
            replay._rewind(watched=name)
            replay._move(self.failure.task if self.failure else self.position, progress)
            address = replay._driver.host.watched_address
        if address is None or address.value is None:
            return state, None
        value = address.value
        value = value if isinstance(value, tuple) else np.array(value, order="C")
        return state_of(name, self._program.types[name], value, None, "valid", None), value

    def _begin(self, inputs: Mapping[str, ArrayLike] | None) -> None:
        self.inputs, notices = complete_inputs(self._interface, inputs or {})
        self._load_notices = [*self._program.notices, *notices]
        self._rewind()

    def _rewind(self, watched: str = "") -> None:
        interface = self._interface
        self.memory = DeviceMemory(Sink(tensors={}, tasks=()))
        self._queues = {
            name: DeviceQueue(name, spec, self.memory) for name, spec in interface.queues.items()
        }
        for queue in self._queues.values():
            queue.create()
            queue.feed_from(self.inputs)
        device, stream = DeviceContext(self.memory), Stream(0, 0, False, [])
        self._launcher = Launcher(
            device, stream, interface.profile, self._queues, self._draws.copy()
        )
        given = {name: self.inputs[name] for name in interface.inputs if name in self.inputs}
        try:
            host = Host(self._program, self._launcher, self._values | given, watched)
        except OperandError as error:
            raise error.at(f"Graph {interface.name!r}") from None
        timeline = Timeline(interface.profile)
        self._driver = Driver(host, timeline, self._program.variables, self._sink_size)
        self._catch_up()

    def _move(self, target: int, progress: Progress | None) -> None:
        if target < self.position:
            self._rewind()
        try:
            for _ in self._driver.slices(target):
                self._catch_up()
                if progress:
                    progress(self.position)
        finally:
            self._driver.finish()
            self._catch_up()

    def _catch_up(self) -> None:
        self.position, self.failure = self._driver.position, self._driver.failure
        node = self._driver.failed_node
        if self.failure and node and node.op not in self._program.unsupported:
            sources = node_sources(self._program, node)
            self.failure = with_input_advice(self.failure, self._driver.error, self.inputs, sources)


def _interface(program: Program, host_interval_us: float | None, profile: Profile) -> Sink:
    """The model as the host sees it from outside: inputs and queues, and no tasks."""
    queues = program.queues
    return Sink(
        name=program.name,
        tensors={
            name: Tensor(type=program.types[name], value=program.values.get(name))
            for name in program.inputs
        },
        inputs=tuple(program.inputs),
        queues=queues if host_interval_us is None else paced(queues, host_interval_us),
        tasks=(),
        profile=profile,
        default_dims=program.default_dims,
    )


def require_graph(model: Graph | Sink | Job) -> Graph:
    if isinstance(model, Job):
        raise InputError("Eager mode", "it runs one device, and this is a job", "Run it as a sink.")
    if isinstance(model, Sink):
        problem = "it runs a graph, and this file is a task list"
        raise InputError("Eager mode", problem, "Give the graph that the sink was compiled from.")
    return model


def _refuse_communication(graph: Graph | Job) -> None:
    cure = "Run it in sink mode."
    if isinstance(graph, Job):
        raise InputError("The job", "eager mode runs one device only", cure)
    for node in graph.walk():
        if node.op in COMMUNICATION_OPS:
            raise InputError(node.place, "eager mode has no other ranks to communicate with", cure)
