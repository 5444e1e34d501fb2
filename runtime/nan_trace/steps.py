"""A run's steps with their operands, which a replay on a second device records on demand."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from runtime.device.queues import DeviceQueue
from runtime.graph.inputs import feed_names
from runtime.graph.types import Value
from runtime.nan_trace.elements import has_nan, index_of
from runtime.run.execution import Progress
from runtime.run.executions import Recipe
from runtime.run.statistics import parts_of

Cause: TypeAlias = Literal[
    "computed",
    "input",
    "weight",
    "unwritten",
    "missing_clean",
    "workspace",
    "reinterpreted",
    "earlier_execution",
]
Evaluate: TypeAlias = Callable[[Sequence[Value | None]], Sequence[Value | None]]

_MOST_RECORDED_BYTES = 2**28
_RECORD_OVERHEAD_BYTES = 1024


class Source(NamedTuple):
    """Where an element came from: a result of a step, or else a `cause` that is no step's work."""

    execution: int
    step: int
    slot: int
    element: int
    cause: Cause | None = None
    # With a cause: the tensor and its element's index, and the tensor whose bytes it holds.
    tensor: str = ""
    position: tuple[int, ...] = ()
    other: str = ""


class Operand(NamedTuple):
    name: str
    value: Value
    source: Callable[[int], Source]


@dataclass(slots=True, kw_only=True)
class Step:
    task: int
    name: str
    op: str
    rank: int | None = None
    operands: Sequence[Operand | None]
    names: Sequence[str]
    results: Sequence[Value | None]
    # It computes the results again. Without it, each result is a copy of the operand in its slot.
    evaluate: Evaluate | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)
    # What the results held before, if it adds to them, and the workspaces that it adds to.
    sums: Sequence[Operand | None] = ()
    workspaces: Sequence[Operand] = ()


class Records:
    """The latest records that fit a budget."""

    def __init__(self) -> None:
        self._kept: OrderedDict[int, tuple[Any, int]] = OrderedDict()
        self._nbytes = 0

    def __len__(self) -> int:
        return len(self._kept)

    def get(self, key: int) -> Any:
        return self._kept[key][0] if key in self._kept else None

    def add(self, key: int, record: Any, nbytes: int) -> None:
        if key not in self._kept:
            self._kept[key] = record, nbytes + _RECORD_OVERHEAD_BYTES
            self._nbytes += nbytes + _RECORD_OVERHEAD_BYTES
        while self._nbytes > _MOST_RECORDED_BYTES and len(self._kept) > 1:
            self._nbytes -= self._kept.popitem(last=False)[1][1]


def owned_bytes(op: str, values: Iterable[Value | None]) -> int:
    """Those that a record keeps alive. What grows in a loop shares all but its last part."""
    if op == "ScanAppend":
        return 0
    sequences = (parts_of(value) for value in values if value is not None)
    return sum(8 * len(parts) + parts[-1].nbytes for parts in sequences if parts)


@dataclass(slots=True)
class QueueLog:
    """What the tasks did to one queue. Entries are numbered in the order in which they came."""

    # The entries that tasks put, with the step of each, and those that tasks took out.
    puts: list[int] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    taken: list[int] = field(default_factory=list)

    def note(self, queue: DeviceQueue, op: str, pops: bool, step: int) -> None:
        rear, front = queue.last_turn
        if op == "TensorsQueuePut":
            self.puts.append(rear)
            self.steps.append(step)
        elif op == "TensorsQueueClear":
            self.taken += range(front, rear)
        elif op != "TensorsQueueSize" and pops:
            self.taken.append(front)


