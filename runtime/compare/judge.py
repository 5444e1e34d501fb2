"""Compares each value with its counterpart, given what the values before it have shown."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from runtime.compare.reference_files import Entry
from runtime.compare.reference_names import Pairing
from runtime.compare.table import (
    FINEST,
    QUANTISED,
    Place,
    TensorRow,
    Tolerance,
    coarsest,
    compared,
    is_low,
    precision_of,
)
from runtime.graph.types import Array
from runtime.sink.sink import Sink

# The operators that a quantiser replaces, and those that it puts in their place.
QUANTISABLE = re.compile("MatMul|Gemm|Conv|Gather$|Attention|LSTM|GRU|EmbedLayerNorm")
_QUANTISED = re.compile("[qQ]uantize|QLinear|Integer|NBits|QAttention|QGemm")
# An error above this share of the tolerance may be what a later operator only magnifies.
_DOUBTFUL_SHARE = 0.25
MOST_SUSPECTS = 20
# In low precision errors add up: by this factor in one operator, and up to this norm error.
_MOST_GROWTH, _MOST_DRIFT = 5, 0.5


@dataclass(frozen=True, slots=True)
class Lineage:
    """What a value inherits from those that it is made of."""

    precision: str = FINEST
    # The nearest tasks behind it that no counterpart has cleared.
    suspects: tuple[int, ...] = ()
    # The largest norm error among the nearest values behind it that agree.
    drift: float = 0.0


class Judge:
    def __init__(
        self,
        sink: Sink,
        entries: Sequence[Entry],
        pairs: Pairing,
        tolerance: Tolerance,
        *,
        isolate: bool,
    ) -> None:
        self.pairs, self.isolate = pairs, isolate
        self.rows: list[TensorRow] = []
        # By the position of a row that differs: the other tasks that may be the cause.
        self.suspects: dict[int, list[int]] = {}
        self.has_drifted = False
        # The tensors whose latest value has a row.
        self.paired: set[str] = set()
        self.occurrences = Counter[str]()
        self._lineages: dict[str, Lineage] = {}
        alike = {
            entry
            for entry, name in pairs.tensors()
            if name in sink.tensors and sink.tensors[name].type.dtype.name == entry.dtype.name
        }
        # An array that has its own tensor's dtype says nothing about the other tensors.
        signs = {precision_of(entry.dtype): entry for entry in entries if entry not in alike}
        shown = coarsest(*signs)
        self._tolerance = replace(tolerance, precision=coarsest(tolerance.precision, shown))
        small = [e for e in entries if e.dtype.kind in "iu" and e.dtype.itemsize == 1]
        has_quantised_ops = any(_QUANTISED.search(task.op_type) for task in sink.tasks)
        self._are_both_quantised = has_quantised_ops and bool(small)
        named = {*pairs.named.values(), *pairs.written.values()}
        made = [e for e in small if e not in named and not e.dumped and "quant" in e.key.lower()]
        self._is_only_reference_quantised = bool(made) and not has_quantised_ops
        # The array that has loosened the default tolerances.
        self.sign: Entry | None = signs[shown] if is_low(shown) else None
        if self._is_only_reference_quantised:
            self.sign = made[0]

    def see(
        self,
        place: Place,
        value: Array | None,
        sources: Iterable[str] = (),
        writer: tuple[int, int] | None = None,
    ) -> Array | None:
        """Under isolation, gives what the tensor's readers should get in place of `value`."""
        tensor, occurrence = place.tensor, self.occurrences[place.tensor]
        self.occurrences[tensor] += 1
        self.paired.discard(tensor)
        lineage = self._lineages[tensor] = self._inherited(place, value, sources)
        if value is None:
            return None
        reference = self.pairs.array(tensor, occurrence, value.shape, writer)
        if reference is None:
            return None
        is_rounded = bool(_QUANTISED.search(place.op)) and value.itemsize == 1
        precision = coarsest(lineage.precision, self._tolerance.precision)
        tolerance = replace(self._tolerance, precision=precision, steps=int(is_rounded))
        row, share = compared(replace(place, occurrence=occurrence), value, reference, tolerance)
        if not row.agrees and share < inf and _is_drift(row, tolerance, lineage):
            row = replace(row, agrees=True)
            self.has_drifted = True
        if not row.agrees:
            self.suspects[len(self.rows)] = [t for t in lineage.suspects if t != place.task]
        self.rows.append(row)
        self.paired.add(tensor)
        if self.isolate and value.size == reference.size:
            self._lineages[tensor] = Lineage(precision_of(value.dtype))
            return _converted(reference, value)
        precision = QUANTISED if is_rounded and share else lineage.precision
        suspects = lineage.suspects if share > _DOUBTFUL_SHARE else ()
        self._lineages[tensor] = Lineage(precision, suspects, (row.norm_error or 0) * row.agrees)
        return None

    def _inherited(self, place: Place, value: Array | None, sources: Iterable[str]) -> Lineage:
        behind = [self._lineages[name] for name in sources if name in self._lineages]
        precisions = [lineage.precision for lineage in behind]
        if value is not None:
            precisions.append(precision_of(value.dtype))
        is_ours_rounded = _QUANTISED.search(place.op) and not self._are_both_quantised
        if is_ours_rounded or (self._is_only_reference_quantised and QUANTISABLE.search(place.op)):
            precisions.append(QUANTISED)
        own = () if place.task is None else (place.task,)
        suspects = dict.fromkeys([*own, *(task for each in behind for task in each.suspects)])
        drift = max((lineage.drift for lineage in behind), default=0.0)
        return Lineage(coarsest(*precisions), tuple(suspects)[: MOST_SUSPECTS + 1], drift)


def _is_drift(row: TensorRow, tolerance: Tolerance, lineage: Lineage) -> bool:
    """Whether the errors of its inputs account for it, under the default tolerances."""
    if not is_low(tolerance.precision) or tolerance.rtol is not None or tolerance.atol is not None:
        return False
    return 0 < (row.norm_error or 0) <= min(_MOST_GROWTH * lineage.drift, _MOST_DRIFT)


def _converted(reference: Array, like: Array) -> Array:
    """A finite number stays finite in float16, as it does in a converted model."""
    if like.dtype == np.float16 and reference.dtype.kind == "f":
        most = float(np.finfo(np.float16).max)
        reference = np.where(np.isinf(reference), reference, np.clip(reference, -most, most))
    with np.errstate(all="ignore"):
        return np.asarray(reference.astype(like.dtype, copy=False).reshape(like.shape), order="C")
