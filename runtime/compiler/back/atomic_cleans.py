"""Inserts a task that zeroes the buffers of each accumulating kernel, right before it."""

from runtime.compiler.back.kernel_graph import KernelGraph, KernelNode


def insert_atomic_cleans(graph: KernelGraph) -> None:
    """A clean comes after its kernel's event waits, so the memory plan stays valid."""
    order = []
    for node in graph.execution_order:
        buffers = tuple(filter(None, node.outputs)) if node.atomic else ()
        for position in node.atomic_workspaces:
            buffers += (node.workspaces[position],)
        if buffers:
            clean = KernelNode(op="AtomicAddrClean", source=node.name, outputs=buffers)
            clean.stream, clean.name = node.stream, node.clean_name
            order.append(clean)
        order.append(node)
    graph.execution_order = order
