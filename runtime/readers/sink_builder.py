"""Builds a sink from code, as sink JSON that the reader then validates."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from runtime.arguments import require
from runtime.errors import InputError
from runtime.graph.types import Dim
from runtime.readers.bundle import Bundle
from runtime.readers.in_memory import file_of
from runtime.readers.json_files.documents import VERSION
from runtime.readers.json_files.entries import require_readable
from runtime.readers.json_files.sink import read_sink
from runtime.readers.json_text import parse_json
from runtime.sink.sink import Sink


class SinkBuilder:
    """Collects tensors and tasks. Every `fields` takes the keys that sink JSON has there."""

    def __init__(self, name: str = "sink") -> None:
        self._name = name
        self._tensors: dict[str, dict[str, Any]] = {}
        self._tasks: list[dict[str, Any]] = []

    def tensor(self, name: str, dtype: DTypeLike, shape: Sequence[Dim], **fields: Any) -> str:
        """Declares a tensor, and returns its name."""
        require("name", name, str, "a string")
        if name in self._tensors:
            raise InputError(f"Tensor {name!r}", "it is declared twice", "Rename one of them.")
        self._tensors[name] = {"dtype": dtype, "shape": shape, **fields}
        return name

    def task(self, kind: str, /, *, stream: int = 0, **fields: Any) -> int:
        """Appends a task of the type `kind`, and returns the index by which findings name it."""
        self._tasks.append({"type": kind, "stream": stream, **fields})
        return len(self._tasks) - 1

    def build(self, **fields: Any) -> Sink:
        """The sink so far. `fields` are those of the top level, such as `inputs` and `outputs`."""
        document = {"format": "tasksink.sink", "version": VERSION, "name": self._name, **fields}
        file = file_of(document | {"tensors": self._tensors, "tasks": self._tasks}, "sink")
        raw = parse_json(file)
        require_readable(raw, file)
        return read_sink(raw, file, Bundle([file], None))
