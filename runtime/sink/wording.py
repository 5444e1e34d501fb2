"""Phrases about tasks, which findings and explanations share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from runtime.sink.sink import Sink


@dataclass(frozen=True, slots=True)
class Note:
    """One line of an explanation."""

    task: int | None
    """The index of the task that it is about, if any."""
    text: str
    """The line."""
    step: int | None = None
    """The witness's position just after that task."""


def task_at(sink: Sink, index: int) -> str:
    task = sink.tasks[index]
    return f"task {index} ({task.op_type}, {sink.stream_place(task.stream)})"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def numbered(noun: str, numbers: Iterable[int], most: int = 6) -> str:
    """ "task 3", or "tasks 3, 5 and 8"."""
    words = [str(number) for number in numbers]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return f"{noun}{'s' * (len(words) > 1)} {joined(words)}"


def joined(words: Sequence[str], conjunction: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def ordinal(number: int) -> str:
    is_teen = number % 100 in (11, 12, 13)
    return f"{number:,}{'th' if is_teen else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def alias_chain(sink: Sink, name: str) -> list[str]:
    chain = [name]
    while (parent := sink.tensors[chain[-1]].alias_of) is not None:
        chain.append(parent)
    return chain
