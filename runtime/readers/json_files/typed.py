"""Checks parsed JSON against a typed document, with errors that name the field."""

import json
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from runtime.errors import InputError, listing, suggest

Document = TypeVar("Document")
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+|\.\.\.)\]")
# What these hold is checked later, and -0.0 must stay as it is there.
_UNTYPED_KEYS = ("value", "attrs")
_JSON_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "a string",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
    "|": "or",
}


def typed(raw: Any, kind: type[Document], where: str = "") -> Document:
    """`raw` as a `kind`. `where` is its path in the file. 2.0 may stand for 2."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(raw, kind)
    try:
        return msgspec.convert(raw := _with_whole_numbers(raw), kind)
    except msgspec.ValidationError as error:
        message, _, path = str(error).rpartition(" - at `")
        if not message:
            message, path = str(error), ""
    where, raw, expected = _follow(path, raw, inspect.type_info(kind), where)
    place = f"Field {where!r}" if where else "The top level"
    raise InputError(place, *_explain(message, raw, expected))


def _with_whole_numbers(raw: Any) -> Any:
    if isinstance(raw, dict):
        return {k: v if k in _UNTYPED_KEYS else _with_whole_numbers(v) for k, v in raw.items()}
    if isinstance(raw, list):
        return list(map(_with_whole_numbers, raw))
    is_whole = isinstance(raw, float) and raw.is_integer() and abs(raw) < 2**53
    return int(raw) if is_whole else raw


def _follow(path: str, raw: Any, kind: inspect.Type, where: str) -> tuple[str, Any, inspect.Type]:
    """Walk msgspec's error path, which hides dictionary keys, to the value and its type."""
    for field, index in _PATH_STEP.findall(path):
        kind = _narrowed(kind, raw)
        if isinstance(kind, inspect.DictType):
            kind = kind.value_type
            key = next((key for key, entry in raw.items() if not _fits(entry, kind)), None)
            where, raw = f"{where}.{key}", raw.get(key)
        elif field:
            where, raw = f"{where}.{field}", raw[field]
            if isinstance(kind, inspect.StructType):
                kind = next((f.type for f in kind.fields if f.encode_name == field), kind)
        else:
            where, raw = f"{where}[{index}]", raw[int(index)]
            kind = getattr(kind, "item_type", kind)
    return where.lstrip("."), raw, _narrowed(kind, raw)


def _narrowed(kind: inspect.Type, raw: Any) -> inspect.Type:
    """The member of a union that `raw` is meant to be."""
    if not isinstance(kind, inspect.UnionType):
        return kind
    members = [member for member in kind.types if not isinstance(member, inspect.NoneType)]
    tag = raw.get("type") if isinstance(raw, dict) else None
    tagged = [
        member for member in members if tag is not None and getattr(member, "tag", None) == tag
    ]
    return (tagged or members)[0] if tagged or len(members) == 1 else kind


def _fits(raw: Any, kind: inspect.Type) -> bool:
    try:
        msgspec.convert(raw, getattr(kind, "cls", Any))
    except msgspec.ValidationError:
        return False
    return True


def _explain(message: str, raw: Any, expected: inspect.Type) -> tuple[str, str]:
    if found := re.fullmatch(r"Object contains unknown field `(.*)`", message, re.DOTALL):
        fields = [field.encode_name for field in getattr(expected, "fields", ())]
        cure = suggest(found[1], fields, f"Its keys are: {listing(fields, 20)}.")
        return f"it has the unknown key {found[1]!r}", cure
    if found := re.fullmatch(r"Object missing required field `(.*)`", message):
        return f"the key {found[1]!r} is missing", "Add it."
    members = getattr(expected, "types", ())
    choices = getattr(expected, "values", None) or [m.tag for m in members if hasattr(m, "tag")]
    if choices and message.startswith("Invalid"):
        cure = suggest(str(raw), map(str, choices), f"Use one of {listing(choices, 20)}.")
        return f"{raw!r:.60} is not allowed here", cure
    wanted = message.removeprefix("Expected ").partition(", got")[0].replace("`", "")
    wanted = " ".join(_JSON_WORDS.get(word, word) for word in wanted.split())
    otherwise = ", or leave the key out if it is optional" if raw is None else ""
    return f"{json.dumps(raw):.60} is not allowed here", f"Give {wanted}{otherwise}."
