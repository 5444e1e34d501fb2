"""Splits a capture into its records."""

import re
from collections.abc import Iterator

import msgspec

from runtime.errors import InputError
from runtime.readers.bundle import File
from runtime.readers.captures.records import AnyRecord, Header
from runtime.text import decoded

VERSION = 1
DAMAGE_CURE = "Record it again, or cut the file off before that line."
_START = re.compile(r'\s*\{[^\n]*"format"\s*:\s*"tasksink\.capture"')
_RECORDS = msgspec.json.Decoder(AnyRecord)


def is_capture(head: bytes) -> bool:
    return bool(_START.match(decoded(head)))


def line_place(file: File, number: int) -> str:
    return f"{file.place}, line {number}"


def records_of(file: File) -> Iterator[tuple[int, AnyRecord]]:
    """Each with the number of its line. A script that is killed may leave half of a last one."""
    lines = decoded(file.read()).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    (first, header), *others = [(n, line) for n, line in enumerate(lines, 1) if line.strip(" \t\0")]
    number = first
    try:
        if (version := msgspec.json.decode(header, type=Header).version) != VERSION:
            problem = f"it is a capture of version {version}, and this tasksink reads {VERSION}"
            raise InputError(line_place(file, first), problem, "Upgrade tasksink.")
        for number, line in others:
            yield number, _RECORDS.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        if number == first or number < len(lines) or isinstance(error, msgspec.ValidationError):
            problem = f"this is no line of a capture ({error})"
            raise InputError(line_place(file, number), problem, DAMAGE_CURE) from None
