"""Explicit-state model checking: walks every schedule of the device, within a budget.

It only notices faults and how to reach them. Explaining them is left to a trace of that schedule.
"""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple, TypeAlias

from runtime.checker.engine.context import CheckContext
from runtime.checker.engine.path_condition import PathCondition
from runtime.checker.engine.shadow_memory import ShadowMemory
from runtime.checker.findings import Key
from runtime.device.history import History
from runtime.device.model import RuntimeModel
from runtime.device.scheduler import TaskFailedError
from runtime.device.snapshots import Snapshot, digest
from runtime.device.stream import LOST
from runtime.errors import OperandError
from runtime.run.state import Choice
from runtime.sink.channels import START
from runtime.sink.control_flow import ControlFlow
from runtime.sink.sink import Sink

_STATE_EFFORT = 60
_STATE_BYTES_PER_UNIT = 100
_PROGRESS_STATES = 256
_MOST_QUIET_TURNS = 64


class Move(NamedTuple):
    lane: int
    # For a switch on an unknown value: the branch that it takes, and what that assumes.
    branch: int | None = None
    condition: PathCondition | None = None


# A schedule as a linked list, latest step first: (earlier steps, lane, branch).
Path: TypeAlias = "tuple[Path, int, int | None] | None"


@dataclass(frozen=True, slots=True)
class Lead:
    """A schedule that ends at a fault."""

    path: Path
    # Some real values take its branches.
    is_feasible: bool

    def steps(self) -> list[tuple[int, int | None]]:
        """The lane and the branch of each step."""
        steps, path = [], self.path
        while path:
            path, lane, branch = path
            steps.append((lane, branch))
        return steps[::-1]

    def picks(self, sink: Sink) -> list[Choice]:
        streams = list(sink.stream_tasks)
        return [Choice(0, streams[lane], 0, b) for lane, b in self.steps() if b is not None]


@dataclass(slots=True)
class SearchResult:
    states: int = 0
    is_complete: bool = True
    # Some schedule comes back to a state that it has been in.
    repeats: bool = False
    # By the key that the fault's finding has.
    leads: dict[Key, Lead] = field(default_factory=dict)
    reached: set[int] = field(default_factory=set)
    # Digests of the outputs, by what was assumed of unknown values.
    outputs: defaultdict[Hashable, set[bytes]] = field(default_factory=lambda: defaultdict(set))


@dataclass(slots=True)
class Position:
    shadow: ShadowMemory
    condition: PathCondition
    path: Path = None
    steps: int = 0
    # The ranks that have reached an end_graph.
    ended: frozenset[int] = frozenset()


@dataclass(slots=True)
class _Branching:
    key: Hashable
    snapshot: Snapshot | None
    position: Position
    moves: list[Move]


