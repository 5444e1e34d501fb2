"""A sink's description of one tensor."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from runtime.errors import InputError
from runtime.graph.types import Array, Shape, ValueType


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    """A nop node whose shape is known only at run time. It has no task: its readers infer it."""

    op: str
    opset: int
    # The node's inputs after the first, which is the tensor's `alias_of`.
    inputs: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Tensor:
    """A static type gives a tensor a fixed address. Any other makes it a slot, or a `view`."""

    type: ValueType
    # The content at load.
    value: Array | None = None
    # A byte of the dynamic region; for an alias of a tensor outside it, a byte of that tensor.
    offset: int | None = None
    alias_of: str | None = None
    view: View | None = None
    # It is written before the first task, with a value that we do not have.
    unknown: bool = False
    # Where the file that it came from has it. This only changes what is shown.
    address: int | None = None
    # These are for captures. In elements, if it is not contiguous.
    strides: Shape | None = None
    # The graph from whose private pool it comes.
    graph: int | None = None
    # The program's name for it, and a `file:line` at which that name holds.
    variable: str = ""
    named_at: str = ""

    @property
    def is_loaded(self) -> bool:
        """It has a content before the first task, known or not."""
        return self.value is not None or self.unknown


def tensor_error(name: str, problem: str, cure: str) -> InputError:
    return InputError(f"Tensor {name!r}", problem, cure, path=("tensors", name))
