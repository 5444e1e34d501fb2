"""A histogram and a heat map of a tensor's values."""

from dataclasses import dataclass
from math import prod

import numpy as np

from runtime.graph.types import Array
from runtime.run.execution import Execution, Progress, require_array
from runtime.run.state import TensorState
from runtime.run.statistics import as_reals, has_large_integers, json_numbers

BINS = 40
MOST_ROWS, MOST_COLUMNS = 64, 128
# Elements that are widened to float64 at a time.
_CHUNK = 1 << 18


@dataclass(frozen=True, slots=True, kw_only=True)
class HeatMap:
    """One plane of the last two axes. A cell stands for `cell_rows` by `cell_columns` elements.

    It is NaN if one of them is, and otherwise the one farthest from zero.
    """

    plane: int
    """The plane shown, from 0."""
    planes: int
    """How many planes the tensor has."""
    cell_rows: int
    """The rows of elements in one cell."""
    cell_columns: int
    """The columns of elements in one cell."""
    cells: list[list[bool | int | float | str]]
    """The cells, row by row. NaN and the infinities are strings."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Portrait:
    """Only a valid tensor that has elements gets more than its state."""

    state: TensorState
    """The tensor at this step."""
    zeros: int = 0
    """How many elements are zero."""
    first_not_finite: int | None = None
    """The row-major index of the first NaN or infinity."""
    histogram: list[int] | None = None
    """Counts of the finite elements, in equal bins from the state's `min` to its `max`."""
    heat_map: HeatMap | None = None
    """A picture of one plane."""


def tensor_plot(
    run: Execution,
    name: str,
    plane: int = 0,
    last_written: bool = False,
    progress: Progress | None = None,
) -> Portrait:
    """A `plane` past the last one gives the last, since a shape may change from step to step."""
    state, value = run.recover(name, progress) if last_written else (run.tensor_state(name), None)
    if state.content != "valid" or state.shape is None or not prod(state.shape):
        return Portrait(state=state)
    array = require_array(name, run.value(name) if value is None else value)
    is_large = has_large_integers(array, state.min, state.max)
    flat, zeros, first_not_finite = array.reshape(-1), 0, None
    histogram = np.zeros(1 if state.min == state.max else BINS, np.int64)
    for start in range(0, flat.size, _CHUNK):
        chunk = as_reals(flat[start : start + _CHUNK])
        is_finite = np.isfinite(chunk)
        if first_not_finite is None and not is_finite.all():
            first_not_finite = start + int(is_finite.argmin())
        zeros += int(np.count_nonzero(chunk == 0))
        counted = flat[start : start + _CHUNK] if is_large else chunk[is_finite]
        histogram += np.bincount(_bins(counted, state), minlength=len(histogram))
    return Portrait(
        state=state,
        zeros=zeros,
        first_not_finite=first_not_finite,
        histogram=None if state.min is None else histogram.tolist(),
        heat_map=_heat_map(np.atleast_2d(array), plane, is_large),
    )


def _bins(finite: Array, state: TensorState) -> Array:
    if state.min is None or state.max is None or state.min == state.max:
        return np.zeros(finite.size, np.intp)
    if finite.dtype.kind in "iu":
        # The distance from the minimum fits a uint64, so wrapping round leaves it exact.
        distances = finite.astype(np.uint64) - np.uint64(int(state.min) % 2**64)
        shares = distances / float(state.max - state.min)
    else:
        # Scaled first, since the distance between finite numbers need not be finite.
        scale = max(-state.min, state.max)
        low, high = state.min / scale, state.max / scale
        shares = (finite / scale - low) / (high - low)
    return np.minimum((shares * BINS).astype(np.intp), BINS - 1)


def _heat_map(array: Array, plane: int, keep_integers: bool) -> HeatMap:
    rows, columns = array.shape[-2:]
    planes = array.reshape(-1, rows, columns)
    plane = min(plane, len(planes) - 1)
    cell_rows, cell_columns = -(-rows // MOST_ROWS), -(-columns // MOST_COLUMNS)
    lefts, cells = np.arange(0, columns, cell_columns), []
    for top in range(0, rows, cell_rows):
        band = planes[plane, top : top + cell_rows]
        band = band if keep_integers else as_reals(band)
        lows = np.minimum.reduceat(band.min(axis=0), lefts)
        highs = np.maximum.reduceat(band.max(axis=0), lefts)
        cells.append(json_numbers(np.where(-as_reals(lows) > as_reals(highs), lows, highs)))
    return HeatMap(
        plane=plane, planes=len(planes), cell_rows=cell_rows, cell_columns=cell_columns, cells=cells
    )
