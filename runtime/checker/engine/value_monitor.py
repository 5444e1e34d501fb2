"""Observes what a history does not keep: the first NaN, and label indices that are out of range."""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from runtime.device.state import DeviceState, Observer
from runtime.errors import OperandError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import is_float
from runtime.sink.info import KernelTaskInfo
from runtime.sink.sink import Sink


class Observation(NamedTuple):
    task: int
    # Which of the task's executions it was, from 1.
    pass_number: int
    detail: Any


class ValueMonitor(Observer):
    """Its run must only move forwards, since replay would count passes again."""

    def __init__(self, sink: Sink, idle: Container[int]) -> None:
        self._sink, self._idle = sink, idle
        self.non_finite: Observation | None = None
        self.odd_indices: dict[int, Observation] = {}
        self._passes = [0] * len(sink.tasks)
        self._finite_constants: dict[str, bool] = {}
        # By kernel: its float outputs.
        self._floats: dict[int, Sequence[str]] = {}
        # The kernels that may overwrite their inputs, which must so be tested beforehand.
        self._in_place: set[int] = set()
        self._were_finite = False

    def watches(self, index: int) -> bool:
        sink, task = self._sink, self._sink.tasks[index]
        if not isinstance(task, KernelTaskInfo) or task.opaque:
            return bool(task.labels and task.reads)
        if index in self._idle:
            return False
        floats = [name for name in task.writes if is_float(sink.tensors[name].type.dtype)]
        if not floats:
            return False
        self._floats[index] = task.outputs if len(floats) == len(task.outputs) else floats
        if task.atomic or index in sink.overlapping_tasks:
            self._in_place.add(index)
        return True

    def before(self, index: int, device: DeviceState) -> None:
        if index in self._in_place and not self.non_finite:
            self._were_finite = self._has_finite_inputs(index, device)

    def after(self, index: int, device: DeviceState) -> None:
        self._passes[index] += 1
        if index not in self._floats:
            self._note_index(index, device)
        elif not self.non_finite:
            self._note_non_finite(index, device)

    def _note_index(self, index: int, device: DeviceState) -> None:
        task = self._sink.tasks[index]
        if not device.is_unknown(*task.reads):
            value = int(device.number(*task.reads))
            if not 0 <= value < len(task.labels):
                self.odd_indices.setdefault(index, Observation(index, self._passes[index], value))

    def _note_non_finite(self, index: int, device: DeviceState) -> None:
        for name in self._floats[index]:
            if not self._is_finite(name, device) and not device.is_unknown(name):
                is_in_place = index in self._in_place
                if self._were_finite if is_in_place else self._has_finite_inputs(index, device):
                    has_nan = np.isnan(np.asarray(device.value(name))).any()
                    self.non_finite = Observation(index, self._passes[index], (name, has_nan))
                return

    def _has_finite_inputs(self, index: int, device: DeviceState) -> bool:
        task = self._sink.tasks[index]
        names = self._sink.data_reads(task) + task.accumulates
        return all(self._is_finite(name, device) for name in names)

    def _is_finite(self, name: str, device: DeviceState) -> bool:
        if name in self._finite_constants:
            return self._finite_constants[name]
        try:
            value = device.value(name)
        except OperandError:
            return False
        # On small tensors, counting is twice as fast as `all`.
        is_finite = (
            isinstance(value, TensorSequence) or np.count_nonzero(np.isfinite(value)) == value.size
        )
        if self._sink.layout.is_constant(name):
            self._finite_constants[name] = is_finite
        return is_finite
