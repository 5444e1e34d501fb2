"""Finds what the user's code calls a stream or a tensor."""

import inspect
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from types import FrameType, ModuleType
from typing import Any

import torch

from .sources import line_text

_MOST_VALUES = 500
_MOST_ITEMS = 64


def expressions(frame: FrameType, is_it: Callable[[Any], bool]) -> Iterator[tuple[str, Any]]:
    """Those that hold in the frame, the shortest first. It runs none of the user's code."""
    used = set(frame.f_code.co_names)

    def members(values: dict[str, Any]) -> dict[str, Any]:
        return {name: v for name, v in list(values.items()) if name in used or is_it(v)}

    queue = deque(_variables(frame, members(frame.f_globals)))
    for _ in range(_MOST_VALUES):
        if not queue:
            return
        expression, value = queue.popleft()
        if is_it(value):
            yield expression, value
        else:
            queue.extend(_parts(expression, value, members))


def _variables(frame: FrameType, globals_: dict[str, Any]) -> list[tuple[str, Any]]:
    """Those on the frame's current line come first, and then the locals."""
    code, scope = frame.f_code, frame.f_globals
    values = {name: value for name, value in globals_.items() if name not in code.co_varnames}
    snapshot = frame.f_locals
    if snapshot is not scope:
        values.update(snapshot)
        if code.co_flags & inspect.CO_OPTIMIZED and sys.version_info < (3, 13):
            # The frame keeps this copy, which would put off the freeing of its tensors.
            snapshot.clear()
    words = set(re.findall(r"\w+", line_text(frame)))
    variables = [(name, value) for name, value in values.items() if name.isidentifier()]
    return sorted(variables, key=lambda v: (v[0] not in words, v[0] not in code.co_varnames))


def _parts(
    expression: str, value: Any, members: Callable[[Any], dict[str, Any]]
) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    if kind in (list, tuple, deque):
        for index, item in enumerate(list(islice(value, _MOST_ITEMS))):
            yield f"{expression}[{index}]", item
    elif issubclass(kind, dict):
        for key, item in list(islice(dict.items(value), _MOST_ITEMS)):
            if type(key) in (str, int):
                yield f"{expression}[{key!r}]", item
    elif kind.__dictoffset__ and not issubclass(kind, (type, ModuleType, torch.Tensor)):
        fields = object.__getattribute__(value, "__dict__")
        if issubclass(kind, torch.nn.Module):
            for table in ("_parameters", "_buffers", "_modules"):
                fields = {**fields, **fields.get(table, {})}
        for name, member in members(fields).items():
            if name.isidentifier():
                yield f"{expression}.{name}", member
