"""Each task's read and write sets, over segments: memory cut at every operand's two ends."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runtime.sink.info import CleanTaskInfo, TaskInfo
from runtime.sink.layout import Placement, Region
from runtime.sink.sink import Sink


@dataclass(frozen=True, slots=True)
class Operand:
    name: str
    # The tensor that owns its bytes.
    root: str
    segments: range
    # The bytes that are touched, which a copy may leave short of the tensor's. None in the pool.
    placement: Placement | None = None


@dataclass(frozen=True, slots=True)
class Accesses:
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


class AccessTable:
    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        self.lane_count = len(sink.stream_tasks)
        self.lanes = sink.lanes
        self._edges = _segment_edges(sink)
        self.operands, self.segment_count = self._all_operands()
        self.of = [self._accesses(task) for task in sink.tasks]

    def operands_of(self, names: Iterable[str]) -> tuple[Operand, ...]:
        backing, known = self.sink.layout.backing, self.operands
        return tuple({s: known[s] for name in names for s in backing(name) if s in known}.values())

    def conflicts(self, one: int, other: int) -> list[tuple[Operand, bool, Operand, bool]]:
        """Each pair of the tasks' operands that overlap, with whether each is written."""
        return [
            (mine, i_write, theirs, they_write)
            for mine, i_write in self.touched(one)
            for theirs, they_write in self.touched(other)
            if (i_write or they_write) and share_bytes(mine, theirs)
        ]

    def _placed(self, name: str, placement: Placement) -> Operand:
        start, end = (self._edges[placement.region, at] for at in (placement.offset, placement.end))
        return Operand(name, self.sink.layout.root[name], range(start, end), placement)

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
        writes = self.operands_of(task.writes + task.scratch)
        if task.copy_source is not None and (
            written := self.sink.layout.written(task, writes[0].name)
        ):
            writes = (self._placed(writes[0].name, written),)
        groups = self.sink.data_reads(task), task.accumulates, task.frees, task.scratch
        reads, accumulates, frees, scratch = (self.operands_of(g) if g else () for g in groups)
        return Accesses(reads, accumulates, writes, frees, scratch, isinstance(task, CleanTaskInfo))

    def touched(self, task: int) -> list[tuple[Operand, bool]]:
        """Its operands, each with whether it is written."""
        found = self.of[task]
        return [*((o, True) for o in found.changes), *((o, False) for o in found.reads)]

    @cached_property
    def contested(self) -> list[tuple[tuple[int, bool], ...]]:
        """For each task, (segment, whether it writes) where another stream may conflict with it."""
        if self.lane_count < 2:
            return [()] * len(self.of)
        touched = list(map(self.touched, range(len(self.of))))
        # By segment: the lowest and the highest lane that uses it, and that writes it.
        lowest, highest = (np.full((2, self.segment_count), n) for n in (self.lane_count, -1))
        for segments, writes, lane in {
            (operand.segments, writes, lane)
            for operands, lane in zip(touched, self.lanes, strict=True)
            for operand, writes in operands
        }:
            span = np.s_[: 1 + writes, segments.start : segments.stop]
            np.minimum(lowest[span], lane, out=lowest[span])
            np.maximum(highest[span], lane, out=highest[span])
        shared = np.flatnonzero((lowest[0] < highest[0]) & (highest[1] >= 0)).tolist()
        only_writer = np.where(lowest[1] == highest[1], lowest[1], -1).tolist()

        def contested(operands: list[tuple[Operand, bool]], lane: int) -> dict[int, bool]:
            return {
                segment: writes
                for operand, writes in reversed(operands)
                for segment in shared[
                    bisect_left(shared, operand.segments.start) : bisect_left(
                        shared, operand.segments.stop
                    )
                ]
                if writes or only_writer[segment] != lane
            }

        return [tuple(found.items()) for found in map(contested, touched, self.lanes)]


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
    edges = sorted({(place.region, edge) for place in placed for edge in (place.offset, place.end)})
    return {edge: number for number, edge in enumerate(edges)}
