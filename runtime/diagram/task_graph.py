"""A sink as a graph of tasks. It is worked out once for each sink, and nothing is run."""

from collections import defaultdict
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from runtime.checker.engine.accesses import AccessTable
from runtime.diagram.data_flow import DataFlow
from runtime.diagram.edges import EdgeKind, Edges, control_edges, task_order
from runtime.gc_pause import gc_paused
from runtime.graph.types import Array
from runtime.sink.sink import Sink


class EdgeColumns(NamedTuple):
    sources: Array
    targets: Array
    words: list[str]


class TaskGraph:
    @gc_paused()
    def __init__(self, sink: Sink) -> None:
        # The table is not kept: so many objects would slow each collection of garbage.
        self.sink, table = sink, AccessTable(sink)
        self.order = task_order(sink)
        # By task: its place in `order`.
        self.places = np.argsort(self.order)
        control = control_edges(sink)
        flow = DataFlow(table, self.order, control, with_reuse=False)
        # All but those of reuse, which are seldom asked for.
        self.edges: dict[EdgeKind, Edges] = {"data": flow.data, **control}
        too_many = "Too many tasks write the same tensors: data edges ignore the jumps."
        self.notes = [too_many] * flow.ignores_jumps
        self._columns: dict[EdgeKind, EdgeColumns] = {}
        # By task: it only synchronises, jumps, cleans or marks a place.
        lacks_operands = "operands" in sink.omits or sink.recording is not None
        self.is_minor = [
            accesses.is_clean
            or not (
                task.writes or task.is_call or (task.is_opaque and (task.reads or lacks_operands))
            )
            for task, accesses in zip(sink.tasks, table.of, strict=True)
        ]

    @cached_property
    @gc_paused()
    def reuse(self) -> Edges:
        return DataFlow(AccessTable(self.sink), self.order, self.edges, with_reuse=True).reuse

    def columns(self, kind: EdgeKind) -> EdgeColumns:
        if kind not in self._columns:
            edges = self.reuse if kind == "reuse" else self.edges[kind]
            ends = np.fromiter(chain.from_iterable(edges), np.int64, 2 * len(edges))
            self._columns[kind] = EdgeColumns(ends[0::2], ends[1::2], list(edges.values()))
        return self._columns[kind]

    @cached_property
    def blocks(self) -> list[int]:
        """By task: the first task of its basic block."""
        tasks, firsts = self.sink.tasks, list(range(len(self.sink.tasks)))
        for earlier, later in self.edges["stream"]:
            if not (tasks[later].sets_label or tasks[earlier].branches):
                firsts[later] = firsts[earlier]
        return firsts

    @cached_property
    def anchors(self) -> list[int]:
        """By task: itself, or for a minor task the one of its basic block that it serves."""
        tasks, anchors = self.sink.tasks, list(range(len(self.sink.tasks)))
        pairs = [(a, b) for a, b in self.edges["stream"] if self.is_minor[a] or self.is_minor[b]]
        pairs = [(a, b) for a, b in pairs if self.blocks[a] == self.blocks[b]]
        for earlier, later in reversed(pairs):
            if self.is_minor[earlier]:
                anchors[earlier] = anchors[later]
        for earlier, later in pairs:
            follows = tasks[later].signals or self.is_minor[anchors[later]]
            if self.is_minor[later] and follows:
                anchors[later] = anchors[earlier]
        return anchors

    @cached_property
    def _fed_by(self) -> dict[int, int]:
        """By task: the one before it in its chain."""
        count, major = len(self.order), ~np.array(self.is_minor, bool)
        sources, targets, _ = self.columns("data")
        kept = major[sources] & major[targets]
        sources, targets = sources[kept], targets[kept]
        fan_out, fan_in = (np.bincount(ends, minlength=count) for ends in (sources, targets))
        links = (fan_out[sources] == 1) & (fan_in[targets] == 1)
        links &= self.places[sources] < self.places[targets]
        previous = dict(zip(targets[links].tolist(), sources[links].tolist(), strict=True))
        # Where no data flows, as in a file without operands, the stream's order makes the chain.
        sources, targets, _ = self.columns("stream")
        idle = major & (fan_in + fan_out == 0)
        links = idle[sources] & idle[targets]
        previous |= zip(targets[links].tolist(), sources[links].tolist(), strict=True)
        blocks, tasks = self.blocks, self.sink.tasks
        return {
            task: earlier
            for task, earlier in previous.items()
            if blocks[earlier] == blocks[task]
            and not (tasks[task].is_call or tasks[earlier].is_call)
        }

    def chains(self, tasks: list[int]) -> list[list[int]]:
        """Splits `tasks`, which are in order, into chains: each task feeds only the next."""
        firsts: dict[int, int] = {}
        for task in tasks:
            firsts[task] = firsts.get(self._fed_by.get(task, task), task)
        found = defaultdict(list)
        for task in tasks:
            found[firsts.get(self.anchors[task], task)].append(task)
        return list(found.values())

    @cached_property
    def signatures(self) -> list[int]:
        """By task: equal for the same op and result types, and 0 for a minor task."""
        tensors = self.sink.tensors
        return [
            0 if is_minor else hash((task.op_type, *(tensors[name].type for name in task.writes)))
            for task, is_minor in zip(self.sink.tasks, self.is_minor, strict=True)
        ]

    @cached_property
    def costs(self) -> Array:
        return np.fromiter(map(self.sink.cost_us, range(len(self.order))), float)

    @cached_property
    def written_bytes(self) -> Array:
        """By task: the size of its results and workspaces, where that is fixed."""
        places = self.sink.layout.placements
        flagged = zip(self.sink.tasks, self.is_minor, strict=True)
        names = (() if is_minor else task.writes + task.scratch for task, is_minor in flagged)
        return np.array([sum(places[n].size for n in own if n in places) for own in names], float)
