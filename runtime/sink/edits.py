"""Changes to a task list. Each gives a new sink; indices are those of the sink before."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from msgspec.structs import replace as with_fields

from runtime.errors import InputError
from runtime.sink import info
from runtime.sink.capture import FreeTaskInfo
from runtime.sink.layout import Region
from runtime.sink.sink import NonTask, Sink, StreamInfo
from runtime.sink.tensor import Tensor
from runtime.sink.validation import validate


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """`drop` or `move` task `task`, or add a task next to it on its stream.

    A `record` goes after it; a `wait` or a `clean` goes before it; an `await` is a wait after it.
    In a capture, `record_stream` holds blocks back until it is done, and `separate` moves blocks
    to memory of their own.
    """

    action: Literal["drop", "move", "record", "wait", "await", "clean", "record_stream", "separate"]
    """What to do."""
    task: int
    """The task's index in the sink before the edits."""
    stream: int | None = None
    """For `move`: the stream to put it on."""
    event: int | None = None
    """For `record`, `wait` and `await`: the event's id."""
    tensors: tuple[str, ...] = ()
    """For `clean`, `record_stream` and `separate`: the names of the tensors."""

    def checked(self, sink: Sink) -> Self:
        place = f"Edit {self.action!r}"
        if not 0 <= self.task < len(sink.tasks):
            cure = f"Use an index from 0 to {len(sink.tasks) - 1}."
            raise InputError(place, f"there is no task {self.task}", cure)
        if self.action == "move":
            field, is_sound = "stream", _is_id(self.stream)
        elif self.action in ("clean", "record_stream", "separate"):
            field, is_sound = "tensors", bool(self.tensors)
        else:
            field, is_sound = "event", self.action == "drop" or _is_id(self.event)
        if not is_sound:
            raise InputError(place, f"its {field!r} is missing or out of range", "Give one.")
        return self


def apply_edits(sink: Sink, edits: Sequence[Edit]) -> tuple[Sink, dict[int, int]]:
    """The edited sink, and the new index of each task that is left."""
    by_task: defaultdict[int, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_task[edit.checked(sink).task].append(edit)
    tasks: list[info.TaskInfo] = []
    moved, firsts = {}, []
    for index, task in enumerate(sink.tasks):
        mine = by_task.get(index, ())
        for edit in mine:
            task = with_fields(task, stream=edit.stream) if edit.action == "move" else task
        firsts.append(len(tasks))
        tasks += [_added(edit, task) for edit in mine if edit.action in ("wait", "clean")]
        if not any(edit.action == "drop" for edit in mine):
            moved[index] = len(tasks)
            tasks.append(task)
        tasks += [_added(edit, task) for edit in mine if edit.action in ("record", "await")]
        held = (name for edit in mine if edit.action == "record_stream" for name in edit.tensors)
        tasks += [FreeTaskInfo(stream=task.stream, tensor=name, is_held=True) for name in held]
    firsts.append(len(tasks))
    # A new stream is on the device of the task that moves to it.
    moves = (edit for edit in edits if edit.action == "move" and sink.ranks)
    devices = {edit.stream or 0: sink.rank_of(edit.task) for edit in moves} | sink.devices
    edited = replace(
        sink,
        tasks=tuple(tasks),
        tensors=_separated(sink, {n for e in edits if e.action == "separate" for n in e.tensors}),
        # A stream that loses its last task may still be some task's target.
        streams=tuple(
            StreamInfo(s, s in sink.wait_active, device) for s, device in devices.items()
        ),
        non_tasks=tuple(
            NonTask(n.name, firsts[min(n.before, len(sink.tasks))]) for n in sink.non_tasks
        ),
    )
    validate(edited)
    return edited, moved


def _separated(sink: Sink, roots: set[str]) -> Mapping[str, Tensor]:
    """They and their aliases move, all by the same amount, past the end of the dynamic region."""
    shift, root = sink.layout.sizes[Region.DYNAMIC], sink.layout.root
    return {
        name: replace(tensor, offset=tensor.offset + shift)
        if tensor.offset is not None and root[name] in roots
        else tensor
        for name, tensor in sink.tensors.items()
    }


def _is_id(number: int | None) -> bool:
    return number is not None and 0 <= number <= info.MAX_ID


def _added(edit: Edit, beside: info.TaskInfo) -> info.TaskInfo:
    if edit.action == "clean":
        return info.CleanTaskInfo(stream=beside.stream, tensors=edit.tensors)
    kind = info.EventRecordTaskInfo if edit.action == "record" else info.EventWaitTaskInfo
    return kind(stream=beside.stream, event=edit.event or 0)
