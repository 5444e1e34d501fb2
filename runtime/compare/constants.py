"""The values that are known before a run: its constants, and what the compiler folded."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from runtime.compare.judge import Judge
from runtime.compare.table import Place
from runtime.compiler.pipeline import build_program
from runtime.errors import OperandError
from runtime.graph.groups import on_rank, split_by_rank
from runtime.graph.model import Graph, Node
from runtime.graph.types import Array, ValueType
from runtime.ops import dispatch
from runtime.ops.kernel import OpCall
from runtime.sink.job_groups import group_sizes
from runtime.sink.jobs import Job
from runtime.sink.sink import Sink
from runtime.sink.tensor import Tensor


@dataclass
class GraphFacts:
    """What a graph knows and its sink does not, by the sink's names."""

    # In the graph's order.
    constants: dict[str, Array] = field(default_factory=dict)
    makers: dict[str, Node] = field(default_factory=dict)

    def from_shapes(self) -> set[str]:
        """The constants that were folded from the shapes of other tensors."""
        found: set[str] = set()
        for name, node in self.makers.items():
            sources = filter(None, node.inputs if name in self.constants else ())
            if any(source in found or source not in self.constants for source in sources):
                found.add(name)
        return found


def graph_facts(model: Graph | Job | Sink, sink: Sink, inputs: Mapping[str, Array]) -> GraphFacts:
    facts = GraphFacts()
    if isinstance(model, Graph):
        _add_graph(facts, model, inputs, {}, "")
    elif isinstance(model, Job):
        sizes, given = group_sizes(model.ranks), split_by_rank(inputs, model.ranks)
        for rank, own in model.ranks.items():
            if isinstance(own, Graph):
                _add_graph(facts, own, given[rank], sizes, on_rank(rank, ""))
    for name in sink.tensors:
        if (value := sink.kernels.constant(name)) is not None:
            facts.constants[name] = value
        else:
            facts.constants.pop(name, None)
    return facts


def _add_graph(
    facts: GraphFacts,
    graph: Graph,
    inputs: Mapping[str, Array],
    sizes: Mapping[str, int],
    prefix: str,
) -> None:
    made = {name: node for node in graph.nodes for name in node.outputs if name}
    # As outputs, the folded values outlive the removal of dead code.
    names = (*graph.values, *made)
    constants = build_program(replace(graph, outputs=names), inputs, {}, (), sizes).constants()
    facts.constants |= {prefix + name: constants[name] for name in names if name in constants}
    for name, node in made.items():
        sides = (tuple(n and prefix + n for n in side) for side in (node.inputs, node.outputs))
        facts.makers[prefix + name] = replace(node, inputs=next(sides), outputs=next(sides))


def compare_constants(sink: Sink, facts: GraphFacts, judge: Judge) -> Sink:
    """Gives the sink to run, which under isolation has the reference's constants."""
    changed: dict[str, Array] = {}
    for name, value in facts.constants.items():
        node = facts.makers.get(name)
        if node and not changed.keys().isdisjoint(node.inputs):
            value = changed[name] = _folded_again(node, name, facts.constants | changed)
        place = Place(tensor=name, name=node.name, op=node.op) if node else Place(tensor=name)
        theirs = judge.see(place, value, node.inputs if node else ())
        if theirs is not None and not np.array_equal(theirs, value):
            changed[name] = theirs
    roots = {sink.layout.root[name] for name in changed if name in sink.tensors}
    tensors = dict(sink.tensors)
    for name, own in facts.constants.items():
        if name in tensors and sink.layout.root[name] in roots:
            value = changed.get(name, own)
            # A constant that sets a shape is compiled in.
            if value.shape != own.shape or own.dtype == np.int64:
                value = own
            tensors[name] = Tensor(type=tensors[name].type, value=value)
    return replace(sink, tensors=tensors) if roots else sink


def _folded_again(node: Node, name: str, constants: Mapping[str, Array]) -> Array:
    if node.subgraphs() or not all(given in constants for given in node.inputs if given):
        return constants[name]
    values = tuple(constants.get(given) for given in node.inputs)
    call = OpCall(
        op=node.op,
        opset=node.opset,
        attrs=node.attrs,
        inputs=tuple(None if value is None else ValueType.of(value) for value in values),
        values=values,
        wanted=tuple(map(bool, node.outputs)),
    )
    try:
        return np.asarray(dispatch.evaluate(call, values)[node.outputs.index(name)])
    except (OperandError, IndexError):
        return constants[name]
