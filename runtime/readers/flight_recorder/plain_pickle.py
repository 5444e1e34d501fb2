"""Loads a pickle as plain data: dicts, lists, strings and numbers. Nothing of it can run."""

import gc
import pickle
import re
from functools import cache
from io import BytesIO
from itertools import compress
from pickletools import genops
from typing import Any, NoReturn

from runtime.errors import InputError
from runtime.limits import max_nesting
from runtime.text import one_line


def _sized(padding: bytes, limit: int) -> bytes:
    """A pattern for a length below `limit`, and then that many bytes."""
    return b"|".join(re.escape(bytes([size]) + padding) + b".{%d}" % size for size in range(limit))


@cache
def _plain() -> re.Pattern[bytes]:
    """A run of opcodes that make plain data, with their arguments. It is slow to compile.

    It leaves out those that make the unpickler allocate by a number in the file: a string's long
    length, and a huge memo index.
    """
    return re.compile(
        rb"(?:[hqK\x80].|[]}(esuaN\x88\x89\x94]|M..|[Jj]....|r..[\0-\x3f]\0|G.{8}"
        rb"|X(?:%b)|\x8c(?:%b)|\x8a(?:%b))*+"
        % (_sized(bytes(3), 256), _sized(b"", 256), _sized(b"", 10)),
        re.DOTALL,
    )


_TUPLES = (pickle.EMPTY_TUPLE, pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3)
_GLOBALS = (pickle.GLOBAL, pickle.STACK_GLOBAL, pickle.INST, pickle.EXT1, pickle.EXT2, pickle.EXT4)
_FRAME_BYTES, _LENGTH_BYTES = 9, 5
# A real dump shares its stack frames, which comes to two or three values for each byte.
_MOST_VALUES_PER_BYTE = 16
_AGAIN = "Give the file as PyTorch's flight recorder wrote it."


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, items: Any) -> list[Any]:
        return list(items)

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("it names a global")


def load_plain(content: bytes, place: str) -> Any:
    """Tuples become lists. Raises `ValueError` if the pickle is damaged or cut short."""
    try:
        value = _Unpickler(BytesIO(_screened(content, place))).load()
    except (pickle.UnpicklingError, EOFError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(error) from None
    _check_extent(value, _MOST_VALUES_PER_BYTE * len(content), place)
    return value


def _screened(content: bytes, place: str) -> bytes:
    """The same pickle, once each of its opcodes is known to be harmless."""
    parts, position = [], 0
    while True:
        run = _plain().match(content, position)
        end = run.end() if run else position
        parts.append(content[position:end])
        opcode = content[end : end + 1]
        if opcode in _TUPLES:
            # Hashing tuples that share their parts can take for ever, and a list has no hash.
            parts.append(opcode + pickle.BINPERSID)
            position = end + 1
        elif opcode == pickle.FRAME:
            position = end + _FRAME_BYTES
        elif opcode == pickle.BINUNICODE:
            position = end + _LENGTH_BYTES
            position += int.from_bytes(content[end + 1 : position], "little")
            parts.append(content[end:position])
        elif opcode == pickle.STOP:
            return b"".join([*parts, opcode])
        else:
            _refuse(content[end:], place)
        if position > len(content):
            raise ValueError("it is cut short")


def _refuse(rest: bytes, place: str) -> NoReturn:
    # It raises ValueError where there is no whole opcode.
    opcode, argument, _ = next(genops(rest))
    if rest[:1] in _GLOBALS:
        named = f" ({one_line(argument[:80]).replace(' ', '.')})" if type(argument) is str else ""
        problem = f"this pickle names a global{named}, which could run code, so it is refused"
    elif rest[:1] == pickle.LONG_BINPUT:
        problem = "this pickle numbers more objects than the limit allows"
    else:
        problem = f"this pickle is not plain data: it has the opcode {opcode.name}"
    raise InputError(place, problem, _AGAIN)


def _check_extent(value: Any, budget: int, place: str) -> None:
    """A few bytes can refer to one list many times over, or put a list into itself."""
    level = [value]
    for _ in range(max_nesting() + 1):
        level = list(compress(level, map({list, dict}.__contains__, map(type, level))))
        if not level:
            return
        budget -= sum(map(len, level))
        if budget < 0:
            limit = f"the limit of {_MOST_VALUES_PER_BYTE} values for each of its bytes"
            raise InputError(place, f"this pickle unfolds to more than {limit}", _AGAIN)
        level = gc.get_referents(*level)
    raise InputError(place, f"it nests deeper than the limit of {max_nesting():,}", _AGAIN)
