"""What is known of a value at compile time, and what a node makes of it."""

from dataclasses import dataclass, replace

import numpy as np

from runtime.errors import OperandError, suggest
from runtime.graph.blocks import Program
from runtime.graph.model import QUEUE_SIZE_TYPE, Node, Queue
from runtime.graph.types import Array, ValueType
from runtime.graph.vocabulary import ASSIGN_OPS, NOP_OPS, QUEUE_OPS
from runtime.limits import max_folded_bytes
from runtime.ops import dispatch
from runtime.ops.kernel import Kernel, OpCall

# Work above this is left to the device, where it can be paused.
_MOST_FOLDED_FLOPS = 10**9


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
        if (mine.dtype, mine.sequence) != (theirs.dtype, theirs.sequence):
            problem = f"a value is {mine} on one path and {theirs} on another"
            raise OperandError(
                problem, "Cast it, so that every branch, pass and call gives one dtype."
            )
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


def is_kept(node: Node) -> bool:
    """Whether a node must run even if its result is known or unused."""
    is_singled_out = node.stream is not None or node.dump or node.clean is not None
    return is_singled_out or node.op in ASSIGN_OPS or node.op in QUEUE_OPS or node.op == "Fail"


class Evaluator:
    """Infers a node's output types, and folds it if its inputs are known and the budget allows."""

    def __init__(self, program: Program) -> None:
        self._program, self._queues = program, program.queues
        self._bytes_left = max_folded_bytes()

    def outputs(self, node: Node, inputs: list[Fact | None]) -> list[Fact | None]:
        if node.op in QUEUE_OPS:
            return self._queue_outputs(node, inputs)
        if node.op in self._program.unsupported:
            return [Fact(self._program.declared[name]) if name else None for name in node.outputs]
        if node.origin and node.op in ("ScanStart", "ScanEnd"):
            return [_scan_output(node, inputs)]
        call = call_for(node, inputs)
        types = dispatch.infer(call)
        if any(
            name and made is None for name, made in zip(node.outputs, types, strict=False)
        ) or any(node.outputs[len(types) :]):
            raise OperandError(f"it cannot make {len(node.outputs)} outputs", "List fewer.")
        folded = None if is_kept(node) else self._fold(call, types)
        return folded or [Fact(made) if made else None for made in types]

    def _fold(self, call: OpCall, types: tuple[ValueType | None, ...]) -> list[Fact | None] | None:
        if call.op in ("Shape", "Size"):
            known = _known_shape(call)
            return None if known is None else [Fact.of(known)]
        is_known = all(
            t is None or v is not None for t, v in zip(call.inputs, call.values, strict=True)
        )
        if not is_known or dispatch.is_random(call.op, len(call.inputs)):
            return None
        source, first = call.value(0), types[0] if types else None
        if call.op in NOP_OPS and source is not None and first:
            return [Fact.of(source if source.shape == first.dims else source.reshape(first.dims))]
        kernel = dispatch.prepare(call)
        size = sum(made.nbytes for made in types if made and made.is_static)
        scratch = sum(w.type.nbytes for w in kernel.workspaces) if isinstance(kernel, Kernel) else 0
        too_large = size + scratch > self._bytes_left or kernel.flops > _MOST_FOLDED_FLOPS
        if too_large or any(made and made.sequence for made in types):
            return None
        try:
            values = dispatch.evaluate(call, call.values)
        except Exception:  # If the node is ever reached, its task fails and says why.
            return None
        self._bytes_left -= size
        return [Fact.of(value) if isinstance(value, np.ndarray) else None for value in values]

    def _queue_outputs(self, node: Node, inputs: list[Fact | None]) -> list[Fact | None]:
        name, queue = self._queue(node)
        made = {
            "TensorsQueuePut": [],
            "TensorsQueueClear": [],
            "TensorsQueueSize": [QUEUE_SIZE_TYPE],
        }
        results = made.get(node.op, queue.entry)
        taken = len(queue.entry) if node.op == "TensorsQueuePut" else 0
        if (len(node.inputs), len(node.outputs)) != (
            taken,
            len(results),
        ) or "" in node.inputs + node.outputs:
            problem = f"on queue {name!r} it has {taken} inputs and {len(results)} outputs"
            raise OperandError(problem, "Name that many of each.")
        if not taken:
            return list(map(Fact, results))
        # An open shape is checked when the task runs.
        given = [
            replace(fact.type, shape=slot.shape) if fact.type.admits(slot.dims) else fact.type
            for fact, slot in zip(filter(None, inputs), queue.entry, strict=True)
        ]
        queue.check_entry(name, given)
        return []

    def _queue(self, node: Node) -> tuple[str, Queue]:
        known = ("queue", "pop") if node.op == "TensorsQueueGet" else ("queue",)
        for key in node.attrs.keys() - known:
            cure = suggest(key, known, f"It takes: {', '.join(known)}.")
            raise OperandError(f"it has the unknown attribute {key!r}", cure)
        name = node.attrs.get("queue")
        if not isinstance(name, str) or name not in self._queues:
            cure = suggest(str(name), self._queues, "Name one that is declared in 'queues'.")
            raise OperandError(f"its attribute 'queue' names no queue: {name!r}", cure)
        return name, self._queues[name]


def _known_shape(call: OpCall) -> Array | None:
    """Shape and Size need only the dimensions that they report."""
    source = call.input(0)
    if source.shape is None or source.sequence:
        return None
    dims = source.shape[call.attrs.get("start", 0) : call.attrs.get("end")]
    if not all(isinstance(dim, int) for dim in dims):
        return None
    return np.array(source.size if call.op == "Size" else dims, np.int64)


def _scan_output(node: Node, inputs: list[Fact | None]) -> Fact:
    """The rows before the first pass, or the output after the last."""
    given = list(filter(None, inputs))
    if node.op == "ScanStart":
        dims = [dim if isinstance(dim, int) else 0 for dim in given[0].type.shape or ()]
        return Fact.of(np.empty((0, *dims), given[0].type.dtype))
    rows, item = given[0].type, given[1].type
    trips, going = (fact.value if fact else None for fact in inputs[2:])
    count = max(int(trips), 0) if trips is not None and going else None
    if item.is_static:
        rows = replace(item, shape=(count, *item.dims))
    (stacked,) = filter(None, dispatch.infer(call_for(node, [Fact(rows)])))
    return Fact(stacked)
