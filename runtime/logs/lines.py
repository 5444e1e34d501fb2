"""A log's lines as they were written, whatever a terminal, a form or JSON has done to them."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TextIO

LEVEL = re.compile(r"\[(DEBUG|INFO|EVENT|WARN|WARNING|ERROR|EXCEPTION|CRITICAL)\]")
QUIET = re.compile(r"\[(?:DEBUG|INFO|EVENT)\]")
# As CANN, MindSpore, `logging` and `warnings` begin one.
WARNING = re.compile(r"\bWARN(?:ING)?\b|[a-z]Warning: ")
ERROR_WORDS = re.compile(r"error|fail|(?<!de)fault|exception|time[ds]? ?out|abort|callback")
# What launchers put before a rank's lines: PyTorch, mpirun, and a heading typed by hand.
RANK_PREFIX = re.compile(
    r"\[rank ?(\d{1,6})\]|\[\d+,(\d{1,6})\]<std(?:out|err)>|^\W{0,9}rank ?_?(\d{1,6})(?::|\W*$)",
    re.IGNORECASE,
)
_BLOCK_CHARACTERS = 2**18
_LONGEST_LINE = 2**20
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1b|\\033|\^\[)\[[0-9;?]*[A-Za-z]")
_ESCAPES = {"\\r": "", "\\n": "\n", "\\t": " ", '\\"': '"', "\\/": "/"}
_START = re.compile(rf"\s*(?:{LEVEL.pattern}|\[(?:rank|default) ?\d|E[A-Z0-9]\d{{4}}\b|Traceback)")
# A one-line field turns line breaks into spaces.
_LOST_BREAK = re.compile(rf"(?<=[^:\s]) +(?={LEVEL.pattern}|\[rank\d+\]:)|(?<=\d\]) {{2,}}")
_WIDTHS = range(40, 251)
_USUAL_WIDTHS = (40, 50, 60, 70, 72, 79, 80, 100, 120, 132, 160)
# Lines that begin with so many equal characters are alike, and not parts of one.
_ALIKE = 5


def numbered_lines(stream: TextIO, matters: Callable[[str], bool]) -> Iterator[tuple[int, str]]:
    """The lines of the first block and of each that `matters`, with their numbers in the file."""
    first = 1
    while block := stream.read(_BLOCK_CHARACTERS):
        block += stream.readline(_LONGEST_LINE)
        if first > 1 and not matters(block):
            first += block.count("\n")
            continue
        block = block.replace("\0", "")
        if "\x1b" in block or "\\" in block or "^[" in block:
            block = _COLOUR.sub("", block)
        lines = block.removesuffix("\n").split("\n")
        if len(lines) == 1:
            yield from ((first, part) for part in _unescaped(_LOST_BREAK.sub("\n", lines[0])))
        elif "\\" in block:
            for number, line in _unwrapped(lines, first):
                yield from ((number, part) for part in _unescaped(line))
        else:
            yield from _unwrapped(lines, first)
        first += len(lines)


def _unescaped(line: str) -> list[str]:
    """A JSON string, or Python's `repr`, holds many lines in one."""
    if "\\" in line:
        for escape, character in _ESCAPES.items():
            line = line.replace(escape, character)
    return line.split("\n")


def _unwrapped(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    """Joins what was wrapped to the widest line: between words, or in the middle of one."""
    width = max(map(len, lines))
    if width not in _WIDTHS:
        return enumerate(lines, first)
    # The lines whose first word would not have fitted on the line before.
    tails = {
        at
        for at, (before, line) in enumerate(pairwise(lines), 1)
        if before[:_ALIKE] != line[:_ALIKE]
        and len(before) + len(line.partition(" ")[0]) >= width
        and line
        and not _START.match(line)
    }
    full = {at for at in tails if len(lines[at - 1]) == width}
    cuts_words = 2 * len(full) > len(tails) and (len(full) > 1 or width in _USUAL_WIDTHS)
    return _joined(lines, first, tails, full if cuts_words else set())


def _joined(
    lines: list[str], first: int, tails: set[int], cut: set[int]
) -> Iterator[tuple[int, str]]:
    start, whole = 0, lines[0]
    for at, line in enumerate(lines[1:], 1):
        # An error that only happens to follow a long line must not be passed over with it.
        if at not in tails or (QUIET.search(lines[start]) and ERROR_WORDS.search(line.lower())):
            yield first + start, whole
            start, whole = at, line
        else:
            whole += line if at in cut or whole.endswith("-") else f" {line}"
    yield first + start, whole
