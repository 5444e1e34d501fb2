"""Warnings about planned buffers: misaligned offsets, and workspaces that are too small."""

from collections.abc import Iterator

from runtime.checker.findings import Finding
from runtime.checker.rules.budgets import first_users
from runtime.sink.layout import Region
from runtime.sink.sink import Sink
from runtime.sink.wording import Note
from runtime.text import counted

_MOST_NOTES = 8


def buffer_findings(sink: Sink) -> Iterator[Finding]:
    """One finding of each kind, for all its cases."""
    if cases := list(_misaligned(sink)):
        message = (
            f"The profile {sink.profile.name!r} aligns blocks to {sink.profile.alignment:,} bytes, "
            f"and the plan has {counted(len(cases), 'tensor')} at another offset."
        )
        yield _finding("misaligned", message, cases)
    if cases := list(_small_workspaces(sink)):
        message = (
            f"The plan has {counted(len(cases), 'workspace')} smaller than the kernel needs. The "
            "simulated device lends a larger one; a chip would write past the end."
        )
        yield _finding("small_workspace", message, cases)


def _misaligned(sink: Sink) -> Iterator[tuple[str, Note]]:
    """Aliases do not count: the parts of a split or a concatenation lie end to end."""
    layout, alignment = sink.layout, sink.profile.alignment
    users: dict[str, int] = {}
    for name, task in first_users(sink).items() if alignment > 1 else ():
        users.setdefault(layout.root[name], task)
    for name, task in users.items():
        place = layout.placements.get(name)
        if place and place.region is Region.DYNAMIC and place.size and place.offset % alignment:
            yield name, Note(task, f"uses {name!r} at offset {place.offset:,}")


def _small_workspaces(sink: Sink) -> Iterator[tuple[str, Note]]:
    for index, task in enumerate(sink.tasks):
        if not task.scratch or (kernel := sink.kernels.static(index)) is None:
            continue
        for name, need in zip(task.scratch, kernel.workspaces, strict=False):
            if (size := sink.layout.placements[name].size) < need.type.nbytes:
                text = f"needs {need.type.nbytes:,} bytes in {name!r}, which has {size:,}"
                yield name, Note(index, text)


def _finding(kind: str, message: str, cases: list[tuple[str, Note]]) -> Finding:
    return Finding(
        kind=kind,
        severity="warning",
        tasks=sorted({note.task for _, note in cases if note.task is not None}),
        message=message,
        notes=[note for _, note in cases[:_MOST_NOTES]],
        tensors=list(dict.fromkeys(name for name, _ in cases)),
    )
