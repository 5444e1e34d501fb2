"""Symbolic dimensions, as the CLI and the upload form take them."""

import re

from runtime.errors import InputError

_DIMENSION = re.compile(r"\s*(.*\S)\s*=\s*([0-9]{1,15})\s*")
# A comma, unless it parts a function's arguments in a name such as Max(1, n).
_SEPARATOR = re.compile(r",(?![^()=]{0,200}(?:\([^()=]{0,200}\)[^()=]{0,200}){0,4}\))")


def parse_dims(text: str, place: str) -> dict[str, int]:
    dims: dict[str, int] = {}
    for part in filter(str.strip, _SEPARATOR.split(text)):
        match = _DIMENSION.fullmatch(part)
        if match is None or match[1] in dims:
            problem = f"{match[1]!r} is given twice" if match else f"{part!r} is not NAME=SIZE"
            raise InputError(place, problem, "Write them like batch=2,seq=16.")
        dims[match[1]] = int(match[2])
    return dims


def parse_names(text: str) -> list[str]:
    return [name.strip() for name in _SEPARATOR.split(text) if name.strip()]
