"""The bytes that a strided view touches."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from runtime.graph.types import Array

# The count and the stride in bytes of each axis, from the innermost, whose stride is 1.
Axes: TypeAlias = tuple[tuple[int, int], ...]
_MOST_WORK = 1_000_000


@lru_cache(4096)
def byte_axes(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> Axes:
    """As few axes as cover the same bytes. A view with no gaps has one."""
    axes = [(itemsize if all(shape) else 0, 1)]
    for stride, count in sorted(zip(strides, shape, strict=True)) if all(shape) else ():
        (inner, unit), step = axes[-1], stride * itemsize
        if count == 1 or not step:
            continue
        if step % unit == 0 and step <= inner * unit:
            axes[-1] = inner + (count - 1) * (step // unit), unit
        else:
            axes.append((count, step))
    return tuple(axes)


def extent(axes: Axes) -> int:
    """The bytes from the first to the last."""
    return 1 + sum((count - 1) * stride for count, stride in axes)


@lru_cache(4096)
def share_bytes(first: Axes, second: Axes, shift: int) -> bool:
    """Whether two views have a byte in common, where `second` begins `shift` bytes later."""
    origin = np.zeros(1, np.uint8)

    def view(axes: Axes, offset: int) -> Array:
        # NumPy compares the addresses, and reads nothing.
        shape, strides = zip((2, offset), *axes, strict=True)
        placed: Array = as_strided(origin, shape, strides, writeable=False)[1]
        return placed

    views = view(first, max(-shift, 0)), view(second, max(shift, 0))
    try:
        return np.shares_memory(*views, max_work=_MOST_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
