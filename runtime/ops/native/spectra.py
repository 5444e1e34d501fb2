"""The short-time Fourier transform."""

from functools import partial

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import check_shape, check_single, input_of_rank, ints, shared_dtype
from runtime.ops.registry import FLOATS, operator
from runtime.ops.steps import Steps, stepped


@operator("STFT", inputs=(2, 4), depends=(1, 3), kinds=FLOATS)
def stft(call: OpCall) -> Kernel:
    # ONNX asks for a last axis of 1 or 2, but PyTorch exports a real signal without it.
    signal, is_onesided = input_of_rank(call, 0, 2, 3), call.attrs.get("onesided", 1)
    batch, samples, parts = (*signal.dims, 1)[:3]
    if parts not in ((1,) if is_onesided else (1, 2)):
        cure = "Give it a last axis of 1, or of 2 with onesided=0."
        raise OperandError(f"the signal is {signal}", cure)
    check_single(call, 1, 3)
    (step,), window = ints(call, 1), call.optional_input(2)
    length = ints(call, 3)[0] if call.optional_input(3) else window.size if window else samples
    check_shape(call, 2, "window", (length,))
    if step < 1 or not 1 <= length <= samples:
        raise OperandError(
            f"frames of {length} with a step of {step} do not fit {signal}",
            f"Use a step of 1 or more, and frames of 1 to {samples}.",
        )
    dtype, count = shared_dtype(call, (0, 2)), (samples - length) // step + 1
    complex_dtype = np.result_type(dtype, np.complex64)
    transform = np.fft.rfft if is_onesided else np.fft.fft

    def steps(x: Array, _: Array, weights: Array | None, out: Array, windowed: Array) -> Steps:
        x = (x.view(complex_dtype) if parts == 2 else x).reshape(batch, samples)
        frames = np.lib.stride_tricks.sliding_window_view(x, length, 1)[:, ::step]
        yield partial(np.multiply, frames, 1 if weights is None else weights, windowed)
        yield partial(transform, windowed, out=out.view(complex_dtype)[..., 0])

    result = ValueType(dtype, (batch, count, length // 2 + 1 if is_onesided else length, 2))
    framed = ValueType(dtype if is_onesided else complex_dtype, (batch, count, length))
    flops = 5 * framed.size * length.bit_length()
    return stepped(steps, result, reads=3, scratch=[framed], flops=flops)
