"""Declares the tensors, and makes aliases of those that need no task.

Those are the results of nop nodes, such as Reshape, and of splits into contiguous parts.
"""

from functools import cache
from math import prod

from runtime.compiler.back.kernel_graph import KernelGraph
from runtime.graph.blocks import Program
from runtime.graph.model import Node
from runtime.graph.op_traits import NOP_OPS
from runtime.sink.tensor import Tensor, View

_ALIASING_OPS = NOP_OPS | {"Split"}


def declare_tensors(program: Program, graph: KernelGraph) -> None:
    """An alias's `offset` counts from the start of its owner, until memory is planned."""
    nops = (node for node in program.nodes() if needs_no_task(program, node))
    producers = {name: node for node in nops for name in node.outputs}
    constants = program.constants()
    shared: dict[int, str] = {}
    blank = cache(lambda planned: Tensor(type=planned))
    for name, planned in program.types.items():
        node, value = producers.get(name), program.values.get(name)
        alias = node and _alias(program, graph, node, name)
        # Folding leaves one array under several names, as with tied weights.
        if name in constants and (first := shared.setdefault(id(value), name)) != name:
            alias = Tensor(type=planned, alias_of=first)
        graph.declare(
            name, alias or (blank(planned) if value is None else Tensor(type=planned, value=value))
        )
    graph.persistent.update(graph.owners[name][0] for name in graph.inputs + graph.outputs)


def needs_no_task(program: Program, node: Node) -> bool:
    # An alias of a variable would change under its readers.
    if node.op not in _ALIASING_OPS or node.must_run or node.inputs[0] in program.variables:
        return False
    source = program.types[node.inputs[0]]
    if node.op == "Split":
        operands = (node.inputs[0], *node.outputs)
        if not all(name and program.types[name].is_static for name in operands):
            return False
        # The parts are contiguous if nothing lies outside the axis.
        return prod(source.dims[: node.attrs.get("axis", 0)]) == 1
    if program.types[node.outputs[0]].is_static:
        return source.is_static
    # As in MindSpore, a dynamic nop keeps its task if it is an output: no reader infers its shape.
    return node.outputs[0] not in program.outputs


def _alias(program: Program, graph: KernelGraph, node: Node, name: str) -> Tensor:
    parent, planned = node.inputs[0], program.types[name]
    if not planned.is_static:
        view = View(op=node.op, opset=node.opset, inputs=node.inputs[1:], attrs=node.attrs)
        return Tensor(type=planned, alias_of=parent, view=view)
    offset = graph.tensors[parent].offset
    if position := node.outputs.index(name):
        earlier = graph.tensors[node.outputs[position - 1]]
        offset = (earlier.offset or 0) + earlier.type.nbytes
    return Tensor(type=planned, alias_of=parent, offset=offset)
