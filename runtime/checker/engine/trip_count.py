"""How many more passes a loop makes, worked out from its counters without running it.

One pass is recorded as expressions over the scalars that it carries. Each of those is guessed to go
on by a fixed increment, and the real kernels then check thousands of passes of that guess at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import TypeAlias, cast

import numpy as np

from runtime.checker.engine.accesses import Operand
from runtime.checker.engine.context import CheckContext
from runtime.device.history import History
from runtime.device.model import RuntimeModel
from runtime.device.snapshots import digest
from runtime.errors import OperandError
from runtime.graph.op_traits import ELEMENTWISE_OPS
from runtime.graph.types import Array
from runtime.ops import dispatch
from runtime.sink.info import COMPARISONS, KernelTaskInfo, StreamSwitchTaskInfo, TaskInfo

_FIRST_BATCH, _MOST_ELEMENTS, _LARGEST_BATCH = 64, 2**21, 2**16
# A float's increment changes with each power of two, and the guess is then made again.
_MOST_GUESSES = 64


@dataclass(frozen=True, slots=True, eq=False)
class _Scalar:
    """A value that may change from pass to pass: a task's result, or else one that is carried."""

    name: str
    task: TaskInfo | None = None
    operands: "tuple[_Term, ...]" = ()


# An array is the same in every pass.
_Term: TypeAlias = _Scalar | Array


class _UnpredictableError(Exception):
    """A switch depends on more than elementwise arithmetic on scalars."""


def trip_count(
    context: CheckContext, model: RuntimeModel, tasks: Sequence[int], most: int
) -> float:
    """How often at least the steps `tasks` will repeat, counting up to `most`; inf if for ever.

    They must bring the streams and channels back to where they are. The model is moved on.
    """
    try:
        return _Pass(context, model, tasks).repeats(most)
    except (_UnpredictableError, OperandError):
        return 0


