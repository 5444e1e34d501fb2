"""The value of an ONNX sequence."""

from collections.abc import Iterable, Iterator
from copy import copy
from hashlib import blake2b
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]


class TensorSequence:
    """An immutable list of arrays, which nothing may change once they are in it.

    It is a prefix of a list that it shares with the sequences before and after it. That list only
    grows, so an append takes constant time and leaves what a snapshot holds as it was.
    """

    def __init__(self, items: Iterable[_Array] = ()) -> None:
        self._hold(list(items))
        self.nbytes: int = sum(item.nbytes for item in self)
        # The shape of every element. None if they differ, or if there are none.
        self.element_shape = _common_shape(self)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[_Array]:
        return islice(self._items, self._length)

    def __getitem__(self, index: int) -> _Array:
        return self._items[range(self._length)[index]]

    def inserted(self, position: int, item: _Array) -> Self:
        """With `item` at a position from 0 to the length."""
        longer = copy(self)
        if not position == self._length == len(self._items):
            longer._hold(self._items[: self._length])
        longer._items.insert(position, item)
        longer._length += 1
        longer.nbytes += item.nbytes
        longer.element_shape = item.shape if not self or item.shape == self.element_shape else None
        return longer

    def erased(self, position: int) -> Self:
        """Without the element at a position from 0."""
        shorter = copy(self)
        if position < self._length - 1:
            shorter._hold(self._items[: self._length])
            del shorter._items[position]
        shorter._length -= 1
        shorter.nbytes -= self[position].nbytes
        if self.element_shape is None or not shorter:
            shorter.element_shape = _common_shape(shorter)
        return shorter

    def digest(self) -> bytes:
        """A hash of the elements' shapes and bytes."""
        for position in range(len(self._digests) - 1, self._length):
            item = self._items[position]
            hashed = blake2b(self._digests[-1] + repr(item.shape).encode(), digest_size=16)
            hashed.update(item.reshape(-1).view(np.uint8).data)
            self._digests.append(hashed.digest())
        return self._digests[self._length]

    def _hold(self, items: list[_Array]) -> None:
        self._items, self._length = items, len(items)
        # Of each prefix of the list, as far as any has been asked for.
        self._digests = [b""]


def _common_shape(items: TensorSequence) -> tuple[int, ...] | None:
    shape = items[0].shape if items else None
    return shape if all(item.shape == shape for item in items) else None
