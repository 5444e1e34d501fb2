"""The device's state, listed once. Snapshot, restore and fingerprint all derive from that list."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from hashlib import blake2b
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from runtime.graph.tensor_sequence import TensorSequence
from runtime.sink.channels import Channel

# What a part can affect. `control`: which tasks run. `data`: values. `time`: simulated times.
# `report`: nothing but the figures that are shown.
Role: TypeAlias = Literal["control", "data", "time", "report"]
_CONTAINERS = np.ndarray, list, dict, set


class Part(NamedTuple):
    """An array, list, dict or set, or a dataclass of those and numbers. It changes only in place.

    Its elements must be immutable: a snapshot shares them.
    """

    value: Any
    role: Role = "control"
    # What tells two of its states apart, where that is less than the whole value.
    key: Callable[[], Any] | None = None
    # The channel whose data it is.
    channel: Channel | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    values: list[Any]

    @property
    def nbytes(self) -> int:
        return sum(map(_nbytes, self.values))


class StateList:
    """A value may be listed several times, with a key for each of its roles."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self._parts = list(parts)
        self._values = list({id(part.value): part.value for part in self._parts}.values())

    @property
    def nbytes(self) -> int:
        """The size of a full snapshot."""
        return Snapshot(self._values).nbytes

    def snapshot(self, *, compact: bool = False) -> Snapshot:
        """`compact` keeps an array that has one value throughout, such as poison, as that value."""
        return Snapshot([
            value.flat[:1] if compact and _is_uniform(value) else _copy(value)
            for value in self._values
        ])  # fmt: skip

    def restore(self, snapshot: Snapshot) -> None:
        for live, saved in zip(self._values, snapshot.values, strict=True):
            _restore(live, saved)

    def keys(self, roles: Collection[Role], channels: Collection[Channel] = ()) -> list[Any]:
        """For a fingerprint: the parts with these roles, and the data of these channels."""
        chosen = (part for part in self._parts if part.role in roles or part.channel in channels)
        return [part.key() if part.key else part.value for part in chosen]


def digest(keys: Sequence[Any]) -> bytes:
    """Of arrays, numbers and text, in any nesting of containers."""
    arrays: list[Any] = []
    hashed = blake2b(repr(_outline(keys, arrays)).encode(), digest_size=16)
    for array in arrays:
        hashed.update(array.reshape(-1).view(np.uint8).data)
    return hashed.digest()


def _outline(value: Any, arrays: list[Any]) -> Any:
    """`value` in a fixed order, with each array moved to `arrays` and its shape in its place."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return value.shape
    if isinstance(value, TensorSequence):
        return value.digest()
    if isinstance(value, dict | set):
        value = sorted(value.items() if isinstance(value, dict) else value)
    if isinstance(value, list | tuple):
        return [item if isinstance(item, int | float) else _outline(item, arrays) for item in value]
    return value


def _is_uniform(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or not value.size or value.dtype.hasobject:
        return False
    held = value.reshape(-1).view(np.uint8)
    return bool(held.min() == held.max())


def _copy(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _copy(getattr(value, field.name)) for field in fields(value)}
    return value.copy() if isinstance(value, _CONTAINERS) else value


def _restore(live: Any, saved: Any) -> None:
    if isinstance(live, np.ndarray):
        live[...] = saved
    elif isinstance(live, list):
        live[:] = saved
    elif isinstance(live, dict | set):
        live.clear()
        live.update(saved)
    else:
        for name, value in saved.items():
            if isinstance(value, _CONTAINERS):
                _restore(getattr(live, name), value)
            else:
                setattr(live, name, value)


def _nbytes(value: Any) -> int:
    if isinstance(value, dict):
        return sum(map(_nbytes, value.values()))
    return 8 * len(value) if isinstance(value, list | set) else getattr(value, "nbytes", 8)