class Search:
    """A depth-first search with partial-order reduction, over streams and unknown branches."""

    def __init__(self, context: CheckContext, budget: int, *, with_all_data: bool) -> None:
        """A proof tells states apart by all their data. To find faults, the slice is enough."""
        self._context, self._sink, self._table = context, context.sink, context.table
        self._limit = context.effort + budget
        self._with_all_data = with_all_data
        self._model = RuntimeModel(context.sink)
        self._model.begin(context.inputs)
        self._device = self._model.state
        self._efforts: list[int] = context.task_efforts.tolist()
        self._is_visible = self._visible_tasks()
        flow, indices = ControlFlow(self._sink), range(len(self._sink.tasks))
        self._back_edges = {i for i in indices if any(to <= i for to in flow.successors(i))}
        tasks = enumerate(self._sink.tasks)
        self._ending_ranks = {self._sink.rank_of(index) for index, task in tasks if task.ends_graph}
        self._start = self._model.snapshot()
        size = self._start.nbytes + 32 * (self._table.segment_count + self._table.lane_count)
        self._state_effort = _STATE_EFFORT + size // _STATE_BYTES_PER_UNIT
        self._seen: set[Hashable] = set()
        self._open: dict[Hashable, _Branching] = {}
        self._must_start = True
        self._has_all_branches = True
        self.result = SearchResult()

    def explore(self) -> SearchResult:
        while (self._must_start or self._open) and self._has_budget():
            if self._must_start:
                self._start_over()
                continue
            branching = next(reversed(self._open.values()))
            if not branching.moves:
                del self._open[branching.key]
                continue
            position = branching.position
            if branching.snapshot:
                self._model.restore(branching.snapshot)
                position = replace(position, shadow=position.shadow.copy())
            task = self._device.cursors[(move := branching.moves.pop()).lane]
            if self._step(position, move):
                self._arrive(position, task in self._back_edges)
        self._model.unload()
        self.result.is_complete &= self._has_all_branches
        return self.result

    def _start_over(self) -> None:
        self._must_start, self._seen, self._open = False, set(), {}
        self._model.restore(self._start)
        self._arrive(Position(ShadowMemory(self._table), PathCondition(self._context)))

    def _has_budget(self) -> bool:
        self.result.is_complete &= self._context.effort < self._limit
        return self.result.is_complete

    def _visible_tasks(self) -> list[bool]:
        """Tasks whose order against other streams can matter. The rest run as soon as they can."""
        sink = self._sink
        lasts = {task for s in sink.channel_tasks(START) for task in sink.stream_tasks[s][-1:]}
        return [
            bool(sink.channels_of(index) or self._table.contested[index])
            # After its last task, a stream can be started again.
            or index in lasts
            for index in range(len(sink.tasks))
        ]

    def _ready_lanes(self) -> list[int]:
        return self._device.ready_lanes()

    def _is_quiet(self, index: int) -> bool:
        return not (self._is_visible[index] or self._needs_pick(index))

    def _needs_pick(self, index: int) -> bool:
        return self._sink.has_unknowns and self._device.needs_pick(index)

    def _settle(self, position: Position, has_turned: bool) -> list[int] | None:
        """Takes the steps that leave no choice. Gives the lanes that are then ready."""
        cursors, turns = self._device.cursors, 0
        while self._has_budget():
            ready = self._ready_lanes()
            lane = next((lane for lane in ready if self._is_quiet(cursors[lane])), None)
            if lane is None:
                # Every loop has a state that is kept, so that a repetition shows.
                if len(ready) != 1 or has_turned:
                    return ready
                # Schedules meet again at waits.
                lane = ready[0]
                if self._sink.tasks[cursors[lane]].waits_on or self._needs_pick(cursors[lane]):
                    return ready
            task = cursors[lane]
            turns += task in self._back_edges
            has_turned |= bool(turns)
            # A failure ends the run, and a loop may never end: what others do before it matters.
            if (turns > _MOST_QUIET_TURNS and task in self._back_edges) or not self._step(
                position, Move(lane)
            ):
                self._must_start |= not self._is_visible[task]
                self._is_visible[task] = True
                return None
        return None

    def _arrive(self, position: Position, has_turned: bool = False) -> None:
        if (ready := self._settle(position, has_turned)) is None:
            return
        if not ready:
            self._end(position)
            return
        key = self._key(position)
        if key in self._open:
            self.result.repeats = True
            self._note(("endless", ()), position)
        if key in self._seen:
            return
        self._seen.add(key)
        self.result.states += 1
        if self._context.progress and not self.result.states % _PROGRESS_STATES:
            self._context.progress(self.result.states)
        moves = [move for lane in ready for move in self._moves(position, lane)]
        self._note_races(position, moves)
        snapshot = self._model.snapshot() if len(moves) > 1 else None
        self._open[key] = _Branching(key, snapshot, position, moves[::-1])

    def _key(self, position: Position) -> Hashable:
        """Equal for two states only if their futures are the same."""
        self._context.effort += self._state_effort
        time = any(kind.depends_on_time(ever=True) for kind in self._device.channels.values())
        return (
            self._context.control_slice.fingerprint(
                self._model, all_data=self._with_all_data, time=time
            ),
            position.shadow.key(),
            position.condition.key(),
            position.ended,
        )

    def _moves(self, position: Position, lane: int) -> list[Move]:
        index = self._device.cursors[lane]
        if not self._needs_pick(index):
            return [Move(lane)]
        branches = position.condition.branches(index, self._device)
        self._has_all_branches &= bool(branches)
        return [Move(lane, *branch) for branch in branches]

    def _note(self, key: Key, position: Position, *moves: Move) -> None:
        known, is_feasible = self.result.leads.get(key), position.condition.is_feasible
        if known is None or (is_feasible and not known.is_feasible):
            path = position.path
            for move in moves:
                path = path, move.lane, move.branch
            self.result.leads[key] = Lead(path, is_feasible)

    def _note_races(self, position: Position, moves: list[Move]) -> None:
        cursors, leads = self._device.cursors, self.result.leads
        contesting = {cursors[m.lane]: m for m in moves if self._table.contested[cursors[m.lane]]}
        for pair in combinations(sorted(contesting), 2):
            known = leads.get(("race", pair))
            if not (known and known.is_feasible) and self._table.conflicts(*pair):
                self._note(("race", pair), position, *map(contesting.__getitem__, pair))

    def _step(self, position: Position, move: Move) -> bool:
        """Whether the task succeeded."""
        index, log = self._device.cursors[move.lane], History()
        task = self._sink.tasks[index]
        position.path, position.steps = (position.path, move.lane, move.branch), position.steps + 1
        position.condition = (move.condition or position.condition).after([index])
        self._context.effort += 2 * self._efforts[index]
        self.result.reached.add(index)
        if move.branch is not None:
            self._model.set_picks({task.stream: [move.branch]})
        try:
            self._model.advance(1, log, lane=move.lane)
        except TaskFailedError:
            self._note(("task_failed", (index,)), position)
            return False
        finally:
            for bad_read in position.shadow.apply(index, position.steps, log.outcomes[0]):
                self._note(bad_read.key, position)
            if move.branch is not None:
                self._model.set_picks({}, afresh=True)
        if task.ends_graph:
            position.ended |= {self._sink.rank_of(index)}
        if log.outcomes[0] == LOST:
            self._note((self._device.kind_of(index).lost_kind, (index,)), position)
        return True

    def _end(self, position: Position) -> None:
        if blocked := tuple(self._device.blocked_tasks):
            self._note(("deadlock", blocked), position)
            return
        for bad_read in position.shadow.read_outputs(position.steps + 1):
            self._note(bad_read.key, position)
        if position.ended != self._ending_ranks:
            self._note(("unended", ()), position)
        device, outputs = self._device, self._sink.outputs
        if self._with_all_data and not any(map(device.is_unknown, outputs)):
            drained = [queue.drained() for queue in device.queues.values()]
            with suppress(OperandError):
                result = digest([*map(device.value, outputs), *drained])
                self.result.outputs[position.condition.constraints].add(result)
