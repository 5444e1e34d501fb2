"""Operator overloading for rules that are formulas. They compute in float32 or wider."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np

from runtime.graph.types import DType
from runtime.ops.operands import FLOAT32, is_half
from runtime.readers.mindir.emitter import Call, Emitter, Rule, Tensor, dtype_of
from runtime.readers.mindir.wire import Declared


def widened(dtype: DType) -> DType:
    return FLOAT32 if is_half(dtype) else dtype


def in_float32(rule: Rule) -> Rule:
    """Makes a rule that assigns nothing see float32 in place of float16 and bfloat16."""

    def wide_type(declared: Declared) -> Declared:
        if isinstance(declared, tuple):
            return tuple(map(wide_type, declared))
        return declared and replace(declared, dtype=widened(declared.dtype))

    @wraps(rule)
    def wide_rule(emit: Emitter, call: Call) -> Any:
        inputs = tuple(widen(emit, operand) for operand in call.inputs)
        return rule(emit, replace(call, inputs=inputs, result=wide_type(call.result)))

    return wide_rule


def widen(emit: Emitter, operand: Any) -> Any:
    if not isinstance(operand, Tensor | np.ndarray) or not is_half(dtype_of(operand)):
        return operand
    declared = emit.tensor(operand).declared
    wide = declared and replace(declared, dtype=FLOAT32)
    return Tensor(emit.cast(operand, FLOAT32).name, wide)


def _operator(op: str, *, is_reflected: bool = False) -> Callable[["Term", Any], "Term"]:
    def apply(term: "Term", other: Any) -> "Term":
        return term.like(other).op(op, term) if is_reflected else term.op(op, other)

    return apply


@dataclass(frozen=True, slots=True)
class Term:
    """A tensor on which Python's operators add nodes. Other operands are cast to its dtype."""

    emit: Emitter
    tensor: Tensor
    dtype: DType

    @classmethod
    def of(cls, emit: Emitter, operand: Any, dtype: DType) -> "Term":
        return cls(emit, emit.cast(operand, dtype), dtype)

    def like(self, other: Any) -> "Term":
        return other if isinstance(other, Term) else Term.of(self.emit, other, self.dtype)

    def op(self, op: str, *others: Any, **attrs: Any) -> "Term":
        operands = (self.like(other).tensor for other in others)
        return replace(self, tensor=self.emit.op(op, self.tensor, *operands, **attrs))

    def is_positive(self) -> "Term":
        return self.op("Greater", 0)

    def where(self, then: Any, otherwise: Any) -> "Term":
        """For the result of a comparison, which keeps the `dtype` of what was compared."""
        return self.op("Where", then, otherwise)

    def sqrt(self) -> "Term":
        return self.op("Sqrt")

    __add__, __sub__, __mul__, __truediv__, __pow__ = map(
        _operator, ("Add", "Sub", "Mul", "Div", "Pow")
    )
    __rsub__ = _operator("Sub", is_reflected=True)
