"""The table of translation rules for primitives, and the node builder that the rules use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from runtime.errors import OperandError
from runtime.graph.model import Node
from runtime.graph.names import Names
from runtime.graph.types import Array, DType, ValueType
from runtime.ops.onnx_types import elem_type_of
from runtime.readers.mindir.wire import Declared, scalar_dtype


@dataclass(frozen=True, slots=True)
class Tensor:
    """A value at run time. Only those that MindIR names have a `declared` type."""

    name: str
    declared: ValueType | None = None
    # A parameter, which is passed by reference and may be assigned.
    is_parameter: bool = False


@dataclass(frozen=True, slots=True)
class Unavailable:
    """A result of a primitive that has no defined value, which a graph may only pass along."""


@dataclass(slots=True)
class Emitter:
    """Adds nodes to one graph. An operand is a `Tensor`, a constant, or a tuple of numbers."""

    names: Names
    values: dict[str, Array]
    nodes: list[Node] = field(default_factory=list)
    scope: str = ""

    def op(self, op: str, /, *operands: Any, **attrs: Any) -> Tensor:
        return self.multi(op, 1, *operands, **attrs)[0]

    def multi(self, op: str, count: int, /, *operands: Any, **attrs: Any) -> tuple[Tensor, ...]:
        inputs = tuple("" if operand is None else self.tensor(operand).name for operand in operands)
        outputs = tuple(self.names.fresh(f"{self.scope}:{op}") for _ in range(count))
        self.nodes.append(
            Node(op=op, inputs=inputs, outputs=outputs, name=f"{self.scope}/{op}", attrs=attrs)
        )
        return tuple(map(Tensor, outputs))

    def tensor(self, operand: Any) -> Tensor:
        if isinstance(operand, Tensor):
            return operand
        is_list = isinstance(operand, tuple | list)
        if is_list and any(isinstance(item, Tensor | np.ndarray) for item in operand):
            items = (self.op("Reshape", self.cast(item, np.int64), (1,)) for item in operand)
            return self.op("Concat", *items, axis=0)
        value = np.empty(0, np.int64) if is_list and not operand else np.asarray(operand)
        if value.dtype.kind in "OU":
            is_undefined = operand == Unavailable()
            what = "a result that has no defined value" if is_undefined else repr(operand)
            raise OperandError(f"it takes {what} as a tensor", "Export the model without that use.")
        if not isinstance(operand, np.ndarray | np.generic):
            value = value.astype(scalar_dtype(value.dtype.kind))
        name = self.names.fresh(f"{self.scope}:constant")
        self.values[name] = value
        return Tensor(name, ValueType.of(value))

    def cast(self, operand: Any, dtype: Any) -> Tensor:
        if isinstance(operand, int | float | np.ndarray):
            return self.tensor(np.asarray(operand).astype(dtype))
        tensor = self.tensor(operand)
        if tensor.declared and tensor.declared.dtype == dtype:
            return tensor
        return self.op("Cast", tensor, to=elem_type_of(np.dtype(dtype)))

    def assign(self, op: str, parameter: Any, value: Any) -> Tensor:
        target = self.tensor(parameter)
        shaped = self.op("Expand", self.cast(value, dtype_of(target)), self.op("Shape", target))
        self.multi(op, 0, target, shaped)
        return target


def dtype_of(operand: Any) -> DType:
    if isinstance(operand, Tensor) and operand.declared:
        return operand.declared.dtype
    array = np.asarray(operand)
    return array.dtype if isinstance(operand, np.ndarray) else scalar_dtype(array.dtype.kind)


def shape_of(operand: Any) -> tuple[Any, ...]:
    if not isinstance(operand, Tensor):
        return tuple(np.shape(operand))
    shape = operand.declared.shape if operand.declared else None
    if shape is None:
        raise OperandError("the rank of an input is unknown", "Export it with a fixed rank.")
    return shape


@dataclass(frozen=True, slots=True)
class Call:
    """One call of a primitive, with the result type that the file declares."""

    op: str
    inputs: tuple[Any, ...]
    attrs: Mapping[str, Any]
    result: Declared

    @property
    def type(self) -> ValueType:
        """That of the result, or of its first item."""
        first = self.result[0] if isinstance(self.result, tuple) and self.result else self.result
        if not isinstance(first, ValueType):
            raise OperandError("the file does not give its type", "Export the model again.")
        return first

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    def operand(self, position: int, name: str, default: Any = None) -> Any:
        """The input at `position`, or the attribute `name`, which older MindSpore uses."""
        given = self.inputs[position] if position < len(self.inputs) else self.attrs.get(name)
        return default if given is None else given

    def option(self, position: int, name: str, default: Any = None) -> Any:
        """An operand that has to be a constant."""
        given = self.operand(position, name, default)
        if any(isinstance(item, Tensor) for item in as_tuple(given)):
            raise OperandError(f"its {name!r} is known only at run time", "Make it a constant.")
        if isinstance(given, np.ndarray):
            return tuple(given.tolist()) if given.ndim else given.item()
        return given


# Gives a tensor or a constant, or a tuple of them.
Rule: TypeAlias = Callable[[Emitter, Call], Any]
RULES: dict[str, Rule] = {}
AnyRule = TypeVar("AnyRule", bound=Rule)


def primitive(*names: str) -> Callable[[AnyRule], AnyRule]:
    def register(rule: AnyRule) -> AnyRule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def as_tuple(given: Any) -> tuple[Any, ...]:
    return given if isinstance(given, tuple) else (given,)
