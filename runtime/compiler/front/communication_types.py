"""Type rules for the communication operators, which have no kernel."""

from dataclasses import replace

from runtime.errors import OperandError
from runtime.graph.blocks import Program
from runtime.graph.model import Node
from runtime.graph.op_traits import COLLECTIVE_OPS
from runtime.graph.types import ValueType
from runtime.sink.call_validation import result_type


def communication_types(node: Node, given: list[ValueType], program: Program) -> list[ValueType]:
    made = [] if given else [program.declared[name] for name in node.outputs]
    if any(operand.sequence for operand in given + made):
        raise OperandError("an operand is a sequence", "Give it tensors.")
    for source, name in zip(given, node.outputs, strict=False):
        made.append(_result(node, source, program.declared.get(name), program))
    for result in made:
        result.check_size()
    return made


def unknown_size(node: Node) -> OperandError:
    return OperandError(
        f"its shape depends on the size of group {node.attrs['group']!r}, which is not known",
        "Give the file of each rank, run copies with --ranks, or declare the group in 'groups'.",
    )


def _result(
    node: Node, source: ValueType, declared: ValueType | None, program: Program
) -> ValueType:
    size = program.group_sizes.get(node.attrs["group"])
    if node.op in ("AllGather", "ReduceScatter") and not size:
        if declared is None or not declared.is_same_kind(source):
            raise unknown_size(node)
        return declared
    if source.is_static:
        return result_type(COLLECTIVE_OPS[node.op], source, size or 1)
    if node.op in ("AllGather", "ReduceScatter") and source.shape:
        return replace(source, shape=(None, *source.shape[1:]))
    return source
