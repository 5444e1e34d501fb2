"""The table of operators that have a kernel of our own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TypeAlias

from runtime.graph.types import ValueType
from runtime.ops.kernel import ComputeDependentKernel, Kernel, OpCall

# Checks a call whose inputs are concrete, and makes its kernel. None leaves the call to the bridge.
Rule: TypeAlias = Callable[[OpCall], Kernel | ComputeDependentKernel | None]
PartialRule: TypeAlias = Callable[[OpCall], tuple[ValueType | None, ...]]

# Sets of NumPy's dtype kinds. A rule for ANY_KIND only moves elements, so it takes every dtype.
FLOATS = "f"
INTEGERS = "iu"
NUMBERS = "fiu"
BOOLS = "b"
ANY_KIND = "*"

DEFINE_IT = "To run an operator of your own, define it in Python with runtime.register_operator."


@dataclass(frozen=True, slots=True, eq=False)
class Operator:
    rule: Rule
    # The fewest and the most inputs, over all opsets; None sets no upper bound.
    inputs: tuple[int, int | None]
    # The inputs whose values, not only types, the rule needs.
    depends: tuple[int, ...]
    # What the first input may be. Naming kinds also refuses sequences, runs half-precision calls
    # in float32 and leaves exotic dtypes to the bridge. With None, the rule sees every call.
    kinds: str | None
    # For an operator that ONNX cannot infer: its output types, from inputs that are not concrete.
    partial: PartialRule | None
    # For an operator that ONNX does not define: the names of its attributes. None admits any.
    attrs: tuple[str, ...] | None


_OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str,
    inputs: int | tuple[int, int | None],
    depends: tuple[int, ...] = (),
    kinds: str | None = None,
    partial: PartialRule | None = None,
    attrs: tuple[str, ...] | None = (),
) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        arity = (inputs, inputs) if isinstance(inputs, int) else inputs
        entry = Operator(rule, arity, depends, kinds, partial, attrs)
        _OPERATORS.update(dict.fromkeys(names, entry))
        return rule

    return register


@cache
def operators() -> dict[str, Operator]:
    for package in ("runtime.ops.native", "runtime.ops.contrib"):
        for module in iter_modules(import_module(package).__path__):
            import_module(f"{package}.{module.name}")
    return _OPERATORS
