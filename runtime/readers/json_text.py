"""Parses JSON in any Unicode encoding. A syntax error gets its line, its column and a cure."""

import json
import re
from collections.abc import Callable
from typing import Any

from runtime.errors import InputError
from runtime.readers.bundle import File
from runtime.text import decoded

_START = re.compile(r"(\s*(#|```).*\n)*+\s*([{[]|//|/\*)|\s{1000}")
STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# A string, with the colon that makes it a key, or a brace.
_TOKEN = re.compile(rf"({STRING.pattern})(\s*:)?|[{{}}]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_CUT_SHORT = "The file ends too early; it may be cut short."


class _RepeatedKeyError(Exception):
    pass


def looks_like_json(head: bytes) -> bool:
    text = decoded(head)
    # A protobuf may begin with the byte of a line feed, but soon has control characters.
    return bool(_START.match(text)) and not re.search(r"[\0-\x08]", text)


def parse_json(file: File, mend: Callable[[str], str] = str) -> Any:
    """`mend` corrects what the file's writer is known to get wrong."""
    text = mend(_text_of(file))
    try:
        document = json.loads(text, object_pairs_hook=_unique)
    except _RepeatedKeyError:
        key, position = _repeated_key(text)
        problem = f"an object has the key {key!r} twice"
        raise InputError(_place(file, text, position), problem, "Keep one.") from None
    except json.JSONDecodeError as error:
        position, cure = _diagnosis(error)
        problem = f"this is not valid JSON ({error.msg})"
        raise InputError(_place(file, text, position), problem, cure) from None
    except (RecursionError, ValueError):
        problem = "it has a number that is too long, or is nested too deeply"
        raise InputError(file.place, problem, "Simplify it.") from None
    _refuse_surrogates(file, text)
    return document


def _text_of(file: File) -> str:
    content = file.read()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding).lstrip("\ufeff")
        cure = _CUT_SHORT if error.end == len(error.object) else "Save it as UTF-8."
        place = _place(file, before, len(before))
        raise InputError(place, "its text is not UTF-8 or UTF-16", cure) from None


def line_and_column(text: str, position: int) -> str:
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    return f"line {line}, column {column}"


def _place(file: File, text: str, position: int) -> str:
    return f"{file.place}, {line_and_column(text, position)}"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise _RepeatedKeyError
    return found


def _repeated_key(text: str) -> tuple[str, int]:
    """The first, and where it is. The parser does not tell its hooks where it stands."""
    objects: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in objects[-1]:
                return key, token.start()
            objects[-1].add(key)
    raise ValueError("no key is repeated")


def _refuse_surrogates(file: File, text: str) -> None:
    """A name with half a character could not be written to any file, page or header."""
    for token in _TOKEN.finditer(text) if _SURROGATE_ESCAPE.search(text) else ():
        if token[1] and _SURROGATE.search(json.loads(token[1])):
            problem = "this string has half of a surrogate pair, which is no character"
            raise InputError(_place(file, text, token.start()), problem, "Remove that \\u escape.")


def _diagnosis(error: json.JSONDecodeError) -> tuple[int, str]:
    """Where the fault is, and its cure."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip()
    if rest.startswith(("//", "/*", "#")):
        return error.pos, "Remove the comment."
    if rest.startswith("```"):
        return error.pos, "Remove the Markdown fence."
    if error.msg == "Extra data":
        return error.pos, "Remove what follows the first value."
    if error.msg.startswith("Unterminated") or not re.search(r"[]}]", rest):
        return error.pos, _CUT_SHORT
    if re.match(r",\s*[]}]", rest):
        return error.pos, "Remove the trailing comma."
    if before.endswith(",") and rest[0] in "]}":
        return len(before) - 1, "Remove the trailing comma."
    if rest[0] in "'\u201c\u2018":
        return error.pos, "Use straight double quotes."
    return error.pos, "Check the commas, quotes and brackets there."
