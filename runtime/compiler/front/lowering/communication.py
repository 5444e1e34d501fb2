"""Lowers a communication operator to a node with the operands and the fields of its task."""

from dataclasses import replace
from typing import Any, get_args

from runtime.compiler.front.communication_types import unknown_size
from runtime.compiler.front.lowering.builder import Builder, check_attrs
from runtime.errors import OperandError, errors_at, listing, suggest
from runtime.graph.groups import MAX_RANKS, WORLD
from runtime.graph.model import Node
from runtime.graph.types import DTYPE_NAMES, MOST_AXES, ValueType, dtype_named, int_if_whole
from runtime.sink.calls import Reduction
from runtime.sink.info import MAX_ID

# For each operator: its task's fields, each with MindSpore's names for it.
_FIELDS: dict[str, dict[str, tuple[str, ...]]] = {
    "AllGather": {},
    "AllReduce": {"reduction": ("op",)},
    "AlltoAll": {},
    "Barrier": {},
    "Broadcast": {"root": ("root_rank",)},
    "Receive": {"peer": ("src_rank",), "tag": ("sr_tag",)},
    "Reduce": {"reduction": ("op",), "root": ("dest_rank", "root_rank")},
    "ReduceScatter": {"reduction": ("op",)},
    "Send": {"peer": ("dest_rank",), "tag": ("sr_tag",)},
}
_SHAPE_ATTRS = {
    "AlltoAll": ("split_count", "split_dim", "concat_dim"),
    "Receive": ("dtype", "shape"),
    "Send": ("dtype", "shape"),
}
# They steer MindSpore's fusion and gradients, and change no result.
_IGNORED_ATTRS = ("fusion", "group_back", "index", "mean_flag", "no_eliminate")


def lower_communication(builder: Builder, node: Node) -> None:
    spellings = (name for field, others in _FIELDS[node.op].items() for name in (field, *others))
    shape_attrs = _SHAPE_ATTRS.get(node.op, ())
    check_attrs(node, "group", "rank_size", *spellings, *shape_attrs, *_IGNORED_ATTRS)
    with errors_at(node.place):
        if "" in node.inputs:
            raise OperandError("one of its inputs has no name", "Name each of them.")
        call = replace(node, attrs=_task_fields(node))
        _note_group_size(builder, node, call.attrs["group"])
        if node.op in ("Send", "Barrier"):
            _pass_through(builder, call)
        elif node.op == "Receive" or (node.op == "Broadcast" and not node.inputs):
            _declare_outputs(builder, node)
            # MindSpore gives a Receive an input, which it does not read.
            builder.current.nodes.append(replace(call, inputs=()))
        elif node.op == "AlltoAll":
            _all_to_all(builder, node, _with_all_outputs(builder, call))
        else:
            builder.current.nodes.append(_with_all_outputs(builder, call))


def _task_fields(node: Node) -> dict[str, Any]:
    fields = {"group": node.attrs.get("group", WORLD)}
    if not isinstance(fields["group"], str):
        cure = "Give a name, and list its ranks under 'groups'."
        raise OperandError(f"its attribute 'group' is {fields['group']!r}", cure)
    for field, others in _FIELDS[node.op].items():
        given = [name for name in (field, *others) if name in node.attrs]
        if len(given) > 1:
            raise OperandError(f"it has both {given[0]!r} and {given[1]!r}", "Keep one.")
        if not given and field == "peer":
            raise OperandError("the attribute 'peer' is missing", "Add it to the node's attrs.")
        if given and field == "reduction":
            fields[field] = _reduction(node.attrs[given[0]])
        elif given:
            fields[field] = _integer(node, given[0], 0, MAX_ID if field == "tag" else MAX_RANKS - 1)
    return fields


def _reduction(given: Any) -> str:
    if not isinstance(given, str) or given.lower() not in get_args(Reduction):
        cure = f"Give one of: {listing(get_args(Reduction))}."
        raise OperandError(f"there is no reduction {given!r}", cure)
    return given.lower()


def _integer(node: Node, attr: str, least: int, most: int) -> int:
    given = int_if_whole(node.attrs.get(attr, 0))
    if type(given) is not int or not least <= given <= most:
        cure = f"Give a whole number from {least} to {most:,}."
        raise OperandError(f"its attribute {attr!r} is {given!r}", cure)
    return given


