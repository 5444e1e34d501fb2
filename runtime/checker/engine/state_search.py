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
from runtime.checker.engine.persistent_sets import PersistentSets
from runtime.checker.engine.shadow_memory import ShadowMemory
from runtime.checker.findings import Key
from runtime.device.history import History
from runtime.device.model import RuntimeModel
from runtime.device.scheduler import TaskFailedError
from runtime.device.snapshots import Snapshot, digest
from runtime.device.stream import LOST
from runtime.errors import OperandError
from runtime.graph.types import Array
from runtime.run.state import Choice
from runtime.sink.channels import START, Channel
from runtime.sink.control_flow import ControlFlow
from runtime.sink.sink import Sink

_STATE_EFFORT = 60
_STATE_BYTES_PER_UNIT = 100
_PROGRESS_STATES = 256
_MOST_QUIET_TURNS = 64
# After this share of the budget, states that differ only in what cannot cause a fault are merged.
_SHARE_FOR_OUTPUTS = 0.25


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
    # Those are the outputs of every schedule that was covered.
    has_all_outputs: bool = True
    # The queues in which some schedule leaves entries for a later execution.
    unemptied: set[Channel] = field(default_factory=set)

    @property
    def results(self) -> int:
        """How many different outputs were seen for the same unknown values."""
        return max(map(len, self.outputs.values()), default=0)


@dataclass(slots=True)
class Position:
    shadow: ShadowMemory
    condition: PathCondition
    path: Path = None
    steps: int = 0
    # The ranks that have reached an end_graph.
    ended: frozenset[int] = frozenset()
    # The lanes whose next task would fail, and so end the run, whenever it ran.
    doomed: frozenset[int] = frozenset()


@dataclass(slots=True)
class _Branching:
    key: Hashable
    snapshot: Snapshot | None
    position: Position
    moves: list[Move]
    # The other moves, which partial-order reduction leaves out.
    deferred: list[Move]

    def expand(self) -> None:
        self.moves[:0], self.deferred = self.deferred, []


