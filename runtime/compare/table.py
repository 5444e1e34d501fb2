"""One row of a comparison: how far a tensor is from its counterpart, and if that is too far."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, isfinite, sqrt
from typing import Any

import numpy as np

from runtime.graph.types import Array, DType, is_float
from runtime.run.statistics import json_numbers

# For each precision, the finest first: the default rtol, and the least default atol.
PRECISIONS = {
    "float64": (1e-7, 1e-12),
    "float32": (1e-4, 1e-6),
    "float16": (2e-2, 1e-3),
    "bfloat16": (1e-1, 1e-2),
    # Quantisation adds noise to every element, so this bounds the error's norm.
    "int8": (0.2, 1e-2),
}
FINEST, QUANTISED = "float64", "int8"
# Attention masks are this low or lower, and say nothing of a tensor's scale.
_MASKED = -9e3
_LOWEST_FLOAT16 = -65504
_CHUNK = 2**20
_SAMPLE = 8
Number = bool | int | float | str


@dataclass(frozen=True, slots=True, kw_only=True)
class Place:
    tensor: str
    """The tensor's name."""
    occurrence: int = 0
    """Which of its values in the run this is, from 0."""
    task: int | None = None
    """The task that computed it; null for an input, a constant or an operator with no task."""
    name: str = ""
    """The name of that task or operator."""
    op: str = ""
    """Its type."""
    step: int = 0
    """A position of the run at which the tensor has this value."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorRow(Place):
    agrees: bool
    """The shapes are equal, and the error is within the tolerance."""
    shape: list[int]
    """The tensor's shape."""
    dtype: str
    """Its dtype."""
    reference_shape: list[int]
    """Its counterpart's shape."""
    reference_dtype: str
    """Its counterpart's dtype."""
    nans: int
    """How many of its elements are NaN."""
    reference_nans: int
    """How many of its counterpart's are."""
    max_abs_error: float | None = None
    """The largest difference of finite elements. Like the next, it is null if the shapes differ."""
    max_rel_error: float | None = None
    """The largest such difference over the counterpart's element, where that is not 0."""
    norm_error: float | None = None
    """The norm of the difference over that of the counterpart."""
    cosine: float | None = None
    """The cosine similarity; null if either is all 0."""
    sample_start: int = 0
    """The row-major index at which the two samples begin. They hold the worst element."""
    sample: tuple[Number, ...] = ()
    """A few elements of the tensor."""
    reference_sample: tuple[Number, ...] = ()
    """The same elements of its counterpart."""


@dataclass(frozen=True, slots=True)
class Tolerance:
    """An element may be off by `atol + rtol * |reference|`. What is None follows `precision`."""

    rtol: float | None = None
    atol: float | None = None
    precision: str = FINEST
    # How far integers may be off.
    steps: int = 0


def precision_of(dtype: DType) -> str:
    if dtype.name in PRECISIONS and is_float(dtype):
        return dtype.name
    return "float32" if dtype == np.complex64 else QUANTISED if is_float(dtype) else FINEST


def coarsest(*precisions: str) -> str:
    return max(precisions, key=list(PRECISIONS).index, default=FINEST)


def is_low(precision: str) -> bool:
    return coarsest(precision, "float32") != "float32"


def compared(
    place: Place, value: Array, reference: Array, tolerance: Tolerance
) -> tuple[TensorRow, float]:
    """The row, and its error as a share of the tolerance."""
    fields: dict[str, Any] = {name: getattr(place, name) for name in Place.__dataclass_fields__} | {
        "shape": list(value.shape),
        "dtype": value.dtype.name,
        "reference_shape": list(reference.shape),
        "reference_dtype": reference.dtype.name,
        "nans": int(np.count_nonzero(value != value)),
        "reference_nans": int(np.count_nonzero(reference != reference)),
    }
    if value.shape != reference.shape and not value.size == reference.size == 1:
        return TensorRow(**fields, agrees=False), inf
    value, reference = value.reshape(-1), reference.reshape(-1)
    with np.errstate(all="ignore"):
        figures, share, worst = _errors(value, reference, tolerance)
    fields |= {name: found if isfinite(found) else None for name, found in figures.items()}
    start = worst - worst % _SAMPLE
    row = TensorRow(
        **fields,
        agrees=share <= 1,
        sample_start=start,
        sample=tuple(json_numbers(value[start : start + _SAMPLE])),
        reference_sample=tuple(json_numbers(reference[start : start + _SAMPLE])),
    )
    return row, share


