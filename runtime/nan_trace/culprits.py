"""The elements of a step's operands that made one element of its results NaN, or infinite.

Elementwise operators pair elements by broadcasting. Any other operator is computed again with all
but some of its bad elements replaced by ones, so no rule is needed for what it masks or mixes.
"""

from bisect import bisect_left
from cmath import isinf, isnan
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import tee
from typing import Any, TypeAlias, cast

import numpy as np

from runtime.errors import OperandError
from runtime.graph.op_traits import ELEMENTWISE_OPS
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value
from runtime.nan_trace.elements import broadcast_element, element_at, flat, shaped_like
from runtime.nan_trace.steps import Evaluate, Operand, Step
from runtime.run.statistics import is_finite, is_inexact

# An operand's position, and one of its elements.
Culprit: TypeAlias = tuple[int, int]

_PAIRED_OPS = ELEMENTWISE_OPS - {"BitCast", "DequantizeLinear", "QuantizeLinear"}
_ONLY_OPERAND = {"Assign": 1, "CastLike": 0, "Dropout": 0, "Expand": 0, "Trilu": 0}
_MOST_REMEMBERED, _MOST_REMEMBERED_BYTES = 1024, 2**16


def is_bad(number: Any, nan: bool) -> bool:
    return isnan(complex(number)) if nan else isinf(complex(number))


def paired_elements(step: Step, slot: int, element: int) -> list[Culprit] | None:
    """All the elements that this one is made from, if that follows from their positions."""
    if step.evaluate is None:
        return [(slot, element)]
    values = cast(list[Array], [operand and operand.value for operand in step.operands])
    if step.op == "ScanAppend":
        earlier = values[0].size
        return [(0, element) if element < earlier else (1, element - earlier)]
    if step.op not in _PAIRED_OPS or "axis" in step.attrs:
        return None
    result = cast(Array, step.results[slot])
    pairs = [
        (position, broadcast_element(value, result, element))
        for position, value in enumerate(values)
        if value is not None and _ONLY_OPERAND.get(step.op, position) == position
    ]
    if step.op == "Where":
        return [pairs[0], pairs[1 if values[0].flat[pairs[0][1]] else 2]]
    return pairs


class Culprits:
    """`work` counts the evaluations, a large one as several."""

    def __init__(self) -> None:
        self.work = 0
        # In a loop, an operator meets the same NaNs again and again.
        self._known: dict[object, list[Iterator[Culprit]]] = {}

    def of(
        self, step: Step, slot: int, element: int, nan: bool
    ) -> tuple[list[tuple[Operand, int]], list[Iterator[tuple[Operand, int]]]]:
        """The first culprit in each operand, and searches for the others."""
        operands = cast(Sequence[Operand], step.operands)
        found, searches = [], list[Iterator[tuple[Operand, int]]]()
        if (pairs := paired_elements(step, slot, element)) is not None:
            made = element_at(cast(Value, step.results[slot]), element)
            # An infinity of the other sign lost the comparison.
            picks = not nan and step.op in ("Clip", "Max", "Min")
            for position, at in pairs:
                number = element_at(operands[position].value, at)
                if is_bad(number, nan) and not (picks and number != made):
                    found.append((operands[position], at))
        else:
            for search in self._searches(step, slot, element, nan):
                rest = ((operands[position], at) for position, at in search)
                found.append(next(rest))
                searches.append(rest)
        if step.sums and (held := step.sums[slot]) and is_bad(element_at(held.value, element), nan):
            found.append((held, element))
        if step.workspaces and not found:
            for space in step.workspaces:
                spoilt = np.flatnonzero((np.isnan if nan else np.isinf)(flat(space.value)))
                found += ((space, int(at)) for at in spoilt[:1])
        return found, searches

    def _searches(self, step: Step, slot: int, element: int, nan: bool) -> list[Iterator[Culprit]]:
        values = [operand and operand.value for operand in step.operands]
        trial = _Trial(self, cast(Evaluate, step.evaluate), values, slot, element, nan)
        arrays = [value for value in values if isinstance(value, np.ndarray)]
        has_sequence = any(isinstance(value, TensorSequence) for value in values)
        if has_sequence or sum(array.nbytes for array in arrays) > _MOST_REMEMBERED_BYTES:
            return trial.searches()
        contents = ((array.shape, array.dtype, array.tobytes()) for array in arrays)
        key = step.name, step.op, step.rank, id(step.attrs), slot, element, nan, *contents
        if key not in self._known:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            self._known[key] = [tee(search, 1)[0] for search in trial.searches()]
        return list(map(copy, self._known[key]))


class _Trial:
    """Finds out which bad elements of the operands suffice to spoil one element of a result."""

    def __init__(
        self,
        counter: Culprits,
        evaluate: Evaluate,
        values: list[Value | None],
        slot: int,
        element: int,
        nan: bool,
    ) -> None:
        self._counter, self._evaluate, self._values = counter, evaluate, values
        self._slot, self._element, self._nan = slot, element, nan

    def searches(self) -> list[Iterator[Culprit]]:
        """Each yields at least one culprit."""
        given = {p: flat(value) for p, value in enumerate(self._values) if value is not None}
        floats = {p: elements for p, elements in given.items() if is_inexact(elements.dtype)}
        self._given = {p: elements for p, elements in floats.items() if not is_finite(elements)}
        test = np.isnan if self._nan else np.isinf
        bad = {p: np.flatnonzero(test(elements)) for p, elements in self._given.items()}
        suspects = [np.stack([np.full_like(at, p), at], 1) for p, at in bad.items() if at.size]
        if not suspects:
            return []
        self._cost = 1 + sum(elements.nbytes for elements in given.values()) // 2**17
        self._healed = {
            p: np.where(np.isfinite(elements), elements, np.ones((), elements.dtype))
            for p, elements in self._given.items()
        }
        if self._spoils(suspects[0][:0]):
            # It makes one of its own too, as by an overflow, which would hide those that it got.
            self._healed = {p: np.ones_like(elements) for p, elements in floats.items()}
            if self._spoils(suspects[0][:0]):
                return []
        groups = list(filter(self._spoils, suspects))
        if not groups and len(suspects) > 1:
            groups = list(filter(self._spoils, [np.concatenate(suspects)]))
        return list(map(self._search, groups))

    def _search(self, suspects: Array) -> Iterator[Culprit]:
        """The last of the fewest leading suspects that spoil the element is a culprit."""
        while True:
            counts = range(1, len(suspects))
            place = bisect_left(counts, True, key=lambda count: self._spoils(suspects[:count]))
            yield int(suspects[place, 0]), int(suspects[place, 1])
            suspects = np.delete(suspects, place, 0)
            if not len(suspects) or not self._spoils(suspects):
                return

    def _spoils(self, kept: Array) -> bool:
        self._counter.work += self._cost
        values = list(self._values)
        for position, healed in self._healed.items():
            if (at := kept[kept[:, 0] == position, 1]).size:
                healed = healed.copy()
                healed[at] = self._given[position][at]
            values[position] = shaped_like(cast(Value, values[position]), healed)
        try:
            with np.errstate(all="ignore"):
                number = flat(cast(Value, self._evaluate(values)[self._slot]))[self._element]
        except (OperandError, IndexError):  # With other values, the result has another size.
            return False
        return is_bad(number, True) or (not self._nan and is_bad(number, False))
