"""Path conditions: what the branches taken so far assume about unknown values.

Two switches on one unknown value must agree. Otherwise a record and a wait that depend on the same
flag would look like a hang.
"""

from collections.abc import Hashable, Iterable, Iterator
from copy import copy
from itertools import product
from math import nan
from typing import NamedTuple, Self

import numpy as np

from runtime.checker.engine.context import CheckContext
from runtime.device.state import DeviceState
from runtime.graph.types import ValueType
from runtime.run.run import Run
from runtime.run.state import Choice
from runtime.sink.channels import Channel
from runtime.sink.info import TaskInfo
from runtime.sink.layout import Placement

MOST_PATHS = 64
# A loop on an unknown value could go round any number of times.
MOST_FORKS_OF_A_SWITCH = 3


class Symbol(NamedTuple):
    """An unknown value. Two that are equal hold the same bytes."""

    id: Hashable
    size: int | None
    # The inputs and the results of opaque kernels that it was computed from.
    sources: frozenset[Hashable]


class Variable(NamedTuple):
    """A symbol as a switch reads it."""

    symbol: Symbol
    type: ValueType


class Constraint(NamedTuple):
    """With these operands, the switch took this branch."""

    switch: int
    operands: tuple[Variable | float, ...]
    branch: int

    @property
    def variables(self) -> frozenset[Variable]:
        return frozenset(operand for operand in self.operands if isinstance(operand, Variable))

    @property
    def sources(self) -> frozenset[Hashable]:
        return frozenset().union(*(variable.symbol.sources for variable in self.variables))


class PathCondition:
    """Immutable. It follows unknown values through the tasks that switches depend on."""

    def __init__(self, context: CheckContext) -> None:
        sink, self._table = context.sink, context.table
        self._followed = context.control_slice.tasks if sink.has_unknowns else set()
        self.constraints: frozenset[Constraint] = frozenset()
        # False once two switches read different functions of one unknown: they may be at odds.
        self.is_feasible = True
        # By segment, or by the channel that carries it.
        self._symbols: dict[int | Channel, Symbol] = {}
        # By task: how often it has made a symbol, or has had several branches open.
        self._counts: dict[int, int] = {}
        unknown = (name for name, tensor in sink.tensors.items() if tensor.unknown)
        for operand in self._table.operands_of(unknown if self._followed else ()):
            symbol = _fresh(operand.name, _size(operand.placement))
            self._symbols |= dict.fromkeys(operand.segments, symbol)

    def key(self) -> Hashable:
        if not self._followed:
            return None
        state = frozenset(self._symbols.items()), frozenset(self._counts.items())
        return *state, self.constraints, self.is_feasible

    def after(self, tasks: Iterable[int]) -> Self:
        followed = [task for task in tasks if task in self._followed]
        later = self._copy() if followed else self
        for task in followed:
            later._apply(task)
        return later

    def branches(self, switch: int, device: DeviceState) -> list[tuple[int, Self]]:
        """The ways that a switch on an unknown value can go. None, once it has forked too often."""
        task = device.sink.tasks[switch]
        operands = tuple(
            Variable(symbol, device.sink.tensors[name].type)
            if device.is_unknown(name) and (symbol := self._symbol_of(name) or _fresh(name, None))
            else device.number(name)
            for name in task.reads
        )
        options = [Constraint(switch, operands, branch) for branch in _distinct(task)]
        related = [known for known in self.constraints if known.sources & options[0].sources]
        alike = [known for known in related if known.variables == options[0].variables]
        options = [option for option in options if self._can_hold([*alike, option])]
        is_fork = len(options) > 1
        if is_fork and self._counts.get(switch, 0) >= MOST_FORKS_OF_A_SWITCH:
            return []
        branches = []
        for option in options:
            later = self._copy()
            if is_fork:
                later.constraints |= {option}
                later.is_feasible &= len(alike) == len(related)
                later._counts[switch] = self._counts.get(switch, 0) + 1
            branches.append((option.branch, later))
        return branches

    def _copy(self) -> Self:
        twin = copy(self)
        twin._symbols, twin._counts = self._symbols.copy(), self._counts.copy()
        return twin

    def _apply(self, index: int) -> None:
        sink = self._table.sink
        task, writes = sink.tasks[index], self._table.of[index].writes
        names = sink.kernels.data_reads(task) + task.accumulates
        read = [self._symbol_of(part) for name in names for part in sink.layout.backing(name)]
        read += (self._symbols.get(channel.whole) for channel in task.channels)
        sources = _sources(read)
        for channel in task.signals if sources else ():
            self._symbols[channel.whole] = Symbol(channel, None, sources)
        if writes and (sources or task.is_opaque) and task.copy_source is None:
            self._counts[index] = self._counts.get(index, 0) + 1
        for operand in writes:
            size, symbol = _size(operand.placement), None
            made = index, self._counts.get(index), operand.name
            if task.copy_source is not None:
                symbol = read[0]
            elif task.is_opaque:
                symbol = Symbol(made, size, sources or frozenset([made]))
            elif sources:
                symbol = Symbol(made, size, sources)
            for segment in operand.segments:
                if symbol:
                    self._symbols[segment] = symbol
                else:
                    self._symbols.pop(segment, None)

    def _symbol_of(self, name: str) -> Symbol | None:
        sink = self._table.sink
        name = sink.layout.backing(name)[0]
        root, place = sink.layout.root[name], sink.layout.placements.get(name)
        size = _size(place)
        if (operand := self._table.operands.get(name)) is None:
            is_unknown = sink.tensors[root].unknown
            return Symbol((root, place), size, frozenset([root])) if is_unknown else None
        parts = tuple(map(self._symbols.get, operand.segments))
        if len(set(parts)) == 1 and (parts[0] is None or parts[0].size == size):
            return parts[0]
        return Symbol((place, parts), size, _sources(parts)) if parts else None

    def _can_hold(self, constraints: list[Constraint]) -> bool:
        """Whether some values take all these branches. Values near the constants are enough."""
        tasks = self._table.sink.tasks
        switches = [(constraint, tasks[constraint.switch]) for constraint in constraints]
        bounds = {0, *(n for c in constraints for n in c.operands if not isinstance(n, Variable))}
        bounds.update(branch for _, task in switches for branch in _distinct(task))
        variables = list(constraints[0].variables)
        for values in product(*(set(_near(bounds, variable.type)) for variable in variables)):
            given: dict[Variable | float, float] = dict(zip(variables, values, strict=True))
            if all(
                task.branch_for(*(given.get(operand, operand) for operand in c.operands))
                == c.branch
                for c, task in switches
            ):
                return True
        return False


