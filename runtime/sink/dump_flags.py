"""Choosing tasks by name pattern."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase

from msgspec.structs import replace as with_fields

from runtime.errors import InputError, suggest
from runtime.sink.calls import CallTaskInfo
from runtime.sink.info import (
    KernelTaskInfo,
    MemcpyAsyncTaskInfo,
    QueueGetTaskInfo,
    QueuePutTaskInfo,
)
from runtime.sink.sink import Sink

ALL = "all"
_DUMPABLE = (
    CallTaskInfo | KernelTaskInfo | MemcpyAsyncTaskInfo | QueueGetTaskInfo | QueuePutTaskInfo
)


def with_dump_flags(sink: Sink, patterns: Collection[str]) -> Sink:
    """`sink` with the dump flag also on each task whose name or op fits a pattern, or `all`."""
    chosen = set().union(*(_matching(sink, pattern) for pattern in patterns))
    if not chosen:
        return sink
    flagged = (
        with_fields(task, dump=True) if i in chosen else task for i, task in enumerate(sink.tasks)
    )
    return replace(sink, tasks=tuple(flagged))


def _matching(sink: Sink, pattern: str) -> set[int]:
    names = {
        index: (sink.task_name(index), sink.task_name(index).rpartition("/")[2], task.op_type)
        for index, task in enumerate(sink.tasks)
        if isinstance(task, _DUMPABLE)
    }
    if pattern == ALL:
        return set(names)
    found = {
        i
        for i, known in names.items()
        if any(n == pattern or fnmatchcase(n, pattern) for n in known)
    }
    if not found:
        otherwise = f"Give a task's name or op, with * for any text, or {ALL!r}."
        cure = suggest(pattern, {name for known in names.values() for name in known}, otherwise)
        raise InputError(f"Dump pattern {pattern!r}", "no task with tensors fits it", cure)
    return found
