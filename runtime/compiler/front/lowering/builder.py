"""The IR builder: appends blocks and nodes to a program, keeping every name unique."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from runtime.errors import InputError, errors_at, suggest
from runtime.graph.blocks import Block, End, Program
from runtime.graph.model import Graph, Node
from runtime.graph.names import Names
from runtime.graph.types import Dim, int_if_whole
from runtime.ops.operands import require_known_attrs

# From the names that a graph uses to the program's, the innermost graph first.
Scope: TypeAlias = ChainMap[str, str]


class Builder:
    def __init__(self, graph: Graph, dims: Mapping[str, Dim]) -> None:
        # The specialized size or name of each input dimension, for the types in subgraphs.
        self.dims = dims
        self.program = Program(name=graph.name, queues=dict(graph.queues))
        # The outermost graph keeps its names, so users find their tensors.
        made = (name for node in graph.nodes for name in node.outputs)
        self.names = Names([*graph.inputs, *graph.values, *made])
        self._block_ids = count()
        self.branch_depth = 0
        self.current = self.new_block(None)
        self.enter(self.current)

    def new_block(self, origin: Node | None, params: Sequence[str] = ()) -> Block:
        return Block(id=next(self._block_ids), origin=origin, params=list(params))

    def enter(self, block: Block) -> None:
        self.program.blocks[block.id] = self.current = block
        block.is_conditional = self.branch_depth > 0

    def end(self, end: End) -> None:
        self.current.end = end

    def constant(self, origin: Node, hint: str, value: ArrayLike) -> str:
        name = self.derived(origin, hint)
        self.program.values[name] = np.asarray(value)
        return name

    def derived(self, origin: Node, hint: str) -> str:
        return self.names.fresh(f"{label_of(origin)}/{hint}")

    def emit(self, origin: Node, op: str, *inputs: str, output: str = "", **attrs: Any) -> str:
        """Add a node that does part of the work of `origin`, and return its output."""
        output = output or self.derived(origin, op.lower())
        node = Node(op=op, inputs=inputs, outputs=(output,), attrs=attrs, origin=origin)
        self.current.nodes.append(node)
        return output

    def scalar(self, origin: Node, name: str) -> str:
        """Conditions and trip counts come both as scalars and with the shape [1]."""
        return self.emit(
            origin, "Reshape", name, self.constant(origin, "scalar", np.empty(0, np.int64))
        )


def label_of(node: Node) -> str:
    return node.name or f"{node.op}_{next(filter(None, node.outputs), '')}".rstrip("_")


def look_up(scope: Scope, name: str, place: str) -> str:
    if name not in scope:
        raise undefined(name, scope, place)
    return scope[name]


def undefined(name: str, scope: Scope, place: str) -> InputError:
    cure = suggest(name, scope, "Make it with a node, or declare it as an input or a constant.")
    return InputError(place, f"nothing defines {name!r}", cure)


def subgraph(node: Node, attr: str, inputs: int, outputs: int | None) -> Graph:
    """The subgraph in `attr`, which must take and give that many values."""
    graph = node.attrs.get(attr)
    if not isinstance(graph, Graph):
        cure = "Add it as an object with 'inputs', 'outputs' and 'nodes'."
        raise InputError(node.place, f"the subgraph {attr!r} is missing", cure)
    check_arity(node, repr(attr), graph, inputs, outputs)
    return graph


def check_arity(node: Node, what: str, graph: Graph, inputs: int, outputs: int | None) -> None:
    for role, actual, wanted in (
        ("inputs", len(graph.inputs), inputs),
        ("outputs", len(graph.outputs), outputs),
    ):
        if wanted is not None and actual != wanted:
            problem = f"{what} has {actual} {role}, but this node calls for {wanted}"
            raise InputError(node.place, problem, f"Make the two lists of {role} match.")


def int_list(given: Any) -> list[int] | None:
    """An attribute as a list of integers, or None if it is no such list."""
    items: list[Any] = list(map(int_if_whole, given)) if isinstance(given, list) else [None]
    return items if all(type(item) is int for item in items) else None


def check_attrs(node: Node, *known: str) -> None:
    with errors_at(node.place):
        require_known_attrs(node.attrs, known)
