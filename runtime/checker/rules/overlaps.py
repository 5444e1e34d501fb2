"""Tasks whose outputs or workspaces share bytes with their own other operands."""

from collections.abc import Iterator
from itertools import accumulate, combinations, product
from math import prod
from typing import NamedTuple

from runtime.checker.findings import Finding, bytes_text, shared_bytes
from runtime.graph.op_traits import ELEMENTWISE_OPS, IN_PLACE_OPS, NOP_OPS
from runtime.sink.calls import CollectiveTaskInfo
from runtime.sink.info import CleanTaskInfo, KernelTaskInfo, TaskInfo
from runtime.sink.layout import Placement
from runtime.sink.sink import Sink
from runtime.sink.wording import Note, sentence, task_at


class _Operand(NamedTuple):
    role: str
    name: str
    placement: Placement


def overlap_findings(sink: Sink) -> Iterator[Finding]:
    """The simulated device reads all inputs first, so a run hides this fault. A chip does not."""
    for index in sorted(sink.overlapping_tasks):
        if isinstance(task := sink.tasks[index], CleanTaskInfo):
            continue
        for written, other in _overlapping(sink, task):
            if not _is_safe(sink, task, written, other):
                yield _finding(sink, index, written, other)
                break


def _overlapping(sink: Sink, task: TaskInfo) -> Iterator[tuple[_Operand, _Operand]]:
    layout = sink.layout
    stored = (layout.backing(name)[0] for name in sink.data_reads(task))
    inputs = [_Operand("input", n, place) for n in stored if (place := layout.placements.get(n))]
    written = [
        _Operand(role, name, place)
        for role, names in (("workspace", task.scratch), ("output", task.writes))
        for name in names
        if (place := layout.written(task, name))
    ]
    pairs = (*product(written, inputs), *combinations(written, 2))
    return ((one, other) for one, other in pairs if one.placement.overlaps(other.placement))


def _is_safe(sink: Sink, task: TaskInfo, written: _Operand, other: _Operand) -> bool:
    one, two = written.placement, other.placement
    is_exact = (one.offset, one.size) == (two.offset, two.size)
    is_alias = sink.layout.root[written.name] == sink.layout.root[other.name]
    if task.is_opaque:
        # A dump's addresses are all aliases of one block.
        return is_exact or (is_alias and (written.role == "output" or "tensors" in sink.omits))
    if (written.role, other.role) != ("output", "input"):
        return False
    if isinstance(task, CollectiveTaskInfo) and task.op in ("all_gather", "reduce_scatter"):
        return _is_own_slice(sink, task, *sorted((one, two), key=lambda place: place.size))
    if not isinstance(task, KernelTaskInfo):
        return is_exact and task.op_type != "AllToAll"
    if task.op in ("Concat", "Split"):
        return _parts_are_in_place(sink, task)
    # An accumulating kernel's output is zeroed, or added to, before its input is read in full.
    if not is_exact or (task.atomic and task.op not in ELEMENTWISE_OPS):
        return False
    if task.op in ELEMENTWISE_OPS | NOP_OPS:
        return sink.tensors[written.name].type.size == sink.tensors[other.name].type.size
    first, *others = (sink.layout.backing(name)[0] for name in task.reads)
    return is_alias and task.op in IN_PLACE_OPS and other.name == first and first not in others


def _is_own_slice(sink: Sink, call: CollectiveTaskInfo, part: Placement, whole: Placement) -> bool:
    """In place, the smaller operand must be the rank's own slice of the larger."""
    shift = part.offset - whole.offset
    if not sink.ranks:
        return shift % part.size == 0
    return shift == sink.members(call.group).index(sink.devices[call.stream]) * part.size


def _parts_are_in_place(sink: Sink, task: KernelTaskInfo) -> bool:
    """Whether each part of a concatenation or a split already lies where it is to go."""
    whole, *parts = (
        task.writes + task.reads if task.op == "Concat" else task.reads[:1] + task.writes
    )
    places = [sink.layout.placements.get(name) for name in (whole, *parts)]
    start, *placed = filter(None, places)
    if None in places or prod(sink.tensors[whole].type.dims[: task.attrs.get("axis", 0)]) != 1:
        return False
    offsets = accumulate((part.size for part in placed), initial=start.offset)
    return all(
        part.offset == offset or not part.overlaps(start)
        for part, offset in zip(placed, offsets, strict=False)
    )


def _finding(sink: Sink, index: int, written: _Operand, other: _Operand) -> Finding:
    task, span = sink.tasks[index], shared_bytes(written.placement, other.placement)
    why = f"{task.op_type} is not safe in place, so a chip would spoil its own operand"
    if task.is_opaque:
        why = "The kernel is opaque, and few are safe on a partial overlap"
    elif other.role != "input":
        why = "A chip writes both at once, so one would spoil the other"
    elif written.role == "workspace":
        why = "A chip would fill the workspace before it has read all of the input"
    elif task.op_type in ELEMENTWISE_OPS | NOP_OPS or task.copy_source is not None:
        why = "In place, that is safe only if each element is written exactly where it is read"
    return Finding(
        kind="overlap",
        severity="warning" if task.is_opaque else "error",
        tasks=[index],
        message=(
            f"{sentence(task_at(sink, index))} writes its {written.role} {written.name!r} over its "
            f"{other.role} {other.name!r} ({bytes_text(span)})."
        ),
        notes=[Note(None, f"{why}. Keep a task's operands alive until it has ended.")],
        tensors=list(dict.fromkeys((written.name, other.name))),
        bytes=span,
    )
