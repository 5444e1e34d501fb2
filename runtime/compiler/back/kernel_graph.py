"""The back end's IR: nodes that each become a task, and the tensors that they use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec import Struct

from runtime.compiler.back.packing import Buffer
from runtime.graph.blocks import End, Program
from runtime.graph.groups import CommGroup
from runtime.graph.model import DEFAULT_OPSET
from runtime.graph.names import Names
from runtime.graph.types import Array, ValueType
from runtime.ops.cost import Profile
from runtime.sink.sink import SinkLoop
from runtime.sink.tensor import Tensor

MAIN_STREAM = 0


class KernelNode(Struct, kw_only=True, eq=False):
    """A kernel, or one of MindSpore's runtime nodes, such as LabelSet or StreamSend."""

    op: str
    name: str = ""
    source: str = ""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = {}
    opset: int = DEFAULT_OPSET
    workspaces: tuple[str, ...] = ()
    atomic: bool = False
    atomic_workspaces: tuple[int, ...] = ()
    clean_name: str = ""
    frees: tuple[str, ...] = ()
    dump: bool = False
    unsupported: bool = False
    non_task: bool = False
    # None where the host drives the node, or where the profile's fixed price applies.
    cost_us: float | None = None
    # Set early for a pinned node, and for every node once streams are assigned.
    stream: int | None = None

    @property
    def written(self) -> tuple[str, ...]:
        return (*filter(None, self.outputs), *self.workspaces)


@dataclass(slots=True, kw_only=True, eq=False)
class KernelBlock:
    """A basic block, whose jump arguments have become copies among its nodes."""

    id: int
    source: str
    nodes: list[KernelNode] = field(default_factory=list)
    end: End
    # NonTask splits, by the tensor that they divide.
    splits: dict[str, list[KernelNode]] = field(default_factory=dict)
    # The temporaries that are live at its start and at its end.
    live_in: set[str] = field(default_factory=set)
    live_out: set[str] = field(default_factory=set)
    entry_frees: tuple[str, ...] = ()


class KernelGraph:
    """The back end's passes fill it in. Tasks are generated from `execution_order` alone."""

    def __init__(self, program: Program, profile: Profile) -> None:
        self.name = program.name
        self.inputs, self.outputs = tuple(program.inputs), program.outputs
        self.queues, self.notices = program.queues, program.notices
        self.default_dims = program.default_dims
        self.has_unread_arrays = False
        self.group_sizes = program.group_sizes
        self.groups: Mapping[str, CommGroup] = {}
        self.unlisted_groups: Mapping[str, int] = {}
        self.profile = profile
        self.tensors: dict[str, Tensor] = {}
        # For each tensor: the root of its aliases, then the tensors that its shape depends on.
        self.owners: dict[str, tuple[str, ...]] = {}
        # The owners whose bytes are never reused.
        self.persistent: set[str] = set()
        # The other owners that have a fixed size, once memory is planned.
        self.buffers: dict[str, Buffer] = {}
        self.blocks: dict[int, KernelBlock] = {}
        self.wait_active: set[int] = set()
        self.loop: SinkLoop | None = None
        self.execution_order: list[KernelNode] = []
        self._names = Names(program.types)
        self._numbers: dict[int, str] = {}

    def nodes(self) -> Iterator[KernelNode]:
        return (node for block in self.blocks.values() for node in block.nodes)

    def declare(self, name: str, tensor: Tensor) -> None:
        self.tensors[name] = tensor
        if tensor.alias_of is None:
            self.owners[name] = (name,)
        else:
            sources = [tensor.alias_of, *(tensor.view.inputs if tensor.view else ())]
            owners = [owner for source in sources if source for owner in self.owners[source]]
            self.owners[name] = tuple(dict.fromkeys(owners))
        if tensor.value is not None:
            self.persistent.add(name)

    def new_tensor(
        self, hint: str, planned: ValueType, *, value: Array | None = None, persistent: bool = False
    ) -> str:
        name = self._names.fresh(hint)
        self.declare(name, Tensor(type=planned, value=value))
        if persistent:
            self.persistent.add(name)
        return name

    def reads(self, node: KernelNode) -> list[str]:
        return [owner for name in node.inputs if name for owner in self.owners[name]]

    def copy(self, source: str, destination: str, origin: str = "") -> KernelNode:
        is_static = all(self.tensors[name].type.is_static for name in (source, destination))
        cost = self.profile.copy_us(2 * self.tensors[source].type.nbytes) if is_static else None
        return KernelNode(
            op="MemCpyAsync",
            source=origin,
            inputs=(source,),
            outputs=(destination,),
            cost_us=cost,
            stream=MAIN_STREAM,
        )

    def constant(self, number: int) -> str:
        if number not in self._numbers:
            value = np.array(number, np.int64)
            name = self.new_tensor(f"constant_{number}", ValueType.of(value), value=value)
            self._numbers[number] = name
        return self._numbers[number]


def runtime_node(op: str, stream: int, *inputs: str, source: str = "", **attrs: Any) -> KernelNode:
    return KernelNode(op=op, stream=stream, inputs=inputs, source=source, attrs=attrs)
