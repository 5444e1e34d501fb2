"""Scatters. Each rule gives a new tensor, also for an in-place write."""

from typing import Any

import numpy as np

from runtime.readers.mindir.emitter import Call, Emitter, Tensor, primitive, shape_of
from runtime.readers.mindir.formulas import in_float32
from runtime.readers.mindir.primitives.indexing import entries_of

REDUCTIONS = {
    "Update": "none",
    "Add": "add",
    "Sub": "add",
    "Mul": "mul",
    "Div": "mul",
    "Max": "max",
    "Min": "min",
}


def positions_in(emit: Emitter, x: Any) -> Tensor:
    """A tensor of the shape of `x` that counts its elements."""
    counted = emit.op("Range", 0, emit.op("Size", x), 1)
    return emit.op("Reshape", counted, emit.op("Shape", x), allowzero=1)


def scattered(emit: Emitter, x: Any, positions: Any, updates: Any, how: str = "none") -> Tensor:
    """`x` with `updates` at those flat positions."""
    x, spread = emit.tensor(x), emit.op("Expand", updates, emit.op("Shape", positions))
    flat = (emit.op("Reshape", part, (-1,)) for part in (x, positions, spread))
    written = emit.op("ScatterElements", *flat, reduction=how)
    return Tensor(emit.op("Reshape", written, emit.op("Shape", x), allowzero=1).name, x.declared)


@primitive(*(kind + how for kind in ("Scatter", "TensorScatter") for how in REDUCTIONS))
@in_float32
def scatter(emit: Emitter, call: Call) -> Any:
    """An index of `Scatter*` picks a row, and one of `TensorScatter*` is a list of coordinates."""
    kind, _, how = call.op.partition("Scatter")
    x, indices = call.inputs[0], emit.cast(call.inputs[1], np.int64)
    indices = indices if kind else emit.op("Unsqueeze", indices, (-1,))
    updates = emit.cast(call.inputs[2], call.dtype)
    if how == "Sub":
        updates = emit.op("Sub", emit.cast(0, call.dtype), updates)
    if how != "Div":
        return emit.op("ScatterND", x, indices, updates, reduction=REDUCTIONS[how])
    ones = emit.op("Expand", emit.cast(1, call.dtype), emit.op("Shape", x))
    return emit.op("Div", x, emit.op("ScatterND", ones, indices, updates, reduction="mul"))


@primitive("ScatterNd")
def scatter_into_zeros(emit: Emitter, call: Call) -> Any:
    indices, updates, shape = call.inputs
    zeros = emit.op("Expand", emit.cast(0, call.dtype), emit.cast(shape, np.int64))
    return emit.op("ScatterND", zeros, emit.cast(indices, np.int64), updates, reduction="add")


@primitive("TensorScatterElements")
def scatter_along(emit: Emitter, call: Call) -> Any:
    how = {0: "none", 1: "add", "none": "none", "add": "add"}[call.option(4, "reduction", 0)]
    return emit.op(
        "ScatterElements", *call.inputs[:3], axis=call.option(3, "axis", 0), reduction=how
    )


@primitive("IndexAdd")
def add_along(emit: Emitter, call: Call) -> Any:
    x, indices, updates = call.inputs
    positions = emit.op("Gather", positions_in(emit, x), indices, axis=call.attrs["axis"])
    return scattered(emit, x, positions, updates, "add")


@primitive("TensorCopySlices")
def replace_slice(emit: Emitter, call: Call) -> Any:
    x, updates = call.inputs[:2]
    begin, end, strides = (tuple(entries_of(emit, vector)) for vector in call.inputs[2:5])
    axes = tuple(range(len(shape_of(x))))[: len(begin)]
    positions = emit.op("Slice", positions_in(emit, x), begin, end, axes, strides)
    return scattered(emit, x, positions, updates)


@primitive("InplaceCopy")
def replace_all(emit: Emitter, call: Call) -> Any:
    x, value = call.inputs[:2]
    return emit.op("Expand", emit.cast(value, call.dtype), emit.op("Shape", x))
