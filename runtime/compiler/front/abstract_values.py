"""Abstract values: the lattice that type inference and constant propagation work on."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache

from runtime.errors import OperandError
from runtime.graph.model import Node
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import OpCall


@dataclass(frozen=True, slots=True, eq=False)
class AbstractValue:
    """A dataflow fact about one value: its type, and its contents if it is a constant."""

    type: ValueType
    value: Array | None = None

    @classmethod
    def of(cls, value: Array) -> "AbstractValue":
        return cls(ValueType.of(value), value)

    @staticmethod
    @lru_cache(4096)
    def unknown(planned: ValueType) -> "AbstractValue":
        """Equal types share one fact, so that nodes which are alike have the same operands."""
        return AbstractValue(planned)

    def same(self, other: "AbstractValue") -> bool:
        if self.value is None or other.value is None or self.value is other.value:
            return self.type == other.type and self.value is other.value
        return self.type == other.type and self.value.tobytes() == other.value.tobytes()

    def joined(self, other: "AbstractValue") -> "AbstractValue":
        """The least upper bound: it keeps only what is true of both."""
        if self.same(other):
            return self
        mine, theirs = self.type, other.type
        if not mine.is_same_kind(theirs):
            problem = f"a value is {mine} on one path and {theirs} on another"
            cure = "Cast it, so that every branch, pass and call gives one dtype."
            raise OperandError(problem, cure)
        if mine.shape is None or theirs.shape is None or len(mine.shape) != len(theirs.shape):
            return AbstractValue(replace(mine, shape=None))
        shape = (a if a == b else None for a, b in zip(mine.shape, theirs.shape, strict=True))
        return AbstractValue(replace(mine, shape=tuple(shape)))


def signature(node: Node, inputs: list[AbstractValue | None]) -> Hashable | None:
    """Equal only for nodes that make the same call. One with attributes has none."""
    if node.attrs or "" in node.outputs:
        return None
    return node.op, node.opset, len(node.outputs), *inputs


def call_for(node: Node, inputs: list[AbstractValue | None]) -> OpCall:
    return OpCall(
        op=node.op,
        opset=node.opset,
        attrs=node.attrs,
        inputs=tuple(fact.type if fact else None for fact in inputs),
        values=tuple(fact.value if fact else None for fact in inputs),
        wanted=tuple(map(bool, node.outputs)),
    )
