"""The one kernel interface that sinks, dynamic kernels, eager mode and folding share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Shape, Value, ValueType, require_device_bytes
from runtime.limits import max_device_bytes

Engine: TypeAlias = Literal["aicore", "aicpu"]
Launch: TypeAlias = Callable[[], object]
# Quoted, because naming `np.random` imports it.
RandomSource: TypeAlias = Callable[[], "np.random.Generator"]


@dataclass(frozen=True, slots=True, kw_only=True)
class OpCall:
    """An operator's attributes, input types and constant inputs, as known before it runs."""

    op: str
    opset: int
    attrs: Mapping[str, Any]
    # None stands for an absent optional input.
    inputs: tuple[ValueType | None, ...]
    # For each input, its value if that is the same at every launch of the kernel.
    values: tuple[Array | None, ...]
    # For each output, whether the node asks for it.
    wanted: tuple[bool, ...]

    def input(self, index: int) -> ValueType:
        found = self.optional_input(index)
        if found is None:
            raise OperandError(f"input {index} is missing", "Name a tensor for it.")
        return found

    def optional_input(self, index: int) -> ValueType | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def value(self, index: int) -> Array | None:
        return self.values[index] if index < len(self.values) else None

    def wants(self, index: int) -> bool:
        return index < len(self.wanted) and self.wanted[index]

    def required_attr(self, name: str) -> Any:
        if name not in self.attrs:
            raise OperandError(f"the attribute {name!r} is missing", "Add it to the node's attrs.")
        return self.attrs[name]


def _require_room_on_empty_device(nbytes: int) -> None:
    require_device_bytes(nbytes, max_device_bytes())


@dataclass(slots=True)
class Buffers:
    """The C-contiguous views that a kernel is bound to, in the order of the node's operands.

    Their bytes change between launches, and outputs and workspaces hold junk at each one.
    No output or workspace overlaps an input, unless the kernel says `overlap_safe`.
    """

    # An array, a `TensorSequence`, or None for an absent optional.
    inputs: Sequence[Any]
    # An array, or None for an output that is not wanted.
    outputs: Sequence[Any]
    workspaces: Sequence[Array]
    # Gives the generator for one launch, keyed by task and pass rather than by the schedule.
    random: RandomSource
    # Raises unless the device has this many more bytes. For temporaries that are no workspace.
    require_room: Callable[[int], None] = _require_room_on_empty_device


@dataclass(frozen=True, slots=True)
class Workspace:
    """Scratch memory. A kernel adds to an `atomic` one, which must be zeroed before each launch."""

    type: ValueType
    atomic: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Kernel:
    """A kernel whose output shapes are known: `bind` once, then launch any number of times."""

    # A static type for each output, or None for one that is not wanted.
    outputs: tuple[ValueType | None, ...]
    bind: Callable[[Buffers], Launch]
    flops: int = 0
    # Set where the kernel touches far less than its operands, as a table lookup does.
    bytes_moved: int | None = None
    workspaces: tuple[Workspace, ...] = ()
    engine: Engine = "aicore"
    overlap_safe: bool = False
    # On real chips this kernel adds into its outputs, so the compiler emits it as an atomic task
    # behind a clean. `bind` still overwrites; the device does the adding.
    atomic: bool = False
    # Its output is its first input and one more row, so the device may grow that input in place.
    appends_row: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class ComputeDependentKernel:
    """A kernel whose output shapes are known only once it has run, or that makes a sequence."""

    outputs: tuple[ValueType | None, ...]
    # Gets `Buffers` with no outputs, and returns one value for each (None if not wanted).
    # A sequence's elements share no bytes with a tensor, which a later task may write over.
    compute: Callable[[Buffers], Sequence[Value | None]]
    # The largest shape that each output can take, where that is known.
    largest: tuple[Shape | None, ...] = ()
    flops: int = 0
    engine: Engine = "aicpu"
