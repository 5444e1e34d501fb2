"""The graph IR. Its operators are ONNX's, plus a few of the runtime's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from runtime.errors import OperandError
from runtime.graph.groups import CommGroup
from runtime.graph.op_traits import EFFECT_OPS
from runtime.graph.types import Array, DType, Shape, ValueType, dtype_named

DEFAULT_OPSET = 21
QUEUE_SIZE_TYPE = ValueType(dtype_named("int64"), ())


@dataclass(frozen=True, slots=True, kw_only=True)
class Clean:
    """The buffers that the user says a node accumulates into, by position."""

    outputs: tuple[int, ...] = ()
    workspaces: tuple[int, ...] = ()
    # The name of the clean node, if the graph has one.
    name: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    """One operator application. An empty name among `inputs` or `outputs` is an absent optional.

    An attribute is an int, a float, a str, an array, a `Graph`, or a list of one of these.
    An operator outside ONNX's default domain is written `domain.Op`.
    """

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    name: str = ""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    opset: int = DEFAULT_OPSET
    stream: int | None = None
    dump: bool = False
    # Names of nodes in the same graph that must come first, though it uses no result of theirs.
    after: tuple[str, ...] = ()
    clean: Clean | None = None
    # Its file marks it as having a side effect.
    has_side_effect: bool = False
    # For a node that the compiler added: the user's node whose work it does.
    origin: "Node | None" = None

    @property
    def place(self) -> str:
        """How a message refers to this node."""
        if self.origin:
            return self.origin.place
        if self.name:
            return f"Node {self.name!r} ({self.op})"
        made = next(filter(None, self.outputs), None)
        return f"The {self.op} node that makes {made!r}" if made else f"A {self.op} node"

    @property
    def must_run(self) -> bool:
        """Whether it has to run even if its result is known or unused."""
        is_pinned = self.stream is not None or self.dump or self.clean is not None
        return is_pinned or self.has_side_effect or self.op in EFFECT_OPS

    def subgraphs(self) -> list["Graph"]:
        return [value for value in self.attrs.values() if isinstance(value, Graph)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Queue:
    """A ring of `size` entries, each holding one tensor of every shape in `shapes`."""

    size: int
    dtype: DType
    shapes: tuple[Shape, ...]
    # The host takes the entries out and returns them among the outputs.
    drain: bool = False
    # The simulated time that the host takes to feed or drain one entry.
    host_interval_us: float = 0.0

    @property
    def entry(self) -> list[ValueType]:
        return [ValueType(self.dtype, shape) for shape in self.shapes]

    @property
    def rings(self) -> list[ValueType]:
        """The storage for each tensor of an entry."""
        return [ValueType(self.dtype, (self.size, *shape)) for shape in self.shapes]

    def check_entry(self, name: str, given: list[ValueType]) -> None:
        if given != self.entry:
            wanted, got = (", ".join(map(str, types)) for types in (self.entry, given))
            problem = f"an entry of queue {name!r} is ({wanted}), not ({got})"
            raise OperandError(problem, "Match the queue's dtype and shapes.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Graph:
    """A model, a function, or a subgraph that may use the names of the graphs around it.

    `nodes` are in program order: running them one by one is correct. `values` holds constants,
    the defaults of inputs, and the first values of variables (the tensors that a node assigns).
    """

    name: str = ""
    inputs: tuple[str, ...] = ()
    # Constants that become inputs if the user gives values for them.
    overridable: tuple[str, ...] = ()
    outputs: tuple[str, ...]
    nodes: tuple[Node, ...]
    types: Mapping[str, ValueType] = field(default_factory=dict)
    values: Mapping[str, Array] = field(default_factory=dict)
    functions: Mapping[str, "Graph"] = field(default_factory=dict)
    queues: Mapping[str, Queue] = field(default_factory=dict)
    # A group that is in neither of these holds every rank.
    groups: Mapping[str, CommGroup] = field(default_factory=dict)
    # Those whose members its file does not list, each with its size, or 0 if that is not stated.
    unlisted_groups: Mapping[str, int] = field(default_factory=dict)
    # The reader's notices for the user.
    notices: tuple[str, ...] = ()
    # Its zip also held arrays, such as a tensor dump, that were not read.
    has_unread_arrays: bool = False

    def walk(self) -> Iterator[Node]:
        """Every node, those of subgraphs and functions included."""
        pending = [self, *self.functions.values()]
        while pending:
            for node in pending.pop().nodes:
                yield node
                pending.extend(node.subgraphs())
