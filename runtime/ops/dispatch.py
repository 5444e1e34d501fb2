"""The operator library's interface: picks the native kernel for a call, or else the bridge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value, ValueType
from runtime.ops.adapt import native_kernel
from runtime.ops.kernel import Buffers, ComputeDependentKernel, Kernel, OpCall, RandomSource
from runtime.ops.operands import FLOAT32, check_count, require_known_attrs
from runtime.ops.registry import Operator, operators

_RANDOM = frozenset(
    {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
    | {"Bernoulli", "Multinomial"}
)
# ONNX's schemas do not say which inputs' values its shape inference reads.
_BRIDGED_DEPENDS = {
    "AffineGrid": (1,),
    "BlackmanWindow": (0,),
    "CenterCropPad": (1,),
    "Col2Im": (1, 2),
    "DFT": (1, 2),
    "HammingWindow": (0,),
    "HannWindow": (0,),
    "MaxUnpool": (2,),
    "MelWeightMatrix": (0, 1),
}


def prepare(call: OpCall) -> Kernel | ComputeDependentKernel:
    """The kernel for a call whose tensor inputs are static and whose depend values are known."""
    native = operators().get(call.op)
    if native and not call.attrs and all(value is None for value in call.values):
        kernel = _plain_kernel(native, call.op, call.opset, call.inputs, call.wanted)
    else:
        kernel = native_kernel(native, call) if native else None
    if kernel is not None:
        return kernel
    if native and native.partial:
        # ONNX does not define it, so the bridge cannot help.
        given = ", ".join(str(given or "nothing") for given in call.inputs)
        raise OperandError(f"{call.op} cannot run on {given}", "Cast them to common dtypes.")
    from runtime.ops.bridge.reference import reference_kernel

    return reference_kernel(call)


@lru_cache(1024)
def _plain_kernel(
    native: Operator,
    op: str,
    opset: int,
    inputs: tuple[ValueType | None, ...],
    wanted: tuple[bool, ...],
) -> Kernel | ComputeDependentKernel | None:
    """Most nodes have no attributes and no constant inputs, and many of them are alike."""
    values = (None,) * len(inputs)
    return native_kernel(
        native, OpCall(op=op, opset=opset, attrs={}, inputs=inputs, values=values, wanted=wanted)
    )


def infer(call: OpCall) -> tuple[ValueType | None, ...]:
    """The output types, as far as they follow from what is known. Their dtypes always do."""
    if is_concrete(call):
        return prepare(call).outputs
    if native := operators().get(call.op):
        check_count("input", len(call.inputs), *native.inputs)
        if native.partial:
            return native.partial(call)
    from runtime.ops.bridge.inference import partial_types
    from runtime.ops.bridge.schemas import first_opset

    if native and call.opset < (since := first_opset(call.op) or 0):
        # onnxruntime writes LayerNormalization into models from before ONNX defined it.
        call = replace(call, opset=since)
    return partial_types(call, depend_list(call.op, call.opset))


def is_concrete(call: OpCall) -> bool:
    """Whether all input shapes are static, and the values that decide shapes are known."""
    if not all(given is None or given.is_static or given.sequence for given in call.inputs):
        return False
    return all(
        call.optional_input(index) is None or call.value(index) is not None
        for index in depend_list(call.op, call.opset)
    )


def concrete_call(call: OpCall, inputs: Sequence[Value | None]) -> OpCall:
    """`call` with the types of `inputs`, and their values where the depend list asks for them."""
    depends = depend_list(call.op, call.opset)
    return replace(
        call,
        inputs=tuple(
            None if value is None else type_of(value, call.optional_input(index))
            for index, value in enumerate(inputs)
        ),
        values=tuple(
            np.array(value) if index in depends and value is not None else call.value(index)
            for index, value in enumerate(inputs)
        ),
    )


def type_of(value: Value, declared: ValueType | None) -> ValueType:
    if not isinstance(value, TensorSequence):
        return ValueType.of(value)
    if not value:
        return ValueType(declared.dtype if declared else FLOAT32, None, sequence=True)
    return ValueType(value[0].dtype, value.element_shape, sequence=True)


def _fixed_generator() -> "np.random.Generator":
    return np.random.default_rng(0)


def evaluate(
    call: OpCall, inputs: Sequence[Value | None], random: RandomSource = _fixed_generator
) -> list[Value | None]:
    """Runs an operator once, into fresh arrays."""
    kernel = prepare(concrete_call(call, inputs))
    views = [
        value if isinstance(value, TensorSequence | None) else np.asarray(value, order="C")
        for value in inputs
    ]
    with np.errstate(all="ignore"):
        if isinstance(kernel, ComputeDependentKernel):
            return list(kernel.compute(Buffers(views, (), (), random)))
        outputs = [None if output is None else _zeros(output) for output in kernel.outputs]
        workspaces = [_zeros(workspace.type) for workspace in kernel.workspaces]
        kernel.bind(Buffers(views, outputs, workspaces, random))()
    return list(outputs)


def _zeros(static: ValueType) -> Array:
    try:
        return np.zeros(static.dims, static.dtype)
    except (MemoryError, ValueError) as error:
        raise OperandError(
            f"{static} is too large to allocate", "Check the values that set its shape."
        ) from error


def depend_list(op: str, opset: int) -> tuple[int, ...]:
    """The inputs whose values decide the output shapes. A node may lack some of them."""
    native = operators().get(op)
    return native.depends if native else _BRIDGED_DEPENDS.get(op, ())


def is_random(op: str, input_count: int = 0) -> bool:
    """Whether a node may draw random numbers. Dropout can only if it has `training_mode`."""
    return op in _RANDOM or (op == "Dropout" and input_count >= 3)


def is_known(op: str, opset: int) -> bool:
    if op in operators():
        return True
    from runtime.ops.bridge.schemas import find_schema

    return find_schema(op, opset) is not None


def known_operators() -> list[str]:
    from runtime.ops.bridge.schemas import schema_names

    return sorted({*operators(), *schema_names()})


def checked_attrs(op: str, opset: int, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """`attrs` from JSON, checked against ONNX's schema and converted to the types that it names."""
    is_native = op in operators()
    if is_native and not attrs:
        return {}
    from runtime.ops.bridge.attributes import coerced_attrs
    from runtime.ops.bridge.schemas import find_schema, first_opset, schema_of

    if is_native and find_schema(op, opset) is None:
        # A native rule also serves opsets from before ONNX defined its operator.
        if since := first_opset(op):
            return coerced_attrs(schema_of(op, since), opset, attrs)
        if (known := operators()[op].attrs) is not None:
            require_known_attrs(attrs, known)
        return dict(attrs)
    return coerced_attrs(schema_of(op, opset), opset, attrs)
