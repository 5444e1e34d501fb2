"""Matching the arrays that a user gives to a model's inputs and queues."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from runtime.errors import InputError, OperandError, errors_at, listing, suggest
from runtime.graph.groups import on_rank, split_by_rank
from runtime.graph.model import Queue
from runtime.graph.types import Array, DType, Shape, ValueType, is_float, require_device_bytes
from runtime.limits import max_device_bytes

_DRAWN_AT_ONCE = 2**16


def feed_names(name: str, queue: Queue) -> list[str]:
    """The arrays that feed or drain a queue, one for each tensor of an entry."""
    return [f"{name}.{slot}" for slot in range(len(queue.shapes))]


def by_name(
    given: Mapping[str, ArrayLike], inputs: Sequence[str], queues: Mapping[str, Queue]
) -> dict[str, Array]:
    """Key `given` by input name, where it is keyed by name or by position."""
    known = [*inputs, *(feed for item in queues.items() for feed in feed_names(*item))]
    positions = {str(position): name for position, name in enumerate(inputs)}
    positions |= {f"arr_{position}": name for position, name in positions.items()}
    # Exporters give tensors numbers for names, so "1" is a position unless every key is a name.
    keyed_by_name = set(given) <= set(known)
    named: dict[str, Array] = {}
    for key, array in given.items():
        name = key if keyed_by_name else positions.get(key, key)
        if name not in known:
            cure = suggest(key, known, f"Its inputs are: {listing(known)}.")
            if key.isdecimal():
                cure += " A JSON list has one array for each input, as in [[1, 2]]."
            raise InputError(f"Input {key!r}", "the model has no such input", cure)
        if name in named:
            problem = "it is given both by name and by position"
            raise InputError(f"Input {name!r}", problem, "Keep one of the two.")
        try:
            named[name] = np.asarray(array)
        except ValueError:
            cure = "Give rows of one length."
            raise InputError(f"Input {name!r}", "it is not an array", cure) from None
    return named


def arrays_by_rank(
    given: Mapping[str, ArrayLike],
    inputs: Mapping[int, Collection[str]],
    queues: Mapping[int, Mapping[str, Queue]],
) -> dict[int, dict[str, Array]]:
    """`by_name` for each rank. An array with no rank's prefix goes to all that take it."""
    takes = {
        rank: {*names, *(feed for item in queues[rank].items() for feed in feed_names(*item))}
        | {f"{prefix}{place}" for place in range(len(names)) for prefix in ("", "arr_")}
        for rank, names in inputs.items()
    }
    is_taken = {key: any(key in keys for keys in takes.values()) for key in given}
    found = {}
    for rank, arrays in split_by_rank(given, inputs).items():
        own = {key: array for key, array in arrays.items() if on_rank(rank, key) in given}
        shared = {
            key: array
            for key, array in arrays.items()
            if key not in own and (key in takes[rank] or not is_taken[key])
        }
        try:
            named = [by_name(part, list(inputs[rank]), queues[rank]) for part in (shared, own)]
        except InputError as error:
            raise InputError(f"{error.place} of rank {rank}", error.problem, error.cure) from None
        found[rank] = named[0] | named[1]
    return found


def converted(array: Array, dtype: DType) -> Array:
    """`array` as `dtype`. Floats may be rounded to a narrower float; nothing else may change."""
    if array.dtype == dtype:
        return np.asarray(array, order="C")
    cure = f"Give it as {dtype.name}."
    if array.dtype.name.startswith("void") and not array.dtype.names:
        problem = "it holds raw bytes, which is how NumPy saves bfloat16 and the like"
        raise OperandError(problem, "Save it as float32.")
    if array.dtype.kind in "OSUMm" or array.dtype.names:
        raise OperandError(f"it holds {array.dtype}, which is not a number type", cure)
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise OperandError(f"it holds complex numbers, which {dtype.name} cannot", cure)
    with np.errstate(all="ignore"):
        result = array.astype(dtype, order="C")
        if is_float(array.dtype) and (is_float(dtype) or dtype.kind == "c"):
            kept = np.isfinite(result) == np.isfinite(array)
        else:
            real = result.real if dtype.kind == "c" and array.dtype.kind != "c" else result
            kept = (real.astype(array.dtype) == array) & ((result < 0) == (array < 0))
    if not kept.all():
        raise OperandError(
            f"{dtype.name} cannot hold its value {array[~kept].flat[0]}",
            "Change the value, or the dtype.",
        )
    return result


def note_dims(name: str, declared: ValueType, shape: Shape, dims: dict[str, int]) -> None:
    """Check `shape` against the input's type, and add the sizes of its named axes to `dims`."""
    if not declared.admits(shape):
        problem = f"its shape is {list(shape)} but the model takes {declared}"
        raise InputError(f"Input {name!r}", problem, "Give an array of that shape.")
    for dim, size in zip(declared.shape or (), shape, strict=False):
        if isinstance(dim, str) and dims.setdefault(dim, size) != size:
            problem = f"it has {dim} = {size}, but another input or option has {dims[dim]}"
            raise InputError(f"Input {name!r}", problem, f"Use one size for {dim!r} everywhere.")


def with_named_dims(name: str, declared: ValueType) -> ValueType:
    """An input's type, in which a dimension with no name is called `INPUT:AXIS`."""
    shape = enumerate(declared.shape or ())
    return replace(declared, shape=tuple(f"{name}:{i}" if dim is None else dim for i, dim in shape))


def generated(types: Mapping[str, ValueType]) -> dict[str, Array]:
    """Made-up values that depend on each input's name alone. Integers are 0 or 1."""
    total, limit = 0, max_device_bytes()
    for name, planned in types.items():
        with errors_at(f"Input {name!r}"):
            planned.check_size()
            require_device_bytes(total := total + planned.nbytes, limit)
    return {name: _random_array(name, planned) for name, planned in types.items()}


def _random_array(name: str, planned: ValueType) -> Array:
    random = np.random.default_rng(zlib.crc32(name.encode(errors="replace")))
    draw = random.standard_normal if is_float(planned.dtype) else partial(random.integers, 0, 2)
    flat = np.empty(planned.size, planned.dtype)
    # In pieces, since a draw takes 8 bytes an element whatever the dtype.
    for start in range(0, flat.size, _DRAWN_AT_ONCE):
        piece = flat[start : start + _DRAWN_AT_ONCE]
        piece[...] = draw(piece.size)
    return flat.reshape(planned.dims)
