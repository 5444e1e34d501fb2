"""Validates a node's attributes against its operator's schema."""

from dataclasses import replace

from runtime.errors import OperandError
from runtime.graph.model import Node
from runtime.graph.op_traits import CLEAN_ATTRS, STRUCTURAL_OPS
from runtime.ops import dispatch
from runtime.ops.registry import operators


def with_checked_attrs(node: Node) -> Node:
    if not node.attrs and node.op in operators():
        return node
    # The compiler checks its own operators, and reports all unknown ones together.
    if node.op in STRUCTURAL_OPS or not dispatch.is_known(node.op, node.opset):
        return node
    own = {key: value for key, value in node.attrs.items() if key not in CLEAN_ATTRS}
    try:
        attrs = {**node.attrs, **dispatch.checked_attrs(node.op, node.opset, own)}
    except OperandError as error:
        raise error.at(node.place) from None
    return replace(node, attrs=attrs) if attrs else node
