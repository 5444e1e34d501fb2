"""The table of operators that have a kernel of our own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TypeAlias

from runtime.ops.kernel import ComputeDependentKernel, Kernel, OpCall

# Checks a call whose inputs are concrete, and makes its kernel. None leaves the call to the bridge.
Rule: TypeAlias = Callable[[OpCall], Kernel | ComputeDependentKernel | None]


@dataclass(frozen=True, slots=True)
class Operator:
    rule: Rule
    # The fewest and the most inputs, over all opsets; None sets no upper bound.
    inputs: tuple[int, int | None]
    # The inputs whose values, not only types, the rule needs.
    depends: tuple[int, ...]


_OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str, inputs: int | tuple[int, int | None], depends: tuple[int, ...] = ()
) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        arity = (inputs, inputs) if isinstance(inputs, int) else inputs
        _OPERATORS.update(dict.fromkeys(names, Operator(rule, arity, depends)))
        return rule

    return register


@cache
def operators() -> dict[str, Operator]:
    package = import_module("runtime.ops.native")
    for module in iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    return _OPERATORS
