"""The entries of an ACL graph dump, from `aclmdlRIDebugJsonPrint` or `NPUGraph.debug_dump`."""

import re
from collections import defaultdict
from typing import TypeAlias

from msgspec import Struct, field

from runtime.sink.info import Id

# A profiler's trace has the same `args`, but a number for `pid`.
ACL_PROCESS = re.compile(r'"pid"\s*:\s*"[^"]{0,40}aclGraph"')
# An empty last stream leaves a comma. Dumps that were joined by `cat` have a seam.
_TRAILING_COMMA = re.compile(r"(?<=\}),(?=\s*\]\s*(\[|\Z))")
_SEAM = re.compile(r"^\](\s*)\[(?=\s*$)", re.MULTILINE)


class Args(Struct, frozen=True):
    model: Id = field(name="Model Id")
    stream: Id = field(name="Stream Id")
    task: Id = field(name="Task Id")
    type: str = field(name="Task Type", default="")
    target: Id | None = field(name="Active Stream Id", default=None)


class Entry(Struct, frozen=True):
    name: str
    args: Args
    pid: str = ""


# By stream, in the file's order.
Model: TypeAlias = dict[int, list[Entry]]


def mended(text: str) -> str:
    """One valid JSON array, with every line and column where it was."""
    return _SEAM.sub(r",\1 ", _TRAILING_COMMA.sub(" ", text))


def models_of(entries: list[Entry]) -> list[Model]:
    models: defaultdict[tuple[str, int], Model] = defaultdict(dict)
    for entry in entries:
        models[entry.pid, entry.args.model].setdefault(entry.args.stream, []).append(entry)
    return list(models.values())
