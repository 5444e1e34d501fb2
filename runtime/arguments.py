"""Checks of the arguments that Python callers give to the public functions."""

from collections.abc import Mapping
from math import inf
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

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


def whole(argument: str, value: object) -> int:
    """`value` as an int. A float such as 1e6 will do."""
    number = _scalar(value)
    if not (isinstance(number, float) and number.is_integer()):
        require(argument, number, Integral, "a whole number")
    return int(number)


def steps(argument: str, value: object) -> int:
    """A whole number, where infinity stands for further than any run goes."""
    number = _scalar(value)
    is_endless = isinstance(number, float) and abs(number) == inf
    return int(np.sign(number)) * 2**62 if is_endless else whole(argument, number)


def require_number(argument: str, value: object) -> None:
    require(argument, _scalar(value), Real, "a number")


def _scalar(value: object) -> Any:
    return value.item() if isinstance(value, np.ndarray | np.generic) and not value.ndim else value


def require_path(argument: str, value: object) -> None:
    require(argument, value, (str, PathLike), "a path")


def require_named(argument: str, value: Any, what: str) -> None:
    """A mapping from names to `what`. None and an empty list stand for an empty one."""
    if value is not None and not (isinstance(value, list | tuple) and not value):
        require(argument, value, Mapping, f"a dict of {what} by name")
        for key in value:
            require(argument, key, str, "keyed by strings")
