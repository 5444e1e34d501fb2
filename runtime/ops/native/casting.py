"""Conversions between dtypes."""

from runtime.graph.types import ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.onnx_types import dtype_of
from runtime.ops.operands import kind_of
from runtime.ops.registry import ANY_KIND, operator
from runtime.ops.steps import copy, stepped


@operator("CastLike", inputs=2, kinds=ANY_KIND)
@operator("Cast", inputs=1, kinds=ANY_KIND)
def cast(call: OpCall) -> Kernel | None:
    data = call.input(0)
    target = dtype_of(call.required_attr("to")) if call.op == "Cast" else call.input(1).dtype
    if kind_of(data.dtype) is None or kind_of(target) is None:
        return None
    return stepped(lambda x, out: [copy(x, out)], ValueType(target, data.shape), flops=data.size)
