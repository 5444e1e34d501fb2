"""Writes arrays as .npz, .npy and JSON."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from runtime.graph.types import Array, is_float


def array_to_json(array: Array) -> Any:
    array = portable(array)
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    cells = [cell if np.isfinite(cell) else str(cell) for cell in array.reshape(-1).tolist()]
    return np.array(cells, object).reshape(array.shape).tolist()


def portable(array: Array) -> Array:
    """The .npy format has no bfloat16 and the like, so they are widened, without loss."""
    if array.dtype.isbuiltin != 2:
        return array
    return array.astype(np.float32 if is_float(array.dtype) else np.int8)


def npy_bytes(array: Array) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, portable(array), allow_pickle=False)
    return stream.getvalue()


def write_arrays(arrays: Mapping[str, Array], target: str | Path | IO[bytes]) -> None:
    """An .npz in the order of `arrays`. Unlike numpy.savez, it takes any key and any file name."""
    with zipfile.ZipFile(target, "w") as archive:
        for key, array in arrays.items():
            # A zip ends a name at a NUL.
            with archive.open(f"{key}.npy".replace("\0", r"\x00"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, portable(array), allow_pickle=False)
