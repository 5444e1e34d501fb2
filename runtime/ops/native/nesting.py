"""Runs one kernel as a step of another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Buffers, Kernel, Launch, OpCall
from runtime.ops.registry import operators


def inner_kernel(call: OpCall, op: str, *inputs: ValueType) -> Kernel:
    """Another native operator's kernel, with the same attributes and operands of its own."""
    kernel = operators()[op].rule(replace(call, op=op, inputs=inputs, values=(), wanted=(True,)))
    assert isinstance(kernel, Kernel)
    return kernel


def nested(
    kernel: Kernel, inputs: Sequence[Array | None], out: Array, workspaces: Sequence[Array]
) -> Launch:
    """A step that launches `kernel`, whose workspaces the outer kernel lists among its own."""
    return kernel.bind(Buffers(inputs, [out], workspaces, _no_generator))


def _no_generator() -> NoReturn:
    raise AssertionError("a random kernel cannot be nested")
