"""Folders for files that are not stored yet. They share a disk with the store, for renaming."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import BinaryIO

from filelock import FileLock, Timeout

from app.errors import encodable
from runtime.errors import InputError

# Elsewhere, names stay as they are: ONNX calls some external weights "onnx::MatMul_12".
_UNUSABLE = re.compile(
    r'[\x00-\x1f<>:"|?*]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$) *(\.|$))'
    if os.name == "nt"
    else r"[\x00-\x1f]",
    re.IGNORECASE,
)
_LONGEST_NAME_BYTES = 200
_PREFIX = "tasksink-"


def safe_name(given: str) -> str:
    """The last part of an uploaded name, changed only as far as a file system needs."""
    last = re.split(r"[/\\]", encodable(given))[-1]
    short = last.encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
    return _UNUSABLE.sub("_", short) if short.strip(".") else "upload"


def safe_path(given: str) -> str:
    """The same with its folders, which may tell its rank. No file is ever written under it."""
    folders = re.split(r"[/\\]", given)[:-1]
    return "/".join(map(safe_name, [*(name for name in folders if name.strip(".")), given]))


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    path: Path


class Stage:
    """The files of one request. Readers get them under their own names, which messages show."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.sources: list[Source] = []
        self._source_paths: set[str] = set()
        self.given_inputs: Path | None = None
        # A worker writes these two.
        self.inputs = folder / "inputs.npz"
        self.archive = folder / "sink.zip"

    def add_source(self, name: str, content: BinaryIO) -> None:
        if (path := safe_path(name)) in self._source_paths:
            raise InputError(path, "two uploaded files have this name", "Send each file once.")
        self._source_paths.add(path)
        written = self._write("sources", str(len(self.sources)), content)
        self.sources.append(Source(encodable(name), written))

    def add_inputs(self, name: str, content: BinaryIO) -> None:
        self.given_inputs = self._write("inputs", name, content)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _write(self, group: str, name: str, content: BinaryIO) -> Path:
        path = self._folder / group / safe_name(name)
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file, 2**20)
        return path


class StagingArea:
    """One server's stages. Its lock file tells other servers on this data folder that it is alive.

    Opening one sweeps away those of dead servers, so open it inside a transaction.
    """

    def __init__(self, root: Path) -> None:
        root.mkdir(exist_ok=True)
        for folder in root.glob(f"{_PREFIX}*"):
            with suppress(Timeout, OSError):
                with FileLock(folder / "lock", blocking=False):
                    pass
                shutil.rmtree(folder)
        self._folder = Path(mkdtemp(prefix=_PREFIX, dir=root))
        self._lock = FileLock(self._folder / "lock", thread_local=False)
        self._lock.acquire()

    def new_stage(self) -> Stage:
        return Stage(Path(mkdtemp(dir=self._folder)))

    def close(self) -> None:
        self._lock.release()
        shutil.rmtree(self._folder, ignore_errors=True)
