"""Decodes text, and escapes names for dumps and the terminal."""

import json
import re
from collections.abc import Iterable
from itertools import groupby

# With the separators of lines, and the marks that make a terminal reorder text.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def decoded(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a BOM."""
    return content.decode(json.detect_encoding(content), errors="replace")


def one_line(text: str) -> str:
    """`text` with control characters escaped, so that a name cannot forge a line."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def ranges(numbers: Iterable[int], most: int = 5) -> str:
    """ "0-3, 8, 9", with an ellipsis for the middle if there are over `most` parts."""
    parts: list[str] = []
    for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return ", ".join(parts if len(parts) <= most else [*parts[:2], f"… {parts[-1]}"])
