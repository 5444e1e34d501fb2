"""Pad, which also crops where a pad is negative."""

from functools import partial
from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import axes_in, check_single, choice, ints, optional_ints, shared_dtype
from runtime.ops.registry import ANY_KIND, operator
from runtime.ops.steps import Steps, along, copy, region, stepped


def _margins(call: OpCall) -> list[tuple[int, int]]:
    """The pads before and after each axis."""
    rank, pads, asked = len(call.input(0).dims), ints(call, 1, "pads"), optional_ints(call, 3)
    axes = range(rank) if asked is None else axes_in(asked, rank)
    if len(pads) != 2 * len(axes):
        raise OperandError(
            f"the pads {pads} do not suit {len(axes)} axes of {call.input(0)}",
            f"Give {2 * len(axes)} numbers: all the starts, then all the ends.",
        )
    margins = [(0, 0)] * rank
    for index, axis in enumerate(axes):
        margins[axis] = pads[index], pads[len(axes) + index]
    return margins


def _copy_within(out: Array, axis: int, sources: Array, border: Array) -> None:
    border[...] = out.take(sources, axis)


def _extend(out: Array, axis: int, interior: slice, mode: Any) -> Steps:
    """Fills the two borders of an axis from its interior."""
    widths = interior.start, out.shape[axis] - interior.stop
    sources = np.pad(np.arange(interior.start, interior.stop), widths, mode)
    for border in (slice(interior.start), slice(interior.stop, None)):
        if sources[border].size:
            yield partial(_copy_within, out, axis, sources[border], along(out, axis, border))


@operator("Pad", inputs=(1, 4), depends=(1, 3), kinds=ANY_KIND)
def pad(call: OpCall) -> Kernel:
    data, mode = call.input(0), choice(call, "mode", "constant", "reflect", "edge", "wrap")
    shared_dtype(call, (0, 2))
    has_value = (given := call.optional_input(2)) is not None and given.size > 0
    if has_value:
        check_single(call, 2)
    kept, interior, shape = [], [], []
    for size, (before, after) in zip(data.dims, _margins(call), strict=True):
        length = max(0, size + min(0, before) + min(0, after))
        kept.append(slice(max(0, -before), max(0, -before) + length))
        interior.append(slice(max(0, before), max(0, before) + length))
        shape.append(before + size + after)
        if shape[-1] < 0 or (shape[-1] and not length and mode != "constant"):
            raise OperandError(
                f"pads of {before} and {after} leave nothing of an axis of {data}",
                "Crop less, or pad an empty axis in the mode 'constant'.",
            )

    def steps(x: Array, _pads: Array | None, value: Array, out: Array) -> Steps:
        if mode == "constant":
            yield copy(value.reshape(()) if has_value else call.attrs.get("value", 0), out)
        yield copy(region(x, kept), region(out, interior))
        if mode != "constant":
            for axis, span in enumerate(interior):
                yield from _extend(out, axis, span, mode)

    return stepped(steps, ValueType(data.dtype, tuple(shape)), reads=3)
