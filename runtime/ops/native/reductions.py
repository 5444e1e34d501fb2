"""Reductions, global pooling, ArgMax, CumSum and TopK."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, DType, Shape, ValueType
from runtime.ops.kernel import Kernel, Launch, OpCall, Workspace
from runtime.ops.operands import (
    INT64,
    axes_in,
    axis_in,
    check_single,
    input_of_kind,
    ints,
    optional_ints,
    resized,
)
from runtime.ops.registry import BOOLS, FLOATS, INTEGERS, NUMBERS, Rule, operator
from runtime.ops.steps import Steps, around, stepped

# BLAS sums short rows several times faster. Long ones need NumPy's pairwise order for accuracy.
_LONGEST_BLAS_SUM = 4096


def sum_over(x: Array, axes: tuple[int, ...], out: Array) -> Launch:
    """A step that sums a contiguous `x` into `out`, which keeps the summed axes with size 1."""
    length = prod(x.shape[axis] for axis in axes)
    is_trailing = sorted(axes) == list(range(x.ndim - len(axes), x.ndim))
    if is_trailing and x.dtype.kind == "f" and 0 < length <= _LONGEST_BLAS_SUM:
        return partial(np.matmul, x.reshape(-1, length), np.ones(length, x.dtype), out.reshape(-1))
    return partial(np.add.reduce, x, axes, x.dtype, out, True)


def extreme(dtype: DType, *, highest: bool) -> float:
    """The value that no other of its dtype lies beyond."""
    if dtype.kind == "b":
        return highest
    if dtype.kind == "f":
        return np.inf if highest else -np.inf
    return np.iinfo(dtype).max if highest else np.iinfo(dtype).min


class _Reduction(NamedTuple):
    data: ValueType
    axes: tuple[int, ...]
    # The result's shape with the reduced axes kept, and its type as the node asks for it.
    kept: Shape
    result: ValueType

    @classmethod
    def of(cls, call: OpCall, axes: tuple[int, ...], dtype: DType | None = None) -> "_Reduction":
        data = call.input(0)
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(data.dims))
        dropped = tuple(size for axis, size in enumerate(data.dims) if axis not in axes)
        # Runtimes disagree on what any other number means.
        if (keeps := call.attrs.get("keepdims", 1)) not in (0, 1):
            raise OperandError(f"the attribute 'keepdims' is {keeps}", "Use 0 or 1.")
        shape = kept if keeps else dropped
        return cls(data, axes, kept, ValueType(data.dtype if dtype is None else dtype, shape))


def _reduction(call: OpCall) -> _Reduction:
    rank, asked = len(call.input(0).dims), optional_ints(call, 1, "axes")
    if asked or call.attrs.get("noop_with_empty_axes"):
        return _Reduction.of(call, axes_in(asked or (), rank))
    return _Reduction.of(call, tuple(range(rank)))


def _reducer(*names: str, kinds: str = NUMBERS) -> Callable[[Rule], Rule]:
    return operator(*names, inputs=(1, 2), depends=(1,), kinds=kinds)


# What is applied to each element before the sum, and to the sum.
_SUMS: dict[str, tuple[np.ufunc | None, np.ufunc | None]] = {
    "ReduceSum": (None, None),
    "ReduceSumSquare": (np.square, None),
    "ReduceL1": (np.absolute, None),
    "ReduceL2": (np.square, np.sqrt),
    "ReduceLogSum": (None, np.log),
}


@_reducer(*_SUMS)
def reduce_sum(call: OpCall) -> Kernel:
    plan, (before, after) = _reduction(call), _SUMS[call.op]

    def steps(x: Array, out: Array, terms: Array) -> Steps:
        if before:
            yield partial(before, x, terms)
        yield sum_over(terms if before else x, plan.axes, out.reshape(plan.kept))
        if after:
            yield partial(after, out, out, casting="unsafe")

    return stepped(
        steps,
        plan.result,
        scratch=[plan.data if before else None],
        flops=plan.data.size * (2 if before else 1),
        atomic=call.op == "ReduceSum",
    )


@_reducer("ReduceMean")
def reduce_mean(call: OpCall) -> Kernel:
    plan = _reduction(call)
    count = prod(plan.data.dims[axis] for axis in plan.axes)

    def steps(x: Array, out: Array, total: Array) -> Steps:
        yield sum_over(x, plan.axes, out.reshape(plan.kept))
        yield partial(np.add, total, out, total)
        yield partial(np.divide, total, float(count), out, casting="unsafe")

    total = Workspace(plan.result, atomic=True)
    return stepped(steps, plan.result, scratch=[total], flops=plan.data.size)


@_reducer("ReduceProd")
@_reducer("ReduceMax", "ReduceMin", kinds=NUMBERS + BOOLS)
def reduce_by_ufunc(call: OpCall) -> Kernel:
    plan = _reduction(call)
    ufuncs: dict[str, np.ufunc] = {"ReduceMax": np.maximum, "ReduceMin": np.minimum}
    ufunc = ufuncs.get(call.op, np.multiply)

    def steps(x: Array, out: Array) -> Steps:
        initial = 1 if call.op == "ReduceProd" else extreme(x.dtype, highest=call.op == "ReduceMin")
        kept = out.reshape(plan.kept)
        yield partial(ufunc.reduce, x, plan.axes, out=kept, keepdims=True, initial=initial)

    return stepped(steps, plan.result, flops=plan.data.size)


@_reducer("ReduceLogSumExp")
def reduce_log_sum_exp(call: OpCall) -> Kernel | None:
    plan = _reduction(call)
    if plan.data.dtype.kind in "iu":
        return None

    def steps(x: Array, out: Array, terms: Array, peak: Array) -> Steps:
        out, limits = out.reshape(plan.kept), np.finfo(x.dtype)
        yield partial(np.maximum.reduce, x, plan.axes, None, peak, True, -np.inf)
        # Subtracting an infinite peak would make NaN.
        yield partial(peak.clip, limits.min, limits.max, peak)
        yield partial(np.subtract, x, peak, terms)
        yield partial(np.exp, terms, terms)
        yield sum_over(terms, plan.axes, out)
        yield partial(np.log, out, out)
        yield partial(np.add, out, peak, out)

    scratch = [plan.data, ValueType(plan.data.dtype, plan.kept)]
    return stepped(steps, plan.result, scratch=scratch, flops=4 * plan.data.size)


@operator("GlobalAveragePool", "GlobalMaxPool", inputs=1, kinds=FLOATS)
def global_pool(call: OpCall) -> Kernel:
    plan = _Reduction.of(call, tuple(range(2, len(call.input(0).dims))))

    def steps(x: Array, out: Array) -> Steps:
        if call.op == "GlobalMaxPool":
            yield partial(np.maximum.reduce, x, plan.axes, None, out, True, -np.inf)
        else:
            yield sum_over(x, plan.axes, out)
            yield partial(np.divide, out, prod(x.shape[2:]), out)

    return stepped(steps, plan.result, flops=plan.data.size)


@operator("ArgMax", "ArgMin", inputs=1, kinds=NUMBERS)
def arg_extreme(call: OpCall) -> Kernel:
    data = call.input(0)
    axis = axis_in(call.attrs.get("axis", 0), len(data.dims))
    if not data.dims[axis]:
        raise OperandError(f"axis {axis} of {data} is empty", "Search an axis that has elements.")
    plan, from_end = _Reduction.of(call, (axis,), INT64), call.attrs.get("select_last_index")

    def steps(x: Array, out: Array) -> Steps:
        source = np.flip(x, axis) if from_end else x
        search = source.argmax if call.op == "ArgMax" else source.argmin
        yield partial(search, axis, out.reshape(plan.kept), keepdims=True)
        if from_end:
            yield partial(np.subtract, x.shape[axis] - 1, out, out)

    return stepped(steps, plan.result, flops=data.size)


@operator("CumSum", inputs=2, kinds=NUMBERS)
def cumulative_sum(call: OpCall) -> Kernel:
    data = call.input(0)
    input_of_kind(call, 1, INTEGERS)
    check_single(call, 1)

    def accumulate(x: Array, axis: Array, out: Array) -> None:
        at = axis_in(axis.item(), x.ndim)
        x, out = (view.reshape(around(x.shape, at, at + 1)) for view in (x, out))
        if call.attrs.get("reverse"):
            x, out = x[:, ::-1], out[:, ::-1]
        if call.attrs.get("exclusive"):
            out[:, 0] = 0
            x, out = x[:, :-1], out[:, 1:]
        np.cumsum(x, 1, x.dtype, out)

    return stepped(lambda *views: [partial(accumulate, *views)], data, reads=2, flops=data.size)


@operator("TopK", inputs=(1, 2), depends=(1,), kinds=NUMBERS)
def top_k(call: OpCall) -> Kernel:
    data = call.input(0)
    axis = axis_in(call.attrs.get("axis", -1), len(data.dims))
    check_single(call, 1)
    count, length = call.attrs["k"] if "k" in call.attrs else ints(call, 1, "k")[0], data.dims[axis]
    if not 0 <= count <= length:
        raise OperandError(
            f"k is {count}, but axis {axis} of {data} has {length} elements",
            f"Use a k from 0 to {length}.",
        )

    def select(x: Array, values: Array, indices: Array) -> None:
        if call.attrs.get("largest", 1):
            # Sorting the reversed rows and reading from the end puts ties in index order.
            indices[:] = length - 1 - x[:, ::-1].argsort(1, "stable")[:, ::-1][:, :count]
        else:
            indices[:] = x.argsort(1, "stable")[:, :count]
        values[:] = np.take_along_axis(x, indices, 1)

    def steps(*views: Array) -> Steps:
        yield partial(select, *(view.reshape(around(view.shape, axis, axis + 1)) for view in views))

    shape = resized(data.dims, axis, count)
    flops = data.size * length.bit_length()
    return stepped(steps, ValueType(data.dtype, shape), ValueType(INT64, shape), flops=flops)
