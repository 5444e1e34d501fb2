"""Validation of a call's operands and attributes, shared by the native rules."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from runtime.errors import OperandError, listing, suggest
from runtime.graph.types import Array, DType, Shape, ValueType, format_shape
from runtime.ops.kernel import OpCall
from runtime.text import counted

BOOL: DType = np.dtype(np.bool_)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT64: DType = np.dtype(np.int64)

_FIRST_USER_DTYPE = 256
_KIND_WORDS = {"f": "float", "i": "integer", "u": "integer", "b": "bool"}
# What the host spends on a small array, such as an element of a sequence, even an empty one.
ARRAY_OVERHEAD_BYTES = 256


def is_half(dtype: DType) -> bool:
    return dtype.itemsize == 2 and dtype.kind not in "iu"


def kind_of(dtype: DType) -> str | None:
    """NumPy's kind, with bfloat16 as a float. None for complex, 8-bit float and sub-byte types."""
    if dtype.num < _FIRST_USER_DTYPE:
        return dtype.kind if dtype.kind in _KIND_WORDS else None
    return "f" if is_half(dtype) else None


def check_count(noun: str, count: int, fewest: int, most: int | None) -> None:
    if count >= fewest and (most is None or count <= most):
        return
    allowed = f"at least {fewest}" if most is None else f"{fewest} to {most}"
    allowed = str(fewest) if fewest == most else allowed
    raise OperandError(
        f"it has {counted(count, noun)}, but the operator takes {allowed}",
        f"Add the missing {noun}s." if count < fewest else f"Remove the extra {noun}s.",
    )


def require_known_attrs(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            cure = suggest(name, known, f"Its attributes are: {listing(known)}.")
            raise OperandError(f"it has the unknown attribute {name!r}", cure)


def input_of_kind(call: OpCall, index: int, kinds: str) -> ValueType:
    found = call.input(index)
    if (kind_of(found.dtype) or "?") not in kinds:
        allowed = " or ".join(dict.fromkeys(_KIND_WORDS[kind] for kind in kinds))
        raise OperandError(
            f"input {index} is {found}, but {call.op} takes {allowed} tensors there",
            "Convert it with a Cast node.",
        )
    return found


def input_of_rank(call: OpCall, index: int, fewest: int, most: int | None = None) -> ValueType:
    found = call.input(index)
    rank = len(found.dims)
    if rank < fewest or (most is not None and rank > most):
        bound = f"at least {fewest}" if rank < fewest else f"at most {most}"
        raise OperandError(
            f"input {index} is {found}, but its rank must be {fewest if fewest == most else bound}",
            "Reshape it.",
        )
    return found


def check_shape(call: OpCall, index: int, role: str, shape: Shape) -> None:
    """Checks an input's shape, if the input is present."""
    found = call.optional_input(index)
    if found is not None and found.shape != shape:
        raise OperandError(
            f"the {role} (input {index}) is {found}, which does not fit {call.input(0)}",
            f"Give it the shape {format_shape(shape)}.",
        )


def check_single(call: OpCall, *indices: int) -> None:
    """Checks that those of these inputs that are present hold one element."""
    for index in indices:
        found = call.optional_input(index)
        if found is not None and found.size != 1:
            raise OperandError(f"input {index} is {found}, not a single value", "Give a scalar.")


def check_divides_channels(data: ValueType, attr: str, groups: int) -> None:
    if groups < 1 or data.dims[1] % groups:
        problem = f"{attr} is {groups}, but {data} has {data.dims[1]} channels"
        raise OperandError(problem, "Use a number that divides the channels.")


def shared_dtype(call: OpCall, indices: Iterable[int] | None = None) -> DType:
    """The dtype that the present inputs at `indices`, by default all, must have in common."""
    first, *others = range(len(call.inputs)) if indices is None else indices
    expected = call.input(first)
    for index in others:
        found = call.optional_input(index)
        if found is not None and found.dtype != expected.dtype:
            raise OperandError(
                f"input {first} is {expected} but input {index} is {found}",
                "Give them the same dtype, for example with a Cast node.",
            )
    return expected.dtype


def input_shapes(call: OpCall) -> list[Shape]:
    return [call.input(index).dims for index in range(len(call.inputs))]


def broadcast(*shapes: Shape) -> Shape:
    if shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size not in (1, result[axis]):
                raise OperandError(
                    f"the shapes {' and '.join(map(format_shape, shapes))} do not broadcast",
                    "Counting from the last axis, make each pair of sizes equal, or one of them 1.",
                )
    return tuple(result)


def check_broadcasts_to(call: OpCall, index: int, shape: Shape) -> None:
    """Checks that an input, if it is present, stretches to `shape` without enlarging it."""
    found = call.optional_input(index)
    if found is not None and broadcast(shape, found.dims) != shape:
        raise OperandError(
            f"input {index} is {found}, which does not broadcast to {format_shape(shape)}",
            "Give it that shape, or a size of 1 on the axes where it repeats.",
        )


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        cure = f"Use an axis from {-rank} to {rank - 1}." if rank else "Give the tensor an axis."
        raise OperandError(f"axis {axis} is out of range for a tensor of rank {rank}", cure)
    return axis % rank


def axes_in(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    found = tuple(axis_in(axis, rank) for axis in axes)
    if len(set(found)) < len(found):
        raise OperandError(f"the axes {list(axes)} name an axis twice", "Name each axis once.")
    return found


def known_value(call: OpCall, index: int) -> Array:
    """The value of an input on the depend list."""
    call.input(index)
    value = call.value(index)
    if value is None:
        raise OperandError(
            f"the value of input {index} decides the output's shape, and is not known",
            "Make that input a constant.",
        )
    return value


def optional_ints(call: OpCall, index: int, attr: str = "") -> list[int] | None:
    """A list that is input `index`, or the attribute `attr` as in older opsets."""
    if call.optional_input(index) is None:
        return list(call.attrs[attr]) if attr in call.attrs else None
    input_of_kind(call, index, "iu")
    values: list[int] = known_value(call, index).ravel().tolist()
    return values


def ints(call: OpCall, index: int, attr: str = "") -> list[int]:
    found = optional_ints(call, index, attr)
    if found is None:
        raise OperandError(
            f"input {index} ({attr or 'a list'}) is missing", "Name a tensor for it."
        )
    return found


def sizes(values: Sequence[int], role: str) -> Shape:
    if any(value < 0 for value in values):
        raise OperandError(f"the {role} {list(values)} has a negative entry", "Use 0 or more.")
    return tuple(values)


def choice(call: OpCall, name: str, *allowed: str) -> str:
    """A string attribute, whose default is the first of `allowed`."""
    value: str = call.attrs.get(name, allowed[0])
    if value not in allowed:
        raise OperandError(
            f"the attribute {name!r} is {value!r}", f"Use one of {', '.join(map(repr, allowed))}."
        )
    return value


def resized(shape: Shape, axis: int, *new_sizes: int) -> Shape:
    """`shape` with `new_sizes` in the place of one axis."""
    return (*shape[:axis], *new_sizes, *shape[axis + 1 :])
