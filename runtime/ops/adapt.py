"""Wraps every native rule: checks arity and dtypes, widens half precision, drops unused outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from runtime.errors import OperandError
from runtime.graph.types import Array, Value, ValueType
from runtime.ops.kernel import Buffers, ComputeDependentKernel, Kernel, Launch, OpCall, Workspace
from runtime.ops.operands import FLOAT32, check_count, input_of_kind, is_half, kind_of
from runtime.ops.registry import ANY_KIND, Operator, Rule
from runtime.ops.steps import chain, copy, padded


def native_kernel(native: Operator, call: OpCall) -> Kernel | ComputeDependentKernel | None:
    """The kernel from an operator's own rule, or None if the bridge must run this call."""
    check_count("input", len(call.inputs), *native.inputs)
    if native.kinds is None:
        return native.rule(call)
    _refuse_sequences(call)
    if native.kinds == ANY_KIND:
        kernel = native.rule(call)
    else:
        kernel = _arithmetic_kernel(native.rule, native.kinds, call)
    if kernel is None or (len(kernel.outputs) == len(call.wanted) and all(call.wanted)):
        return kernel
    check_count("output", len(call.wanted), 1, len(kernel.outputs))
    if isinstance(kernel, Kernel):
        return _spilling_unwanted(kernel, call)
    return _dropping_unwanted(kernel, call)


def _refuse_sequences(call: OpCall) -> None:
    for index, given in enumerate(call.inputs):
        if given is not None and given.sequence:
            raise OperandError(
                f"input {index} is a {given}, but {call.op} takes a tensor",
                "Pick an element with SequenceAt, or join them with ConcatFromSequence.",
            )


def _arithmetic_kernel(
    rule: Rule, kinds: str, call: OpCall
) -> Kernel | ComputeDependentKernel | None:
    has_half = False
    for given in filter(None, call.inputs):
        if kind_of(given.dtype) is None:
            return None
        has_half = has_half or is_half(given.dtype)
    input_of_kind(call, 0, kinds)
    kernel = rule(call)
    return _in_float32(kernel, rule, call) if has_half and isinstance(kernel, Kernel) else kernel


def _widened(given: ValueType | None) -> ValueType | None:
    return ValueType(FLOAT32, given.shape) if given and is_half(given.dtype) else given


def _in_float32(narrow: Kernel, rule: Rule, call: OpCall) -> Kernel | None:
    """Runs the rule's float32 kernel between conversions, so results are rounded only once."""
    wide_call = replace(call, inputs=tuple(map(_widened, call.inputs)))
    wide = rule(wide_call)
    if not isinstance(wide, Kernel):
        return None
    input_stages = _differing(wide_call.inputs, call.inputs)
    output_stages = _differing(wide.outputs, narrow.outputs)

    def bind(buffers: Buffers) -> Launch:
        workspaces = iter(buffers.workspaces)
        inputs = _substituted(buffers.inputs, input_stages, workspaces)
        outputs = _substituted(buffers.outputs, output_stages, workspaces)
        return chain(
            [
                *(copy(buffers.inputs[index], inputs[index]) for index in input_stages),
                wide.bind(Buffers(inputs, outputs, list(workspaces), buffers.random)),
                *(copy(outputs[index], buffers.outputs[index]) for index in output_stages),
            ]
        )

    stages = (*input_stages.values(), *output_stages.values())
    return replace(wide, outputs=narrow.outputs, bind=bind, workspaces=stages + wide.workspaces)


def _spilling_unwanted(kernel: Kernel, call: OpCall) -> Kernel:
    """Gives the kernel a workspace for each output that it writes and the node does not name."""
    outputs = _only_wanted(kernel.outputs, call)
    spills = _differing(kernel.outputs, padded(outputs, len(kernel.outputs)))

    def bind(buffers: Buffers) -> Launch:
        workspaces = iter(buffers.workspaces)
        written = _substituted(padded(buffers.outputs, len(kernel.outputs)), spills, workspaces)
        return kernel.bind(Buffers(buffers.inputs, written, list(workspaces), buffers.random))

    return replace(
        kernel, outputs=outputs, bind=bind, workspaces=(*spills.values(), *kernel.workspaces)
    )


def _dropping_unwanted(kernel: ComputeDependentKernel, call: OpCall) -> ComputeDependentKernel:
    def compute(buffers: Buffers) -> Sequence[Value | None]:
        return _only_wanted(kernel.compute(buffers), call)

    return replace(
        kernel,
        outputs=_only_wanted(kernel.outputs, call),
        compute=compute,
        largest=_only_wanted(kernel.largest, call),
    )


def _only_wanted(items: Sequence[Any], call: OpCall) -> tuple[Any, ...]:
    return tuple(item if wanted else None for item, wanted in zip(items, call.wanted, strict=False))


def _differing(
    needed: Sequence[ValueType | None], given: Sequence[ValueType | None]
) -> dict[int, Workspace]:
    """A workspace for each operand that the kernel needs in another type than the node's."""
    return {
        index: Workspace(need)
        for index, need in enumerate(needed)
        if need is not None and need != given[index]
    }


def _substituted(
    views: Sequence[Any], places: dict[int, Workspace], workspaces: Iterator[Array]
) -> list[Any]:
    return [next(workspaces) if index in places else view for index, view in enumerate(views)]
