"""Networks of real size match onnxruntime and check clean."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

from runtime import check, compile_graph, read_model
from runtime.formats.onnx_model import graph_of
from tests.support.documents import outputs_of

LIGHT = sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/light_*.onnx"))


def with_random_weights(model, rng):
    """The light networks fill their weights with one constant, which would hide mistakes."""
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in [node for node in model.graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        noise = rng.random(shape, np.float32)
        fan_in = np.prod(shape[1:]) if np.prod(shape[:-2]) > 1 or len(shape) == 2 else shape[-1]
        is_filter = len(shape) > 1 and np.prod(shape[1:]) > 1
        weight = (noise - 0.5) * np.float32(4 / np.sqrt(fan_in)) if is_filter else 0.5 + noise / 4
        model.graph.initializer.append(numpy_helper.from_array(weight, node.output[0]))
        model.graph.node.remove(node)
    # A softmax over a thousand classes would flatten any error.
    last = model.graph.node[-1]
    model.graph.output.append(onnx.ValueInfoProto(name=last.input[0]))
    model.ir_version = max(model.ir_version, 4)
    return model


def run_both(graph, model, inputs):
    sink = compile_graph(graph, inputs=inputs)
    assert check(sink, inputs).findings == []
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(model, options).run(None, inputs)
    return list(zip(outputs_of(sink, inputs, seed=1).values(), expected, strict=True))


def test_there_are_nine_light_networks():
    assert len(LIGHT) == 9


@pytest.mark.parametrize("path", LIGHT, ids=lambda path: path.stem)
def test_a_light_network_with_random_weights(path):
    rng = np.random.default_rng(0)
    model = with_random_weights(onnx.load(path), rng)
    graph = graph_of(model, find_file=None)
    inputs = {
        name: rng.standard_normal(graph.types[name].shape, np.float32) for name in graph.inputs
    }
    pairs = run_both(graph, model.SerializeToString(), inputs)
    assert pairs[-1][1].std() > 1e-3 * np.abs(pairs[-1][1]).max()
    for found, expected in pairs:
        np.testing.assert_allclose(
            found, expected, 1e-3, 1e-4 * np.abs(expected).max(), strict=True
        )


def minilm(name):
    try:
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")
    except OSError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"MiniLM cannot be fetched: {error}")
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 24))
    mask = np.arange(24) < np.array([[24], [17]])
    inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": 0 * ids}
    (pair,) = run_both(read_model(path), path, inputs)
    return pair


def test_minilm():
    np.testing.assert_allclose(*minilm("model"), rtol=1e-3, atol=1e-4, strict=True)


def test_quantized_minilm():
    found, expected = (array.reshape(-1) for array in minilm("model_quantized"))
    assert found @ expected / np.linalg.norm(found) / np.linalg.norm(expected) > 0.98
