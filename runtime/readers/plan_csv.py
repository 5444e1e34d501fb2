"""Reads a planner's answer: minimalloc's CSV with offsets, or a CSV of streams."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from runtime.arguments import require_path
from runtime.compiler.back.user_plan import BufferView, Offsets
from runtime.errors import InputError
from runtime.readers.bundle import File
from runtime.text import decoded

# What a spreadsheet would take for a formula, a number, a truth value or a date.
_NOT_TEXT = re.compile(
    r"(?i)[^a-z_/]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/.]?\d"
)
_HEADER = re.compile(r'(?i)(^|[,;\t])[" ]*id[" ]*([,;\t]|$)')
# "512.000" could be 512 or 512,000, so it is refused.
_WHOLE = re.compile(r"(?!\d{1,3}[.,]000$)(\d{1,19}|\d{1,3}(?:[.,\s]\d{3}){1,6})(?:[.,]00?)?")


def id_of(name: str) -> str:
    """minimalloc knows no quoting, so a name is percent-encoded. A `~` before it keeps it text."""
    encoded = quote(name, safe="/:", errors="replace")
    return f"~{encoded}" if _NOT_TEXT.match(encoded) else encoded


def read_offsets(path: str | Path) -> Offsets:
    """The offsets in a CSV with the columns `id` and `offset`, for `compile_graph`.

    Its `lower`, `upper` and `size`, if it has them, must be those of the buffers that are compiled.
    """
    require_path("path", path)
    file = File.at(Path(path))
    rows = _table(file, "offset", ("lower", "upper", "size"))

    def offsets(buffers: Sequence[BufferView]) -> dict[str, int]:
        for buffer in buffers:
            for column, number in rows.get(buffer.name, {}).items():
                if column != "offset" and number != (own := getattr(buffer, column)):
                    problem = f"{buffer.name!r} has {column} {number:,} there, but {own:,} here"
                    cure = (
                        "Compile with the streams and shapes that the buffers were written for, "
                        "or keep only the columns id and offset."
                    )
                    raise InputError(file.place, problem, cure)
        return {name: row["offset"] for name, row in rows.items()}

    return offsets


def read_assignment(path: Path) -> dict[str, int]:
    """By node: its stream, from a CSV with the columns `id` and `stream`."""
    return {name: row["stream"] for name, row in _table(File.at(path), "stream", ()).items()}


def _table(file: File, column: str, optional: Sequence[str]) -> dict[str, dict[str, int]]:
    rows = _rows(file)
    header = [cell.lower() for cell in next(rows, (0, []))[1]]
    for needed in ("id", column):
        if header.count(needed) != 1:
            problem = f"its header must name the column {needed!r} once"
            raise InputError(file.place, problem, f"Give a CSV with the columns id and {column}.")
    columns = [column, *(other for other in optional if other in header)]
    table: dict[str, dict[str, int]] = {}
    for line, cells in rows:
        place, row = f"Line {line} of {file.name!r}", dict(zip(header, cells, strict=False))
        if any(cells[len(header) :]):
            raise InputError(place, "it has more cells than there are columns", "Remove the rest.")
        name = unquote(row.get("id", "").removeprefix("~"))
        if not name:
            raise InputError(place, "its id is empty", "Fill it in, or remove the row.")
        if name in table:
            raise InputError(place, f"{name!r} is listed twice", "Keep one of its rows.")
        table[name] = {key: _number(row.get(key, ""), key, place) for key in columns}
    return table


def _rows(file: File) -> Iterator[tuple[int, list[str]]]:
    """From the header on, the rows that are not blank, each with its line."""
    lines = decoded(file.read()).splitlines()
    start = next((at for at, line in enumerate(lines) if _HEADER.search(line)), len(lines))
    separator = next((mark for mark in "\t;" if mark in "".join(lines[start : start + 1])), ",")
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield start + reader.line_num, cells
    except csv.Error as error:
        raise InputError(file.place, f"it is not a CSV ({error})", "Save it as CSV.") from None


def _number(cell: str, column: str, place: str) -> int:
    if not (found := _WHOLE.fullmatch(cell)):
        cure = "Give a whole number from 0 up, in plain digits."
        raise InputError(place, f"its {column} is {cell!r:.40}", cure)
    return int(re.sub(r"\D", "", found[1]))