class Steps(ABC):
    """One execution is loaded at a time. `work` counts the steps that have been replayed."""

    def __init__(self, recipes: Sequence[Recipe[Any]], progress: Progress | None) -> None:
        self._recipes = {recipe.number: recipe for recipe in recipes}
        self._progress = progress
        self.last_execution = recipes[-1].number
        self._execution = 0
        self.work = 0
        # By execution: no NaN is anywhere before this step.
        self.first_nan: dict[int, int] = {}
        self._logs: dict[str, QueueLog] = {}
        self._records = Records()

    def step(self, source: Source) -> Step:
        self._open(source.execution)
        return self._step(source.step)

    def carried(self, source: Source) -> Source:
        """Follows a variable into the executions before, as far as they are kept."""
        while source.cause == "earlier_execution" and source.execution - 1 in self._recipes:
            self._open(source.execution - 1)
            source = self._variable_at_end(source.tensor, source.element)
        return source

    def queued(self, name: str, slot: int) -> Operand:
        """One tensor of the entries that the host has drained, or else that the queue holds."""
        self._open(self.last_execution)
        queue = self._queues[name]
        spec, numbers = queue.spec, np.arange(queue.pops, queue.puts)
        shown, size = feed_names(name, spec)[slot], spec.entry[slot].size
        if spec.drain:
            numbers = np.delete(np.arange(queue.puts), self._logs[name].taken)
            value = queue.drained()[shown]
        else:
            stacked = np.array([entry[slot] for entry in queue.entries()], spec.dtype)
            value = stacked.reshape(len(numbers), *spec.shapes[slot])

        def source(element: int) -> Source:
            entry = int(numbers[element // size])
            return self._entry(self.last_execution, name, entry, slot, element % size)

        return Operand(shown, value, source)

    def _got(self, queue: str, entry: int, results: Sequence[Any]) -> list[Operand]:
        """The operands of a get."""
        names = feed_names(queue, self._queues[queue].spec)
        return [
            Operand(name, value, partial(self._entry, self._execution, queue, entry, slot))
            for slot, (name, value) in enumerate(zip(names, results, strict=False))
        ]

    def _entry(self, execution: int, queue: str, entry: int, slot: int, element: int) -> Source:
        self._open(execution)
        log, spec = self._logs[queue], self._queues[queue].spec
        place = bisect_left(log.puts, entry)
        if log.puts[place : place + 1] == [entry]:
            return Source(execution, log.steps[place], slot, element)
        name = feed_names(queue, spec)[slot]
        element += (entry - place) * spec.entry[slot].size
        index = tuple(index_of(self._recipes[execution].inputs[name], element))
        return Source(execution, 0, 0, element, "input", name, index)

    def _loaded(self, name: str, element: int, index: Sequence[int], cause: Cause) -> Source:
        """An element that no step of this execution has written."""
        if name in self._recipes[self._execution].inputs:
            cause = "input"
        elif self._execution > 1 and self._is_variable(name):
            cause = "earlier_execution"
        return Source(self._execution, 0, 0, element, cause, name, tuple(index))

    def _open(self, execution: int) -> None:
        if execution == self._execution:
            return
        self._execution, recipe = execution, self._recipes[execution]
        self._records = Records()
        loaded, first = self._replay(recipe)
        self.work += recipe.steps + 1000
        if any(map(has_nan, (*loaded, *recipe.inputs.values()))):
            first = -1 if execution - 1 in self._recipes else 0
        self.first_nan[execution] = first

    @abstractmethod
    def tensor(self, name: str, value: Value, *, as_written: bool) -> Operand:
        """A tensor at the end of the last execution: its bytes, or its value as last written."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    @abstractmethod
    def _queues(self) -> Mapping[str, DeviceQueue]: ...

    @abstractmethod
    def _replay(self, recipe: Recipe[Any]) -> tuple[Iterable[Value], int]:
        """Runs it and fills the queues' logs. Gives the weights, and the first step with a NaN."""

    @abstractmethod
    def _step(self, number: int) -> Step: ...

    @abstractmethod
    def _is_variable(self, name: str) -> bool: ...

    @abstractmethod
    def _variable_at_end(self, name: str, element: int) -> Source: ...