class Search:
    """A depth-first search with partial-order reduction, over streams and unknown branches."""

    def __init__(self, context: CheckContext, budget: int, *, is_proof: bool) -> None:
        """A proof needs all values that can cause a fault. To find some, control is enough."""
        self._context, self._sink, self._table = context, context.sink, context.table
        self._limit = context.effort + budget
        self._merge_from = context.effort + _SHARE_FOR_OUTPUTS * budget
        self._is_proof = is_proof
        self._slice = context.fault_slice if is_proof else context.control_slice
        self._has_outputs = bool(self._sink.outputs) or any(
            queue.drain for queue in self._sink.queues.values()
        )
        self._sets = PersistentSets(self._table)
        self._model = RuntimeModel(context.sink)
        self._model.begin(context.inputs)
        self._device = self._model.state
        self._efforts: list[int] = context.task_efforts.tolist()
        self._is_visible = self._visible_tasks()
        flow, indices = ControlFlow(self._sink), range(len(self._sink.tasks))
        self._back_edges = {i for i in indices if any(to <= i for to in flow.successors(i))}
        tasks = enumerate(self._sink.tasks)
        self._ending_ranks = {self._sink.rank_of(index) for index, task in tasks if task.ends_graph}
        size = self._model.snapshot_bytes + 32 * (
            self._table.segment_count + self._table.lane_count
        )
        self._state_effort = _STATE_EFFORT + size // _STATE_BYTES_PER_UNIT
        # By key: digests of the rest of the data, with which that state has been searched.
        self._seen: dict[Hashable, set[bytes]] = {}
        self._open: dict[Hashable, _Branching] = {}
        self._has_all_branches = True
        self.result = SearchResult(has_all_outputs=is_proof)

    def explore(self) -> SearchResult:
        self._arrive(Position(ShadowMemory(self._table), PathCondition(self._context)))
        while self._open and self._has_budget():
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
            else:
                # A failure ends the run, so what others do before it matters.
                branching.expand()
        self._model.unload()
        self.result.is_complete &= self._has_all_branches
        return self.result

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

    def _may_move(self, position: Position, lane: int) -> bool:
        return lane not in position.doomed

    def _ready_lanes(self, position: Position) -> list[int]:
        return [lane for lane in self._device.ready_lanes() if self._may_move(position, lane)]

    def _quiet_lane(self, position: Position) -> int | None:
        """Such a lane is always ready, since a task that waits is visible."""
        for lane, task in enumerate(self._device.cursors):
            is_quiet = task >= 0 and not (self._is_visible[task] or self._needs_pick(task))
            if is_quiet and self._may_move(position, lane):
                return lane
        return None

    def _needs_pick(self, index: int) -> bool:
        return self._sink.has_unknowns and self._device.needs_pick(index)

    def _settle(self, position: Position, has_turned: bool) -> list[int] | None:
        """Takes the steps that leave no choice. Gives the lanes that are then ready."""
        cursors, turns = self._device.cursors, 0
        while self._has_budget():
            lane = quiet = self._quiet_lane(position)
            if lane is None:
                # Every loop has a state that is kept, so that a repetition shows.
                if len(ready := self._ready_lanes(position)) != 1 or has_turned:
                    return ready
                # Schedules meet again at waits.
                lane = ready[0]
                if self._sink.tasks[cursors[lane]].waits_on or self._needs_pick(cursors[lane]):
                    return ready
            turns += cursors[lane] in self._back_edges
            has_turned |= bool(turns)
            if turns > _MOST_QUIET_TURNS:
                return self._ready_lanes(position)
            path, steps = position.path, position.steps
            if not self._step(position, Move(lane)):
                if quiet is None:
                    return None
                # The other streams see nothing of it, and may do anything before it.
                position.path, position.steps = path, steps
                position.doomed |= {lane}
        return None

    def _arrive(self, position: Position, has_turned: bool = False) -> None:
        if (ready := self._settle(position, has_turned)) is None:
            return
        if not ready:
            if not position.doomed:
                self._end(position)
            return
        key = self._key(position)
        if key in self._open:
            self.result.repeats, self.result.has_all_outputs = True, False
            self._note(("endless", ()), position)
            # Or else the streams that were put off would never move.
            next(reversed(self._open.values())).expand()
        elif self._is_new(key):
            self._branch(key, position, ready)

    def _branch(self, key: Hashable, position: Position, ready: list[int]) -> None:
        self.result.states += 1
        if self._context.progress and not self.result.states % _PROGRESS_STATES:
            self._context.progress(self.result.states)
        moves = [move for lane in ready for move in self._moves(position, lane)]
        self._note_races(position, moves)
        snapshot = self._model.snapshot() if len(moves) > 1 else None
        lanes = set(self._sets.smallest(self._device.cursors, ready))
        self._context.effort += len(ready)
        chosen = [move for move in reversed(moves) if move.lane in lanes]
        deferred = [move for move in reversed(moves) if move.lane not in lanes]
        self._open[key] = _Branching(key, snapshot, position, chosen, deferred)
        if not chosen:
            self._open[key].expand()

    def _key(self, position: Position) -> Hashable:
        """Equal for two states only if their futures have the same faults."""
        self._context.effort += self._state_effort
        time = any(kind.depends_on_time(ever=True) for kind in self._device.channels.values())
        return (
            self._slice.fingerprint(self._model, time=time),
            position.shadow.key(),
            position.condition.key(),
            position.ended,
            position.doomed,
        )

    def _is_new(self, key: Hashable) -> bool:
        """A state with a known key is searched again only for the outputs that it may lead to."""
        data, known = b"", self._seen.setdefault(key, set())
        if self._has_outputs and self.result.has_all_outputs:
            data = digest([*self._model.state_keys(["data"]), *self._drained()])
            if known and data not in known and self._context.effort > self._merge_from:
                self.result.has_all_outputs = False
        is_new = not known or (self.result.has_all_outputs and data not in known)
        known.add(data)
        return is_new

    def _drained(self) -> list[dict[str, Array]]:
        return [queue.drained() for queue in self._device.queues.values()]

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
        self.result.unemptied.update(
            Channel("queue", name)
            for name, queue in device.queues.items()
            if queue.puts > queue.pops and not queue.spec.drain
        )
        if self._is_proof and not any(map(device.is_unknown, outputs)):
            with suppress(OperandError):
                result = digest([*map(device.value, outputs), *self._drained()])
                self.result.outputs[position.condition.constraints].add(result)
