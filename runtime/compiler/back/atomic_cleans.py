"""Zeroes what a kernel adds into, right before it and so on every pass."""

from runtime.compiler.back.kernel_graph import KernelGraph, KernelNode


def insert_atomic_cleans(graph: KernelGraph) -> None:
    """A clean goes behind its kernel's waits, so the memory plan holds for it too."""
    order = []
    for node in graph.execution_order:
        buffers = tuple(filter(None, node.outputs)) if node.atomic else ()
        buffers += tuple(node.workspaces[position] for position in node.atomic_workspaces)
        if buffers:
            clean = KernelNode(op="AtomicAddrClean", source=node.name, outputs=buffers)
            clean.stream, clean.name = node.stream, node.clean_name
            order.append(clean)
        order.append(node)
    graph.execution_order = order
