"""Views: reshapes of open shape, which have no task and are evaluated when they are read."""

from collections.abc import Callable
from typing import cast

from runtime.errors import OperandError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Value, ValueType
from runtime.ops import dispatch
from runtime.ops.kernel import OpCall
from runtime.sink.layout import Layout
from runtime.sink.tensor import View


def value_of_view(layout: Layout, name: str, stored: Callable[[str], Value]) -> Value:
    """`stored` gives the value of a tensor that is no view."""
    values: dict[str, Value] = {}

    def value_of(source: str) -> Value:
        return values[source] if source in values else stored(source)

    for made, parent, view in layout.views_behind(name):
        operands = [value_of(source) if source else None for source in view.inputs]
        values[made] = _reshaped(made, view, value_of(parent), operands)
    return values[name]


def _reshaped(name: str, view: View, value: Value, operands: list[Value | None]) -> Value:
    if isinstance(value, TensorSequence):
        return value
    call = OpCall(
        op=view.op, opset=view.opset, attrs=view.attrs, inputs=(), values=(), wanted=(True,)
    )
    try:
        kernel = dispatch.prepare(dispatch.concrete_call(call, [value, *operands]))
        made = cast(ValueType, kernel.outputs[0])
        made.check_size()
    except OperandError as error:
        problem = f"in the {view.op} that makes {name!r}, {error.problem}"
        raise OperandError(problem, error.cure) from None
    return value.reshape(made.dims)
