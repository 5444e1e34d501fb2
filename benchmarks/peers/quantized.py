"""Products and convolutions of 8-bit tensors beside onnxruntime's, alone and in networks."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from threadpoolctl import threadpool_limits

from benchmarks.peers.models import LIGHT, Network, light_network, minilm
from benchmarks.peers.ratios import Ratio, race
from runtime import onnx_backend
from runtime.graph.types import Array, Shape
from runtime.ops import dispatch
from runtime.ops.kernel import Buffers, Kernel, Launch, OpCall

_CNNS = ("resnet50", "squeezenet")


def _single(op: str, data: Shape, weights: Shape, **attrs: Any) -> Network:
    """The weights take 7 bits, since without VNNI onnxruntime's sums of 8 saturate."""
    rng = np.random.default_rng(0)
    x, w = rng.integers(0, 256, data, np.uint8), rng.integers(-64, 64, weights, np.int8)
    step, x_zero, w_zero = np.array(2**-6, np.float32), np.array(120, np.uint8), np.zeros((), "i1")
    constants: list[Array] = [w, x_zero, w_zero]
    if op.startswith("QLinear"):
        constants = [step, x_zero, w, step, w_zero, step * 32, x_zero]
    stored = [numpy_helper.from_array(value, f"c{at}") for at, value in enumerate(constants)]
    node = helper.make_node(op, ["x", *(tensor.name for tensor in stored)], ["y"], **attrs)
    given = helper.make_tensor_value_info("x", onnx.TensorProto.UINT8, data)
    graph = helper.make_graph([node], op, [given], [onnx.ValueInfoProto(name="y")], stored)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    return model, {"x": x}


def _statically_quantized(model: onnx.ModelProto, inputs: dict[str, Array]) -> Network:
    samples = SimpleNamespace(get_next=partial(next, iter([inputs]), None))
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        path = Path(folder, "quantized.onnx")
        model = onnx.version_converter.convert_version(model, 13)
        options = onnxruntime.SessionOptions()
        # Folds the batch normalisations, as the quantizer's manual advises.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.log_severity_level, options.optimized_model_filepath = 3, str(path)
        onnxruntime.InferenceSession(model.SerializeToString(), options)
        quantize_static(
            path, path, samples, QuantFormat.QOperator, activation_type=QuantType.QUInt8
        )
        return onnx.load(path), inputs


def _operators() -> Iterator[tuple[str, Network]]:
    for op in "MatMulInteger", "QLinearMatMul":
        yield f"{op}, 128x768x3,072", _single(op, (128, 768), (768, 3072))
    yield "MatMulInteger, 1x4,096x4,096", _single("MatMulInteger", (1, 4096), (4096, 4096))
    square = partial(_single, data=(1, 128, 28, 28), pads=[1] * 4)
    for op in "ConvInteger", "QLinearConv":
        yield f"{op}, 3x3", square(op, weights=(128, 128, 3, 3))
    yield "QLinearConv, 1x1", _single("QLinearConv", (1, 64, 56, 56), (256, 64, 1, 1))
    yield "QLinearConv, depthwise", square("QLinearConv", weights=(128, 1, 3, 3), group=128)


def _networks() -> Iterator[tuple[str, Network]]:
    yield "minilm, int8", minilm("model_quantized.onnx")
    for path in LIGHT:
        if (name := path.stem.removeprefix("light_")) in _CNNS:
            yield f"{name}, int8", _statically_quantized(*light_network(path))


def _launch(model: onnx.ModelProto, x: Array, expected: Array) -> Launch:
    """The kernel of the model's one node, bound as it is on a device."""
    (node,), constants = model.graph.node, [*map(numpy_helper.to_array, model.graph.initializer)]
    attrs = {attr.name: helper.get_attribute_value(attr) for attr in node.attribute}
    inputs, values = [x, *constants], (None, *constants)
    call = OpCall(op=node.op_type, opset=18, attrs=attrs, inputs=(), values=values, wanted=(True,))
    kernel = dispatch.prepare(dispatch.concrete_call(call, inputs))
    assert isinstance(kernel, Kernel)
    result = np.zeros_like(expected)
    scratch = [np.zeros(need.type.dims, need.type.dtype) for need in kernel.workspaces]
    launch = kernel.bind(Buffers(inputs, [result], scratch, np.random.default_rng))
    launch()
    if not np.array_equal(result, expected):
        raise RuntimeError(f"The result of {node.op_type} is not onnxruntime's.")
    return launch


def measure_quantized() -> Iterator[Ratio]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    for name, (model, inputs) in chain(_operators(), _networks()):
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        peer = partial(session.run, None, inputs)
        ours: Callable[[], object]
        # Even for the first launch, or else BLAS's threads would spin on in the processor time.
        with threadpool_limits(1):
            if len(model.graph.node) > 1:
                ours = partial(onnx_backend.prepare(model).run, inputs)
            else:
                ours = _launch(model, inputs["x"], *peer())
            times = race(ours, peer, 15, process_time)
        yield Ratio(name, *times, "ms", 2)
