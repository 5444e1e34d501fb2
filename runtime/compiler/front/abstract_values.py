"""What is known of a value at compile time."""

from dataclasses import dataclass, replace

from runtime.errors import OperandError
from runtime.graph.model import Node
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import OpCall


@dataclass(frozen=True, slots=True, eq=False)
class Fact:
    type: ValueType
    value: Array | None = None

    @classmethod
    def of(cls, value: Array) -> "Fact":
        return cls(ValueType.of(value), value)

    def same(self, other: "Fact") -> bool:
        if self.value is None or other.value is None or self.value is other.value:
            return self.type == other.type and self.value is other.value
        return self.type == other.type and self.value.tobytes() == other.value.tobytes()

    def joined(self, other: "Fact") -> "Fact":
        """What holds for a value that may be either."""
        if self.same(other):
            return self
        mine, theirs = self.type, other.type
        if not mine.is_same_kind(theirs):
            problem = f"a value is {mine} on one path and {theirs} on another"
            cure = "Cast it, so that every branch, pass and call gives one dtype."
            raise OperandError(problem, cure)
        if mine.shape is None or theirs.shape is None or len(mine.shape) != len(theirs.shape):
            return Fact(replace(mine, shape=None))
        shape = (a if a == b else None for a, b in zip(mine.shape, theirs.shape, strict=True))
        return Fact(replace(mine, shape=tuple(shape)))


def call_for(node: Node, inputs: list[Fact | None]) -> OpCall:
    return OpCall(
        op=node.op,
        opset=node.opset,
        attrs=node.attrs,
        inputs=tuple(fact.type if fact else None for fact in inputs),
        values=tuple(fact.value if fact else None for fact in inputs),
        wanted=tuple(map(bool, node.outputs)),
    )
