"""Watches the tasks of a sink that can make or move a NaN, and copies their operands."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from runtime.device.state import DeviceState, Observer
from runtime.errors import OperandError
from runtime.graph.types import Value
from runtime.nan_trace.byte_sources import result_names
from runtime.nan_trace.elements import has_nan
from runtime.nan_trace.steps import QueueLog, Records, owned_bytes
from runtime.run.statistics import is_inexact
from runtime.sink.info import KernelTaskInfo, QueueTaskInfo
from runtime.sink.sink import Sink

Reader: TypeAlias = Callable[[], Value | None]


class Record(NamedTuple):
    operands: list[Value | None]
    # What the tensors that it adds to held before.
    sums: list[Value | None]
    results: list[Value | None]
    # For a get: the number of its entry.
    entry: int


class _Plan(NamedTuple):
    operands: list[Reader]
    sums: list[Reader]
    results: list[Reader]
    # The bytes that one record copies, and whether it also keeps pooled tensors alive.
    nbytes: int
    is_pooled: bool
    queue: str | None


class Recorder(Observer):
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.watched = np.array(
            [
                task.is_call
                or isinstance(task, QueueTaskInfo)
                or any(is_inexact(sink.tensors[name].type.dtype) for name in task.writes)
                for task in sink.tasks
            ],
            bool,
        )
        self._plans: dict[int, _Plan] = {}
        self._records: Records | None = None
        self._logs: Mapping[str, QueueLog] | None = None
        # Watched steps are counted from 0.
        self._number = 0
        self.first_nan: int | None = None

    @contextmanager
    def surveying(self, logs: Mapping[str, QueueLog]) -> Iterator[None]:
        """From the start of a run: fills the queues' logs, and notes the first NaN."""
        self._logs, self._number, self.first_nan = logs, 0, None
        yield
        self._logs = None

    @contextmanager
    def recording(self, records: Records, first: int) -> Iterator[None]:
        self._records, self._number = records, first
        yield
        self._records = None

    def watches(self, index: int) -> bool:
        return bool(self.watched[index])

    def before(self, index: int, device: DeviceState) -> None:
        if self._records is not None:
            plan = self._plans[index]
            self._operands = [read() for read in plan.operands]
            self._sums = [read() for read in plan.sums]

    def after(self, index: int, device: DeviceState) -> None:
        plan = self._plans.get(index) or self._plan(index, device)
        if self._records is not None:
            results = [read() for read in plan.results]
            entry = 0 if plan.queue is None else device.queues[plan.queue].last_turn[1]
            pooled = 0
            if plan.is_pooled:
                pooled = owned_bytes(self._sink.tasks[index].op_type, (*self._operands, *results))
            record = Record(self._operands, self._sums, results, entry)
            self._records.add(self._number, record, plan.nbytes + pooled)
        elif self._logs is not None:
            if plan.queue is not None:
                task, queue = self._sink.tasks[index], device.queues[plan.queue]
                pops = getattr(task, "pop", True)
                self._logs[plan.queue].note(queue, task.op_type, pops, self._number)
            if self.first_nan is None and any(has_nan(read()) for read in plan.results):
                self.first_nan = self._number
        self._number += 1

    def _plan(self, index: int, device: DeviceState) -> _Plan:
        task, layout = self._sink.tasks[index], self._sink.layout

        def readers(names: Sequence[str]) -> list[Reader]:
            return [_reader(device, name) for name in names]

        used = (*task.reads, *task.accumulates, *task.writes)
        copied = (name for name in used if not layout.is_constant(name))
        places = [layout.placements.get(layout.backing(name)[0]) for name in copied]
        plan = self._plans[index] = _Plan(
            readers(task.inputs if isinstance(task, KernelTaskInfo) else task.reads),
            readers(task.accumulates),
            readers(result_names(task)),
            sum(place.size for place in places if place),
            None in places,
            task.queue if isinstance(task, QueueTaskInfo) else None,
        )
        return plan


def _reader(device: DeviceState, name: str) -> Reader:
    """Gives the tensor's value in a form that later steps leave alone."""
    layout = device.sink.layout
    if not name:
        return lambda: None
    if layout.is_constant(name):
        return partial(device.value, name)
    if name in layout.placements:
        return np.asarray(device.value(name)).copy
    is_live = layout.backing(name)[0] in layout.placements

    def read() -> Value | None:
        try:
            value = device.value(name)
        except OperandError:  # A call has no results yet at its post.
            return None
        return np.array(value) if is_live else value

    return read
