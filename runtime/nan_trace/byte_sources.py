"""The step that last wrote the bytes of an element, from a run's history."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from runtime.device.past import Past
from runtime.device.stream import POSTED
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import DType, Value
from runtime.nan_trace.elements import index_of
from runtime.nan_trace.steps import Cause, Source
from runtime.run.executions import Recipe
from runtime.sink.info import KernelTaskInfo, TaskInfo
from runtime.sink.layout import Placement
from runtime.sink.sink import Sink


class Read(NamedTuple):
    """A tensor just before `step`."""

    name: str
    value: Value
    step: int
    # Other tensors' writes to its bytes are passed over.
    is_own: bool = False
    # The task adds to it.
    is_sum: bool = False


class _Write(NamedTuple):
    name: str
    # None for a workspace.
    slot: int | None
    # Where the element's bytes begin in it; None if it covers only some of them.
    start: int | None


def result_names(task: TaskInfo) -> Sequence[str]:
    """By slot. An output that is left out has an empty name."""
    return task.outputs if isinstance(task, KernelTaskInfo) else task.writes


class ByteSources:
    def __init__(
        self,
        sink: Sink,
        past: Past,
        recipe: Recipe[Any],
        loaded: Callable[[str, int, Sequence[int], Cause], Source],
    ) -> None:
        self._sink, self._past, self._loaded = sink, past, loaded
        self._execution, self._tasks = recipe.number, past.tasks.data
        # An input that is given is written over the values that were loaded.
        given = [name for name in sink.inputs if name in recipe.inputs]
        self._at_load = given + [name for name, t in sink.tensors.items() if t.value is not None]
        self._steps_of = cache(self._find_steps)
        self._writers = cache(self._find_writers)

    def source(self, read: Read, element: int) -> Source:
        stored = self._sink.layout.backing(read.name)[0]
        if isinstance(read.value, TensorSequence) or stored not in self._sink.layout.placements:
            return self._pooled(read, stored, element)
        dtype = read.value.dtype
        return self._placed(read, element, stored, element * dtype.itemsize, dtype, read.step)

    def _pooled(self, read: Read, name: str, element: int) -> Source:
        steps = self._steps_of(tuple(self._sink.writers.of(name)[0]))
        if step := _last_before(steps, read.step):
            task = self._sink.tasks[self._tasks[step - 1]]
            return Source(self._execution, step, result_names(task).index(name), element)
        return self._loaded(name, element, index_of(read.value, element), self._given_as(name))

    def _placed(
        self, read: Read, element: int, name: str, start: int, dtype: DType, before: int
    ) -> Source:
        writes, steps, own_steps = self._writers(name, start, dtype.itemsize)
        own = _last_before(own_steps, before)
        step = own if read.is_own else _last_before(steps, before)
        holder = None if own else self._holder(name, start, dtype.itemsize)

        def end(cause: Cause, other: str = "") -> Source:
            index = tuple(index_of(read.value, element))
            return Source(self._execution, read.step, 0, element, cause, read.name, index, other)

        if not step and holder:
            name, start = holder
            planned = self._sink.tensors[name].type
            if planned.dtype != dtype or start % dtype.itemsize:
                return end("reinterpreted", name)
            at = start // dtype.itemsize
            index = np.unravel_index(at, planned.dims)
            return self._loaded(name, at, list(map(int, index)), self._given_as(name))
        if not step:
            return end("missing_clean" if read.is_sum else "unwritten")
        task = self._tasks[step - 1]
        write = writes[task]
        if read.is_sum and (step != own or write.slot is None):
            return end("missing_clean", write.name if step != own else "")
        if not own and not holder:
            return end("unwritten", write.name)
        if write.slot is None:
            return end("workspace", write.name)
        if write.start is not None:
            at, rest = divmod(write.start, dtype.itemsize)
            if self._sink.tensors[write.name].type.dtype == dtype and not rest:
                victim = read.name if step != own else ""
                return Source(self._execution, step, write.slot, at, other=victim)
            if (copied := self._sink.tasks[task].copy_source) in self._sink.layout.placements:
                as_bytes = read._replace(is_own=False)
                return self._placed(as_bytes, element, str(copied), write.start, dtype, step)
        return end("reinterpreted", write.name)

    def _given_as(self, name: str) -> Cause:
        return "input" if name in self._sink.inputs else "weight"

    def _element(self, name: str, start: int, size: int) -> Placement:
        whole = self._sink.layout.placements[name]
        return replace(whole, offset=whole.offset + start, size=size)

    def _holder(self, name: str, start: int, size: int) -> tuple[str, int] | None:
        """The tensor that the load wrote to these bytes of `name`, and where they begin in it."""
        layout, wanted = self._sink.layout, self._element(name, start, size)
        for loaded in self._at_load:
            place = layout.placements.get(loaded)
            if place and layout.root[loaded] == layout.root[name] and place.overlaps(wanted):
                return loaded, wanted.offset - place.offset
        return None

    def _find_writers(
        self, name: str, start: int, size: int
    ) -> tuple[dict[int, _Write], Sequence[int], Sequence[int]]:
        """The writes to these bytes by task, their steps, and the steps of the tensor's own."""
        sink, wanted = self._sink, self._element(name, start, size)
        spans = [s for s in sink.writers.spans(name) if s[1] < start + size and start < s[2]]
        writes = {}
        for index, *_ in spans:
            task = sink.tasks[index]
            named = [*enumerate(result_names(task)), *((None, name) for name in task.scratch)]
            for slot, written in named:
                place = sink.layout.written(task, written)
                if place and place.overlaps(wanted):
                    covers = place.offset <= wanted.offset and wanted.end <= place.end
                    begin = wanted.offset - place.offset if covers else None
                    writes[index] = _Write(written, slot, begin)
        own = tuple(index for index, _, _, is_own in spans if is_own)
        return writes, self._steps_of(tuple(writes)), self._steps_of(own)

    def _find_steps(self, tasks: tuple[int, ...]) -> Sequence[int]:
        has_written = np.isin(self._past.tasks, tasks) & (self._past.outcomes != POSTED)
        return (np.flatnonzero(has_written) + 1).data


def _last_before(steps: Sequence[int], limit: int) -> int:
    place = bisect_left(steps, limit)
    return steps[place - 1] if place else 0
