"""Backward liveness analysis: the live-in and live-out set of each block."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Set
from typing import TypeAlias

from runtime.graph.blocks import End, successors

# What one node reads, and what it writes.
Access: TypeAlias = tuple[Collection[str], Iterable[str]]
Live: TypeAlias = dict[int, set[str]]


def live_sets(
    accesses: Mapping[int, Iterable[Access]], ends: Mapping[int, End], ignored: Set[str]
) -> tuple[Live, Live]:
    live_in: Live = {block: set() for block in ends}
    live_out: Live = {block: set() for block in ends}
    defined: Live = {block: set() for block in ends}
    predecessors: defaultdict[int, list[int]] = defaultdict(list)
    for block, end in ends.items():
        written = defined[block]
        for reads, writes in accesses[block]:
            if not written.issuperset(reads):
                live_in[block].update(n for n in reads if n not in written and n not in ignored)
            written.update(writes)
        for target in successors(end):
            predecessors[target].append(block)
    pending = [(block, name) for block, names in live_in.items() for name in names]
    while pending:
        block, name = pending.pop()
        for earlier in predecessors[block]:
            live_out[earlier].add(name)
            if name not in defined[earlier] and name not in live_in[earlier]:
                live_in[earlier].add(name)
                pending.append((earlier, name))
    return live_in, live_out