def _note_group_size(builder: Builder, node: Node, group: str) -> None:
    """A rank that is compiled alone may know the size from these attributes only."""
    for attr in filter(node.attrs.__contains__, ("rank_size", "split_count")):
        stated = _integer(node, attr, 1, MAX_RANKS)
        if (size := builder.program.group_sizes.setdefault(group, stated)) != stated:
            problem = f"its {attr!r} is {stated}, but group {group!r} has {size} ranks"
            raise OperandError(problem, "Give the file of each rank, or correct the attribute.")


def _pass_through(builder: Builder, call: Node) -> None:
    """It makes nothing, so an output is the input at that position."""
    if len(call.outputs) > len(call.inputs) or (call.op == "Send" and not call.inputs):
        raise _wrong_counts(call)
    sent = call.inputs if call.op == "Send" else ()
    builder.current.nodes.append(replace(call, inputs=sent, outputs=()))
    for source, name in zip(call.inputs, call.outputs, strict=False):
        builder.emit(call, "Identity", source, output=name)


def _with_all_outputs(builder: Builder, call: Node) -> Node:
    """A result that the graph does not want still needs a buffer."""
    if not call.inputs or len(call.outputs) not in (0, len(call.inputs)):
        raise _wrong_counts(call)
    names = call.outputs or ("",) * len(call.inputs)
    return replace(call, outputs=tuple(name or builder.derived(call, "unused") for name in names))


def _wrong_counts(call: Node) -> OperandError:
    problem = f"it has {len(call.inputs)} inputs and {len(call.outputs)} outputs"
    return OperandError(problem, "Give it inputs, and one output for each or none.")


def _declare_outputs(builder: Builder, node: Node) -> None:
    declared = builder.program.declared
    if not node.outputs or "" in node.outputs:
        raise OperandError("it has nowhere to put what it receives", "Name its output.")
    for name in node.outputs:
        if "dtype" in node.attrs or "shape" in node.attrs:
            declared[name] = _stated_type(node.attrs.get("dtype"), node.attrs.get("shape"))
        elif name not in declared:
            cure = "Give the attributes 'dtype' and 'shape', or declare it under 'tensors'."
            raise OperandError(f"the type of {name!r} is not known", cure)
        declared[name] = declared[name].with_dims(builder.dims)


def _stated_type(dtype: Any, shape: Any) -> ValueType:
    if not isinstance(dtype, str) or dtype.lower() not in DTYPE_NAMES:
        cure = suggest(str(dtype), DTYPE_NAMES, "Name one, such as 'float32'.")
        raise OperandError(f"its attribute 'dtype' is {dtype!r}", cure)
    dims: list[Any] = list(map(int_if_whole, shape)) if isinstance(shape, list) else [-2]
    are_sizes = all(isinstance(dim, str) or (type(dim) is int and dim >= -1) for dim in dims)
    if not are_sizes or len(dims) > MOST_AXES:
        cure = "Give a list of sizes, with -1 for one that is not fixed."
        raise OperandError(f"its attribute 'shape' is {shape!r}", cure)
    return ValueType(dtype_named(dtype.lower()), tuple(None if dim == -1 else dim for dim in dims))


def _all_to_all(builder: Builder, node: Node, call: Node) -> None:
    """The task works on axis 0. For another axis, the parts are moved there, or from there."""
    split, concat = (_integer(node, a, -MOST_AXES, MOST_AXES) for a in ("split_dim", "concat_dim"))
    size = builder.program.group_sizes.get(call.attrs["group"], 0)
    if (split or concat) and not size:
        raise unknown_size(call)

    def regroup(source: str, from_axis: int, to_axis: int, output: str = "") -> str:
        parts = tuple(builder.derived(node, "part") for _ in range(size))
        cut = Node(op="Split", inputs=(source,), outputs=parts, attrs={"axis": from_axis})
        # The Split of this opset refuses parts that are not equal.
        builder.current.nodes.append(replace(cut, opset=13, origin=node))
        return builder.emit(node, "Concat", *parts, output=output, axis=to_axis)

    sent = tuple(regroup(name, split, 0) if split else name for name in call.inputs)
    received = tuple(builder.derived(node, "received") if concat else n for n in call.outputs)
    builder.current.nodes.append(replace(call, inputs=sent, outputs=received))
    for source, name in zip(received, call.outputs, strict=True) if concat else ():
        regroup(source, 0, concat, name)
