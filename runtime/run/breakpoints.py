"""A breakpoint resolved against a sink: the tasks that it applies to, and its condition."""

from functools import cached_property
from math import isfinite

import numpy as np

from runtime.device.state import DeviceState
from runtime.errors import InputError, OperandError, listing, suggest
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value
from runtime.run.state import Breakpoint
from runtime.run.statistics import as_reals, is_finite, parts_of
from runtime.run.tensors import require_tensor
from runtime.sink.sink import Sink

ON_VALUES = ("non_finite", "above", "below")
WATCHES = ("write", *ON_VALUES)


class Trigger:
    """A breakpoint stops before one of its tasks, and a watchpoint just after one."""

    def __init__(self, sink: Sink, point: Breakpoint) -> None:
        require_fitting_fields(point)
        self.point = point
        self.tests_values = point.kind in ON_VALUES
        self.is_watch = point.kind in WATCHES
        self._sink = sink
        self._tasks = self._writers() if self.is_watch else tasks_of(sink, point.kind, point.target)
        # Whether it matters how many steps a task has taken.
        self.counts_steps = bool(point.on_pass) or any(sink.tasks[t].is_call for t in self._tasks)

    @cached_property
    def concerns(self) -> Array:
        """A flag for each task."""
        flags = np.zeros(len(self._sink.tasks), bool)
        flags[self._tasks] = True
        return flags

    @cached_property
    def spans(self) -> Array:
        """For each task, the steps of one pass: two for a call."""
        return np.array([1 + task.is_call for task in self._sink.tasks])

    def is_due(self, tasks: Array, steps: Array) -> Array:
        """Whether it applies where each of `tasks` has taken so many `steps`.

        A call is stopped at before its post, and watched after its completion.
        """
        passes, rest = np.divmod(steps, self.spans[tasks])
        wanted = self.point.on_pass
        return np.asarray((rest == 0) & (wanted is None or passes + (not self.is_watch) == wanted))

    def holds(self, device: DeviceState, task: int) -> bool:
        """Whether what `task` has just written meets the condition, if there is one."""
        if not self.tests_values:
            return True
        return any(meets(self.point, _value(device, name)) for name in self._written(task))

    def _writers(self) -> list[int]:
        sink, name = self._sink, self.point.target
        if name is None:
            return [index for index, task in enumerate(sink.tasks) if task.writes]
        require_tensor(str(name), sink.tensors)
        return sink.writers.of(sink.layout.backing(str(name))[0])[0]

    def _written(self, task: int) -> tuple[str, ...]:
        writes, layout = self._sink.tasks[task].writes, self._sink.layout
        if self.point.target is None:
            return writes
        watched = layout.backing(str(self.point.target))[0]
        place = layout.placements.get(watched)
        if place is None:
            return (watched,)
        # A write to a part says nothing of the rest, which may still hold poison.
        return tuple(
            name if layout.placements[name].size < place.size else watched
            for name in writes
            if name in layout.placements and layout.root[name] == layout.root[watched]
        )


def tasks_of(sink: Sink, kind: str, target: int | str | None) -> list[int]:
    """The tasks of a `task`, `op`, `label`, `event` or `queue`. A task may be given by name."""
    if kind == "task" and isinstance(target, int):
        sink.require_task(target)
        return [target]
    groups: dict[int | str | None, list[int]] = {}
    if kind == "label":
        groups.update((label, [task]) for label, task in sink.label_tasks.items())
    elif kind in ("event", "queue"):
        groups.update((sink.event_tasks if kind == "event" else sink.queue_tasks).items())
    else:
        for index, task in enumerate(sink.tasks):
            name = sink.task_name(index) if kind == "task" else task.op_type
            groups.setdefault(name, []).append(index)
    if target not in groups:
        names = [name for name in groups if isinstance(name, str)]
        cure = suggest(str(target), names, f"It has {listing(groups)}.")
        raise InputError(f"{kind.capitalize()} {target!r}", f"the sink has no such {kind}", cure)
    return groups[target]


def meets(point: Breakpoint, value: Value) -> bool:
    """Whether an element meets the condition of a watchpoint on values."""
    if point.threshold is None:
        return not is_finite(value)
    compare = np.greater if point.kind == "above" else np.less
    numbers = (as_reals(part) for part in parts_of(value) if part.dtype.kind not in "OSU")
    return any(compare(reals, point.threshold).any() for reals in numbers)


def _value(device: DeviceState, name: str) -> Value:
    try:
        return TensorSequence() if device.is_unknown(name) else device.value(name)
    except OperandError:  # Nothing reads it, so its own writer freed it.
        return TensorSequence()


def require_fitting_fields(point: Breakpoint) -> None:
    place = f"A breakpoint of kind {point.kind!r}"
    if point.kind not in ("above", "below"):
        if point.threshold is not None:
            raise InputError(place, "it takes no threshold", "Leave 'threshold' out.")
    elif point.threshold is None or not isfinite(point.threshold):
        raise InputError(place, "it needs a threshold", "Give a finite number as 'threshold'.")
    if point.target is None and point.kind not in WATCHES:
        raise InputError(place, "it has no target", f"Give the {point.kind} as 'target'.")
    if point.on_pass is not None and point.on_pass < 1:
        raise InputError(place, "passes are counted from 1", "Give 1 or more as 'on_pass'.")
