"""Refuses a graph with unknown operators, naming all of them at once."""

from runtime.errors import InputError, suggest
from runtime.graph.model import Graph, Node
from runtime.graph.vocabulary import STRUCTURAL_OPS
from runtime.ops import dispatch


def check_operators(graph: Graph) -> None:
    uses: dict[tuple[str, int], list[Node]] = {}
    for node in graph.walk():
        uses.setdefault((node.op, node.opset), []).append(node)
    unknown = [
        nodes
        for (op, opset), nodes in uses.items()
        if op not in STRUCTURAL_OPS and not dispatch.is_known(op, opset)
    ]
    if not unknown:
        return
    first, known = unknown[0][0], [*dispatch.known_operators(), *STRUCTURAL_OPS]
    cure = "Use operators that ONNX defines, or export the model without custom ones."
    if first.op in known:
        cure = f"{first.op} belongs to another opset than {first.opset}; change the opset."
    else:
        cure = suggest(first.op, known, cure)
    if len(unknown) == 1 and len(unknown[0]) == 1:
        raise InputError(first.place, f"there is no operator {first.op!r}", cure)
    listed = ", ".join(
        f"{nodes[0].op} ({len(nodes)}, as in {nodes[0].name or next(iter(nodes[0].outputs), '')!r})"
        for nodes in unknown
    )
    raise InputError(f"Graph {graph.name!r}", f"it uses unknown operators: {listed}", cure)
