"""The strongly connected components of a directed graph, found without recursion."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

Vertex = TypeVar("Vertex")


def strong_components(edges: Mapping[Vertex, Sequence[Vertex]]) -> dict[Vertex, Vertex]:
    """Maps each vertex to the representative of its component (Kosaraju's algorithm)."""
    sources: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in edges}
    for vertex, targets in edges.items():
        for target in targets:
            sources[target].append(vertex)
    leaders: dict[Vertex, Vertex] = {}
    for leader in reversed(_postorder(edges)):
        pending = [leader]
        while pending:
            if (vertex := pending.pop()) not in leaders:
                leaders[vertex] = leader
                pending += sources[vertex]
    return leaders


def _postorder(edges: Mapping[Vertex, Sequence[Vertex]]) -> list[Vertex]:
    order, seen = [], set()
    pending = [(vertex, False) for vertex in edges]
    while pending:
        vertex, is_done = pending.pop()
        if is_done:
            order.append(vertex)
        elif vertex not in seen:
            seen.add(vertex)
            pending.append((vertex, True))
            pending += ((target, False) for target in edges[vertex])
    return order
