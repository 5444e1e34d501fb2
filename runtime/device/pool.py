"""The memory pool: blocks that are allocated at load and at run time."""

from bisect import bisect_left
from dataclasses import dataclass, field

from runtime.sink.layout import Placement, Region, padded_size


@dataclass(slots=True)
class Pool:
    """A best-fit allocator."""

    # (offset, size) of each free gap below `top`, in order of offset.
    gaps: list[tuple[int, int]] = field(default_factory=list)
    top: int = 0
    used: int = 0
    peak: int = 0

    def allocate(self, nbytes: int) -> Placement:
        size = padded_size(nbytes)
        self.used += size
        self.peak = max(self.peak, self.used)
        fitting = [(room, position) for position, (_, room) in enumerate(self.gaps) if room >= size]
        if not fitting:
            self.top += size
            return Placement(Region.POOL, self.top - size, nbytes)
        position = min(fitting)[1]
        offset, room = self.gaps[position]
        self.gaps[position : position + 1] = [(offset + size, room - size)] if room > size else []
        return Placement(Region.POOL, offset, nbytes)

    def free(self, block: Placement) -> None:
        start, end = block.offset, block.offset + padded_size(block.size)
        self.used -= end - start
        position = bisect_left(self.gaps, (start, 0))
        if position < len(self.gaps) and self.gaps[position][0] == end:
            end += self.gaps.pop(position)[1]
        if position and sum(self.gaps[position - 1]) == start:
            position -= 1
            start = self.gaps.pop(position)[0]
        if end == self.top:
            self.top = start
        else:
            self.gaps.insert(position, (start, end - start))
