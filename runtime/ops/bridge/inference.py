"""Output types from ONNX's shape inference."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, shape_inference

from runtime.errors import OperandError
from runtime.graph.types import ValueType
from runtime.ops.bridge.protos import input_name, model_of, output_name
from runtime.ops.bridge.schemas import schema_of
from runtime.ops.kernel import OpCall
from runtime.ops.onnx_types import dtype_of
from runtime.ops.operands import INT64

# A value that decides a shape has a few entries for each axis, or one for each part of a split.
_LARGEST_SHAPE_VALUE = 1024
_ERROR_TAGS = re.compile(r"\[\w+Error\]|Inference error\(s\):|\(op_type:[^)]*\):")
# Before this opset, ONNX's inference counts a last pooling window that no runtime computes.
_CORRECTED_IN = {"AveragePool": 22, "MaxPool": 22}
# Their inference takes an input of unknown rank for a scalar.
_NEEDS_RANKS = frozenset({"Attention", "STFT", "ai.onnx.preview.FlexAttention"})


def partial_types(call: OpCall, depends: tuple[int, ...]) -> tuple[ValueType | None, ...]:
    """`inferred_types` for partly unknown inputs, with workarounds for bugs in ONNX."""
    if call.op in _NEEDS_RANKS and any(given and given.shape is None for given in call.inputs):
        return tuple(
            _constrained_type(call, index) if wanted else None
            for index, wanted in enumerate(call.wanted)
        )
    # A list of unknown length would be taken for an empty one.
    inputs = [
        replace(given, shape=None) if given and index in depends and not given.is_static else given
        for index, given in enumerate(call.inputs)
    ]
    values = list(call.values)
    if call.op == "Pad" and (axes := call.value(3)) is not None:
        # The schema allows int32 axes, but the inference reads only int64.
        inputs[3], values[3] = ValueType(INT64, axes.shape), axes.astype(INT64)
    if call.op in ("Pad", "Resize") and (last := call.optional_input(3)) and not last.is_static:
        # Axes of unknown length would be taken for all axes, and such sizes for none.
        if call.op == "Resize":
            return (_constrained_type(call, 0),)
        values[1] = None
    if call.op == "STFT" and (signal := inputs[0]) and len(signal.shape or ()) == 2:
        # PyTorch exports a real signal without its last axis, and runtimes accept that.
        inputs[0] = replace(signal, shape=(*signal.dims, 1))
    if call.op in ("Resize", "Upsample"):
        # The inference scales in float64 and runtimes in float32, so 10 * 0.7 is 6 or 7.
        values = [None if value is None or (value % 0.125).any() else value for value in values]
    opset = max(call.opset, _CORRECTED_IN.get(call.op, 0))
    return inferred_types(replace(call, inputs=tuple(inputs), values=tuple(values), opset=opset))


@dataclass(frozen=True, slots=True)
class _CacheKey:
    """A call, hashed and compared by what shape inference reads of it."""

    signature: Hashable
    call: OpCall = field(compare=False)


def _hashable(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    return value if isinstance(value, int | float | str | None) else id(value)


def inferred_types(call: OpCall) -> tuple[ValueType | None, ...]:
    # Copied, so that the cache never keeps a view of device memory alive.
    values = tuple(
        np.array(value)
        if value is not None and value.ndim <= 1 and value.size <= _LARGEST_SHAPE_VALUE
        else None
        for value in call.values
    )
    described = _hashable((values, *call.attrs.items()))
    signature = call.op, call.opset, call.inputs, call.wanted, described
    return _infer(_CacheKey(signature, replace(call, values=values)))


@lru_cache(maxsize=1024)
def _infer(key: _CacheKey) -> tuple[ValueType | None, ...]:
    call = key.call
    model = model_of(call)
    for index, value in enumerate(call.values):
        if value is not None:
            model.graph.initializer.append(numpy_helper.from_array(value, input_name(index)))
    try:
        model = shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        found = {output.name: _value_type(output.type) for output in model.graph.output}
    except (shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        reason = " ".join(_ERROR_TAGS.sub("", str(error)).split()).rstrip(".")
        raise call_error(call, reason) from error
    return tuple(
        (found.get(output_name(index)) or _constrained_type(call, index)) if wanted else None
        for index, wanted in enumerate(call.wanted)
    )


def call_error(call: OpCall, reason: str) -> OperandError:
    given = ", ".join(str(given or "nothing") for given in call.inputs) or "no inputs"
    return OperandError(
        f"{call.op} cannot run on {given}: {reason}",
        f"Check the inputs and attributes against ONNX's {call.op} in opset {call.opset}.",
    )


def _value_type(proto: onnx.TypeProto) -> ValueType | None:
    kind = proto.WhichOneof("value")
    if kind is None:
        return None
    is_sequence = kind == "sequence_type"
    held = proto.sequence_type.elem_type if is_sequence else proto
    if not held.HasField("tensor_type"):
        raise OperandError(
            "it makes an optional or a map, which the device does not hold",
            "Export the model so that it uses only tensors and sequences of tensors.",
        )
    tensor = held.tensor_type
    if not tensor.elem_type:
        return None
    shape = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    if any(size is not None and size < 0 for size in shape):
        raise ValueError(f"the output would have the shape {list(shape)}")
    return ValueType(
        dtype_of(tensor.elem_type), shape if tensor.HasField("shape") else None, is_sequence
    )


def _constrained_type(call: OpCall, index: int) -> ValueType:
    """For an operator with no inference: the dtype that its schema ties the output to."""
    schema = schema_of(call.op, call.opset)
    formal = schema.outputs[min(index, len(schema.outputs) - 1)]
    for formal_input, given in zip(schema.inputs, call.inputs, strict=False):
        if given is not None and formal_input.type_str == formal.type_str:
            return ValueType(given.dtype, None, given.sequence)
    allowed, *others = formal.types
    if others or not allowed.startswith("tensor("):
        raise call_error(call, f"ONNX does not define the dtype of output {index}")
    elem_type = onnx.TensorProto.DataType.Value(allowed.removeprefix("tensor(")[:-1].upper())
    return ValueType(dtype_of(elem_type), None)
