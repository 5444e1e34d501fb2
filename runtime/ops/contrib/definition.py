"""Turns a function over traced tensors into an operator, whose schema is its signature."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from runtime.errors import OperandError, UnsupportedFormError
from runtime.graph.types import Shape, ValueType, format_shape
from runtime.ops.contrib.tracing import Tensor, Trace
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import check_count, kind_of, require_known_attrs
from runtime.ops.registry import FLOATS, operator
from runtime.ops.steps import padded

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
Flag: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=1)]
Body = TypeVar("Body", bound=Callable[..., Tensor | Sequence[Tensor]])

_EXPORT_WITHOUT = "Export the model without it."


def composite(
    name: str,
    *,
    domain: str = "com.microsoft.",
    kinds: str = FLOATS,
    depends: tuple[int, ...] = (),
    refused_inputs: Sequence[str] = (),
    refused_outputs: Mapping[int, str] | None = None,
    only: Mapping[str, object] | None = None,
) -> Callable[[Body], Body]:
    """Registers a body that takes the trace, then the inputs, then the attributes by keyword.

    `refused_inputs` names the inputs that follow those of the body. `only` gives the one value at
    which an attribute that the body lacks is accepted, or None if there is no such value.
    """
    fixed = only or {}

    def register(body: Body) -> Body:
        _, *parameters = signature(body).parameters.values()
        formal = [p for p in parameters if p.kind is Parameter.POSITIONAL_OR_KEYWORD]
        keywords = {p.name: p for p in parameters if p.kind is Parameter.KEYWORD_ONLY}
        is_variadic = len(formal) + len(keywords) < len(parameters)
        required = [index for index, p in enumerate(formal) if p.annotation is Tensor]
        attrs = (*keywords, *fixed)

        def traced(call: OpCall) -> tuple[Trace, list[Tensor | None]]:
            require_known_attrs(call.attrs, attrs)
            _refuse_unsupported(call, dict(enumerate(refused_inputs, len(formal))), fixed)
            for index, role in (refused_outputs or {}).items():
                if call.wants(index):
                    raise unsupported(f"the output {role!r}")
            for index in range(len(call.inputs)) if is_variadic else required:
                call.input(index)
            trace = Trace(call)
            inputs = trace.inputs if is_variadic else padded(trace.inputs, len(formal))
            made = body(trace, *inputs, **_converted_attrs(call, keywords))
            results = [made] if isinstance(made, Tensor) else made
            if any(call.wanted[len(results) :]):
                check_count("output", len(call.wanted), 1, len(results))
            return trace, [results[at] if wanted else None for at, wanted in enumerate(call.wanted)]

        def rule(call: OpCall) -> Kernel:
            trace, results = traced(call)
            return trace.kernel(results)

        def types(call: OpCall) -> tuple[ValueType | None, ...]:
            return tuple(result.type if result else None for result in traced(call)[1])

        arity = required[-1] + 1, None if is_variadic else len(formal) + len(refused_inputs)
        operator(
            domain + name, inputs=arity, depends=depends, kinds=kinds, partial=types, attrs=attrs
        )(rule)
        return body

    return register


def unsupported(what: str) -> OperandError:
    return UnsupportedFormError(f"{what} is not supported", _EXPORT_WITHOUT)


def _refuse_unsupported(call: OpCall, inputs: dict[int, str], fixed: Mapping[str, object]) -> None:
    for index, role in inputs.items():
        if call.optional_input(index):
            raise unsupported(f"the input {role!r}")
    for name, value in fixed.items():
        given = call.attrs.get(name, value)
        if isinstance(given, np.ndarray) or given != value:
            raise unsupported(f"the attribute {name}={reprlib.repr(given)}")


def _converted_attrs(call: OpCall, keywords: Mapping[str, Parameter]) -> dict[str, Any]:
    attrs = {}
    for name, parameter in keywords.items():
        if name in call.attrs or parameter.default is Parameter.empty:
            value = call.required_attr(name)
            try:
                attrs[name] = msgspec.convert(value, parameter.annotation, strict=False)
            except msgspec.ValidationError as error:
                problem = f"the attribute {name!r} is {reprlib.repr(value)}"
                raise OperandError(problem, f"{error}.") from None
    return attrs


def require(tensor: Tensor | None, role: str, *shapes: Shape, kinds: str = "") -> None:
    """Checks that an input, if it is present, has one of `shapes` and of the dtype `kinds`."""
    if tensor is None:
        return
    if shapes and tensor.dims not in shapes:
        allowed = " or ".join(dict.fromkeys(map(format_shape, shapes)))
        raise OperandError(f"{role} is {tensor.type}", f"Give it the shape {allowed}.")
    if kinds and (kind_of(tensor.dtype) or "?") not in kinds:
        needed = "floats" if kinds == FLOATS else "integers"
        raise OperandError(f"{role} is {tensor.type}", f"Cast it to {needed}.")


def dims_of(tensor: Tensor, role: str, *ranks: int) -> Shape:
    if len(tensor.dims) not in ranks:
        cure = f"Give it rank {' or '.join(map(str, ranks))}."
        raise OperandError(f"{role} is {tensor.type}", cure)
    return tensor.dims


def share(total: int, parts: int, role: str) -> int:
    """The size of each of `parts` equal parts."""
    if parts < 1 or total < 1 or total % parts:
        problem = f"{role} has {total} features, which do not make {parts} equal parts"
        raise OperandError(problem, "Check its shape against the number of heads.")
    return total // parts
