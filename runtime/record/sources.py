"""The user's own frames on the stack, and their source text."""

import ast
import linecache
import os
import sys
import sysconfig
import warnings
from collections import Counter
from functools import cache
from pathlib import Path
from types import FrameType

import torch

PACKAGE = f"{Path(__file__).parent}{os.sep}"
_LIBRARIES = (
    PACKAGE,
    f"{sysconfig.get_path('stdlib')}{os.sep}",
    f"{Path(torch.__file__).parent}{os.sep}",
)


@cache
def is_users(file: str) -> bool:
    if file.startswith("<"):
        return file.startswith(("<stdin", "<ipython", "<python-input"))
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return not is_installed and not file.startswith(_LIBRARIES)


def user_frames() -> list[FrameType]:
    """The innermost is first."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if is_users(frame.f_code.co_filename):
            frames.append(frame)
        frame = frame.f_back
    return frames


def as_typed(file: str, folder: Path) -> str:
    return str(Path(file).relative_to(folder)) if Path(file).is_relative_to(folder) else file


def user_line() -> str:
    for frame in user_frames():
        return f"{as_typed(frame.f_code.co_filename, Path.cwd())}:{frame.f_lineno}"
    return "a library"


def line_text(frame: FrameType) -> str:
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0).strip()


def statement(frame: FrameType) -> int:
    """The line before which new code would run each time that the frame's line does, or 0."""
    name = frame.f_code.co_name
    if name.startswith("<") and name != "<module>":
        return 0
    source = "".join(linecache.getlines(frame.f_code.co_filename))
    return _statements(source).get(frame.f_lineno, 0)


@cache
def _statements(source: str) -> dict[int, int]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    except (SyntaxError, ValueError):
        return {}
    lines = source.split("\n")
    starts: dict[int, int] = {}
    sharers: Counter[int] = Counter()
    for node in nodes:
        last = node.end_lineno or node.lineno
        if body := getattr(node, "body", None) or getattr(node, "cases", None):
            first = getattr(body[0], "pattern", body[0])
            last = max(node.lineno, first.lineno - 1)
        text = lines[node.lineno - 1]
        is_open = not text[: node.col_offset].strip() and not text.lstrip().startswith("elif ")
        is_loop = isinstance(node, ast.For | ast.AsyncFor | ast.While)
        for line in range(node.lineno, last + 1):
            sharers[line] += 1
            starts[line] = node.lineno if is_open and not is_loop else 0
    return {line: start for line, start in starts.items() if sharers[line] == 1}
