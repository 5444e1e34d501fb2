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

from .sources import line_text, user_frames

_MOST_VALUES = 500
_MOST_ITEMS = 64


def expression_for(is_it: Callable[[Any], bool]) -> str:
    """The shortest one in the innermost frame that has any. It runs none of the user's code."""
    for frame in user_frames():
        queue = deque(_variables(frame))
        for _ in range(_MOST_VALUES):
            if not queue:
                break
            expression, value = queue.popleft()
            if is_it(value):
                return expression
            queue.extend(_parts(expression, value, frame.f_code.co_names))
    return ""


def _variables(frame: FrameType) -> list[tuple[str, Any]]:
    """Those on the frame's current line come first."""
    code, scope = frame.f_code, frame.f_globals
    values = {name: scope[name] for name in code.co_names if name in scope}
    snapshot = frame.f_locals
    if snapshot is not scope:
        values.update(snapshot)
        if code.co_flags & inspect.CO_OPTIMIZED and sys.version_info < (3, 13):
            # The frame keeps this copy, which would put off the freeing of its tensors.
            snapshot.clear()
    words = set(re.findall(r"\w+", line_text(frame)))
    variables = [(name, value) for name, value in values.items() if name.isidentifier()]
    return sorted(variables, key=lambda variable: variable[0] not in words)


def _parts(expression: str, value: Any, attributes: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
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
            for members in ("_parameters", "_buffers", "_modules"):
                fields = {**fields, **fields.get(members, {})}
        yield from ((f"{expression}.{name}", fields[name]) for name in attributes if name in fields)