def _chunks(array: Array) -> Iterator[Array]:
    wide = complex if array.dtype.kind == "c" else float
    return (array[at : at + _CHUNK].astype(wide) for at in range(0, array.size, _CHUNK))


def _root_mean_square(array: Array) -> float:
    total, count = 0.0, 0
    for chunk in _chunks(array):
        kept = np.abs(chunk[np.isfinite(chunk) & (chunk.real > _MASKED)])
        total, count = total + float((kept * kept).sum()), count + kept.size
    return sqrt(total / count) if count and isfinite(total) else 0.0


def _errors(
    value: Array, reference: Array, tolerance: Tolerance
) -> tuple[dict[str, float], float, int]:
    """The row's figures, the error as a share of the tolerance, and the worst element."""
    is_exact = not any(is_float(a.dtype) or a.dtype.kind == "c" for a in (value, reference))
    precision = coarsest(tolerance.precision, *map(precision_of, (value.dtype, reference.dtype)))
    rtol, least = PRECISIONS[precision]
    rtol = rtol if tolerance.rtol is None else tolerance.rtol
    # Where terms cancel, rounding leaves an error of the tensor's scale and not the element's.
    scale = _root_mean_square(reference)
    atol = max(rtol * scale, least) if tolerance.atol is None else tolerance.atol
    largest = relative = share = 0.0
    worst, sums = 0, np.zeros(5)
    for number, (ours, theirs) in enumerate(zip(_chunks(value), _chunks(reference), strict=True)):
        start = number * _CHUNK
        same = (ours == theirs) | ((ours != ours) & (theirs != theirs))
        finite = np.isfinite(ours) & np.isfinite(theirs)
        if is_low(precision):
            # A mask of float32's lowest number is clipped in float16, and still masks.
            high, low = np.maximum(ours.real, theirs.real), np.minimum(ours.real, theirs.real)
            same |= (high < _MASKED) & (low < _LOWEST_FLOAT16) & (tolerance.atol is None)
        gaps, sizes = np.where(finite & ~same, np.abs(ours - theirs), 0), np.abs(theirs)
        shares = np.where(same, 0, np.where(finite, gaps / (atol + rtol * sizes), inf))
        if is_exact:
            # As floats, large integers may look equal.
            differ = value[start : start + _CHUNK] != reference[start : start + _CHUNK]
            gaps = np.maximum(gaps, differ)
            shares = gaps / (max(tolerance.steps, int(tolerance.atol or 0)) + 0.5)
        if shares.max() > share:
            share, worst = float(shares.max()), start + int(shares.argmax())
        largest = max(largest, float(gaps.max()))
        relative = max(relative, float(np.where(sizes > 0, gaps / sizes, 0).max()))
        kept = finite & ~(same & (theirs.real < _MASKED))
        ours, theirs = ours[kept], theirs[kept]
        products = (ours, ours), (theirs, theirs), (ours, theirs), (gaps, gaps)
        sums += [*((one.conj() * other).sum().real for one, other in products), ours.size]
    own, other, dot, squared, count = sums
    is_default = tolerance.rtol is None and tolerance.atol is None
    if precision == QUANTISED and is_default and not is_exact and 0 < share < inf:
        share = float(np.sqrt(squared / count) / atol)
    figures = {
        "max_abs_error": largest,
        "max_rel_error": relative,
        "norm_error": float(np.sqrt(squared / other)) if squared else 0.0,
        "cosine": float(np.clip(dot / np.sqrt(own) / np.sqrt(other), -1, 1)),
    }
    return figures, share, worst
