"""A seed's choice among the streams that are ready. Stored runs depend on every bit of it."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

from runtime.device.stream import NEVER

_MASK = 2**64 - 1


class Lottery:
    """A Fenwick tree of the ready lanes' weights, so that no draw looks at them all."""

    def __init__(self, seed: int, due: list[float]) -> None:
        """`due` is the caller's own list of when each lane's next task would end."""
        self._due, ready = due, [end != NEVER for end in due]
        self._key, self._weights = _dice(str(seed), len(ready))
        self._ready = ready
        self._top = 1 << len(ready).bit_length()
        self._sums = sums = [0, *map(int.__mul__, self._weights, ready)]
        sums += [0] * (self._top - len(ready))
        for node in range(1, self._top):
            sums[node + (node & -node)] += sums[node]

    def update(self, lanes: Iterable[int]) -> None:
        for lane in lanes:
            if (is_ready := self._due[lane] != NEVER) != self._ready[lane]:
                self._ready[lane] = is_ready
                node, change = lane + 1, self._weights[lane] * (1 if is_ready else -1)
                while node <= self._top:
                    self._sums[node] += change
                    node += node & -node

    def draw(self, step: int) -> int:
        """A ready lane, or 0 if there is none."""
        sums, lane, span = self._sums, 0, self._top
        if not sums[span]:
            return 0
        ticket = _mix(self._key + step) % sums[span]
        while span := span >> 1:
            if sums[lane + span] <= ticket:
                lane += span
                ticket -= sums[lane]
        return lane


@lru_cache(16)
def _dice(seed: str, lanes: int) -> tuple[int, list[int]]:
    """A seed's key and lane weights. Uneven weights find the faults that need a slow stream."""
    key = int.from_bytes(blake2b(seed.encode(), digest_size=8).digest())
    return key, [4 ** (_mix(key - lane - 1) % 3) for lane in range(lanes)]


def _mix(counter: int) -> int:
    """SplitMix64: a random number for any step, without the ones before it."""
    bits = counter * 0x9E3779B97F4A7C15 & _MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
    return bits ^ bits >> 31
