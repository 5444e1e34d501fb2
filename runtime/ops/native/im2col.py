"""im2col: lays the patches of images out as columns [image, channel, *tap, *position]."""

from collections.abc import Sequence
from functools import cached_property
from math import prod

from numpy.lib.stride_tricks import as_strided, sliding_window_view

from runtime.graph.types import Array
from runtime.ops.steps import Steps, along, copy, front, region
from runtime.ops.windows import Window, counts


class Unfolding:
    """Copies each patch from a padded image. `padded` is scratch memory that starts as zeros."""

    def __init__(self, images: Array, windows: Sequence[Window], padded: Array | None) -> None:
        self._images = images
        self._windows = windows
        self._padded = images if padded is None else padded[: len(images), : images.shape[1]]

    def stage(self) -> Steps:
        if self._padded is not self._images:
            interior = (slice(w.before, w.before + w.size) for w in self._windows)
            yield copy(self._images, region(self._padded, interior))

    def unfold(self, rows: slice, columns: Array) -> Steps:
        """Fills the front of `columns` for these positions along the first spatial axis."""
        part = along(self._patches, 2 + len(self._windows), rows)
        yield copy(part, front(columns, part.shape))

    @cached_property
    def _patches(self) -> Array:
        rank, windows = self._padded.ndim, self._windows
        spatial = tuple(range(2, rank))
        view = sliding_window_view(self._padded, [window.span for window in windows], spatial)
        positions = (slice(None, None, window.stride) for window in windows)
        taps = (slice(None, None, window.dilation) for window in windows)
        return region(view, (*positions, *taps)).transpose(0, 1, *range(rank, view.ndim), *spatial)


class _ShiftedUnfolding(Unfolding):
    """For rows as long as the image's: each tap is the whole flat plane, shifted.

    One long copy is about three times as fast as one for each row. What wraps around the
    end of a row is zeroed afterwards.
    """

    def __init__(self, images: Array, windows: Sequence[Window], padded: Array) -> None:
        super().__init__(images, windows, padded)
        self._lines = self._padded.reshape(*images.shape[:2], -1)
        self._pitches = [prod(images.shape[axis + 1 :]) for axis in range(2, images.ndim)]

    def stage(self) -> Steps:
        planes = self._images.reshape(*self._lines.shape[:2], -1)
        start = sum(w.before * pitch for w, pitch in zip(self._windows, self._pitches, strict=True))
        yield copy(planes, self._lines[..., start : start + planes.shape[2]])

    def unfold(self, rows: slice, columns: Array) -> Steps:
        yield from super().unfold(rows, columns)
        rank = len(self._windows)
        unfolded = front(columns, along(self._patches, 2 + rank, rows).shape)
        for axis, window in enumerate(self._windows[1:], 3):
            for tap, (inside, _) in enumerate(window.overlaps()):
                of_tap = along(unfolded, axis, slice(tap, tap + 1))
                for outside in slice(inside.start), slice(inside.stop, None):
                    if (wrapped := along(of_tap, axis + rank, outside)).size:
                        yield copy(0, wrapped)

    @cached_property
    def _patches(self) -> Array:
        lines, windows = self._lines, self._windows
        by_position = [pitch * lines.itemsize for pitch in self._pitches]
        by_tap = [w.dilation * stride for w, stride in zip(windows, by_position, strict=True)]
        shape = (*lines.shape[:2], *(window.taps for window in windows), *counts(windows))
        return as_strided(lines, shape, (*lines.strides[:2], *by_tap, *by_position))


def unfolding_of(images: Array, windows: Sequence[Window], padded: Array | None) -> Unfolding:
    keeps_rows = all(window.count == window.size for window in windows[1:])
    if padded is not None and keeps_rows and all(window.stride == 1 for window in windows):
        return _ShiftedUnfolding(images, windows, padded)
    return Unfolding(images, windows, padded)
