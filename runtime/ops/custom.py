"""Operators that a user defines with a NumPy function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from runtime.errors import InputError, OperandError
from runtime.graph.op_traits import STRUCTURAL_OPS
from runtime.graph.types import Array, ValueType, dtype_named
from runtime.ops import dispatch
from runtime.ops.kernel import Buffers, Kernel, Launch, OpCall
from runtime.ops.operands import check_count, sizes
from runtime.ops.registry import ANY_KIND, operator

_REGISTERED: set[str] = set()
_SEE_INFER = "Give register_operator an `infer` that returns a (dtype, shape) for each output."


def register_operator(
    name: str,
    function: Callable[..., Any],
    *,
    infer: Callable[..., Sequence[tuple[Any, Any]]] | None = None,
) -> None:
    """Defines the operator `name`, such as "com.example.Swish", for this process.

    `function(*arrays, **attrs)` returns an array, or a tuple of them. It must depend on nothing
    else, since it may be folded or replayed. `infer(*inputs, **attrs)` gets each input's `dtype`
    and `shape`, and returns a `(dtype, shape)` for each output. Without it, the one output is
    like the first input.
    """
    if not isinstance(name, str) or not name or not callable(function) or not callable(infer or id):
        cure = 'Call it as register_operator("com.example.Swish", function).'
        raise InputError("register_operator", "it needs a name and a function", cure)
    if name not in _REGISTERED and name in (*dispatch.known_operators(), *STRUCTURAL_OPS):
        cure = f"Give yours a domain of its own, as in 'com.example.{name.rpartition('.')[2]}'."
        raise InputError("register_operator", f"{name!r} is built in", cure)

    def types(call: OpCall) -> tuple[ValueType, ...]:
        made = _inferred(infer, call) if infer else (call.input(0),)
        check_count("output", len(call.wanted), 1, len(made))
        return made

    def rule(call: OpCall) -> Kernel:
        outputs = types(call)
        for output in outputs:
            if not output.is_static:
                problem = f"its `infer` gives {output} for inputs whose shapes are known"
                raise OperandError(problem, "Return a size for every axis.")
            sizes(output.dims, "inferred shape")

        def bind(buffers: Buffers) -> Launch:
            return lambda: _launch(function, call, buffers)

        return Kernel(outputs=outputs, bind=bind, flops=sum(output.size for output in outputs))

    def wanted_types(call: OpCall) -> tuple[ValueType | None, ...]:
        return tuple(made if call.wants(at) else None for at, made in enumerate(types(call)))

    operator(name, inputs=(0, None), kinds=ANY_KIND, partial=wanted_types, attrs=None)(rule)
    _REGISTERED.add(name)


def _inferred(infer: Callable[..., Any], call: OpCall) -> tuple[ValueType, ...]:
    # A symbolic size becomes None, so that `infer` meets only one kind of unknown.
    inputs = [
        given and given.with_dims({dim: None for dim in given.shape or () if isinstance(dim, str)})
        for given in call.inputs
    ]
    try:
        return tuple(
            ValueType(
                dtype_named(np.dtype(dtype).name),
                None if shape is None else tuple(None if d is None else int(d) for d in shape),
            )
            for dtype, shape in infer(*inputs, **call.attrs)
        )
    except Exception as error:
        given = ", ".join(str(given or "nothing") for given in inputs)
        raise OperandError(f"its `infer` failed on {given} with {error!r}", _SEE_INFER) from error


def _read_only(array: Array | None) -> Array | None:
    """The checker takes it on trust that a task writes only its outputs."""
    return None if array is None else np.broadcast_to(array, array.shape)


def _launch(function: Callable[..., Any], call: OpCall, buffers: Buffers) -> None:
    try:
        returned = function(*map(_read_only, buffers.inputs), **call.attrs)
        results = list(map(np.asarray, returned if isinstance(returned, tuple) else (returned,)))
    except Exception as error:
        raise OperandError(f"its function raised {error!r}", "Correct the function.") from error
    found, expected = (list(map(ValueType.of, side)) for side in (results, buffers.outputs))
    if found != expected:
        found_text, expected_text = (", ".join(map(str, side)) for side in (found, expected))
        problem = f"its function returned {found_text}, and not {expected_text}"
        raise OperandError(problem, "Convert the result, or declare it with `infer`.")
    for result, output in zip(results, buffers.outputs, strict=True):
        output[...] = result
