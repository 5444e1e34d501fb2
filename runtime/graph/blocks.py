"""The control-flow graph: basic blocks with arguments, in SSA form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from runtime.graph.model import Node, Queue
from runtime.graph.types import Array, ValueType


@dataclass(frozen=True, slots=True)
class Jump:
    """Assigns all of `args` to the target's parameters at once."""

    target: int
    args: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Switch:
    """Goes to `targets[index]`. A target has no parameters, and no other way in."""

    index: str
    targets: tuple[int, ...]
    # Targets that stay in the program even if the index is constant.
    kept: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Exit:
    pass


End: TypeAlias = Jump | Switch | Exit


def successors(end: End) -> tuple[int, ...]:
    if isinstance(end, Jump):
        return (end.target,)
    return end.targets if isinstance(end, Switch) else ()


def read_by(end: End) -> tuple[str, ...]:
    if isinstance(end, Jump):
        return end.args
    return (end.index,) if isinstance(end, Switch) else ()


@dataclass(slots=True, kw_only=True, eq=False)
class Block:
    id: int
    # The node that this block was made for, if it is not the entry.
    origin: Node | None = None
    params: list[str] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    end: End = Exit()
    # For a block that a function returns to: the block that made the call.
    caller: int | None = None
    # Its arguments belong to a function that may run again, so they must be copied.
    is_return_point: bool = False
    # It lies inside a branch of an If.
    is_conditional: bool = False


@dataclass(slots=True, kw_only=True, eq=False)
class Program:
    """Every name is defined once, but for variables, which assignments list as their output."""

    name: str
    # In the order of the task list, the entry first.
    blocks: dict[int, Block] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: tuple[str, ...] = ()
    # After inference: each value's type, listed after the values that it is made from.
    types: dict[str, ValueType] = field(default_factory=dict)
    # What the source file says of types, which inference falls back on.
    declared: dict[str, ValueType] = field(default_factory=dict)
    # Constants, the defaults of inputs, and the first values of variables.
    values: dict[str, Array] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)
    queues: dict[str, Queue] = field(default_factory=dict)
    # The number of ranks in each group, where that is known.
    group_sizes: dict[str, int] = field(default_factory=dict)
    # Operators with no kernel, whose outputs have their declared types.
    unsupported: set[str] = field(default_factory=set)
    # The default sizes that were used for dimensions that the user did not fix.
    default_dims: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    @property
    def entry(self) -> Block:
        return next(iter(self.blocks.values()))

    def nodes(self) -> Iterator[Node]:
        return (node for block in self.blocks.values() for node in block.nodes)

    def constants(self) -> dict[str, Array]:
        changing = self.variables.union(self.inputs)
        return {name: value for name, value in self.values.items() if name not in changing}
