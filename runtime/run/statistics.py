"""Figures about a tensor's values."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, DType, Value, is_float

HEAD_LENGTH = 16
# From here on a float64 cannot tell an integer from its neighbour.
_LARGE_INTEGER = 2**53
# Small enough to stay in the cache, so that a large tensor is read once and never copied whole.
_CHUNK = 1 << 15


@dataclass(slots=True)
class Statistics:
    """`min`, `max` and `mean` are over the finite elements; a complex one counts by its size."""

    min: int | float | None = None
    max: int | float | None = None
    mean: float | None = None
    negatives: int = 0
    positives: int = 0
    zeros: int = 0
    nans: int = 0
    negative_infinities: int = 0
    positive_infinities: int = 0


def statistics_of(array: Array) -> Statistics:
    found, flat = Statistics(), array.reshape(-1)
    lows, highs, shares = [], [], []
    for start in range(0, flat.size, _CHUNK):
        chunk = as_reals(flat[start : start + _CHUNK])
        if not (kept := np.isfinite(chunk)).all():
            found.nans += _count(np.isnan(chunk))
            found.negative_infinities += _count(chunk == -np.inf)
            found.positive_infinities += _count(chunk == np.inf)
            chunk = chunk[kept]
        if chunk.size:
            found.negatives += _count(chunk < 0)
            found.zeros += _count(chunk == 0)
            found.positives += _count(chunk > 0)
            lows.append(chunk.min())
            highs.append(chunk.max())
            # Divided first, since the sum of finite numbers need not be finite.
            shares.append((chunk / flat.size).sum())
    if lows:
        finite = found.negatives + found.zeros + found.positives
        found.min, found.max = float(min(lows)), float(max(highs))
        found.mean = min(max(float(sum(shares)) * (flat.size / finite), found.min), found.max)
        if has_large_integers(flat, found.min, found.max):
            found.min, found.max = int(flat.min()), int(flat.max())
    return found


def has_large_integers(array: Array, low: float | None, high: float | None) -> bool:
    """Whether `as_reals` may lose digits of an array with these extremes."""
    return array.dtype.kind in "iu" and max(-(low or 0), high or 0) >= _LARGE_INTEGER


@cache
def is_inexact(dtype: DType) -> bool:
    return dtype.kind == "c" or is_float(dtype)


def parts_of(value: Value) -> TensorSequence | tuple[Array]:
    return value if isinstance(value, TensorSequence) else (value,)


def is_finite(value: Value) -> bool:
    return all(not is_inexact(part.dtype) or np.isfinite(part).all() for part in parts_of(value))


def as_reals(array: Array) -> Array:
    with np.errstate(all="ignore"):
        return (np.abs(array) if array.dtype.kind == "c" else array).astype(np.float64)


def json_numbers(flat: Array) -> list[bool | int | float | str]:
    if flat.dtype.kind == "c":
        return [str(number) for number in flat]
    if not is_float(flat.dtype):
        return list(flat.tolist())
    # Through text, so that a float32 0.1 stays 0.1.
    return [float(str(number)) if np.isfinite(number) else str(float(number)) for number in flat]


def _count(mask: Array) -> int:
    return int(np.count_nonzero(mask))
