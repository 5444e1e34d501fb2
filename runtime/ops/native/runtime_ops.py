"""Operators of the runtime itself: updates of variables, scan outputs, and failing on purpose."""

from dataclasses import replace
from functools import partial

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Dim, ValueType
from runtime.ops.kernel import Buffers, Kernel, Launch, OpCall
from runtime.ops.registry import operator

_UPDATES = {"AssignAdd": np.add, "AssignSub": np.subtract}


def _assigned_type(call: OpCall) -> tuple[ValueType, ...]:
    if call.wanted != (True,):
        raise OperandError("it needs one output", "In a sink, name the variable as the output too.")
    variable, value = call.input(0), call.input(1)
    fits = not value.is_static or variable.admits(value.dims)
    fits = fits or (call.op in _UPDATES and value.shape == ())
    if variable.sequence or not value.is_same_kind(variable) or not fits:
        problem = f"the variable is {variable}, but the value is {value}"
        raise OperandError(problem, "Cast or reshape the value to match.")
    return (variable,)


@operator("Assign", *_UPDATES, inputs=2, partial=_assigned_type)
def assign(call: OpCall) -> Kernel:
    def bind(buffers: Buffers) -> Launch:
        variable, value = buffers.inputs
        if call.op == "Assign":
            return partial(np.copyto, buffers.outputs[0], value)
        return partial(_UPDATES[call.op], variable, value, buffers.outputs[0])

    outputs = _assigned_type(call)
    return Kernel(outputs=outputs, bind=bind, flops=outputs[0].size, overlap_safe=True)


def _shaped_type(call: OpCall) -> tuple[ValueType, ...]:
    rows, axis = call.input(0), call.required_attr("axis")
    source, source_axis = call.input(1), call.required_attr("source_axis")
    is_fit = isinstance(axis, int) and axis > 0 and source_axis in range(len(source.shape or ()))
    if not is_fit or not rows.shape or rows.shape[0] != 0:
        problem = f"{rows} cannot take a size from axis {source_axis} of {source}"
        raise OperandError(problem, "Give a tensor with no rows, and an axis of the other.")
    if axis >= len(rows.shape) or rows.shape[axis]:
        return (rows,)
    size = source.dims[int(source_axis)] if source.is_static else None
    shape = (*rows.shape[:axis], size, *rows.shape[axis + 1 :])
    return (replace(rows, shape=shape),)


@operator("ScanShape", inputs=2, partial=_shaped_type, attrs=("axis", "source_axis"))
def scan_shape(call: OpCall) -> Kernel:
    """Gives a scan output with no rows the size of an input's open dimension, where it has 0."""
    return Kernel(outputs=_shaped_type(call), bind=lambda _: lambda: None, bytes_moved=0)


def _appended_type(call: OpCall) -> tuple[ValueType, ...]:
    item = call.input(1)
    return (replace(item, shape=None if item.shape is None else (None, *item.shape)),)


@operator("ScanAppend", inputs=2, partial=_appended_type)
def scan_append(call: OpCall) -> Kernel:
    """One more row under those of the earlier passes. With none yet, any shape will do."""
    rows, item = call.input(0), call.input(1)
    count = rows.dims[0] if rows.dims else 0
    if item.sequence or (count and (rows.dtype, rows.dims[1:]) != (item.dtype, item.dims)):
        problem = f"this pass gives {item}, which does not stack under the earlier {rows}"
        raise OperandError(problem, "Give a scan output the same shape on every pass.")

    def bind(buffers: Buffers) -> Launch:
        (earlier, latest), stacked = buffers.inputs, buffers.outputs[0]

        def launch() -> None:
            if count:
                stacked[:count] = earlier
            stacked[count] = latest

        return launch

    stacked = ValueType(item.dtype, (count + 1, *item.dims))
    return Kernel(outputs=(stacked,), bind=bind, bytes_moved=2 * item.nbytes, appends_row=True)


def _stacked_type(call: OpCall) -> tuple[ValueType, ...]:
    rows, axis = call.input(0), call.attrs.get("axis", 0)
    if rows.shape is None:
        return (rows,)
    if not isinstance(axis, int) or not -len(rows.shape) <= axis < len(rows.shape):
        raise OperandError(f"a scan output of {rows} has no axis {axis}", "Correct the axis.")
    shape: list[Dim] = list(rows.shape[1:])
    shape.insert(axis % len(rows.shape), rows.shape[0])
    return (replace(rows, shape=tuple(shape)),)


@operator("ScanEnd", inputs=1, partial=_stacked_type, attrs=("axis", "reverse"))
def scan_end(call: OpCall) -> Kernel:
    """Turns the rows into a scan output: along `axis`, and last pass first if `reverse`."""

    def bind(buffers: Buffers) -> Launch:
        rows = buffers.inputs[0][:: -1 if call.attrs.get("reverse") else 1]
        return partial(
            np.copyto, buffers.outputs[0], np.moveaxis(rows, 0, call.attrs.get("axis", 0))
        )

    return Kernel(outputs=_stacked_type(call), bind=bind)


@operator("Fail", inputs=0, attrs=("problem", "cure"))
def fail(call: OpCall) -> Kernel:
    """Stands for a node that cannot run with the shapes that the sink was compiled for."""
    problem, cure = (str(call.required_attr(name)) for name in ("problem", "cure"))

    def launch() -> None:
        raise OperandError(problem, cure)

    return Kernel(outputs=(), bind=lambda _: launch, engine="aicpu")
