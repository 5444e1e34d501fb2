"""What each task touches, in segments: byte ranges that no operand begins or ends inside."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from runtime.debug.causes import task_lanes
from runtime.tasks.info import TaskInfo
from runtime.tasks.sink import Sink


@dataclass(frozen=True, slots=True)
class Operand:
    name: str
    # The tensor that owns its bytes.
    root: str
    segments: range


@dataclass(frozen=True, slots=True)
class Accesses:
    # Constants are left out, since nothing writes them.
    reads: tuple[Operand, ...]
    accumulates: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    frees: tuple[Operand, ...]
    # Those of `writes` that are left as junk.
    scratch: tuple[Operand, ...]

    @property
    def changes(self) -> tuple[Operand, ...]:
        return self.writes + self.frees


class AccessTable:
    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        self.lane_count = len(sink.stream_tasks)
        self.lanes: list[int] = task_lanes(sink).tolist()
        self.operands, self.segment_count = _operands(sink)
        self.of = [self._accesses(task) for task in sink.tasks]
        # For each task, (segment, whether it writes) where another stream may conflict with it.
        self.contested = self._contested()

    def operands_of(self, names: Iterable[str]) -> tuple[Operand, ...]:
        stored = dict.fromkeys(s for name in names for s in self.sink.layout.backing(name))
        return tuple(self.operands[name] for name in stored if name in self.operands)

    def conflicts(self, one: int, other: int) -> list[tuple[Operand, bool, Operand, bool]]:
        """Each pair of the tasks' operands that overlap, with whether each is written."""
        return [
            (mine, i_write, theirs, they_write)
            for mine, i_write in self._touched(one)
            for theirs, they_write in self._touched(other)
            if (i_write or they_write) and overlap(mine.segments, theirs.segments)
        ]

    def _accesses(self, task: TaskInfo) -> Accesses:
        groups = (
            task.reads,
            task.accumulates,
            task.writes + task.scratch,
            task.frees,
            task.scratch,
        )
        return Accesses(*(self.operands_of(names) if names else () for names in groups))

    def _touched(self, task: int) -> list[tuple[Operand, bool]]:
        found = self.of[task]
        return [*((o, True) for o in found.changes), *((o, False) for o in found.reads)]

    def _contested(self) -> list[tuple[tuple[int, bool], ...]]:
        if self.lane_count < 2:
            return [()] * len(self.of)
        # Sets of lanes, as bits.
        writers: defaultdict[int, int] = defaultdict(int)
        users: defaultdict[int, int] = defaultdict(int)
        touched = []
        for task, lane in enumerate(self.lanes):
            segments = {
                s: writes for operand, writes in self._touched(task)[::-1] for s in operand.segments
            }
            touched.append(segments)
            for segment, writes in segments.items():
                users[segment] |= 1 << lane
                writers[segment] |= writes << lane
        return [
            tuple(
                (s, writes)
                for s, writes in segments.items()
                if (users if writes else writers)[s] & ~(1 << lane)
            )
            for segments, lane in zip(touched, self.lanes, strict=True)
        ]


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _operands(sink: Sink) -> tuple[dict[str, Operand], int]:
    layout = sink.layout
    placed = {n: p for n, p in layout.placements.items() if not layout.is_constant(n)}
    # Offsets, not addresses: one that is out of range must not land in another region.
    edges = sorted({(p.region, edge) for p in placed.values() for edge in (p.offset, p.end)})
    numbers = {edge: number for number, edge in enumerate(edges)}
    operands = {
        name: Operand(
            name, layout.root[name], range(numbers[p.region, p.offset], numbers[p.region, p.end])
        )
        for name, p in placed.items()
    }
    slots = [
        n for n, tensor in sink.tensors.items() if n not in layout.placements and not tensor.view
    ]
    for number, name in enumerate(slots, len(edges)):
        operands[name] = Operand(name, name, range(number, number + 1))
    return operands, len(edges) + len(slots)
