"""Finds tasks and tensors by name, or from a device's error log."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from runtime.sink.sink import Sink
from runtime.views.describe import task_page, task_view
from runtime.views.sink_views import TaskView

_MOST_TASKS = 30
_MOST_TENSORS = 10
_NEIGHBOURS = 2
_STREAM_ID, _TASK_ID, _RANK_ID = (
    re.compile(rf"(?<![a-z]){noun}(?:[ _]?id)?[\s=:\[(#]{{1,4}}(\d{{1,10}})\b", re.IGNORECASE)
    for noun in ("stream", "task", "rank")
)
_WORD = re.compile(r"""[^\s,;=\[\](){}<>"'`]+""")
# A name such as "add" or "task" is also prose, so it counts only where the log calls it a name.
_INTRODUCTION = re.compile(r"""(?:(?:name|op|node|kernel)\s*[=:\[(]\s*|["'`])$""", re.IGNORECASE)
_INTRODUCTION_LENGTH = 16
# The device appends a unique id to a node's name.
_UNIQUE_ID = re.compile(r"_\d+$")


@dataclass(frozen=True, slots=True, kw_only=True)
class Matches:
    """`log`: the text names these tasks. `guess`: it has only ids. `words`: a plain search."""

    basis: Literal["log", "guess", "words"]
    """How the tasks were found."""
    tasks: list[TaskView]
    """The tasks found, or the first of them."""
    total: int
    """How many tasks were found."""
    guess: int | None = None
    """For a guess: the task at the position that the ids give. The others are its neighbours."""
    tensors: list[str] = field(default_factory=list)
    """The names of the first tensors found."""
    note: str = ""
    """How to read the result."""


def search(sink: Sink, text: str) -> Matches:
    stream, task = _STREAM_ID.search(text), _TASK_ID.search(text)
    if stream and task:
        return _named_in_log(sink, text) or _guess(
            sink, _stream_id(sink, text, int(stream[1])), int(task[1])
        )
    found = _by_words(sink, text)
    return found if found.tasks or found.tensors else _named_in_log(sink, text) or found


def _rank_in(sink: Sink, text: str) -> int | None:
    """The rank of a job that a log speaks of, if that is just one."""
    ranks = set(map(int, _RANK_ID.findall(text)))
    return min(ranks) if len(ranks) == 1 and min(ranks) in sink.ranks else None


def _stream_id(sink: Sink, text: str, stream: int) -> int:
    """A rank's log calls stream 3 what the job calls stream 203."""
    rank = _rank_in(sink, text)
    own = (other for other, device in sink.devices.items() if device == rank)
    return next((s for s in own if re.fullmatch(f"{rank}0*{stream:02}", str(s))), stream)


def _by_words(sink: Sink, text: str) -> Matches:
    words = text.casefold().split()
    page = task_page(sink, offset=0, limit=_MOST_TASKS, query=text)
    names = (name for name in sink.tensors if all(word in name.casefold() for word in words))
    tensors = list(islice(sorted(names, key=len), _MOST_TENSORS))
    return Matches(basis="words", tasks=page.items, total=page.total, tensors=tensors)


def _named_in_log(sink: Sink, text: str) -> Matches | None:
    by_name: dict[str, list[int]] = {}
    rank = _rank_in(sink, text)
    for index, task in enumerate(sink.tasks):
        if rank in (None, sink.rank_of(index)):
            for name in {sink.task_name(index), task.source} - {""}:
                by_name.setdefault(name, []).append(index)
    found: dict[int, None] = {}
    for word in _WORD.finditer(text):
        name = next((name for name in _readings(word[0]) if name in by_name), "")
        if not name:
            continue
        before = text[max(0, word.start() - _INTRODUCTION_LENGTH) : word.start()]
        before += word[0][: word[0].rfind(name)]
        if not (name.isalpha() or name.isdigit()) or _INTRODUCTION.search(before):
            found.update(dict.fromkeys(by_name[name]))
    if not found:
        return None
    tasks = [task_view(sink, index) for index in islice(found, _MOST_TASKS)]
    return Matches(basis="log", tasks=tasks, total=len(found), note="Named in the log.")


def _readings(word: str) -> list[str]:
    """The names that a word of a log may stand for, likeliest first."""
    bare = word.rstrip(".:!")
    forms = [word, bare, bare.partition(":")[2]]
    return forms + [_UNIQUE_ID.sub("", form) for form in forms]


def _guess(sink: Sink, stream: int, position: int) -> Matches:
    doubt = "A device's ids need not be list positions"
    tasks = sink.stream_tasks.get(stream)
    if not tasks:
        note = f"This sink has no tasks on stream {stream}. {doubt}; look for an operator's name."
        return Matches(basis="guess", tasks=[], total=0, note=note)
    nearest = min(position, len(tasks) - 1)
    near = tasks[max(0, nearest - _NEIGHBOURS) : nearest + _NEIGHBOURS + 1]
    exists = nearest == position
    lead = (
        f"A guess: position {position} of stream {stream}, counted from 0, and its neighbours."
        if exists
        else f"Stream {stream} has no position {position}; these are its last tasks."
    )
    return Matches(
        basis="guess",
        tasks=[task_view(sink, index) for index in near],
        total=len(near),
        guess=tasks[position] if exists else None,
        note=f"{lead} {doubt}.",
    )
