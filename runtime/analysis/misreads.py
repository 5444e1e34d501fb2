"""Findings for reads of bytes that do not hold the tensor that is wanted."""

from collections.abc import Iterator

from runtime.analysis.contents import HOST, Contents, Misread, Writer
from runtime.analysis.findings import Finding, Note, Span
from runtime.analysis.trace import Trace
from runtime.analysis.wording import alias_chain, bytes_text, sentence, shared_bytes, task_at
from runtime.tasks.sink import Sink


def misreads_of(trace: Trace) -> Iterator[Misread]:
    """The first of each kind, for each reader and writer."""
    contents, seen = Contents(trace.subject.table), set()
    for step, task in enumerate(trace.tasks, 1):
        for misread in contents.apply(task, step):
            if (key := (misread.kind, *tasks_of(misread))) not in seen:
                seen.add(key)
                yield misread
    if trace.status == "finished":
        yield from contents.read_outputs(len(trace.tasks) + 1)


def tasks_of(misread: Misread) -> list[int]:
    writer = misread.found.task if misread.kind == "clobbered" and misread.found else HOST
    return [task for task in (writer, misread.task) if task != HOST]


def misread_finding(trace: Trace, misread: Misread) -> Finding:
    sink, name, found = trace.sink, misread.operand.name, misread.found
    span = shared_bytes(*map(sink.layout.placements.get, (name, found.name if found else name)))
    act = "adds into" if misread.kind in ("missing_clean", "stale_accumulation") else "reads"
    reader = "The host" if misread.task == HOST else sentence(task_at(sink, misread.task))
    writes = sorted(filter(None, {misread.wanted, found}), key=lambda writer: writer.step)
    notes = [_write_note(writer) for writer in writes]
    if misread.task != HOST:
        notes.append(Note(misread.task, f"{act} {name!r}", misread.step))
    for aliased in dict.fromkeys((name, *(writer.name for writer in writes))):
        if parents := alias_chain(sink, aliased)[1:]:
            chain = ", which is an alias of ".join(map(repr, parents))
            notes.append(Note(None, f"{aliased!r} is an alias of {chain}."))
    is_overwrite = misread.kind == "clobbered" and found and found.task != HOST
    return Finding(
        kind=misread.kind,
        severity="warning" if misread.kind == "stale_accumulation" else "error",
        tasks=tasks_of(misread),
        message=f"{reader} {act} {name!r} {_circumstance(sink, misread, span)}.",
        notes=notes,
        tensors=list(dict.fromkeys((name, found.name if found else name))),
        bytes=span,
        witnesses=[trace.before(found.step if found and is_overwrite else misread.step)],
    )


def _circumstance(sink: Sink, misread: Misread, span: Span | None) -> str:
    found = misread.found
    if misread.kind == "stale_accumulation":
        return "again with no clean between, so each pass adds to the result of the last"
    if misread.kind == "clobbered" and found:
        return f"after {_who(sink, found)} wrote {found.name!r} over it ({bytes_text(span)})"
    if span is None:
        return "while it is not in the pool"
    junk = f"what {_who(sink, found)} left there in {found.name!r}" if found else "poison"
    if misread.kind == "missing_clean":
        return f"with no clean before it, and so adds to {junk}"
    return f"before {'all of it is' if misread.wanted else 'it is'} written, and so gets {junk}"


def _who(sink: Sink, writer: Writer | None) -> str:
    return task_at(sink, writer.task) if writer and writer.task != HOST else "the host"


def _write_note(writer: Writer) -> Note:
    if writer.task == HOST:
        return Note(None, f"{writer.name!r} gets its value at load.", 0)
    return Note(
        writer.task,
        f"{'adds into' if writer.accumulated else 'writes'} {writer.name!r}",
        writer.step,
    )
