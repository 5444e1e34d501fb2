"""NumPy arrays over pinned memory, which the host uses with no operator to tell of it."""

import ctypes
import zlib
from dataclasses import dataclass
from typing import Any
from weakref import finalize

from .writer import Writer


@dataclass(eq=False)
class _Array:
    block: int
    operand: tuple[Any, ...]
    frame: int | None
    span: Any
    # None once the device may be writing to it.
    checksum: int | None


class Arrays:
    """A write shows as a changed checksum. A read cannot show at all."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._arrays: list[_Array] = []
        # Blocks that the device wrote under an array, and that the host was not seen to read since.
        self._unread: set[int] = set()

    def watch(self, array: Any, tensor: Any, operand: tuple[Any, ...]) -> None:
        last = sum((size - 1) * step for size, step in zip(array.shape, array.strides, strict=True))
        span = (ctypes.c_char * (last + array.itemsize)).from_address(tensor.data_ptr())
        watched = _Array(operand[0], operand, self._writer.frame(), span, zlib.crc32(span))
        self._arrays.append(watched)
        # An array's weak references go before its memory does.
        finalize(array, self._forget, watched)

    def _forget(self, array: _Array) -> None:
        self._check(array)
        self._arrays.remove(array)

    def find_writes(self) -> None:
        """Call it before the host waits or starts a copy, where the time of a write matters."""
        for array in list(self._arrays):
            self._check(array)

    def _check(self, array: _Array) -> None:
        if array.checksum is not None and array.checksum != (checksum := zlib.crc32(array.span)):
            array.checksum = checksum
            fields = {"name": "numpy", "stream": None, "reads": [], "writes": [array.operand]}
            self._writer.write("op", frame=array.frame, **fields)

    def device_writes(self, block: int, is_waited_for: bool) -> None:
        for array in self._arrays:
            if array.block == block:
                array.checksum = zlib.crc32(array.span) if is_waited_for else None
                if not is_waited_for:
                    self._unread.add(block)

    def host_reads(self, block: int) -> None:
        self._unread.discard(block)

    def close(self) -> None:
        self.find_writes()
        if self._unread:
            self._writer.unseen("the use of a NumPy array over pinned memory that a copy fills")
