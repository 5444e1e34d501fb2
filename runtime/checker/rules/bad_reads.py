"""Uninitialized reads, reads of overwritten tensors, and accumulations without a clean."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from runtime.checker.engine.shadow_memory import HOST, BadRead, ShadowMemory, Writer
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Finding, Span, bytes_text, shared_bytes
from runtime.checker.rules.races import Pair, raced_tensors
from runtime.sink.sink import Sink
from runtime.sink.wording import Note, alias_chain, sentence, task_at


class BadReads(NamedTuple):
    # Those that no race explains.
    unexplained: list[BadRead]
    # The outputs that nothing wrote.
    unwritten: list[str]
    # All tasks that got a wrong value.
    readers: set[int]


def bad_reads_of(trace: Trace, races: Iterable[Pair]) -> BadReads:
    raced, reads = raced_tensors(trace.context.table, races), BadReads([], [], set())
    for read in _first_bad_reads(trace):
        root, found = read.operand.root, read.found
        if read.kind != "stale_accumulation":
            reads.readers.add(read.task)
        is_overwritten = (
            found and read.wanted and raced & {(found.task, root), (read.task, found.root)}
        )
        if (read.task, root) in raced or is_overwritten:
            continue
        if read.task == HOST and read.kind == "uninitialized_read":
            reads.unwritten.append(read.operand.name)
        else:
            reads.unexplained.append(read)
    return reads


def _first_bad_reads(trace: Trace) -> Iterator[BadRead]:
    """The first of each kind, for each reader and writer."""
    shadow, seen = ShadowMemory(trace.context.table), set()
    for step, task in enumerate(trace.tasks, 1):
        for bad_read in shadow.apply(task, step, trace.outcomes[step - 1]):
            if bad_read.key not in seen:
                seen.add(bad_read.key)
                yield bad_read
    if trace.status == "finished":
        yield from shadow.read_outputs(len(trace.tasks) + 1)


def bad_read_finding(trace: Trace, bad_read: BadRead) -> Finding:
    sink, name, found = trace.sink, bad_read.operand.name, bad_read.found
    span = shared_bytes(*map(sink.layout.placements.get, (name, found.name if found else name)))
    act = "adds into" if bad_read.kind in ("missing_clean", "stale_accumulation") else "reads"
    reader = "The host" if bad_read.task == HOST else sentence(task_at(sink, bad_read.task))
    writes = sorted(filter(None, {bad_read.wanted, found}), key=lambda writer: writer.step)
    notes = [_write_note(writer) for writer in writes]
    if bad_read.task != HOST:
        again = " again" * (bad_read.kind == "stale_accumulation")
        notes.append(Note(bad_read.task, f"{act} {name!r}{again}", bad_read.step))
    for aliased in dict.fromkeys((name, *(writer.name for writer in writes))):
        if parents := alias_chain(sink, aliased)[1:]:
            chain = ", which is an alias of ".join(map(repr, parents))
            notes.append(Note(None, f"{aliased!r} is an alias of {chain}."))
    is_overwrite = bad_read.kind == "clobbered" and found and found.task != HOST
    return Finding(
        kind=bad_read.kind,
        severity="warning" if bad_read.kind == "stale_accumulation" else "error",
        tasks=list(bad_read.key[1]),
        message=f"{reader} {act} {name!r} {_circumstance(sink, bad_read, span)}.",
        notes=notes,
        tensors=list(dict.fromkeys((name, found.name if found else name))),
        bytes=span,
        witnesses=[trace.before(found.step if found and is_overwrite else bad_read.step)],
    )


def _circumstance(sink: Sink, bad_read: BadRead, span: Span | None) -> str:
    found = bad_read.found
    if bad_read.kind == "stale_accumulation":
        return "again with no clean between, so each pass adds to the result of the last"
    if bad_read.kind == "clobbered" and found:
        return f"after {_who(sink, found)} wrote {found.name!r} over it ({bytes_text(span)})"
    if span is None:
        return "while it is not in the pool"
    junk = f"what {_who(sink, found)} left there in {found.name!r}" if found else "poison"
    if bad_read.kind == "missing_clean":
        return f"with no clean before it, and so adds to {junk}"
    return f"before {'all of it is' if bad_read.wanted else 'it is'} written, and so gets {junk}"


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
