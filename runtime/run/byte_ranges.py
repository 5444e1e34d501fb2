"""The last writes to each range of a tensor's bytes: its own, and those of other tensors."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from runtime.device.past import Past
from runtime.sink.sink import Sink
from runtime.sink.writers import Writes

NEVER = -1


@dataclass(frozen=True, slots=True)
class ByteRange:
    """Offsets count from the tensor's first byte. A pooled or empty tensor is one empty range."""

    start: int
    end: int
    # The step of the last write to the tensor or an alias of it: 0 for the load, or NEVER.
    written: int
    # The step of the last write to another tensor that shares these bytes, or NEVER.
    reused: int = NEVER

    @property
    def is_overwritten(self) -> bool:
        return NEVER < self.written < self.reused


def byte_ranges(sink: Sink, past: Past, name: str) -> list[ByteRange]:
    """The ranges of a tensor that is no view, in order."""
    root = sink.layout.root[name]
    is_loaded = sink.tensors[root].is_loaded or root in map(sink.layout.root.get, sink.inputs)
    at_load = 0 if is_loaded else NEVER
    placement = sink.layout.placements.get(name)
    if placement is None or not placement.size:
        latest = past.latest(sink.writers.of(name)[0])
        return [ByteRange(0, 0, latest.step if latest else at_load)]

    writes = _last_writes(sink.writers.writes(name), past)
    edges = sorted({0, placement.size}.union(*((start, end) for _, start, end, _ in writes)))
    numbers = {edge: number for number, edge in enumerate(edges)}
    written, reused = np.full(len(edges) - 1, at_load), np.full(len(edges) - 1, NEVER)
    for step, start, end, is_own in writes:
        (written if is_own else reused)[numbers[start] : numbers[end]] = step
    return [
        ByteRange(start, end, int(own), int(other))
        for (start, end), own, other in zip(pairwise(edges), written, reused, strict=True)
    ]


def _last_writes(writes: Writes, past: Past) -> list[tuple[int, int, int, bool]]:
    """In order: the step, start, end and `is_own` of each write that no later one repeats."""
    steps = past.last_step[writes.tasks]
    done = np.flatnonzero(steps)
    columns = [column[done] for column in (steps, writes.starts, writes.ends, writes.is_own)]
    # A large plan reuses the same bytes thousands of times. This sorts by span, then by step.
    order = np.lexsort(columns)
    is_last = np.arange(len(order)) == len(order) - 1
    for column in columns[1:]:
        is_last[:-1] |= column[order[:-1]] != column[order[1:]]
    return sorted(zip(*(column[order[is_last]].tolist() for column in columns), strict=True))


def unwritten_bytes(ranges: list[ByteRange]) -> int:
    return sum(part.end - part.start for part in ranges if part.written == NEVER)
