"""Lists the arrays of a reference. Each is read only when it is asked for."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from runtime.dumps.tensor_files import NAMES_FILE
from runtime.errors import InputError
from runtime.graph.groups import on_rank
from runtime.graph.types import Array, DType, Shape
from runtime.readers.arrays import npy_array, npy_header
from runtime.readers.bundle import File, files_at, is_hidden, unzipped
from runtime.readers.json_text import parse_json

_DUMPED = re.compile(
    r"[^.]+\.(?P<name>.+)\.(?P<task>\d+)\.\d+\.(?P<time>\d+)"
    r"\.(?P<io>input|output)\.(?P<slot>\d+)\.(?P<format>\w+)(\.\w+)?"
)
_CURE = "Give an .npz, or a folder or zip of .npy files that are named after the tensors."


@dataclass(frozen=True, slots=True, kw_only=True)
class Dumped:
    """What a file's place in MindSpore's dump layout says of it."""

    rank: int
    name: str
    task: int
    is_output: bool
    slot: int
    format: str
    # The iteration and the time.
    order: tuple[int, int]
    # Only our own dumps state this.
    tensor: str | None


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    key: str
    shape: Shape
    dtype: DType
    read: Callable[[], Array]
    dumped: Dumped | None = None


def entries_of(arrays: Mapping[str, ArrayLike]) -> list[Entry]:
    def read(key: str) -> Array:
        try:
            return np.asarray(arrays[key])
        except (ValueError, TypeError, RuntimeError) as error:
            problem, cure = f"it is not an array ({error})", "Convert it, or leave it out."
            raise InputError(f"The reference's {key!r}", problem, cure) from None

    return [Entry(key, (a := read(key)).shape, a.dtype, partial(read, key)) for key in arrays]


def reference_files(paths: Sequence[Path]) -> list[File]:
    """The files, and those below the folders, by their names inside these."""
    files = (file for path in paths for file in files_at([path]))
    return [replace(f, name=f.name.partition("/")[2]) if f.is_found else f for f in files]


@contextmanager
def open_reference(files: Sequence[File]) -> Iterator[list[Entry]]:
    """Several archives that are named like rank_2.npz each hold that rank's arrays."""
    with ExitStack() as stack:
        entries = _entries(files)
        archives = [file for file in files if not file.name.endswith(".npy")]
        if any(file.is_found for file in archives):
            archives = [] if entries else [f for f in archives if f.name.endswith(".npz")]
        for file in archives:
            if not file.head().startswith(b"PK"):
                if entries:
                    continue
                raise InputError(file.place, "it is not an .npz, a zip or an .npy file", _CURE)
            members = stack.enter_context(unzipped(file))
            found = _entries([replace(m, name=m.name.replace("\\", "/")) for m in members])
            if len(archives) > 1 and (rank := _rank_in(file.name)) is not None:
                found = [replace(entry, key=on_rank(rank, entry.key)) for entry in found]
            entries += found
        if not entries:
            raise InputError("The reference", "it holds no arrays", _CURE)
        yield entries


def name_map(text: bytes | str, place: str) -> dict[str, str]:
    try:
        names = json.loads(text)
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        cure = 'Write {"name in the reference": "name in the model"}.'
        raise InputError(place, "it is not a JSON object of names", cure)
    return names


def _rank_in(name: str) -> int | None:
    found = re.findall("rank[_-]?([0-9]{1,9})", name)
    return int(found[-1]) if found else None


def _entries(files: Sequence[File]) -> list[Entry]:
    tensors: dict[str, str] = {}
    for file in files:
        folder, base = posixpath.split(file.name)
        if base == NAMES_FILE and isinstance(listed := parse_json(file), dict):
            tensors |= {
                posixpath.join(folder, name): str(about["tensor"])
                for name, about in listed.items()
                if isinstance(about, dict) and "tensor" in about
            }
    entries = []
    for file in files:
        key = file.name.removesuffix(".npy")
        if key != file.name and not (is_hidden(key) and "._" in key):
            dumped = _dumped(key, tensors.get(file.name))
            entries.append(Entry(key, *npy_header(file), partial(npy_array, file), dumped))
    return entries


def _dumped(key: str, tensor: str | None) -> Dumped | None:
    folder, base = posixpath.split(key)
    if not (found := _DUMPED.fullmatch(base)):
        return None
    iteration = posixpath.basename(folder)
    return Dumped(
        rank=_rank_in(folder) or 0,
        name=found["name"],
        task=int(found["task"]),
        is_output=found["io"] == "output",
        slot=int(found["slot"]),
        format=found["format"],
        order=(int(iteration) if iteration.isdecimal() else 0, int(found["time"])),
        tensor=tensor,
    )