class _Pass:
    def __init__(self, context: CheckContext, model: RuntimeModel, tasks: Sequence[int]) -> None:
        self._sink, self._table, self._device = context.sink, context.table, model.state
        changed = (operand for task in set(tasks) for operand in self._table.of[task].changes)
        # The segments that the pass writes, but has not yet.
        self._carried = {segment for operand in changed for segment in operand.segments}
        # The segments that it has written with what may change; None where that is no scalar.
        self._varying: dict[int, _Scalar | None] = {}
        # The scalars that it carries, with their values before it.
        self._first: dict[_Scalar, Array] = {}
        self._results: list[_Scalar] = []
        self._switches: list[_Scalar] = []
        before, log = digest(model.state_keys(["control"])), History()
        for index in tasks:
            lane = self._sink.lanes[index]
            if self._device.cursors[lane] != index:
                raise _UnpredictableError
            self._record(index)
            model.advance(1, log, lane=lane)
        if len(log) < len(tasks) or digest(model.state_keys(["control"])) != before:
            raise _UnpredictableError
        # For each carried scalar that a switch depends on: what the next pass gets for it.
        self._next: dict[_Scalar, _Term] = {}
        self._keep_slice()

    def repeats(self, most: int) -> float:
        """Each batch of passes counts up to the first whose results differ from the guess."""
        starts = {scalar: self._first[scalar] for scalar in self._next}
        branches, following = self._evaluate(starts, 1)
        largest = min(_LARGEST_BATCH, _MOST_ELEMENTS // (1 + len(self._results)) + 2)
        passes, size, guesses = 0, _FIRST_BATCH, 0
        # Brent's method, for counters that come round to values that they have had.
        earlier, earlier_passes = starts, 0
        while passes < most and guesses < _MOST_GUESSES:
            guess = {s: _progression(starts[s], following[s], size + 1) for s in starts}
            taken, results = self._evaluate({s: guess[s][:-1] for s in starts}, size)
            is_right = _are_equal(results, {s: guess[s][1:] for s in starts}, size)
            right = size if is_right.all() else int(is_right.argmin()) + 1
            if (turns := (taken[:, :right] != branches).any(axis=0)).any():
                return passes + int(turns.argmax())
            if _are_equal(results, earlier, size)[:right].any():
                return inf
            starts = {s: results[s][right - 1 : right] for s in starts}
            following = self._evaluate(starts, 1)[1]
            passes, guesses = passes + right, guesses + (right < size)
            size = min(2 * right + _FIRST_BATCH, largest)
            if passes > 2 * earlier_passes:
                earlier, earlier_passes = starts, passes
        return passes

    def _record(self, index: int) -> None:
        task, accesses = self._sink.tasks[index], self._table.of[index]
        operands = accesses.reads + accesses.accumulates
        touched = {segment for operand in operands for segment in operand.segments}
        is_random = index in self._device.draws
        is_fixed = self._carried.isdisjoint(touched) and self._varying.keys().isdisjoint(touched)
        is_fixed &= not (is_random or task.channels)
        result = None
        if not is_fixed and not is_random and self._is_scalar_task(index):
            terms = [self._term(name) for name in task.reads]
            if all(term is not None for term in terms):
                name = (*task.writes, "")[0]
                result = _Scalar(name, task, cast(tuple[_Term, ...], tuple(terms)))
                (self._switches if task.branches else self._results).append(result)
        if task.branches and not is_fixed and result is None:
            raise _UnpredictableError
        for operand in accesses.changes:
            self._write(operand, result)
            if is_fixed:
                for segment in operand.segments:
                    del self._varying[segment]

    def _write(self, operand: Operand, scalar: _Scalar | None) -> None:
        self._carried.difference_update(operand.segments)
        self._varying |= dict.fromkeys(operand.segments, scalar)

    def _is_scalar_task(self, index: int) -> bool:
        sink, task = self._sink, self._sink.tasks[index]
        types = [sink.tensors[name].type for name in task.reads + task.writes]
        if task.scratch or task.frees or not all(t.is_static and t.size == 1 for t in types):
            return False
        if isinstance(task, KernelTaskInfo):
            is_plain = all(task.inputs) and len(task.outputs) == 1 and not task.atomic
            return is_plain and task.op in ELEMENTWISE_OPS and not task.opaque
        return bool(task.branches) or (task.copy_source is not None and len({*types}) == 1)

    def _term(self, name: str) -> _Term | None:
        """What a read of a scalar gives at this point of the pass, if that can be said."""
        if name not in self._sink.layout.placements or self._device.is_unknown(name):
            return None
        value = np.array(self._device.value(name)).reshape(1)
        if (operand := self._table.operands.get(name)) is None:
            return value
        if self._carried.issuperset(operand.segments):
            self._write(operand, scalar := _Scalar(name))
            self._first[scalar] = value
        if self._varying.keys().isdisjoint(operand.segments):
            return value if self._carried.isdisjoint(operand.segments) else None
        found, *others = set(map(self._varying.get, operand.segments))
        if found is None or others or self._table.operands[found.name].segments != operand.segments:
            return None
        return found if self._sink.tensors[found.name].type.dtype == value.dtype else None

    def _keep_slice(self) -> None:
        """Drops the results that no switch depends on."""
        needed, pending = set[_Scalar](), list[_Term](self._switches)
        while pending:
            if isinstance(scalar := pending.pop(), _Scalar) and scalar not in needed:
                needed.add(scalar)
                pending += scalar.operands
                if scalar.task is None:
                    if (term := self._term(scalar.name)) is None:
                        raise _UnpredictableError
                    self._next[scalar] = term
                    pending.append(term)
        self._results = [result for result in self._results if result in needed]

    def _evaluate(
        self, carried: dict[_Scalar, Array], size: int
    ) -> tuple[Array, dict[_Scalar, Array]]:
        """For `size` passes: the branch of each switch, and what each pass leaves to the next."""
        values = dict(carried)

        def column(term: _Term) -> Array:
            return values[term] if isinstance(term, _Scalar) else term

        for result in self._results:
            inputs = list(map(column, result.operands))
            if isinstance(result.task, KernelTaskInfo):
                inputs = self._outputs(result.task, inputs)
            values[result] = inputs[0]
        taken = np.zeros((len(self._switches), size), np.int32)
        for row, switch in zip(taken, self._switches, strict=True):
            row[:] = _branches(cast(TaskInfo, switch.task), *map(column, switch.operands))
        return taken, {s: np.broadcast_to(column(term), size) for s, term in self._next.items()}

    def _outputs(self, task: KernelTaskInfo, inputs: list[Array]) -> list[Array]:
        call = replace(self._sink.kernels.call(task), values=())
        try:
            return cast(list[Array], dispatch.evaluate(call, inputs))
        except Exception as error:  # A guess has values that the loop may never come to.
            raise _UnpredictableError from error


def _branches(switch: TaskInfo, *operands: Array) -> Array:
    if isinstance(switch, StreamSwitchTaskInfo):
        # Python compares an integer with a float exactly, and NumPy does not.
        if len({operand.dtype for operand in operands}) > 1:
            operands = tuple(operand.astype(object) for operand in operands)
        return cast(Array, COMPARISONS[switch.cond](*operands))
    index, last = operands[0].astype(np.int64), len(switch.branches) - 1
    return np.where((index >= 0) & (index < last), index, last)


def _progression(first: Array, second: Array, size: int) -> Array:
    if first.dtype.kind == "b":
        return np.resize(np.concatenate([first, second]), size)
    with np.errstate(all="ignore"):
        steps = np.concatenate([first, np.repeat(second - first, size - 1)])
        return np.add.accumulate(steps, dtype=first.dtype)


def _are_equal(one: dict[_Scalar, Array], other: dict[_Scalar, Array], size: int) -> Array:
    """By pass: whether all the scalars have the same bits."""
    equal = np.ones(size, bool)
    for scalar, values in one.items():
        bits = f"u{values.itemsize}" if values.itemsize <= 8 else values.dtype
        equal &= values.view(bits) == other[scalar].view(bits)
    return equal
