"""Each task's read and write sets, over segments: memory cut at every operand's two ends."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache, cached_property

import numpy as np
from msgspec import Struct

from runtime.sink.info import CleanTaskInfo, TaskInfo
from runtime.sink.layout import Placement, Region
from runtime.sink.sink import Sink


class Operand(Struct, frozen=True, gc=False):
    name: str
    # The tensor that owns its bytes.
    root: str
    segments: range
    # The bytes that are touched, which a copy may leave short of the tensor's. None in the pool.
    placement: Placement | None = None


class Accesses(Struct, frozen=True, gc=False):
    # Constants are left out, since nothing writes them.
    reads: tuple[Operand, ...]
    accumulates: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    frees: tuple[Operand, ...]
    # Those of `writes` that are left as junk.
    scratch: tuple[Operand, ...]
    # It writes zeros.
    is_clean: bool

    @property
    def changes(self) -> tuple[Operand, ...]:
        return self.writes + self.frees


NO_ACCESSES = Accesses((), (), (), (), (), False)


class AccessTable:
    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        self.lane_count = len(sink.stream_tasks)
        self.lanes = sink.lanes
        self._edges = _segment_edges(sink)
        self.operands, self.segment_count = self._all_operands()
        self.of = [self._accesses(task) for task in sink.tasks]

    def operands_of(self, names: Iterable[str]) -> tuple[Operand, ...]:
        found, known = {}, self.operands
        for name in names:
            if name in known:
                found[name] = known[name]
            else:
                found |= {s: known[s] for s in self.sink.layout.backing(name) if s in known}
        return tuple(found.values())

    def conflicts(self, one: int, other: int) -> list[tuple[Operand, bool, Operand, bool]]:
        """Each pair of the tasks' operands that overlap, with whether each is written."""
        return [
            (mine, i_write, theirs, they_write)
            for mine, i_write in self.touched(one)
            for theirs, they_write in self.touched(other)
            if (i_write or they_write) and share_bytes(mine, theirs)
        ]

    def _placed(self, name: str, placement: Placement) -> Operand:
        region, edges = placement.region, self._edges
        segments = range(edges[region, placement.offset], edges[region, placement.end])
        return Operand(name, self.sink.layout.root[name], segments, placement)

    def _all_operands(self) -> tuple[dict[str, Operand], int]:
        """Each tensor that can change, and the number of segments. A pooled tensor is one."""
        layout, operands, count = self.sink.layout, {}, len(self._edges)
        for name, tensor in self.sink.tensors.items():
            if (placement := layout.placements.get(name)) is None and not tensor.view:
                operands[name] = Operand(name, name, range(count, count + 1))
                count += 1
            elif placement and not layout.is_constant(name):
                operands[name] = self._placed(name, placement)
        return operands, count

    def _accesses(self, task: TaskInfo) -> Accesses:
        changed = task.writes + task.scratch
        if not (changed or task.reads or task.frees):
            return NO_ACCESSES
        writes = self.operands_of(changed)
        if task.copy_source is not None and (
            written := self.sink.layout.written(task, writes[0].name)
        ):
            writes = (self._placed(writes[0].name, written),)
        groups = self.sink.data_reads(task), task.accumulates, task.frees, task.scratch
        reads, accumulates, frees, scratch = [self.operands_of(g) if g else () for g in groups]
        return Accesses(reads, accumulates, writes, frees, scratch, isinstance(task, CleanTaskInfo))

    def touched(self, task: int) -> list[tuple[Operand, bool]]:
        """Its operands, each with whether it is written."""
        found = self.of[task]
        return [*((o, True) for o in found.changes), *((o, False) for o in found.reads)]

    @cached_property
    def contested(self) -> list[tuple[tuple[int, bool], ...]]:
        """For each task, (segment, whether it writes) where another stream may conflict with it."""
        found: list[tuple[tuple[int, bool], ...]] = [()] * len(self.of)
        if self.lane_count < 2:
            return found
        # By segment: the lowest and the highest lane that uses it, and that writes it.
        lowest, highest = (np.full((2, self.segment_count), n) for n in (self.lane_count, -1))
        tasks = [(i, own, self.lanes[i]) for i, own in enumerate(self.of) if own is not NO_ACCESSES]
        uses = {(o.segments, False, lane) for _, own, lane in tasks for o in own.reads}
        uses |= {(o.segments, True, lane) for _, own, lane in tasks for o in own.changes}
        for segments, writes, lane in uses:
            span = np.s_[: 1 + writes, segments.start : segments.stop]
            np.minimum(lowest[span], lane, out=lowest[span])
            np.maximum(highest[span], lane, out=highest[span])
        shared = np.flatnonzero((lowest[0] < highest[0]) & (highest[1] >= 0)).tolist()
        only_writer = np.where(lowest[1] == highest[1], lowest[1], -1).tolist()

        @cache
        def of_use(segments: range, writes: bool, lane: int) -> dict[int, tuple[int, bool]]:
            first, last = bisect_left(shared, segments.start), bisect_left(shared, segments.stop)
            return {s: (s, writes) for s in shared[first:last] if writes or only_writer[s] != lane}

        for index, own, lane in tasks:
            merged: dict[int, tuple[int, bool]] = {}
            # Writes go last, so that they count where a task also reads.
            for operand in reversed(own.reads):
                merged |= of_use(operand.segments, False, lane)
            for operand in reversed(own.changes):
                merged |= of_use(operand.segments, True, lane)
            found[index] = tuple(merged.values())
        return found


def share_bytes(one: Operand, other: Operand) -> bool:
    if one.placement and other.placement:
        return one.placement.overlaps(other.placement)
    return one.segments == other.segments


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _segment_edges(sink: Sink) -> dict[tuple[Region, int], int]:
    """The number of the segment that starts at each offset where an operand begins or ends."""
    layout = sink.layout
    placed = [place for name, place in layout.placements.items() if not layout.is_constant(name)]
    copies = (task for task in sink.tasks if task.copy_source is not None)
    placed += filter(None, (layout.written(task, task.writes[0]) for task in copies))
    # Offsets, not addresses: one that is out of range must not land in another region.
    edges = sorted(
        {(place.region, edge) for place in set(placed) for edge in (place.offset, place.end)}
    )
    return {edge: number for number, edge in enumerate(edges)}
