"""Reads a graph's atomic cleans: requests to zero the buffers that a kernel accumulates into.

MindSpore writes them in two ways, one for each of its kernel compilers.
TBE kernels name the buffers on the target node; a clean node, if any, takes the target as input.
AKG kernels name them on the clean node, whose output reaches the target through a Depend.
"""

from collections import defaultdict
from dataclasses import replace

from runtime.compiler.front.lowering.builder import check_attrs, int_list
from runtime.errors import InputError
from runtime.graph.model import Clean, Graph, Node
from runtime.graph.op_traits import ASSIGN_OPS, CLEAN_ATTRS, CLEAN_OPS, STRUCTURAL_OPS

_OUTPUTS, _WORKSPACES = CLEAN_ATTRS
_SIZES = "automic_add_mem_size"


def resolve_cleans(graph: Graph) -> list[Node]:
    """The graph's nodes without its clean nodes, each target carrying its `Clean` instead."""
    nodes = [node if node.op in CLEAN_OPS else _with_own_clean(node) for node in graph.nodes]
    cleans = [node for node in nodes if node.op in CLEAN_OPS]
    if not cleans:
        return nodes
    producers = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    users: defaultdict[str, list[int]] = defaultdict(list)
    for index, node in enumerate(nodes):
        for name in node.inputs:
            users[name].append(index)
    for clean in cleans:
        if _OUTPUTS in clean.attrs:
            _named_on_clean(clean, nodes, users)
        else:
            _named_on_targets(clean, nodes, producers)
    return [node for node in nodes if node.op not in CLEAN_OPS]


def _with_own_clean(node: Node) -> Node:
    if _OUTPUTS not in node.attrs and _WORKSPACES not in node.attrs:
        return node
    clean = Clean(outputs=_positions(node, _OUTPUTS), workspaces=_positions(node, _WORKSPACES))
    attrs = {key: value for key, value in node.attrs.items() if key not in CLEAN_ATTRS}
    return _cleaned(replace(node, attrs=attrs), clean)


def _positions(node: Node, attr: str) -> tuple[int, ...]:
    given = node.attrs.get(attr, [])
    if (positions := int_list(given)) is None or min(positions, default=0) < 0:
        raise InputError(node.place, f"{attr!r} is {given!r}", "Give a list of whole numbers.")
    return tuple(positions)


def _cleaned(target: Node, clean: Clean) -> Node:
    if target.op in STRUCTURAL_OPS | ASSIGN_OPS:
        problem = "it has no buffers of its own to clean"
        raise InputError(target.place, problem, "Ask for a clean only on a kernel that computes.")
    return replace(target, clean=clean)


def _named_on_targets(clean: Node, nodes: list[Node], producers: dict[str, int]) -> None:
    check_attrs(clean, _SIZES, _OUTPUTS)
    buffers = 0
    for name in clean.inputs or ("",):
        target = nodes[producers[name]] if name and name in producers else None
        if target is None or target.clean is None:
            problem = f"its input {name!r} is not made by a node that names buffers to clean"
            raise InputError(
                clean.place, problem, f"Set {_OUTPUTS!r} on that node, or on this one."
            )
        nodes[producers[name]] = replace(target, clean=replace(target.clean, name=clean.name))
        buffers += len(target.clean.outputs + target.clean.workspaces)
    if _SIZES in clean.attrs and len(sizes := _positions(clean, _SIZES)) != buffers:
        problem = f"its targets name {buffers} buffers, but {_SIZES!r} has {len(sizes)} sizes"
        raise InputError(clean.place, problem, "Give one size for each buffer.")


def _named_on_clean(clean: Node, nodes: list[Node], users: dict[str, list[int]]) -> None:
    check_attrs(clean, _OUTPUTS)
    depends = [index for name in clean.outputs for index in users.get(name, ())]
    targets = [
        user for index in depends for name in nodes[index].outputs for user in users.get(name, ())
    ]
    if not targets or any(nodes[index].op != "Depend" for index in depends):
        problem = "its output does not reach a target through a Depend"
        raise InputError(
            clean.place, problem, "Give the target Depend(input, this output) as an input."
        )
    for index in depends:
        nodes[index] = replace(nodes[index], inputs=nodes[index].inputs[:1])
    for index in targets:
        own = nodes[index].clean or Clean()
        outputs = own.outputs + _positions(clean, _OUTPUTS)
        nodes[index] = _cleaned(nodes[index], replace(own, outputs=outputs, name=clean.name))
