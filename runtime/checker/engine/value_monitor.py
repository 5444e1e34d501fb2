"""A run that notices what the history does not keep: new NaNs, and odd label indices."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from runtime.device.model import RuntimeModel
from runtime.device.stream import Command
from runtime.errors import OperandError
from runtime.graph.types import is_float
from runtime.run.run import Run
from runtime.run.state import Choice
from runtime.sink import info
from runtime.sink.sink import Sink


@dataclass(frozen=True, slots=True)
class Observation:
    task: int
    # Which of the task's executions it was, from 1.
    pass_number: int
    detail: Any


class ValueMonitor(Run):
    """It must only move forwards, since replay would count passes again."""

    def __init__(
        self, sink: Sink, inputs: Mapping[str, ArrayLike], choices: Sequence[Choice]
    ) -> None:
        self.non_finite: Observation | None = None
        self.odd_indices: dict[int, Observation] = {}
        self._passes = Counter[int]()
        self._finite_constants: dict[str, bool] = {}
        super().__init__(sink, inputs, choices=choices)

    def _watched(self, model: RuntimeModel, index: int, command: Command) -> Command:
        task = model.sink.tasks[index]
        if isinstance(task, info.LabelSwitchTaskInfo):
            return command.with_effect(partial(self._switch, index, task, command))
        floats = [name for name in task.writes if is_float(model.sink.tensors[name].type.dtype)]
        if not isinstance(task, info.KernelTaskInfo) or task.opaque or not floats:
            return command
        places = [model.sink.layout.placements.get(name) for name in task.reads + task.writes]
        reads, writes = places[: len(task.reads)], places[len(task.reads) :]
        spoils_inputs = task.atomic or any(
            not (r and w) or r.overlaps(w) for r in reads for w in writes
        )
        effect = partial(self._kernel, index, task, floats, spoils_inputs, command)
        return (
            command.with_effect(effect)
            if command.effect
            else replace(command, launch=partial(effect, 0.0))
        )

    def _switch(
        self, index: int, task: info.LabelSwitchTaskInfo, command: Command, time: float
    ) -> int:
        outcome = command.apply(time)
        self._passes[index] += 1
        if task.index in self.model.unknown:
            return outcome
        value = int(self.model.memory.scalar_reader(task.index)())
        if not 0 <= value < len(task.labels):
            self.odd_indices.setdefault(index, Observation(index, self._passes[index], value))
        return outcome

    def _kernel(
        self,
        index: int,
        task: info.KernelTaskInfo,
        floats: list[str],
        spoils_inputs: bool,
        command: Command,
        time: float,
    ) -> int:
        if self.non_finite:
            return command.apply(time)
        self._passes[index] += 1
        sources = task.reads + task.accumulates
        were_finite = spoils_inputs and all(map(self._is_finite, sources))
        outcome = command.apply(time)
        for name in floats:
            if not self._is_finite(name) and name not in self.model.unknown:
                if were_finite or (not spoils_inputs and all(map(self._is_finite, task.reads))):
                    has_nan = np.isnan(self.model.memory.load(name)).any()
                    self.non_finite = Observation(index, self._passes[index], (name, has_nan))
                break
        return outcome

    def _is_finite(self, name: str) -> bool:
        if name in self._finite_constants:
            return self._finite_constants[name]
        try:
            value = self.model.memory.load(name)
        except OperandError:
            return False
        is_finite = isinstance(value, tuple) or bool(np.isfinite(value).all())
        if self.sink.layout.is_constant(name):
            self._finite_constants[name] = is_finite
        return is_finite
