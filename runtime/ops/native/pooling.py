"""Pooling, done one axis at a time, and LRN, which pools over the channels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import product
from math import prod

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.native.reductions import extreme, sum_over
from runtime.ops.operands import INT64, input_of_rank, resized
from runtime.ops.registry import FLOATS, NUMBERS, operator
from runtime.ops.steps import Steps, along, copy, region, scale, shift, stepped
from runtime.ops.windows import Window, counts, per_axis, sliding_windows


def _pool_axis(ufunc: np.ufunc, x: Array, axis: int, window: Window, out: Array) -> Steps:
    """Combines the taps along one axis. Padding takes no part, so none is made."""
    taps = [(along(out, axis, at), along(x, axis, met)) for at, met in window.overlaps()]
    taps.sort(key=lambda tap: -tap[0].size)
    whole = [source for target, source in taps[:2] if target.size == out.size]
    if len(whole) == 2:
        yield partial(ufunc, *whole, out=out)
    elif whole:
        yield copy(whole[0], out)
    else:
        yield copy(0 if ufunc is np.add else extreme(x.dtype, highest=False), out)
    for target, source in taps[len(whole) :]:
        yield partial(ufunc, target, source, out=target)


def _divisors(window: Window, count_padding: bool) -> Array:
    if count_padding:
        window = replace(window, size=window.before + window.size + window.after, before=0)
    taps = np.zeros(window.count)
    for positions, _ in window.overlaps():
        taps[positions] += 1
    return taps


def _covers_plane(windows: Sequence[Window]) -> bool:
    return all(w.taps == w.span == w.size and w.count == 1 and not w.before for w in windows)


@operator("MaxPool", inputs=1, kinds=NUMBERS)
@operator("AveragePool", inputs=1, kinds=FLOATS)
def pool(call: OpCall) -> Kernel:
    data = input_of_rank(call, 0, 3)
    call.required_attr("kernel_shape")
    kernel = per_axis(call, "kernel_shape", len(data.dims) - 2, 1)
    windows, is_average = sliding_windows(call, kernel), call.op == "AveragePool"
    stages = [data]
    for axis, window in enumerate(windows, 2):
        stages.append(ValueType(data.dtype, resized(stages[-1].dims, axis, window.count)))
    result, is_global = stages[-1], is_average and _covers_plane(windows)

    def steps(x: Array, out: Array, indices: Array | None, *partials: Array) -> Steps:
        if is_global:
            yield sum_over(x, tuple(range(2, x.ndim)), out)
        else:
            views, ufunc = (x, *partials, out), np.add if is_average else np.maximum
            for index, window in enumerate(windows):
                yield from _pool_axis(ufunc, views[index], index + 2, window, views[index + 1])
        if is_average:
            count_padding = call.attrs.get("count_include_pad", 0)
            divisors = reduce(np.multiply.outer, [_divisors(w, count_padding) for w in windows])
            yield partial(np.divide, out, divisors.astype(x.dtype), out)
        elif indices is not None:
            yield from _locate_maxima(x, out, indices, windows, call.attrs.get("storage_order", 0))

    return stepped(
        steps,
        result,
        ValueType(INT64, result.shape) if call.wants(1) and not is_average else None,
        scratch=[] if is_global else stages[1:-1],
        flops=prod(data.dims[:2]) * prod(counts(windows)) * prod(kernel),
    )


def _locate_maxima(
    x: Array, maxima: Array, indices: Array, windows: Sequence[Window], column_major: bool
) -> Steps:
    plane = x.shape[2:]
    within = np.arange(prod(plane)).reshape(plane, order="F" if column_major else "C")
    starts = np.arange(prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(plane)) * prod(plane)

    def mark(positions: Sequence[slice], elements: Sequence[slice]) -> None:
        is_maximum = region(x, elements) == region(maxima, positions)
        np.copyto(region(indices, positions), region(within, elements), where=is_maximum)

    yield copy(0, indices)
    # Going backwards leaves the first of equal maxima.
    for overlaps in reversed(list(product(*(window.overlaps() for window in windows)))):
        yield partial(mark, *zip(*overlaps, strict=True))
    yield partial(np.add, indices, starts, indices)


@operator("LRN", inputs=1, kinds=FLOATS)
def local_response_norm(call: OpCall) -> Kernel:
    data, size = input_of_rank(call, 0, 2), call.required_attr("size")
    if size < 1:
        raise OperandError(f"the attribute 'size' is {size}", "Use 1 or more.")
    channels, beta = data.dims[1], call.attrs.get("beta", 0.75)
    window = Window(size=channels, taps=size, count=channels, before=(size - 1) // 2)

    def steps(x: Array, out: Array, energy: Array) -> Steps:
        yield partial(np.square, x, out)
        yield from _pool_axis(np.add, out, 1, window, energy)
        yield scale(energy, call.attrs.get("alpha", 1e-4) / size, energy)
        yield shift(energy, call.attrs.get("bias", 1.0), energy)
        if beta == 0.75:
            # The usual exponent, for which two square roots are far faster than `power`.
            yield partial(np.sqrt, energy, energy)
            yield partial(np.sqrt, energy, out)
            yield partial(np.multiply, energy, out, energy)
        else:
            yield partial(np.power, energy, beta, energy)
        yield partial(np.divide, x, energy, out)

    return stepped(steps, data, scratch=[data], flops=(size + 5) * data.size)
