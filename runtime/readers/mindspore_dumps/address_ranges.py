"""Makes tensors of a dump's bare address ranges.

A dump does not say which ranges are one tensor, so all of an allocation are aliases of one parent.
"""

from collections.abc import Iterable

from runtime.graph.types import raw_bytes
from runtime.sink.debug_info import Address
from runtime.sink.tensor import Tensor

# Addresses further apart than this lie in different allocations.
_WIDEST_GAP = 1 << 30
POOLED = "pooled"


def name_of(address: Address) -> str:
    return str(address) if address.addr else POOLED


def tensors_at(addresses: Iterable[Address]) -> dict[str, Tensor]:
    parents, parts = {POOLED: Tensor(type=raw_bytes(None), unknown=True)}, {}
    for number, members in enumerate(_allocations(addresses)):
        start, end = members[0].addr, max(address.addr + address.size for address in members)
        parent = f"memory from {start:#x}"
        # The dynamic region is at the bottom of the device's memory.
        offset = None if number else 0
        parents[parent] = Tensor(
            type=raw_bytes(end - start), offset=offset, address=start, unknown=True
        )
        for address in members:
            parts[name_of(address)] = Tensor(
                type=raw_bytes(address.size), alias_of=parent, offset=address.addr - start
            )
    return parents | parts


def _allocations(addresses: Iterable[Address]) -> list[list[Address]]:
    groups: list[list[Address]] = []
    end = -_WIDEST_GAP
    for address in sorted({a for a in addresses if a.addr}, key=lambda a: (a.addr, a.size)):
        if address.addr > end + _WIDEST_GAP:
            groups.append([])
        groups[-1].append(address)
        end = max(end, address.addr + address.size)
    return groups
