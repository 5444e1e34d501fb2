"""An eager run, which moves like a run of a sink: one step is one kernel task."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from runtime.arguments import require, require_named
from runtime.compiler.pipeline import (
    MAX_SINK_SIZE,
    Inputs,
    build_program,
    executions_in,
    in_range,
)
from runtime.device.memory import DeviceMemory
from runtime.device.queues import DeviceQueue
from runtime.device.stream import Stream
from runtime.eager.address import DeviceAddress, DeviceContext
from runtime.eager.driver import Driver
from runtime.eager.host import Host
from runtime.eager.interface import interface_of, refuse_communication
from runtime.eager.kernel_task import Observer
from runtime.eager.launches import Launcher
from runtime.eager.state import LaunchView
from runtime.eager.stops import EagerStops
from runtime.eager.timeline import Timeline
from runtime.errors import InputError, OperandError
from runtime.graph.model import Graph
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value
from runtime.limits import max_history_steps
from runtime.ops.cost import Profile
from runtime.run.capabilities import CAPABILITIES
from runtime.run.execution import FREED_CURE, Execution, Progress, require_array
from runtime.run.executions import Recipe, still_needed
from runtime.run.failures import node_sources, with_input_advice
from runtime.run.inputs import complete_inputs
from runtime.run.inspection import queue_state
from runtime.run.state import (
    Breakpoint,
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

_STREAM_STATUS: dict[Status, StreamStatus] = {"finished": "finished", "deadlocked": "blocked"}


class Beginning(NamedTuple):
    values: dict[str, Array]
    draws: Counter[str]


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
        require("graph", graph, (Graph, Job))
        sink_size = in_range("sink_size", sink_size, MAX_SINK_SIZE)
        refuse_communication(graph)
        self._sink_size = sink_size
        program = self.program = build_program(graph, inputs, dims or {}, dynamic)
        self.input_names, self.output_names = tuple(program.inputs), program.outputs
        self.has_unread_arrays = graph.has_unread_arrays
        self._interface = interface_of(program, host_interval_us, profile or Profile())
        self._values, self._draws = dict(program.values), Counter[str]()
        self._stops = EagerStops(program, ())
        self._execution = 1
        self._recipes: list[Recipe[Beginning]] = []
        self._begin(next(iter(executions_in(inputs)), None))

    def restart(self, inputs: Mapping[str, ArrayLike] | None = None) -> None:
        """Begin the next execution. Variables keep their values."""
        require_named("inputs", inputs, "arrays")
        names = self.program.variables & self.program.values.keys()
        variables = {name: require_array(name, self.value(name)) for name in names}
        self._recipes = still_needed(self.recipes(), variables.values())
        self._values, self._draws = self._values | variables, self._launcher.draws
        self._execution += 1
        self._begin(inputs)

    def recipes(self) -> list[Recipe[Beginning]]:
        """The earlier executions that are kept, then this one up to its position."""
        variables = self.program.variables & self._values.keys()
        own = Recipe(
            number=self._execution,
            inputs=self.inputs,
            state=Beginning(self._values, self._draws),
            nbytes=sum(self._values[name].nbytes for name in variables),
            steps=self.failure.task if self.failure else self.position,
        )
        return [*self._recipes, own]

    def replica(
        self, recipe: Recipe[Beginning], watched: str, observer: Observer | None = None
    ) -> Self:
        """That execution at its start, on a device of its own. It keeps the `watched` tensor."""
        other = copy(self)
        other.inputs, (other._values, other._draws) = recipe.inputs, recipe.state
        other._rewind(watched, observer)
        return other

    def last_address(self, name: str) -> DeviceAddress | None:
        """Of a tensor that is alive, or that a replica watches."""
        host = self._driver.host
        return host.addresses.get(name) or (host.watched_address if name == host.watched else None)

    @property
    def breakpoints(self) -> list[Breakpoint]:
        return self._stops.points

    def set_breakpoints(self, points: list[Breakpoint]) -> None:
        self._stops = EagerStops(self.program, points)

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
            breakpoints=self.breakpoints,
            hits=self._stops.hits(self._driver),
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
        return self._driver.last.results if self._driver.last else ()

    def value(self, name: str) -> Value:
        if name not in self.program.types and name in (drained := self.drained()):
            return drained[name]
        require_tensor(name, self.program.types)
        address = self._driver.host.addresses.get(name)
        if address is None or address.value is None:
            raise InputError(f"Tensor {name!r}", "no tensor has that name at this step", FREED_CURE)
        value = address.value
        return value if isinstance(value, TensorSequence) else np.array(value, order="C")

    def tensor_state(self, name: str) -> TensorState:
        if name not in self.program.types and name in (drained := self.drained()):
            return host_state(name, drained[name])
        require_tensor(name, self.program.types)
        planned, address = self.program.types[name], self._driver.host.addresses.get(name)
        if address is None or address.value is None or name in self._driver.unwritten:
            was_made = name in self._driver.host.made and name not in self._driver.unwritten
            content: Content = "freed" if was_made else "unwritten"
            return state_of(name, planned, TensorSequence(), None, content, None)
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
        recipe = self.recipes()[-1]
        with self.replica(recipe, name) as replica:
            replica.replay(recipe.steps, progress)
            address = replica.last_address(name)
        if address is None or address.value is None:
            return state, None
        value = address.value
        value = value if isinstance(value, TensorSequence) else np.array(value, order="C")
        return state_of(name, self.program.types[name], value, None, "valid", None), value

    def _begin(self, inputs: Mapping[str, ArrayLike] | None) -> None:
        self.inputs, notices = complete_inputs(self._interface, inputs or {})
        self._load_notices = [*self.program.notices, *notices]
        self._rewind()

    def _rewind(self, watched: str = "", observer: Observer | None = None) -> None:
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
            host = Host(self.program, self._launcher, self._values | given, watched)
        except OperandError as error:
            raise error.at(f"Graph {interface.name!r}") from None
        timeline = Timeline(interface.profile)
        self._driver = Driver(host, timeline, self.program.variables, self._sink_size, observer)
        self._catch_up()

    def _move_to_stop(self, limit: int, task: int | None, progress: Progress | None) -> None:
        stops = self._stops
        if task is not None:
            stops = EagerStops(self.program, [Breakpoint(kind="task", target=task)])
        if not stops.points or limit >= self.position:
            self.replay(min(limit, max_history_steps()), progress, lambda: stops.hits(self._driver))
            return
        start, found = self.position, [limit]

        def note_stop() -> None:
            if self._driver.position > limit and stops.hits(self._driver):
                found[0] = self._driver.position

        self._rewind()
        self.replay(start - 1, progress, note_stop)
        self.replay(found[0], progress)

    def _move(self, target: int, progress: Progress | None) -> None:
        self.replay(target, progress)

    def replay(
        self, target: int, progress: Progress | None, stops: Callable[[], object] | None = None
    ) -> None:
        """Go to `target` however far that is, or until `stops` holds after a step."""
        if target < self.position:
            self._rewind()
        try:
            for _ in self._driver.slices(target, stops):
                self._catch_up()
                if progress:
                    progress(self.position)
        finally:
            self._driver.finish()
            self._catch_up()

    def _catch_up(self) -> None:
        self.position, self.failure = self._driver.position, self._driver.failure
        node = self._driver.failed_node
        if self.failure and node and node.op not in self.program.unsupported:
            sources = node_sources(self.program, node)
            self.failure = with_input_advice(self.failure, self._driver.error, self.inputs, sources)
