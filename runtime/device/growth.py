"""A growable array for scan outputs, so that appending a row takes amortised constant time."""

import weakref

import numpy as np

from runtime.graph.types import Array, Value, ValueType


class GrowingRows:
    """Hands out ever longer prefixes of one array.

    Only the latest prefix is extended, so the earlier ones, which snapshots share, never change.
    The kernel's copy of the earlier rows is then onto themselves, which NumPy skips.
    """

    def __init__(self) -> None:
        # Weak, so that the array goes with the last tensor that uses it.
        self._latest: weakref.ref[Array] | None = None

    def after(self, earlier: Value | None, longer: ValueType) -> Array:
        """A buffer for `earlier` and one more row."""
        latest = self._latest() if self._latest else None
        count, *row = longer.dims
        spare = latest.base if latest is not None and latest is earlier else None
        if spare is None or len(spare) < count:
            spare = np.empty((2 * count, *row), longer.dtype)
        rows: Array = spare[:count]
        self._latest = weakref.ref(rows)
        return rows
