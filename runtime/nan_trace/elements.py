"""Elements of a value, counted in row-major order. A sequence counts through its items in turn."""

from typing import Any

import numpy as np

from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value
from runtime.run.statistics import is_inexact, parts_of


def flat(value: Value) -> Array:
    if isinstance(value, TensorSequence):
        return np.concatenate([part.reshape(-1) for part in value]) if value else np.empty(0)
    return value.reshape(-1)


def shaped_like(value: Value, elements: Array) -> Value:
    if not isinstance(value, TensorSequence):
        return elements.reshape(value.shape)
    pieces = np.split(elements, np.cumsum([part.size for part in value]))
    pairs = zip(pieces, value, strict=False)
    return TensorSequence(piece.reshape(part.shape) for piece, part in pairs)


def element_at(value: Value, element: int) -> Any:
    return flat(value)[element] if isinstance(value, TensorSequence) else value.flat[element]


def index_of(value: Value, element: int) -> list[int]:
    """For a sequence: the item, then the index in it."""
    if isinstance(value, TensorSequence):
        item = 0
        while element >= value[item].size:
            element, item = element - value[item].size, item + 1
        return [item, *index_of(value[item], element)]
    index = []
    for size in reversed(value.shape):
        element, position = divmod(element, size)
        index.append(position)
    return index[::-1]


def broadcast_element(operand: Array, result: Array, element: int) -> int:
    """The element of `operand` that broadcasting pairs with this one of `result`."""
    if operand.size == result.size:
        return element
    found = 0
    for size, position in zip(
        operand.shape, index_of(result, element)[result.ndim - operand.ndim :], strict=False
    ):
        found = found * size + position % size
    return found


def has_nan(value: Value | None) -> bool:
    return value is not None and any(
        is_inexact(part.dtype) and np.count_nonzero(part != part) for part in parts_of(value)
    )
