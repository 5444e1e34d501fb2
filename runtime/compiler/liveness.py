"""Which temporaries are live between blocks, and when pooled ones go back to the pool."""

from collections import defaultdict

from runtime.compiler.kernel_graph import KernelBlock, KernelGraph
from runtime.graph.blocks import Switch, successors


def find_liveness(graph: KernelGraph) -> None:
    defined: dict[int, set[str]] = {}
    predecessors: defaultdict[int, list[KernelBlock]] = defaultdict(list)
    for block in graph.blocks.values():
        written = defined[block.id] = set()
        for node in block.nodes:
            block.live_in.update(name for name in graph.reads(node) if name not in written)
            written.update(node.written)
        block.live_in.update(name for name in read_at_end(graph, block) if name not in written)
        block.live_in -= graph.lasting
        for target in successors(block.end):
            predecessors[target].append(block)
    pending = [(block, name) for block in graph.blocks.values() for name in block.live_in]
    while pending:
        block, name = pending.pop()
        for earlier in predecessors[block.id]:
            earlier.live_out.add(name)
            if name not in defined[earlier.id] and name not in earlier.live_in:
                earlier.live_in.add(name)
                pending.append((earlier, name))
    for block in graph.blocks.values():
        _free_pooled(graph, block)


def read_at_end(graph: KernelGraph, block: KernelBlock) -> tuple[str, ...]:
    return graph.owners[block.end.index] if isinstance(block.end, Switch) else ()


def _free_pooled(graph: KernelGraph, block: KernelBlock) -> None:
    def is_pooled(name: str) -> bool:
        return not graph.tensors[name].type.is_static and name not in graph.lasting

    held = block.live_out.union(read_at_end(graph, block))
    # What only some targets of a switch need is freed at the labels of the others.
    for target in map(graph.blocks.__getitem__, successors(block.end)):
        if isinstance(block.end, Switch):
            target.entry_frees = tuple(sorted(filter(is_pooled, held - target.live_in)))
    for node in reversed(block.nodes):
        touched = dict.fromkeys((*graph.reads(node), *node.written))
        node.frees = tuple(name for name in touched if name not in held and is_pooled(name))
        held.update(touched)
