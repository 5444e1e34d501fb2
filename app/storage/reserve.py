"""A little disk space, kept for when the disk is full."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from app.errors import is_disk_full

T = TypeVar("T")
_BYTES = 2**18


class Reserve:
    """SQLite needs room to open a database and to delete from it, which is how space is won."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def draw_on(self, action: Callable[[], T]) -> T:
        """`action`, tried again with the reserve's space if the disk is full."""
        try:
            return action()
        except Exception as error:
            if not is_disk_full(error):
                raise
        self._path.unlink(missing_ok=True)
        return action()

    def refill(self) -> None:
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            # Random, since a file system may compress zeros away.
            file.write(os.urandom(max(0, _BYTES - file.tell())))
