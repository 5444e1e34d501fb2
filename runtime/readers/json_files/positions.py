"""Finds the line and column of an error in the text of a JSON document."""

import json
import re
from collections.abc import Iterator

from runtime.errors import InputError, JsonPath
from runtime.readers.json_text import STRING, line_and_column

_SEPARATORS = re.compile(r"[\s,:]*")
_QUOTED = re.compile(r"(?<!\w)'(.*?)'(?!\w)")
_decode = json.JSONDecoder().raw_decode


def with_position(error: InputError, text: str) -> InputError:
    """`error`, with its place ending in a line and column of `text`, which is valid JSON."""
    start, value, end = _span(text, error.path)
    # Within a task or a tensor, the problem quotes the name that is at fault.
    names = _QUOTED.findall(error.problem) if error.path else []
    strings = {json.loads(s[0]): s.start() for s in [*STRING.finditer(text, value, end)][::-1]}
    start = next((strings[name] for name in names if name in strings), start)
    return InputError(f"{error.place}, {line_and_column(text, start)}", error.problem, error.cure)


def _span(text: str, path: JsonPath) -> tuple[int, int, int]:
    """Where the key at `path` starts, and its value starts and ends. Or else its ancestor's."""
    start = value = _next_token(text, 0)
    for step in path:
        member = next((found for key, *found in _members(text, value) if key == step), None)
        if member is None:
            break
        start, value = member
    return start, value, _decode(text, value)[1]


def _members(text: str, start: int) -> Iterator[tuple[str | int, int, int]]:
    """Each key of an object or index of a list, with where it starts and where its value does."""
    if text[start] not in "{[":
        return
    index, at = 0, _next_token(text, start + 1)
    while text[at] not in "}]":
        key, first = index, at
        if text[start] == "{":
            key, end = _decode(text, at)
            at = _next_token(text, end)
        yield key, first, at
        index, at = index + 1, _next_token(text, _decode(text, at)[1])


def _next_token(text: str, start: int) -> int:
    separators = _SEPARATORS.match(text, start)
    return separators.end() if separators else start
