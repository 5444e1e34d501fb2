"""Activation functions."""

from functools import partial

import numpy as np

from runtime.graph.types import Array
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.registry import NUMBERS, operator
from runtime.ops.steps import Steps, constant, stepped


@operator("Relu", inputs=1, kinds=NUMBERS)
def relu(call: OpCall) -> Kernel:
    def steps(x: Array, out: Array) -> Steps:
        yield partial(np.maximum, x, constant(0, x), out=out)

    return stepped(steps, call.input(0), flops=call.input(0).size, overlap_safe=True)
