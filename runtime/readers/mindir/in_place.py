"""Functionalization: turns the in-place writes and views of one function into pure operators.

A write to a tensor that is not a parameter makes a new value, which later reads get instead. A view
is made again whenever its base has changed, and a write through it is scattered into the base.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runtime.readers.mindir.emitter import RULES, Call, Emitter, Tensor
from runtime.readers.mindir.primitives.scatters import REDUCTIONS, positions_in, scattered
from runtime.readers.mindir.structured_values import Closure, Either

_SAME_NAME = (
    "AddExt ClampScalar ClampTensor Div DivMod DivMods Divs Exp Floor Log MaskedFillScalar Mul "
    "Muls ReLU RemainderTensorScalar RemainderTensorTensor SiLU Sigmoid Sign SubExt SubScalar Tanh"
)
# For each primitive that writes its first input, the one that gives the new value.
OUT_OF_PLACE = {
    **{f"Inplace{op}": op for op in _SAME_NAME.split()},
    **{f"ScatterNd{how}": f"TensorScatter{how}" for how in REDUCTIONS},
    **{f"Scatter{how}": f"Scatter{how}" for how in REDUCTIONS},
    **dict.fromkeys(
        ("Assign", "InplaceCopy", "InplaceFillScalar", "InplaceFillTensor"), "InplaceCopy"
    ),
    "AssignAdd": "Add",
    "AssignSub": "Sub",
    "IndexAdd": "IndexAdd",
    "InplaceAddsExt": "AddExt",
    "InplaceElu": "Elu",
    "InplaceFloorDivide": "FloorDiv",
    "InplaceFloorDivides": "FloorDiv",
    "InplaceMaskedFillTensor": "MaskedFill",
    "InplaceZero": "ZerosLike",
}


def is_view(op: str) -> bool:
    return op.endswith("View") or op == "Contiguous"


@dataclass(slots=True)
class _View:
    # Its first input is the base as it was when `value` was made.
    call: Call
    # Which of the primitive's results it is, if there are several.
    item: int | None
    value: Tensor
    parameter_writes: int

    def picked(self, result: Any) -> Any:
        return result if self.item is None else result[self.item]


class Versions:
    """The latest value of each tensor. `apply` adds a primitive's nodes and gives its result."""

    def __init__(self, emit: Emitter, apply: Callable[[Call], Any]) -> None:
        self._emit, self._apply = emit, apply
        self._first: dict[Hashable, Hashable] = {}
        self._latest: dict[Hashable, Tensor] = {}
        self._views: dict[Hashable, _View] = {}
        # How many nodes so far may have written a parameter.
        self.parameter_writes = 0

    def current(self, value: Any) -> Any:
        """`value` as a read gets it now."""
        if not self._latest and not self._views:
            return value
        if isinstance(value, tuple):
            return tuple(map(self.current, value))
        if isinstance(value, Closure):
            return replace(value, bound=self.current(value.bound))
        if isinstance(value, Either):
            return Either(value.condition, *self.current((value.if_true, value.if_false)))
        if not isinstance(value, Tensor | np.ndarray):
            return value
        if view := self._views.get(self._key(value)):
            return self._refreshed(view)
        return self._latest.get(self._key(value), value)

    def is_view(self, value: Any) -> bool:
        return self._key(value) in self._views

    def is_written(self, value: Any) -> bool:
        return self.storage(value) in self._latest

    def storage(self, value: Any) -> Hashable:
        """What all versions of a tensor, and all views of them, have in common."""
        while view := self._views.get(self._key(value)):
            value = view.call.inputs[0]
        return self._key(value)

    def add_views(self, call: Call, result: Any) -> None:
        for item, value in enumerate(result) if isinstance(result, tuple) else [(None, result)]:
            self._views[value.name] = _View(call, item, value, self.parameter_writes)

    def write(self, target: Any, value: Tensor) -> None:
        if self.is_view(target):
            base, positions = self._positions(target)
            self.write(base, scattered(self._emit, base, positions, value))
        elif isinstance(target, Tensor) and target.is_parameter:
            self._emit.assign("Assign", target, value)
            self.parameter_writes += 1
        else:
            self.rebind(target, value)

    def rebind(self, old: Any, new: Tensor) -> None:
        first = self._first[new.name] = self._key(old)
        self._latest[first] = new

    def _key(self, value: Any) -> Hashable:
        name = value.name if isinstance(value, Tensor) else id(value)
        return self._first.get(name, name)

    def _refreshed(self, view: _View) -> Tensor:
        seen, *options = view.call.inputs
        base = self.current(seen)
        may_be_assigned = isinstance(base, Tensor) and base.is_parameter
        if base is not seen or (may_be_assigned and view.parameter_writes < self.parameter_writes):
            view.call = replace(view.call, inputs=(base, *options))
            view.value = view.picked(self._apply(view.call))
            view.parameter_writes = self.parameter_writes
            self._views[view.value.name] = view
        return view.value

    def _positions(self, value: Any) -> tuple[Any, Tensor]:
        """The tensor that owns `value`'s elements, and the flat position there of each."""
        view = self._views.get(self._key(value))
        if view is None:
            base = self.current(value)
            return base, positions_in(self._emit, base)
        base, positions = self._positions(view.call.inputs[0])
        # Rules take the rank from the declared type, and no view depends on the dtype.
        source = Tensor(positions.name, self._emit.tensor(view.call.inputs[0]).declared)
        call = replace(view.call, inputs=(source, *view.call.inputs[1:]))
        return base, view.picked(RULES[call.op](self._emit, call))
