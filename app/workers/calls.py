"""A function call as data, so that a worker can make it.

The function must be importable by name. Its annotations say how to decode its arguments and its
result, which may be anything that msgspec can encode: dataclasses, structs, bytes and plain values.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from pkgutil import resolve_name
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, get_type_hints

import msgspec

S = TypeVar("S")
R = TypeVar("R")
P = ParamSpec("P")


class Call(msgspec.Struct, Generic[S, R], frozen=True):
    """A call that lacks only its first argument, an `S`, and returns an `R`."""

    function: str
    arguments: dict[str, bytes]

    def make(self, receiver: S, progress: Callable[[int], None]) -> R:
        """A function that has a parameter called `progress` is given that too."""
        function, types = _resolve(self.function)
        arguments = {name: _decode(data, types[name]) for name, data in self.arguments.items()}
        if "progress" in types:
            arguments["progress"] = progress
        # A method is looked up on the receiver, whose class may override it.
        is_method = "." in function.__qualname__
        bound = getattr(receiver, function.__name__) if is_method else partial(function, receiver)
        result: R = bound(**arguments)
        return result

    def decode_result(self, data: bytes) -> R:
        _, types = _resolve(self.function)
        result: R = _decode(data, types["return"])
        return result


def bind(
    function: Callable[Concatenate[S, P], R], /, *args: P.args, **kwargs: P.kwargs
) -> Call[S, R]:
    _, *given = inspect.signature(function).bind(None, *args, **kwargs).arguments.items()
    arguments = {name: msgspec.msgpack.encode(value) for name, value in given}
    return Call(f"{function.__module__}:{function.__qualname__}", arguments)


@cache
def _resolve(name: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    function = resolve_name(name)
    return function, get_type_hints(function)


def _decode(data: bytes, annotation: Any) -> Any:
    return msgspec.msgpack.decode(data, type=annotation)
