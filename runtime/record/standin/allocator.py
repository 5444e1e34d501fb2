"""A caching allocator of simulated addresses, with the sizes and choices of PyTorch's."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count

_MIB = 1 << 20
_GRAIN = 512
_SMALL, _SMALL_SEGMENT = _MIB, 2 * _MIB
_MEDIUM, _MEDIUM_SEGMENT = 10 * _MIB, 20 * _MIB

# No address is given to two segments, since freeing one waits for the device.
_segment_addresses = count(1 << 44, 1 << 38)

# A stream, a graph's pool or None, and whether it is for small blocks.
PoolKey = tuple[int, Hashable, bool]


@dataclass(eq=False, slots=True)
class Chunk:
    """A part of a segment, between its neighbours there."""

    pool: PoolKey
    address: int
    size: int
    before: "Chunk | None" = None
    after: "Chunk | None" = None
    is_free: bool = False


@dataclass(slots=True)
class Gauge:
    current: int = 0
    peak: int = 0

    def add(self, amount: int) -> None:
        self.current += amount
        self.peak = max(self.peak, self.current)


class Allocator:
    def __init__(self) -> None:
        self.allocated = Gauge()
        self.reserved = Gauge()
        # Sorted, so that the first that fits is the best.
        self._free: dict[PoolKey, list[tuple[int, int, Chunk]]] = defaultdict(list)

    def allocate(self, size: int, stream: int, graph_pool: Hashable = None) -> Chunk:
        size = _round_up(size, _GRAIN)
        pool = stream, graph_pool, size <= _SMALL
        free = self._free[pool]
        index = bisect_left(free, (size,))
        chunk = free.pop(index)[2] if index < len(free) else self._new_segment(pool, size)
        spare = chunk.size - size
        if spare >= _GRAIN if size <= _SMALL else spare > _SMALL:
            rest = Chunk(pool, chunk.address + size, spare, chunk, chunk.after)
            if chunk.after:
                chunk.after.before = rest
            chunk.after, chunk.size = rest, size
            self._shelve(rest)
        chunk.is_free = False
        self.allocated.add(chunk.size)
        return chunk

    def _new_segment(self, pool: PoolKey, size: int) -> Chunk:
        if size < _MEDIUM:
            size = _SMALL_SEGMENT if size <= _SMALL else _MEDIUM_SEGMENT
        size = _round_up(size, 2 * _MIB)
        self.reserved.add(size)
        return Chunk(pool, next(_segment_addresses), size)

    def free(self, chunk: Chunk) -> None:
        self.allocated.add(-chunk.size)
        if chunk.after and chunk.after.is_free:
            self._unshelve(chunk.after)
            _join(chunk, chunk.after)
        if (before := chunk.before) and before.is_free:
            self._unshelve(before)
            _join(before, chunk)
            chunk = before
        self._shelve(chunk)

    def empty_cache(self) -> None:
        for (_, graph_pool, _), free in self._free.items():
            for size, _, chunk in list(free):
                if graph_pool is None and not chunk.before and not chunk.after:
                    self._unshelve(chunk)
                    self.reserved.add(-size)

    def _shelve(self, chunk: Chunk) -> None:
        chunk.is_free = True
        insort(self._free[chunk.pool], (chunk.size, chunk.address, chunk))

    def _unshelve(self, chunk: Chunk) -> None:
        free = self._free[chunk.pool]
        del free[bisect_left(free, (chunk.size, chunk.address))]


def _join(first: Chunk, second: Chunk) -> None:
    first.size += second.size
    first.after = second.after
    if second.after:
        second.after.before = first


def _round_up(size: int, grain: int) -> int:
    return -(-size // grain) * grain
