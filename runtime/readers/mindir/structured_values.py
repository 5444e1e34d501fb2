"""Flattens tuples and closures into tensors, and rebuilds them, so that they can cross a call."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runtime.graph.types import ValueType
from runtime.readers.mindir.emitter import Tensor
from runtime.readers.mindir.wire import Declared, Token


@dataclass(frozen=True, slots=True)
class Closure:
    graph: bytes
    bound: tuple[Any, ...] = ()


@dataclass(frozen=True, slots=True)
class Either:
    """The function value that a condition picks."""

    condition: Any
    if_true: Any
    if_false: Any


def is_data(value: Any) -> bool:
    """Whether it is passed at run time. A parameter is not: the callee is specialized for it."""
    return isinstance(value, int | float | np.ndarray) or (
        isinstance(value, Tensor) and not value.is_parameter
    )


def data_in(value: Any) -> Iterator[Any]:
    if is_data(value):
        yield value
    elif isinstance(value, tuple | Closure):
        for part in value.bound if isinstance(value, Closure) else value:
            yield from data_in(part)


def with_data(value: Any, data: Iterator[Any]) -> Any:
    """`value` with its data replaced, in the order of `data_in`."""
    if isinstance(value, Closure):
        return replace(value, bound=with_data(value.bound, data))
    if isinstance(value, tuple):
        return tuple(with_data(part, data) for part in value)
    return next(data) if is_data(value) else value


def flattened(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [leaf for part in value for leaf in flattened(part)]
    return [] if value is None or isinstance(value, Token) else [value]


def tensors_in(value: Any) -> Iterator[Any]:
    """Its tensors, with the parameters and those that a function value is bound to."""
    if isinstance(value, Tensor | np.ndarray):
        yield value
    elif isinstance(value, Either):
        yield from tensors_in((value.if_true, value.if_false))
    elif isinstance(value, tuple | Closure):
        for part in value.bound if isinstance(value, Closure) else value:
            yield from tensors_in(part)


def structure_of(value: Any) -> Hashable:
    """The value without its run-time data: the key by which functions are specialized."""
    return with_data(value, iter(lambda: "data", None))  # type: ignore[no-any-return]


def leaf_types(declared: Declared) -> list[ValueType]:
    if isinstance(declared, tuple):
        return [leaf for part in declared for leaf in leaf_types(part)]
    return [declared] if declared else []


def unflattened(declared: Declared, names: Iterator[str]) -> Any:
    if isinstance(declared, tuple):
        return tuple(unflattened(part, names) for part in declared)
    return Tensor(next(names), declared) if declared else Token()


def matched(value: Any, declared: Declared) -> Iterator[tuple[Any, ValueType]]:
    """The parts of `value` that `declared` gives a type, each with it."""
    if isinstance(declared, tuple):
        for part, part_type in zip(value, declared, strict=True):
            yield from matched(part, part_type)
    elif declared:
        yield value, declared
