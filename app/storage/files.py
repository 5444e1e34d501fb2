"""Files named by the SHA-256 of their content."""

import hashlib
import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from app.errors import NotFoundError

# The data folder may be one that holds a user's own files too.
_DIGEST = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True, slots=True)
class SealedFile:
    """A staged file whose bytes have reached the disk."""

    path: Path
    digest: str


def seal(path: Path) -> SealedFile:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
        return SealedFile(path, hashlib.file_digest(file, "sha256").hexdigest())


class Files:
    """Call `adopt` and `keep_only` inside a transaction, so that they never overlap."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder

    def path(self, digest: str) -> Path:
        return self._folder / digest

    def open(self, digest: str) -> BinaryIO:
        try:
            return self.path(digest).open("rb")
        except FileNotFoundError:
            raise NotFoundError("stored file", digest) from None

    def adopt(self, files: Collection[SealedFile]) -> None:
        for file in files:
            # Windows cannot replace a file that is being read, and there is no need to.
            if not self.path(file.digest).exists():
                file.path.replace(self.path(file.digest))
        if files:
            self._sync_names()

    def keep_only(self, digests: Collection[str]) -> None:
        for path in self._folder.iterdir():
            if path.name not in digests and _DIGEST.fullmatch(path.name):
                # Windows cannot delete a file that is being read. The next sweep gets it.
                with suppress(OSError):
                    path.unlink()

    def _sync_names(self) -> None:
        # Windows and some network file systems cannot sync a folder.
        with suppress(OSError):
            descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
