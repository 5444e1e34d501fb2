"""Tensors for a dump's bare addresses. Which are one tensor is unknown, so all share a parent."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from runtime.graph.types import ValueType, dtype_named
from runtime.sink.debug_info import Address
from runtime.sink.tensor import Tensor

# Addresses further apart than this lie in different allocations.
_WIDEST_GAP = 1 << 30
POOLED = "pooled"


@dataclass(slots=True)
class _Space:
    start: int
    end: int


def name_of(address: Address) -> str:
    return str(address) if address.addr else POOLED


def tensors_at(addresses: Iterable[Address]) -> dict[str, Tensor]:
    placed = sorted(
        {address for address in addresses if address.addr}, key=lambda a: (a.addr, a.size)
    )
    spaces: list[_Space] = []
    for address in placed:
        if not spaces or address.addr > spaces[-1].end + _WIDEST_GAP:
            spaces.append(_Space(address.addr, address.addr))
        spaces[-1].end = max(spaces[-1].end, address.addr + address.size)
    tensors = {POOLED: Tensor(type=_bytes(None), unknown=True)}
    for number, space in enumerate(spaces):
        # The dynamic region is at the bottom of the device's memory.
        offset = None if number else 0
        whole = Tensor(
            type=_bytes(space.end - space.start), offset=offset, address=space.start, unknown=True
        )
        tensors[f"memory from {space.start:#x}"] = whole
    starts = [space.start for space in spaces]
    for address in placed:
        start = starts[bisect_right(starts, address.addr) - 1]
        parent = f"memory from {start:#x}"
        tensors[name_of(address)] = Tensor(
            type=_bytes(address.size), alias_of=parent, offset=address.addr - start
        )
    return tensors


def _bytes(count: int | None) -> ValueType:
    return ValueType(dtype_named("uint8"), (count,))