def _distinct(switch: TaskInfo) -> list[int]:
    branches = switch.branches
    return sorted(map(branches.index, set(branches)))


def _size(placement: Placement | None) -> int | None:
    return placement.size if placement else None


def _fresh(name: str, size: int | None) -> Symbol:
    return Symbol(name, size, frozenset([name]))


def _sources(symbols: Iterable[Symbol | None]) -> frozenset[Hashable]:
    return frozenset().union(*(symbol.sources for symbol in symbols if symbol))


def _near(bounds: set[float], operand: ValueType) -> Iterator[float]:
    """The values of that type at and on each side of every bound."""
    kind = operand.dtype.kind
    if kind == "b":
        yield from (0, 1)
    elif kind in "iu":
        # A real chip's file may give an operand only as bytes.
        limits = np.iinfo(operand.dtype if operand.may_be_single else np.int64)
        around = (int(b) + step for b in bounds if np.isfinite(b) for step in (-1, 0, 1))
        yield from (min(max(value, limits.min), limits.max) for value in around)
    else:
        yield nan
        for bound in bounds:
            yield from (bound, np.nextafter(bound, -np.inf), np.nextafter(bound, np.inf))


class BranchPath(NamedTuple):
    picks: tuple[Choice, ...] = ()
    # How many of them, from the first, some real values are known to take.
    feasible: int = 0

    @property
    def is_feasible(self) -> bool:
        return self.feasible == len(self.picks)


class BranchPaths(NamedTuple):
    paths: list[BranchPath]
    # No branch was left out, though a path may stop in a loop.
    has_every_branch: bool = True
    # And every path was followed to its end.
    is_complete: bool = True


def branch_paths(context: CheckContext) -> BranchPaths:
    """The paths through the switches on unknown values, under seed 0."""
    sink = context.sink
    if not sink.has_unknowns or not any(task.branches for task in sink.tasks):
        return BranchPaths([BranchPath()])
    paths, have_ended = list[BranchPath](), True
    # Each with its condition, and the step of its last pick.
    pending = [(BranchPath(), PathCondition(context), 0)]
    for _ in range(4 * MOST_PATHS):
        if not pending or len(paths) >= MOST_PATHS:
            break
        path, condition, since = pending.pop()
        with Run(sink, context.inputs, choices=path.picks) as run:
            run.resume(max_steps=context.max_steps, progress=context.progress)
            waiting, branches = run.pending_branch, []
            if waiting:
                condition = condition.after(run.history.tasks[since:])
                branches = condition.branches(waiting.task, run.device)
                stream = sink.tasks[waiting.task].stream
                for branch, later in reversed(branches):
                    picks = (*path.picks, Choice(0, stream, 0, branch))
                    longer = BranchPath(picks, path.feasible + later.is_feasible)
                    pending.append((longer, later, run.position))
        if not branches:
            paths.append(path)
            have_ended &= waiting is None
    return BranchPaths(paths or [pending[-1][0]], not pending, have_ended and not pending)
