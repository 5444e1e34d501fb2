"""Networks of real size match onnxruntime and check clean."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

from benchmarks.peers.models import LIGHT, light_network
from runtime import check, compile_graph, read_model
from runtime.readers.onnx_files.model import graph_of
from runtime.views.plan import plan_figures
from tests.support.documents import outputs_of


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
    model, inputs = light_network(path)
    # A softmax over a thousand classes would flatten any error.
    model.graph.output.append(onnx.ValueInfoProto(name=model.graph.node[-1].input[0]))
    graph = graph_of(model, find_file=None)
    pairs = run_both(graph, model.SerializeToString(), inputs)
    assert pairs[-1][1].std() > 1e-3 * np.abs(pairs[-1][1]).max()
    for found, expected in pairs:
        np.testing.assert_allclose(
            found, expected, 1e-3, 1e-4 * np.abs(expected).max(), strict=True
        )


def test_densenet_is_packed_to_its_lower_bound():
    """Largest first alone leaves it 7% above."""
    model, inputs = light_network(next(path for path in LIGHT if "densenet" in path.name))
    sink = compile_graph(graph_of(model, find_file=None), inputs=inputs, streams=1)
    figures = plan_figures(sink, inputs)
    assert figures.planned_bytes == figures.live_bytes
    assert check(sink, inputs).findings == []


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
