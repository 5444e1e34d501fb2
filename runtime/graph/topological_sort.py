"""Sorts nodes topologically, into the order in which the program runs them."""

from collections import Counter
from collections.abc import Sequence, Set
from heapq import heappop, heappush
from itertools import pairwise

from runtime.errors import InputError, listing, suggest
from runtime.graph.model import Graph, Node
from runtime.graph.op_traits import ASSIGN_OPS, COMMUNICATION_OPS, QUEUE_OPS

_EFFECT_OPS = ASSIGN_OPS | QUEUE_OPS | {"Call"}


def program_order(
    nodes: Sequence[Node], communicating: Set[str] = COMMUNICATION_OPS
) -> tuple[Node, ...]:
    """List order, where the data allows it. Effects come as late as they can.

    So a node that names a variable reads it before it is assigned, unless it depends on that
    assignment. Effects among themselves keep their list order, and so do the operators in
    `communicating`, since other ranks rely on that.
    """
    return tuple(nodes) if _is_pure_and_sorted(nodes) else _sorted(nodes, communicating)


def _sorted(nodes: Sequence[Node], communicating: Set[str]) -> tuple[Node, ...]:
    used = [used_names(node) for node in nodes]
    successors, in_degree = _dependencies(nodes, used)
    for earlier, later in pairwise(_call_order(nodes, successors, communicating)):
        successors[earlier].append(later)
        in_degree[later] += 1
    assigned = [_assigned(node) for node in nodes]
    pending_reads = Counter(
        name for names, own in zip(used, assigned, strict=True) for name in names - own
    )
    pure: list[int] = []
    effects: list[int] = []

    def make_ready(index: int) -> None:
        heappush(effects if _has_effect(nodes[index]) else pure, index)

    def next_effect() -> int:
        """The first whose variables have no reader left, or else simply the first."""
        passed = []
        while effects and any(pending_reads[name] for name in assigned[effects[0]]):
            passed.append(heappop(effects))
        index = heappop(effects) if effects else passed.pop(0)
        for other in passed:
            heappush(effects, other)
        return index

    for index, count in enumerate(in_degree):
        if not count:
            make_ready(index)
    order = []
    while pure or effects:
        index = heappop(pure) if pure else next_effect()
        order.append(nodes[index])
        pending_reads.subtract(used[index] - assigned[index])
        for successor in successors[index]:
            in_degree[successor] -= 1
            if not in_degree[successor]:
                make_ready(successor)
    if len(order) < len(nodes):
        raise _cycle_error(nodes, successors, in_degree)
    return tuple(order)


def _is_pure_and_sorted(nodes: Sequence[Node]) -> bool:
    """Whether only data orders the nodes, and the list follows it, as in most files."""
    made = [name for node in nodes for name in node.outputs if name]
    if len(pending := set(made)) < len(made):
        return False
    for node in nodes:
        is_plain = not (node.op in _EFFECT_OPS or node.after or (node.attrs and node.subgraphs()))
        if not (is_plain and pending.isdisjoint(node.inputs)):
            return False
        pending.difference_update(node.outputs)
    return True


def _call_order(nodes: Sequence[Node], successors: list[list[int]], ops: Set[str]) -> list[int]:
    """The nodes that communicate, in list order unless one needs the result of a later one."""
    is_call = [any(inner.op in ops for inner in _within(node)) for node in nodes]
    if sum(is_call) < 2:
        return []
    predecessors: list[list[int]] = [[] for _ in nodes]
    for index, following in enumerate(successors):
        for successor in following:
            predecessors[successor].append(index)
    # Backwards, and other nodes first, so that none of those holds a call back.
    left = list(map(len, successors))
    ready = sorted((is_call[index], -index) for index, count in enumerate(left) if not count)
    order = []
    while ready:
        order.append(-heappop(ready)[1])
        for earlier in predecessors[order[-1]]:
            left[earlier] -= 1
            if not left[earlier]:
                heappush(ready, (is_call[earlier], -earlier))
    return [index for index in reversed(order) if is_call[index]]


def used_names(node: Node) -> set[str]:
    """Its inputs, and the names that its subgraphs take from outside."""
    return set(filter(None, node.inputs)).union(*map(_captured, node.subgraphs()))


def _captured(graph: Graph) -> set[str]:
    made = {name for node in graph.nodes for name in node.outputs}
    used = set(graph.outputs).union(*map(used_names, graph.nodes))
    return used - made - {*graph.inputs, *graph.values}


def _within(node: Node) -> list[Node]:
    return [node, *(inner for graph in node.subgraphs() for inner in graph.walk())]


def _has_effect(node: Node) -> bool:
    return any(inner.op in _EFFECT_OPS for inner in _within(node))


def _assigned(node: Node) -> set[str]:
    return {name for inner in _within(node) if inner.op in ASSIGN_OPS for name in inner.inputs[:1]}


def _dependencies(nodes: Sequence[Node], used: list[set[str]]) -> tuple[list[list[int]], list[int]]:
    """For each node, those that wait for it, and the number that it waits for."""
    producers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in filter(None, node.outputs):
            if name in producers:
                problem = f"its output {name!r} is made twice"
                raise InputError(node.place, problem, "Give each output a name of its own.")
            producers[name] = index
    named = {node.name: index for index, node in enumerate(nodes) if node.name}
    successors: list[list[int]] = [[] for _ in nodes]
    in_degree = []
    for index, node in enumerate(nodes):
        for name in node.after:
            if name not in named:
                cure = suggest(name, named, "Name a node of the same graph.")
                raise InputError(
                    node.place, f"it is to come after {name!r}, which is no node", cure
                )
        before = {producers[name] for name in used[index] if name in producers}
        before.update(named[name] for name in node.after)
        for earlier in before:
            successors[earlier].append(index)
        in_degree.append(len(before))
    return successors, in_degree


def _cycle_error(
    nodes: Sequence[Node], successors: list[list[int]], in_degree: list[int]
) -> InputError:
    waits_for = {
        successor: index
        for index in range(len(nodes))
        if in_degree[index]
        for successor in successors[index]
    }
    path: dict[int, None] = {}
    index = next(iter(waits_for))
    while index not in path:
        path[index] = None
        index = waits_for[index]
    cycle = list(path)[list(path).index(index) :]
    names = listing(nodes[i].name or next(iter(nodes[i].outputs), nodes[i].op) for i in cycle)
    problem = f"it depends on its own result, through the cycle {names}"
    return InputError(nodes[index].place, problem, "Break the cycle; to repeat work, use a Loop.")
