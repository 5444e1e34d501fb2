"""Path conditions: what the branches taken so far assume about unknown values.

Two switches on one unknown value must agree. Otherwise a record and a wait that depend on the same
flag would look like a hang.
"""

from collections.abc import Hashable, Iterable, Iterator
from copy import copy
from itertools import product
from math import nan
from typing import NamedTuple, Self, TypeAlias, cast

import numpy as np

from runtime.checker.engine.accesses import Operand
from runtime.checker.engine.context import CheckContext
from runtime.device.state import DeviceState
from runtime.graph.types import ValueType
from runtime.sink.channels import Channel
from runtime.sink.info import TaskInfo
from runtime.sink.layout import Placement

# A loop on an unknown value could go round any number of times.
MOST_FORKS_OF_A_SWITCH = 3
# The ids of a value that is pieced together from several, and of a clean's zeros.
_MIXED, _ZEROS = object(), object()


class Symbol(NamedTuple):
    """An unknown value. Two that are equal hold the same bytes."""

    id: Hashable
    # The inputs and the results of opaque kernels that it was computed from.
    sources: frozenset[Hashable]
    # The byte of that value at which this part of it begins.
    offset: int = 0

    def shifted(self, by: int) -> "Symbol":
        return self._replace(offset=self.offset + by) if self.id not in (_MIXED, _ZEROS) else self


class Variable(NamedTuple):
    """A symbol as a switch reads it."""

    symbol: Symbol
    type: ValueType


Variables: TypeAlias = frozenset[Variable]


class Constraint(NamedTuple):
    """With these operands, the switch took this branch."""

    switch: int
    operands: tuple[Variable | float, ...]
    branch: int

    @property
    def variables(self) -> Variables:
        return frozenset(operand for operand in self.operands if isinstance(operand, Variable))


