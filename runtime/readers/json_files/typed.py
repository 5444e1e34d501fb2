"""Converts parsed JSON to a typed document, with errors that name the field.

msgspec does the conversion. Its errors are only text, and hide dictionary keys, so a value that it
refuses is walked against its type to find the place.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from runtime.errors import InputError, JsonPath, listing, suggest
from runtime.graph.types import int_if_whole

Document = TypeVar("Document")

# For each family of types: the classes that JSON parses it to, and its name in messages.
_JSON_TYPES: dict[Any, tuple[tuple[type, ...], str]] = {
    inspect.NoneType: ((type(None),), "null"),
    inspect.BoolType: ((bool,), "true or false"),
    inspect.IntType: ((int,), "a whole number"),
    inspect.FloatType: ((int, float), "a number"),
    inspect.StrType | inspect.LiteralType: ((str,), "a string"),
    inspect.CollectionType: ((list,), "a list"),
    inspect.DictType | inspect.StructType | inspect.DataclassType: ((dict,), "an object"),
    inspect.Type: ((type(None), bool, int, float, str, list, dict), "anything"),
}


def typed(raw: Any, kind: type[Document], where: JsonPath = ()) -> Document:
    """`raw` as a `kind`. `where` is its path in the file. 2.0 may stand for 2."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(raw, kind, str_keys=True)
    try:
        return msgspec.convert(raw := _with_whole_numbers(raw), kind)
    except msgspec.ValidationError as error:
        reason = str(error)
    _check(raw, inspect.type_info(kind), where)
    raise _error(where, f"it is not valid ({reason})", "Correct that value.")


def _with_whole_numbers(raw: Any) -> Any:
    if isinstance(raw, dict):
        # Attributes and tensor values are converted later, and must keep their -0.0.
        kept = "attrs" if type(raw.get("op")) is str else "value" if "dtype" in raw else None
        return {k: v if k == kept else _with_whole_numbers(v) for k, v in raw.items()}
    if isinstance(raw, list):
        return list(map(_with_whole_numbers, raw))
    # A larger float may have lost digits of the number that was written.
    return int_if_whole(raw) if isinstance(raw, float) and abs(raw) < 2**53 else raw


def _check(raw: Any, kind: inspect.Type, where: JsonPath) -> None:
    """Raises an error at the first part of `raw` that does not fit its type."""
    members = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    matches = [member for member in members if type(raw) in _json_type(type(member))[0]]
    if not matches:
        wanted = " or ".join(dict.fromkeys(_json_type(type(member))[1] for member in members))
        otherwise = ", or leave the key out if it is optional" if raw is None else ""
        raise _not_allowed(raw, where, f"Give {wanted}{otherwise}.")
    match kind := matches[0]:
        case inspect.StructType() | inspect.DataclassType():
            _check_record(raw, _tagged(raw, matches, where), where)
        case inspect.DictType():
            for key, item in raw.items():
                _check(item, kind.value_type, (*where, key))
        case inspect.CollectionType():
            _check_bounds(raw, kind.min_length, kind.max_length, "a list of length", where)
            for index, item in enumerate(raw):
                _check(item, kind.item_type, (*where, index))
        case inspect.IntType() | inspect.FloatType():
            _check_bounds(raw, kind.ge, kind.le, _json_type(type(kind))[1], where)
        case inspect.LiteralType():
            _check_choice(raw, kind.values, where)


@cache
def _json_type(kind: type) -> tuple[tuple[type, ...], str]:
    return next(entry for family, entry in _JSON_TYPES.items() if issubclass(kind, family))


def _tagged(raw: dict[str, Any], members: list[Any], where: JsonPath) -> Any:
    """The member of a union of records that the tag in `raw` selects."""
    if not (tag_field := getattr(members[0], "tag_field", None)):
        return members[0]
    if tag_field not in raw:
        raise _error(where, f"the key {tag_field!r} is missing", "Add it.")
    tags = [member.tag for member in members]
    _check_choice(raw[tag_field], tags, (*where, tag_field))
    return members[tags.index(raw[tag_field])]


def _check_record(raw: dict[str, Any], kind: Any, where: JsonPath) -> None:
    # Most records of a large file are valid, and msgspec sees that far sooner than the walk.
    with suppress(msgspec.ValidationError):
        msgspec.convert(raw, kind.cls)
        return
    fields = {field.encode_name: field for field in kind.fields}
    for key, item in raw.items():
        if key in fields:
            _check(item, fields[key].type, (*where, key))
        elif getattr(kind, "forbid_unknown_fields", False) and key != kind.tag_field:
            cure = suggest(key, fields, f"Its keys are: {listing(fields, 20)}.")
            problem = f"it has the unknown key {key!r}"
            raise InputError(field_place(where), problem, cure, path=(*where, key))
    for key, field in fields.items():
        if field.required and key not in raw:
            raise _error(where, f"the key {key!r} is missing", "Add it.")


def _check_bounds(
    raw: Any, least: float | None, most: float | None, what: str, where: JsonPath
) -> None:
    measure = len(raw) if isinstance(raw, list) else raw
    # Negated, so that NaN fails.
    if least is not None and not measure >= least:
        raise _not_allowed(raw, where, f"Give {what} >= {least}.")
    if most is not None and not measure <= most:
        raise _not_allowed(raw, where, f"Give {what} <= {most}.")


def _check_choice(raw: Any, choices: Sequence[Any], where: JsonPath) -> None:
    if raw not in choices:
        cure = suggest(str(raw), choices, f"Use one of {listing(choices, 20)}.")
        shown = repr(raw) if isinstance(raw, str) else json.dumps(raw)
        raise _error(where, f"{shown:.60} is not allowed here", cure)


def _not_allowed(raw: Any, where: JsonPath, cure: str) -> InputError:
    return _error(where, f"{json.dumps(raw):.60} is not allowed here", cure)


def _error(where: JsonPath, problem: str, cure: str) -> InputError:
    return InputError(field_place(where), problem, cure, path=where)


def field_place(path: JsonPath) -> str:
    return f"Field {spelled(path)!r}" if path else "The top level"


def spelled(path: JsonPath) -> str:
    """Like `tasks[2].attrs`."""
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).removeprefix(".")
