"""Offset assignment by greedy best fit. Buffers share bytes only if their lifetimes do not meet."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import accumulate
from operator import le

import numpy as np
from msgspec import Struct

from runtime.graph.types import Array

# Comparing pairs packs best but is quadratic, so only this many of the largest get it.
_MOST_PACKED = 2048
_MOST_RETRIES = 12


class Buffer(Struct, eq=False, gc=False):
    size: int
    # Vector clocks: what happens before its first write, and its last use on each stream.
    born: Sequence[int]
    last: list[int]
    # The position of its first write in the program.
    position: int = 0
    offset: int = 0


def pack(buffers: list[Buffer]) -> None:
    by_size = sorted(buffers, key=lambda buffer: (-buffer.size, max(buffer.born)))
    top = _best_fit(by_size[:_MOST_PACKED])
    if len(buffers) > _MOST_PACKED:
        _recycle(by_size[_MOST_PACKED:], top)
    elif buffers and len(buffers[0].born) == 1:
        _tighten(by_size, top)


def _tighten(order: list[Buffer], top: int) -> None:
    """On one stream the peak is a lower bound. Retry, placing first the buffers that pass it."""
    bound, best = _peak(order), {buffer: buffer.offset for buffer in order}
    for _ in range(_MOST_RETRIES):
        if top <= bound:
            break
        order = sorted(order, key=lambda buffer: buffer.offset + buffer.size <= bound)
        if (tried := _best_fit(order)) < top:
            top, best = tried, {buffer: buffer.offset for buffer in order}
    for buffer, offset in best.items():
        buffer.offset = offset


def _peak(buffers: list[Buffer]) -> int:
    births = [(buffer.born[0], buffer.size) for buffer in buffers]
    deaths = [(buffer.last[0], -buffer.size) for buffer in buffers]
    return max(accumulate(change for _, change in sorted(births + deaths)))


def _best_fit(buffers: list[Buffer]) -> int:
    """Put each buffer, largest first, into the tightest gap among those live with it."""
    born = np.array([buffer.born for buffer in buffers]).T.copy()
    last = np.array([buffer.last for buffer in buffers]).T.copy()
    starts, ends = np.zeros((2, len(buffers)), object if _is_huge(buffers) else np.int64)
    for placed, buffer in enumerate(buffers):
        earlier = (last[:, :placed] <= born[:, placed, None]).all(axis=0)
        later = (born[:, :placed] >= last[:, placed, None]).all(axis=0)
        meeting = np.flatnonzero(~(earlier | later))
        buffer.offset = _tightest_gap(starts[meeting], ends[meeting], buffer.size)
        starts[placed], ends[placed] = buffer.offset, buffer.offset + buffer.size
    return int(ends.max(initial=0))


def _is_huge(buffers: list[Buffer]) -> bool:
    """No device holds such a plan, but it must not wrap around into a small one."""
    return sum(buffer.size for buffer in buffers) >= 2**63


def _tightest_gap(starts: Array, ends: Array, size: int) -> int:
    order = np.argsort(starts, kind="stable")
    floors = np.concatenate(([0], np.maximum.accumulate(ends[order])))
    room = starts[order] - floors[:-1]
    fitting = np.flatnonzero(room >= size)
    return int(floors[fitting[room[fitting].argmin()]] if fitting.size else floors[-1])


def _recycle(buffers: list[Buffer], top: int) -> None:
    """Linear scan with a free list for each size, for the buffers that best fit leaves out."""
    occupants: defaultdict[int, defaultdict[int, list[tuple[int, int, Buffer]]]]
    occupants = defaultdict(lambda: defaultdict(list))
    for number, buffer in enumerate(sorted(buffers, key=lambda buffer: max(buffer.born))):
        by_lane = occupants[buffer.size]
        for heap in by_lane.values():
            if heap and all(map(le, heap[0][2].last, buffer.born)):
                buffer.offset = heappop(heap)[2].offset
                break
        else:
            buffer.offset, top = top, top + buffer.size
        death = max(buffer.last)
        heappush(by_lane[buffer.last.index(death)], (death, number, buffer))
