"""Kernels that run ONNX's reference operators."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from runtime.errors import OperandError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Value, ValueType, format_shape
from runtime.ops.bridge.inference import call_error, inferred_types
from runtime.ops.bridge.protos import input_name, model_of
from runtime.ops.bridge.scratch import scratch_bytes
from runtime.ops.kernel import Buffers, ComputeDependentKernel, Kernel, Launch, OpCall

if TYPE_CHECKING:
    from onnx.reference import ReferenceEvaluator


def reference_kernel(call: OpCall) -> Kernel | ComputeDependentKernel:
    if call.op == "RoiAlign" and call.opset < 16:
        # The reference knows only the later definition, whose default shifts the boxes.
        attrs = {**call.attrs, "coordinate_transformation_mode": "output_half_pixel"}
        call = replace(call, opset=16, attrs=attrs)
    outputs = inferred_types(call)
    run = _runner(call, outputs)
    # Nothing is known of the arithmetic, so count one operation for each element of an operand.
    flops = sum(given.size for given in (*call.inputs, *outputs) if given and given.is_static)

    def compute(buffers: Buffers) -> list[Value | None]:
        results = run(buffers)
        sequences = (given for given in buffers.inputs if isinstance(given, TensorSequence))
        held = {id(item) for sequence in sequences for item in sequence}
        return [
            None if output is None else _owned(result, output, held)
            for result, output in zip(results, outputs, strict=True)
        ]

    def bind(buffers: Buffers) -> Launch:
        def launch() -> None:
            for result, target in zip(run(buffers), buffers.outputs, strict=True):
                if target is not None:
                    np.copyto(target, _shaped(call, result, target.shape), "unsafe")

        return launch

    if all(output is None or output.is_static for output in outputs):
        return Kernel(outputs=outputs, bind=bind, flops=flops, engine="aicpu")
    return ComputeDependentKernel(outputs=outputs, compute=compute, flops=flops)


def _runner(call: OpCall, outputs: Sequence[ValueType | None]) -> Callable[[Buffers], list[Any]]:
    # Built at the first launch, so that a sink can be compiled and inspected without it.
    evaluator = cache(lambda: _evaluator(model_of(call).SerializeToString()))

    def run(buffers: Buffers) -> list[Any]:
        feeds = {
            input_name(index): list(value) if isinstance(value, TensorSequence) else value
            for index, value in enumerate(buffers.inputs)
            if value is not None
        }
        try:
            buffers.require_room(scratch_bytes(call, buffers.inputs, outputs))
            results = iter(evaluator().run(None, feeds))
        except OperandError:
            raise
        except Exception as error:
            cause = error.__cause__ or error
            raise call_error(
                call, str(cause).partition("\n")[0].rstrip(".") or repr(cause)
            ) from error
        return [None if output is None else next(results) for output in outputs]

    return run


@lru_cache(maxsize=256)
def _evaluator(serialized: bytes) -> "ReferenceEvaluator":
    from onnx import ModelProto
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import RuntimeImplementationError

    model = ModelProto.FromString(serialized)
    try:
        return ReferenceEvaluator(model)
    except (RuntimeImplementationError, NotImplementedError) as error:
        raise OperandError(
            f"there is no kernel for {model.graph.node[0].op_type}",
            "Export the model without this operator.",
        ) from error


def _shaped(call: OpCall, result: Any, shape: tuple[int, ...]) -> Any:
    """Some reference operators add or drop axes of size 1; any other difference is a fault."""
    if [size for size in np.shape(result) if size != 1] != [size for size in shape if size != 1]:
        raise OperandError(
            f"{call.op} made the shape {format_shape(np.shape(result))}, "
            f"but ONNX's inference gives {format_shape(shape)}",
            "Check the node's inputs and attributes.",
        )
    return np.reshape(result, shape)


def _owned(result: Any, output: ValueType, held: set[int]) -> Value:
    """A copy of `result`, which may be a view of an input. Sequences share their elements."""
    if not output.sequence:
        return np.array(result, output.dtype, order="C")
    return TensorSequence(
        item if id(item) in held else np.array(item, output.dtype, order="C") for item in result
    )
