"""Gathers and scatters. Each turns its indices into offsets of rows, checked at every launch."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from runtime.errors import OperandError, OutOfRangeError
from runtime.graph.types import Array, Shape, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import (
    INT64,
    axis_in,
    check_shape,
    choice,
    input_of_kind,
    input_of_rank,
    resized,
    shared_dtype,
)
from runtime.ops.registry import ANY_KIND, INTEGERS, operator
from runtime.ops.steps import Steps, around, copy, stepped

_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def check_range(indices: Array, axis: int, size: int) -> None:
    for index in (indices.min().item(), indices.max().item()) if indices.size else ():
        if not -size <= index < size:
            raise OutOfRangeError(
                f"index {index} is out of range for axis {axis}, which has {size} elements",
                f"Keep the indices from {-size} to {size - 1}.",
            )


@operator("Gather", inputs=2, kinds=ANY_KIND)
def gather(call: OpCall) -> Kernel:
    data, wanted = call.input(0), input_of_kind(call, 1, INTEGERS)
    axis = axis_in(call.attrs.get("axis", 0), len(data.dims))
    outer, size, inner = around(data.dims, axis, axis + 1)

    def steps(x: Array, indices: Array, out: Array) -> Steps:
        yield partial(check_range, indices, axis, size)
        # In its checking mode, `take` would write through a temporary copy of the output.
        table, rows = x.reshape(outer, size, inner), out.reshape(outer, -1, inner)
        yield partial(table.take, indices.reshape(-1), 1, rows, "wrap")

    result = ValueType(data.dtype, resized(data.dims, axis, *wanted.dims))
    return stepped(steps, result, reads=2, bytes_moved=2 * result.nbytes + wanted.nbytes)


class _Addressing(NamedTuple):
    """Picks rows of the data. Its leading axes are `table`, and the rest make up one row."""

    table: Shape
    row: Shape
    # The shape in which the picked rows are arranged.
    picks: Shape
    # Gives the index array for each axis of `table` that has one. On another axis, a pick's
    # coordinate is its own position.
    coordinates: Callable[[Array], dict[int, Array]]

    @property
    def scratch(self) -> list[ValueType]:
        return [ValueType(INT64, self.picks)] * 2

    def offsets(self, indices: Array, offsets: Array, term: Array) -> Steps:
        given = self.coordinates(indices)
        yield copy(0, offsets)
        for axis, size in enumerate(self.table):
            stride = prod(self.table[axis + 1 :])
            if axis in given:
                yield partial(check_range, given[axis], axis, size)
                yield copy(given[axis], term)
                yield partial(np.mod, term, size, term)
                yield partial(np.multiply, term, stride, term)
                yield partial(np.add, offsets, term, offsets)
            else:
                column = (-1, *[1] * (len(self.picks) - axis - 1))
                own = (np.arange(self.picks[axis]) * stride).reshape(column)
                yield partial(np.add, offsets, own, offsets)

    def rows(self, data: Array) -> Array:
        return data.reshape(prod(self.table), prod(self.row))

    def picked_rows(self, picked: Array) -> Array:
        return picked.reshape(prod(self.picks), prod(self.row))


def _by_element(call: OpCall) -> _Addressing:
    data = call.input(0)
    axis = axis_in(call.attrs.get("axis", 0), len(data.dims))
    picks = input_of_rank(call, 1, len(data.dims), len(data.dims)).dims
    if any(map(int.__gt__, resized(picks, axis), resized(data.dims, axis))):
        raise OperandError(
            f"the indices {call.input(1)} reach beyond the data {data}",
            f"Make them no larger than the data on every axis but {axis}.",
        )
    return _Addressing(data.dims, (), picks, lambda indices: {axis: indices})


def _by_tuple(call: OpCall) -> _Addressing:
    data, wanted = call.input(0), input_of_rank(call, 1, 1)
    picks, batch = wanted.dims[:-1], call.attrs.get("batch_dims", 0)
    depth = batch + wanted.dims[-1]
    if not 0 <= batch <= len(picks) or depth > len(data.dims) or picks[:batch] != data.dims[:batch]:
        raise OperandError(
            f"the indices {wanted} do not address the data {data} with batch_dims={batch}",
            "Give both the same batch axes, and index no more axes than the data has after them.",
        )

    def coordinates(indices: Array) -> dict[int, Array]:
        return {axis: indices[..., axis - batch] for axis in range(batch, depth)}

    return _Addressing(data.dims[:depth], data.dims[depth:], picks, coordinates)


def _addressing(call: OpCall) -> _Addressing:
    input_of_kind(call, 1, INTEGERS)
    return _by_tuple(call) if call.op.endswith("ND") else _by_element(call)


@operator("GatherElements", "GatherND", inputs=2, kinds=ANY_KIND)
def gather_rows(call: OpCall) -> Kernel:
    plan = _addressing(call)

    def steps(x: Array, indices: Array, out: Array, offsets: Array, term: Array) -> Steps:
        yield from plan.offsets(indices, offsets, term)
        yield partial(plan.rows(x).take, offsets.reshape(-1), 0, plan.picked_rows(out), "wrap")

    result = ValueType(call.input(0).dtype, plan.picks + plan.row)
    moved = 2 * result.nbytes + call.input(1).nbytes
    return stepped(steps, result, reads=2, scratch=plan.scratch, bytes_moved=moved)


@operator("Scatter", "ScatterElements", "ScatterND", inputs=3, kinds=ANY_KIND)
def scatter_rows(call: OpCall) -> Kernel | None:
    if call.attrs.get("reduction") == "mean":
        return None
    plan, reduction = _addressing(call), choice(call, "reduction", "none", *_REDUCTIONS)
    shared_dtype(call, (0, 2))
    check_shape(call, 2, "tensor of updates", plan.picks + plan.row)

    def steps(x: Array, indices: Array, updates: Array, out: Array, *scratch: Array) -> Steps:
        yield from plan.offsets(indices, *scratch)
        yield copy(x, out)
        rows, offsets, updates = plan.rows(out), scratch[0].reshape(-1), plan.picked_rows(updates)
        if reduction == "none":
            yield partial(rows.__setitem__, offsets, updates)
        else:
            yield partial(_REDUCTIONS[reduction].at, rows, offsets, updates)

    updated = call.input(2).size
    return stepped(
        steps,
        call.input(0),
        reads=3,
        scratch=plan.scratch,
        flops=0 if reduction == "none" else updated,
        atomic=reduction == "add",
    )
