"""Models that are Python objects: bytes, a JSON document as a dict, or a protobuf message."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from runtime.errors import InputError
from runtime.readers.bundle import File


def files_of(models: Sequence[object]) -> list[File]:
    """Several are the ranks of a job, in order."""
    names = ["model"] if len(models) == 1 else [f"rank_{rank}" for rank in range(len(models))]
    return list(map(file_of, models, names))


def file_of(model: Any, name: str) -> File:
    """The file that saving `model` would give."""
    if isinstance(model, bytes | bytearray | memoryview):
        return File.of(name, bytes(model))
    if isinstance(model, Mapping):
        try:
            return File.of(name, json.dumps(model, default=_plain).encode())
        except (TypeError, ValueError, RecursionError) as error:
            cure = "Use only dicts, lists, strings, numbers and NumPy arrays."
            raise InputError("The model", f"it is not JSON ({error})", cure) from None
    if type(model).__name__ == "ModelProto":
        return File.of(name, model.SerializeToString())
    problem = f"it must be a path, bytes, a dict or an onnx.ModelProto, not {type(model).__name__}"
    is_list = isinstance(model, list | tuple)
    cure = "Give its items as separate arguments." if is_list else "Give one of those."
    raise InputError("The argument of read_model", problem, cure)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype != np.longdouble:
        return value.tolist()
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds {value!r:.60}")
