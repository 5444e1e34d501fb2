"""Builds a kernel from a list of NumPy calls whose arguments are all fixed at bind time."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import prod
from typing import Any, TypeAlias

import numpy as np

from runtime.graph.types import Array, Shape, ValueType
from runtime.ops.kernel import Buffers, Kernel, Launch, Workspace

Steps: TypeAlias = Iterable[Launch]

# Work that makes many passes goes through blocks of this many elements, which stay in cache.
BLOCK = 1 << 16


def chain(steps: Steps) -> Launch:
    launches = tuple(steps)
    if len(launches) == 1:
        return launches[0]

    def launch() -> None:
        for step in launches:
            step()

    return launch


def stepped(
    steps: Callable[..., Steps],
    *outputs: ValueType | None,
    reads: int = 1,
    scratch: Sequence[ValueType | Workspace | None] = (),
    flops: int = 0,
    bytes_moved: int | None = None,
    overlap_safe: bool = False,
    atomic: bool = False,
) -> Kernel:
    """A kernel that makes the calls which `steps` lists.

    `steps` gets the first `reads` inputs, then the outputs, then the scratch buffers, with None
    for any that is absent. It is not called when every output is empty.
    """

    def bind(buffers: Buffers) -> Launch:
        if not [output for output in buffers.outputs if output is not None and output.size]:
            return chain(())
        views = padded(buffers.inputs, reads) + padded(buffers.outputs, len(outputs))
        if scratch:
            workspaces = iter(buffers.workspaces)
            views += tuple(None if item is None else next(workspaces) for item in scratch)
        return chain(steps(*views))

    return Kernel(
        outputs=outputs,
        bind=bind,
        flops=flops,
        bytes_moved=bytes_moved,
        workspaces=tuple(
            item if isinstance(item, Workspace) else Workspace(item) for item in scratch if item
        ),
        overlap_safe=overlap_safe,
        atomic=atomic,
    )


def padded(items: Sequence[Any], length: int) -> tuple[Any, ...]:
    return tuple(items[:length]) + (None,) * (length - len(items))


def copy(source: Array | float, target: Array) -> Launch:
    """A step that broadcasts and converts `source` into `target`."""
    return partial(np.copyto, target, source, "unsafe")


def constant(value: float, like: Array) -> Array:
    """A 0-d operand, which a ufunc takes faster than a Python number."""
    return np.array(value, like.dtype)


def along(array: Array, axis: int, span: slice) -> Array:
    return array[(*[slice(None)] * axis, span)]


def region(array: Array, slices: Iterable[slice]) -> Array:
    """A view, even of a 0-d array, with one slice for each of the last axes."""
    index: Any = (..., *slices)
    view: Array = array[index]
    return view


def around(shape: Shape, start: int, stop: int) -> tuple[int, int, int]:
    """The sizes before, within and after a run of axes."""
    return prod(shape[:start]), prod(shape[start:stop]), prod(shape[stop:])


def front(buffer: Array, shape: Shape) -> Array:
    """The start of a scratch buffer, as a contiguous view of `shape`."""
    return buffer.reshape(-1)[: prod(shape)].reshape(shape)


def scale(x: Array, factor: float, out: Array) -> Launch:
    return partial(np.multiply, x, constant(factor, x), out)


def shift(x: Array, offset: float, out: Array) -> Launch:
    return partial(np.add, x, constant(offset, x), out)


def folded(ufunc: np.ufunc, terms: Sequence[Array], out: Array) -> Steps:
    """Combines `terms` from left to right."""
    so_far, *others = terms
    if not others:
        yield copy(so_far, out)
    for other in others:
        yield partial(ufunc, so_far, other, out=out)
        so_far = out


def spans(length: int, step: int) -> list[slice]:
    """Slices of `step` elements, the last perhaps shorter, that cover `length`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
