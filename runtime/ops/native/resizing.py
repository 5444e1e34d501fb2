"""Resize and its predecessor Upsample, done one axis at a time."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import axes_in, choice, ints, known_value, resized
from runtime.ops.registry import BOOLS, NUMBERS, operator
from runtime.ops.steps import Steps, copy, front, stepped


class _AxisScale(NamedTuple):
    axis: int
    size: int
    length: int
    scale: float


def _centred(at: Array, scaling: _AxisScale) -> Array:
    return (at + 0.5) / scaling.scale - 0.5


# Where each output position lies in the input. The first is the default.
_COORDINATES: dict[str, Callable[[Array, _AxisScale], Array]] = {
    "half_pixel": _centred,
    "half_pixel_symmetric": lambda at, s: _centred(at, s) + (s.size - s.length / s.scale) / 2,
    "pytorch_half_pixel": lambda at, s: _centred(at, s) * (s.length > 1),
    "align_corners": lambda at, s: at * (s.size - 1) / max(1, s.length - 1),
    "asymmetric": lambda at, s: at / s.scale,
    "tf_half_pixel_for_nn": lambda at, s: (at + 0.5) / s.scale,
}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_TAPS = {"nearest": 1, "linear": 2, "cubic": 4}


def _is_legacy(call: OpCall) -> bool:
    return call.op == "Upsample" or call.opset < 11


def _scalings(call: OpCall) -> list[_AxisScale]:
    shape = call.input(0).dims
    axes = axes_in(call.attrs.get("axes", range(len(shape))), len(shape))
    old, target = np.array([shape[axis] for axis in axes], np.float32), call.optional_input(3)
    by_size = target is not None and target.size > 0
    if by_size:
        asked = np.array(ints(call, 3))
    else:
        scales_at = 1 if _is_legacy(call) else 2
        asked = np.ravel(call.attrs.get("scales") or known_value(call, scales_at))
    if len(asked) != len(axes) or not (np.isfinite(asked) & (asked > 0)).all():
        raise OperandError(
            f"the {'sizes' if by_size else 'scales'} {asked.tolist()} do not suit {call.input(0)}",
            f"Give {len(axes)} positive numbers.",
        )
    if by_size and not old.all():
        raise OperandError(f"{call.input(0)} has nothing to sample", "Resize by scales instead.")
    scales = asked.astype(np.float32) / (old if by_size else 1)
    lengths = asked if by_size else np.floor(old * scales)
    policy = choice(call, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if by_size and policy != "stretch":
        scales[:] = scales.min() if policy == "not_larger" else scales.max()
        lengths = np.floor(old * scales + 0.5)
    return [
        _AxisScale(axis, shape[axis], int(length), float(scale))
        for axis, length, scale in zip(axes, lengths, scales, strict=True)
        if scale != 1 or length != shape[axis]
    ]


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    weights: Array = np.where(distance <= 1, near, a * (distance - 1) * (distance - 2) ** 2)
    return weights


def _taps(call: OpCall, scaling: _AxisScale, taps: int) -> tuple[Array, Array]:
    """For each tap and output position: the input position that it reads, and its weight."""
    transform = choice(call, "coordinate_transformation_mode", *_COORDINATES)
    rounding = choice(call, "nearest_mode", *_ROUNDINGS)
    if _is_legacy(call):
        transform, rounding = "asymmetric", "floor" if scaling.scale >= 1 else "ceil"
    at = _COORDINATES[transform](np.arange(scaling.length, dtype=np.float32), scaling)
    if taps == 1:
        return _ROUNDINGS[rounding](at)[None].astype(np.intp), np.ones((1, scaling.length))
    sources = np.floor(at) + np.arange(1 - taps // 2, 1 + taps // 2)[:, None]
    distance = np.abs(sources - at)
    weights = (
        1 - distance if taps == 2 else _cubic(distance, call.attrs.get("cubic_coeff_a", -0.75))
    )
    if call.attrs.get("exclude_outside"):
        weights *= (sources >= 0) & (sources < scaling.size)
        weights /= weights.sum(0)
    return sources.astype(np.intp), weights


@operator("Resize", "Upsample", inputs=(1, 4), depends=(1, 2, 3), kinds=NUMBERS + BOOLS)
def resize(call: OpCall) -> Kernel | None:
    data, taps = call.input(0), _TAPS[choice(call, "mode", *_TAPS)]
    crops = call.attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    if crops or call.attrs.get("antialias") or (taps > 1 and data.dtype.kind in "iub"):
        return None
    choice(call, "coordinate_transformation_mode", *_COORDINATES)
    choice(call, "nearest_mode", *_ROUNDINGS)
    # The last axis is the slowest to index, so it goes first, while the tensor is still small.
    scalings = sorted(_scalings(call), key=lambda scaling: -scaling.axis)
    stages = [data]
    for scaling in scalings:
        stages.append(ValueType(data.dtype, resized(stages[-1].dims, scaling.axis, scaling.length)))

    def steps(x: Array, out: Array, spare: Array, *partials: Array) -> Steps:
        if not scalings:
            yield copy(x, out)
        for scaling, source, target in zip(
            scalings, (x, *partials), (*partials, out), strict=False
        ):
            column = (-1, *[1] * (x.ndim - scaling.axis - 1))
            for tap, (sources, weights) in enumerate(zip(*_taps(call, scaling, taps), strict=True)):
                term = front(spare, target.shape) if tap else target
                yield partial(source.take, sources, scaling.axis, term, "clip")
                if taps > 1:
                    yield partial(np.multiply, term, weights.astype(x.dtype).reshape(column), term)
                if tap:
                    yield partial(np.add, target, term, target)

    spare = ValueType(data.dtype, (max(stage.size for stage in stages),)) if taps > 1 else None
    flops = (2 * taps - 2) * sum(stage.size for stage in stages[1:])
    return stepped(steps, stages[-1], scratch=[spare, *stages[1:-1]], flops=flops)
