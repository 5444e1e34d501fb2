"""Reads named arrays from .npz, .npy and JSON files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from runtime.errors import InputError, OperandError, errors_at
from runtime.graph.inputs import converted
from runtime.graph.types import Array, DType, Shape
from runtime.limits import max_unpacked_bytes
from runtime.readers.bundle import READ_ERRORS, File, unzipped
from runtime.readers.json_text import looks_like_json, parse_json
from runtime.readers.wrong_files import refuse_mistaken_file

_NPY_MAGIC = b"\x93NUMPY"
_NON_FINITE = {"nan", "inf", "+inf", "-inf", "infinity", "-infinity"}


def read_arrays(path: str | Path) -> dict[str, Array]:
    """An .npz by its keys, a JSON object by its keys or list by position, an .npy as input "0"."""
    return arrays_in(File.at(Path(path)))


def arrays_in(file: File) -> dict[str, Array]:
    head = file.head()
    if looks_like_json(head):
        return _json_arrays(file)
    if head.startswith(_NPY_MAGIC):
        return {"0": npy_array(file)}
    if head.startswith(b"PK") and b"data.pkl" not in head:
        with unzipped(file) as members:
            return {
                member.name.removesuffix(".npy"): npy_array(
                    replace(member, name=f"{file.name}/{member.name}")
                )
                for member in members
            }
    cure = "Save the arrays with numpy.savez, under the names of the model's inputs."
    refuse_mistaken_file(file.place, head, cure, file.name)
    raise InputError(file.place, "it is not an .npz, .npy or JSON file", cure)


def npy_array(file: File) -> Array:
    shape, dtype = npy_header(file)
    with file.open() as stream, _npy_errors(file.place):
        if np.prod(shape, dtype=float) * dtype.itemsize > max_unpacked_bytes():
            raise ValueError(f"its shape {list(shape)} is above TASKSINK_MAX_UNPACKED_BYTES")
        return np.lib.format.read_array(stream, allow_pickle=False)


def npy_header(file: File) -> tuple[Shape, DType]:
    with file.open() as stream, _npy_errors(file.place):
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
        return shape, dtype


@contextmanager
def _npy_errors(place: str) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS:  # The file reports these.
        raise
    except Exception as error:  # The header is a Python literal, and can fail in many ways.
        if re.search("EOF|Failed to read all data", str(error)):
            raise InputError(place, "it is cut short", "Copy or save it again.") from None
        cure = "Save it again with NumPy, as a plain array of numbers."
        raise InputError(place, f"it cannot be read as an array ({error})", cure) from None


def _json_arrays(file: File) -> dict[str, Array]:
    document = parse_json(file)
    items = document.items() if isinstance(document, dict) else enumerate(document)
    arrays = {}
    for key, value in items:
        with errors_at(f"Array {str(key)!r} in {file.name!r}"):
            arrays[str(key)] = array_from_json(value)
    return arrays


def array_from_json(value: Any, dtype: DType | None = None) -> Array:
    """A number or nested lists of numbers, among which "nan", "inf" and "-inf" may stand."""
    try:
        array = np.array(value)
    except ValueError:
        raise OperandError("its rows differ in length", "Give every row the same length.") from None
    if array.dtype.kind not in "biuf":
        cells = np.array(value, object)
        array = np.array([_number(cell) for cell in cells.flat]).reshape(cells.shape)
    elif array.dtype.kind == "f" and (abs(array) >= 2**53).any():
        array = _as_integers(np.array(value, object), array)
    return array if dtype is None else converted(array, dtype)


def _as_integers(cells: Array, floats: Array) -> Array:
    """NumPy reads large integers as floats if they have mixed company, which loses digits."""
    is_rounded = any(isinstance(cell, int) and float(cell) != cell for cell in cells.flat)
    if is_rounded and np.isfinite(floats).all() and (floats % 1 == 0).all():
        for dtype in np.int64, np.uint64:
            with suppress(OverflowError):
                return np.array(list(map(int, cells.flat)), dtype).reshape(cells.shape)
    return floats


def _number(cell: Any) -> float:
    is_named = isinstance(cell, str) and cell.lower() in _NON_FINITE
    if is_named or (isinstance(cell, int | float) and not abs(cell) > 1e308):
        return float(cell)
    raise OperandError(f"it holds {cell!r:.40}, which is not a number", "Use numbers only.")
