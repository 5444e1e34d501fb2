"""The transfer function of one node: its outputs' types, and constant folding."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from runtime.compiler.front.abstract_values import AbstractValue, call_for, signature
from runtime.compiler.front.communication_types import communication_types
from runtime.compiler.front.queue_nodes import queue_output_types
from runtime.compiler.front.unsupported import leave_unsupported
from runtime.errors import OperandError, UnsupportedFormError
from runtime.graph.blocks import Program
from runtime.graph.model import Node
from runtime.graph.op_traits import COMMUNICATION_OPS, NOP_OPS, QUEUE_OPS
from runtime.graph.types import Array, Dim, ValueType
from runtime.limits import max_device_bytes, max_folded_bytes
from runtime.ops import dispatch
from runtime.ops.kernel import OpCall
from runtime.sink.footprint import footprint

# Work above this is left to the device, where it can be paused.
_MOST_FOLDED_FLOPS = 10**9
# One for each operand of a node, or None for one that is absent.
Operands = list[AbstractValue | None]


class Evaluator:
    """Infers a node's output types, and folds it if its inputs are known and the budget allows."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._bytes_left = min(max_folded_bytes(), max_device_bytes())
        # By signature: the outputs of a call that cannot be folded.
        self._unfolded: dict[Hashable, Operands] = {}

    def outputs(self, node: Node, inputs: Operands) -> Operands:
        if node.op in QUEUE_OPS:
            given = [fact.type for fact in inputs if fact]
            return list(map(AbstractValue, queue_output_types(node, given, self._program.queues)))
        if node.op in COMMUNICATION_OPS:
            given = [fact.type for fact in inputs if fact]
            return list(map(AbstractValue, communication_types(node, given, self._program)))
        if node.op in self._program.unsupported:
            return [
                AbstractValue(self._program.declared[name]) if name else None
                for name in node.outputs
            ]
        if node.origin and node.op == "ScanStart":
            return [_no_rows(node.attrs["declared"], *filter(None, inputs))]
        if node.origin and node.op == "ScanEnd":
            return [_scan_output(node, inputs)]
        return self._kernel_outputs(node, inputs)

    def _kernel_outputs(self, node: Node, inputs: Operands) -> Operands:
        if known := self._unfolded.get(key := signature(node, inputs)):
            return known
        call = call_for(node, inputs)
        try:
            types = dispatch.infer(call)
        except UnsupportedFormError as error:
            if not leave_unsupported(self._program, node, error.problem):
                raise
            return self.outputs(node, inputs)
        for name, made in zip_longest(node.outputs, types):
            if made:
                made.check_size()
            elif name:
                raise OperandError(f"it cannot make {len(node.outputs)} outputs", "List fewer.")
        if not node.must_run and (folded := self._fold(call, types)):
            return folded
        outputs = [AbstractValue.unknown(made) if made else None for made in types]
        if key and not node.must_run:
            self._unfolded[key] = outputs
        return outputs

    def _fold(self, call: OpCall, types: tuple[ValueType | None, ...]) -> Operands | None:
        if call.op in ("Shape", "Size"):
            known = _known_shape(call)
            return None if known is None else [AbstractValue.of(known)]
        operands = zip(call.inputs, call.values, strict=True)
        if any(given and value is None for given, value in operands):
            return None
        if dispatch.is_random(call.op, len(call.inputs)) or any(t and t.sequence for t in types):
            return None
        source, first = call.value(0), types[0] if types else None
        if call.op in NOP_OPS and source is not None and first:
            return [
                AbstractValue.of(
                    source if source.shape == first.dims else source.reshape(first.dims)
                )
            ]
        kernel = dispatch.prepare(call)
        if footprint(kernel) > self._bytes_left or kernel.flops > _MOST_FOLDED_FLOPS:
            return None
        try:
            values = dispatch.evaluate(call, call.values)
        except Exception:  # If the node is ever reached, its task fails and says why.
            return None
        arrays = [value if isinstance(value, np.ndarray) else None for value in values]
        self._bytes_left -= sum(array.nbytes for array in arrays if array is not None)
        return [None if array is None else AbstractValue.of(array) for array in arrays]


def _known_shape(call: OpCall) -> Array | None:
    """Shape and Size need only the dimensions that they report."""
    source = call.input(0)
    if source.shape is None or source.sequence:
        return None
    dims = source.shape[call.attrs.get("start", 0) : call.attrs.get("end")]
    if not all(isinstance(dim, int) for dim in dims):
        return None
    return np.array(source.size if call.op == "Size" else dims, np.int64)


def _no_rows(declared: list[Dim] | None, item: AbstractValue) -> AbstractValue:
    """A scan output before the first iteration. A size is inferred, or else declared, or else 0."""
    shapes = [shape for shape in (item.type.shape, declared) if shape is not None]
    axes = zip(*(shape for shape in shapes if len(shape) == len(shapes[0])), strict=True)
    dims = [next((dim for dim in axis if isinstance(dim, int)), 0) for axis in axes]
    rows = ValueType(item.type.dtype, (0, *dims))
    rows.check_size()
    return AbstractValue.of(np.empty(rows.dims, rows.dtype))


def _scan_output(node: Node, inputs: Operands) -> AbstractValue:
    """Its length is fixed if the trip count is constant, and the condition is always true."""
    rows, item = (fact.type for fact in inputs[:2] if fact)
    trips, going = (fact.value if fact else None for fact in inputs[2:])
    count = max(int(trips), 0) if trips is not None and going else None
    if item.is_static:
        rows = replace(item, shape=(count, *item.dims))
    (stacked,) = filter(None, dispatch.infer(call_for(node, [AbstractValue(rows)])))
    stacked.check_size()
    return AbstractValue(stacked)
