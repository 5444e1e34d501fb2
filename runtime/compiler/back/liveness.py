"""Liveness of temporaries across blocks, and the points at which pooled tensors are freed."""

from collections.abc import Iterator

from runtime.compiler.back.kernel_graph import KernelBlock, KernelGraph
from runtime.graph.blocks import Switch
from runtime.graph.liveness import Access, live_sets


def find_liveness(graph: KernelGraph) -> None:
    accesses = {block.id: _accesses(graph, block) for block in graph.blocks.values()}
    ends = {block.id: block.end for block in graph.blocks.values()}
    live_in, live_out = live_sets(accesses, ends, ignored=graph.persistent)
    for block in graph.blocks.values():
        block.live_in, block.live_out = live_in[block.id], live_out[block.id]
    pooled = {name for name, tensor in graph.tensors.items() if not tensor.type.is_static}
    pooled -= graph.persistent
    for block in graph.blocks.values() if pooled else ():
        _free_pooled(graph, block, pooled)


def _accesses(graph: KernelGraph, block: KernelBlock) -> Iterator[Access]:
    for node in block.nodes:
        yield graph.reads(node), node.written
    yield read_at_end(graph, block), ()


def read_at_end(graph: KernelGraph, block: KernelBlock) -> tuple[str, ...]:
    return graph.owners[block.end.index] if isinstance(block.end, Switch) else ()


def _free_pooled(graph: KernelGraph, block: KernelBlock, pooled: set[str]) -> None:
    held = block.live_out.union(read_at_end(graph, block))
    # What only some targets of a switch need is freed at the labels of the others.
    if isinstance(block.end, Switch):
        for target_id in set(block.end.targets):
            target = graph.blocks[target_id]
            target.entry_frees = tuple(sorted((held - target.live_in) & pooled))
    for node in reversed(block.nodes):
        touched = dict.fromkeys((*graph.reads(node), *node.written))
        node.frees = tuple(name for name in touched if name not in held and name in pooled)
        held.update(touched)