class PathCondition:
    """Immutable. It follows unknown values through the tasks that switches depend on."""

    def __init__(self, context: CheckContext) -> None:
        sink, self._table = context.sink, context.table
        self._followed = context.control_slice.tasks if sink.has_unknowns else set()
        # By the variables that they are about.
        self._constraints: dict[Variables, tuple[Constraint, ...]] = {}
        # While it is feasible: for each source, the only variables that constraints are about.
        self._tested: dict[Hashable, Variables] = {}
        # False once switches read different functions of one unknown, or a partly known value.
        self.is_feasible = True
        # By the channel that carries it, or by segment with its offset counted from address 0.
        self._symbols: dict[int | Channel, Symbol] = {}
        # By task: how often it has made a symbol, or has had several branches open.
        self._counts: dict[int, int] = {}
        unknown = (name for name, tensor in sink.tensors.items() if tensor.unknown)
        for operand in self._table.operands_of(unknown if self._followed else ()):
            self._write(operand, _fresh(operand.name))

    @property
    def constraints(self) -> frozenset[Constraint]:
        return frozenset().union(*self._constraints.values())

    def key(self) -> Hashable:
        if not self._followed:
            return None
        state = frozenset(self._symbols.items()), frozenset(self._counts.items())
        return *state, self.constraints, self.is_feasible

    def after(self, tasks: Iterable[int]) -> Self:
        followed = [
            t for t in tasks if t in self._followed and not self._table.sink.tasks[t].branches
        ]
        later = self._copy() if followed else self
        for task in followed:
            later._apply(task)
        return later

    def branches(self, switch: int, device: DeviceState) -> list[tuple[int, Self]]:
        """The feasible branches of a switch on an unknown value; none if it forked too often."""
        task = device.sink.tasks[switch]
        operands = tuple(
            self._operand(name, place, device) for place, name in enumerate(task.reads)
        )
        options = [Constraint(switch, operands, branch) for branch in _distinct(task)]
        variables = options[0].variables
        is_exact = all(variable.symbol.id is not _MIXED for variable in variables)
        alike = self._constraints.get(variables, ()) if is_exact else ()
        options = [option for option in options if self._can_hold([option, *alike])]
        if len(options) < 2:
            return [(option.branch, self) for option in options]
        if (forks := self._counts.get(switch, 0)) >= MOST_FORKS_OF_A_SWITCH:
            return []
        forked = copy(self)
        forked._counts = self._counts | {switch: forks + 1}
        sources = _sources(variable.symbol for variable in variables) if self.is_feasible else ()
        forked.is_feasible &= is_exact and all(
            self._tested.get(source, variables) == variables for source in sources
        )
        forked._tested = self._tested | dict.fromkeys(sources, variables)
        return [(option.branch, forked._assuming(option)) for option in options]

    def _assuming(self, constraint: Constraint) -> Self:
        later, variables = copy(self), constraint.variables
        earlier = self._constraints.get(variables, ())
        later._constraints = self._constraints | {variables: (*earlier, constraint)}
        return later

    def _operand(self, name: str, place: int, device: DeviceState) -> Variable | float:
        if not device.is_unknown(name):
            return cast(float, device.number(name))
        symbol = self._symbol_of(name) or Symbol(_MIXED, frozenset())
        if symbol.id is _MIXED:
            # Two such values need not be equal.
            symbol = symbol._replace(offset=place)
        # A sink with no values does not keep even a clean's zeros.
        return 0 if symbol.id is _ZEROS else Variable(symbol, device.sink.tensors[name].type)

    def _copy(self) -> Self:
        twin = copy(self)
        twin._symbols, twin._counts = self._symbols.copy(), self._counts.copy()
        return twin

    def _apply(self, index: int) -> None:
        sink = self._table.sink
        task, writes = sink.tasks[index], self._table.of[index].writes
        names = sink.data_reads(task) + task.accumulates
        read = [self._symbol_of(part) for name in names for part in sink.layout.backing(name)]
        read += (self._symbols.get(channel.whole) for channel in task.channels)
        sources = _sources(read)
        for channel in task.signals if sources else ():
            self._symbols[channel.whole] = Symbol(channel, sources)
        if writes and (sources or task.is_opaque) and task.copy_source is None:
            self._counts[index] = self._counts.get(index, 0) + 1
        for operand in writes:
            made, symbol = (index, self._counts.get(index), operand.name), None
            if task.copy_source is not None:
                symbol = read[0]
            elif self._table.of[index].is_clean:
                symbol = Symbol(_ZEROS, frozenset())
            elif sources or task.is_opaque:
                symbol = Symbol(made, sources or frozenset([made]))
            self._write(operand, symbol)

    def _write(self, operand: Operand, symbol: Symbol | None) -> None:
        for segment in operand.segments:
            if symbol:
                self._symbols[segment] = symbol.shifted(-_start(operand.placement))
            else:
                self._symbols.pop(segment, None)

    def _symbol_of(self, name: str) -> Symbol | None:
        sink = self._table.sink
        name = sink.layout.backing(name)[0]
        root, start = sink.layout.root[name], _start(sink.layout.placements.get(name))
        if (operand := self._table.operands.get(name)) is None:
            return _fresh(root).shifted(start) if sink.tensors[root].unknown else None
        parts = set(map(self._symbols.get, operand.segments))
        if len(parts) > 1:
            return Symbol(_MIXED, _sources(parts))
        return next((part.shifted(start) for part in parts if part), None)

    def _can_hold(self, constraints: list[Constraint]) -> bool:
        """Whether some values take all these branches. Values near the constants are enough."""
        tasks = self._table.sink.tasks
        switches = [(constraint, tasks[constraint.switch]) for constraint in constraints]
        # Those of the first constraint come first, since it is the new one.
        numbers = [n for c in constraints for n in c.operands if not isinstance(n, Variable)]
        bounds = [*numbers, *range(max(len(task.branches) for _, task in switches))]
        variables = list(constraints[0].variables)
        for values in product(*(dict.fromkeys(_near(bounds, v.type)) for v in variables)):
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


def _start(placement: Placement | None) -> int:
    return placement.offset if placement else 0


def _fresh(name: str) -> Symbol:
    return Symbol(name, frozenset([name]))


def _sources(symbols: Iterable[Symbol | None]) -> frozenset[Hashable]:
    return frozenset().union(*(symbol.sources for symbol in symbols if symbol))


def _near(bounds: list[float], operand: ValueType) -> Iterator[float]:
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
        with np.errstate(all="ignore"):
            nearest = np.array(bounds, float).astype(operand.dtype)
            sides = [np.nextafter(nearest, operand.dtype.type(end)) for end in (-np.inf, np.inf)]
        yield from np.concatenate([nearest, *sides]).tolist()
