"""Checks of the arguments that Python callers give to the public functions."""

from collections.abc import Mapping
from numbers import Integral
from os import PathLike
from typing import Any

from runtime.errors import InputError

_READ_IT = "Read the model first, with read_model."
_COMPILE_IT = "Compile it first, with compile_graph."
# By the names of the class that was given and of the one that is wanted.
_CURES = {
    ("Graph", "Sink"): _COMPILE_IT,
    ("Job", "Sink"): _COMPILE_IT,
    ("KernelGraph", "Sink"): "Finish it first, with TaskGenerator().gen_tasks.",
    ("SinkBuilder", "Sink"): "Call its build method first.",
    ("Run", "Sink"): "Give its sink, run.sink.",
    ("Sink", "Graph"): "A sink is compiled already: give it to Run or check as it is.",
    ("Job", "Graph"): "Give the graph of one of its ranks.",
    ("Sink", "Execution"): "Run it first, and give the Run.",
    **{
        (given, wanted): _READ_IT
        for given in ("str", "PosixPath", "WindowsPath", "bytes", "dict", "ModelProto")
        for wanted in ("Graph", "Sink")
    },
}


def require(argument: str, value: object, kind: type | tuple[type, ...], wanted: str = "") -> None:
    """Refuses a `value` that is not a `kind`. `wanted` says that kind in words."""
    if isinstance(value, kind):
        return
    given, first = type(value).__name__, (kind[0] if isinstance(kind, tuple) else kind).__name__
    wanted = wanted or f"a {first}"
    problem = f"it must be {wanted}, not {given}"
    raise InputError(
        f"Argument {argument!r}", problem, _CURES.get((given, first), f"Give {wanted}.")
    )


def require_whole(argument: str, value: object) -> None:
    require(argument, value, Integral, "a whole number")


def require_path(argument: str, value: object) -> None:
    require(argument, value, (str, PathLike), "a path")


def require_named(argument: str, value: Any, what: str) -> None:
    """A mapping from names to `what`, or None."""
    if value is not None:
        require(argument, value, Mapping, f"a dict of {what} by name")
        for key in value:
            require(argument, key, str, "keyed by strings")
