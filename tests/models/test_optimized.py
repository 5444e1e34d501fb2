"""Whole models of onnxruntime's own operators."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from runtime import EagerRun, InputError, Run, check, compile_graph, read_model, write_sink
from tests.support.onnx_text import assert_same, graph_of, onnxruntime_outputs, parsed

BERT = Path(__file__).parents[1] / "data" / "onnx" / "bert_dynamic_axes"
OPSETS = '"" : 18, "com.microsoft" : 1'
DECODER = """
decoder (int64[batch, new] ids, int64[batch, total] mask,
         float[batch, 2, past, 16] past_k, float[batch, 2, past, 16] past_v)
    => (float[batch, new, 20] logits, float[batch, 2, total, 16] k, float[batch, 2, total, 16] v)
    <int64[1] across = {1}, int64 one = {1}> {
  counts = ReduceSum <keepdims = 0> (mask, across)
  wide_last = Sub(counts, one)
  last = Cast <to = 6> (wide_last)
  shape = Shape(mask)
  wide_total = Gather(shape, one)
  length = Cast <to = 6> (wide_total)
  x = Gather(table, ids)
  normed = SimplifiedLayerNormalization <axis = -1, stash_type = 1> (x, gain)
  qkv = com.microsoft.MatMulNBits <K = 64, N = 128, block_size = 32> (normed, packed, scales)
  mixed, k, v = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
      (qkv, "", "", past_k, past_v, last, length, cos, sin)
  y, "", "", sum = com.microsoft.SkipSimplifiedLayerNormalization (mixed, x, gain)
  gated = com.microsoft.QuickGelu <alpha = 1.0> (y)
  z = Add(gated, sum)
  logits = com.microsoft.FusedMatMul <transB = 1, alpha = 0.125> (z, table)
}
"""


def decoder(text=DECODER):
    model, random = parsed(text, OPSETS), np.random.default_rng(0)
    shapes = {"table": (20, 64), "gain": 64, "scales": (128, 2), "cos": (9, 8), "sin": (9, 8)}
    weights = {name: random.uniform(-1, 1, shape).astype("f4") for name, shape in shapes.items()}
    weights["scales"] /= 16
    weights["packed"] = random.integers(0, 256, (128, 2, 16), np.uint8)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def outputs(run):
    with run:
        run.resume()
        assert run.status == "finished", run.failure
        return run.outputs()


@pytest.mark.parametrize("dynamic", [(), ("batch", "new", "past", "total")])
def test_a_decoder_generates_as_in_onnxruntime(tmp_path, dynamic):
    model, ids = decoder(), np.array([[3, 1, 4], [1, 5, 9]])
    graph, keys, values = graph_of(model), *np.zeros((2, 2, 2, 0, 16), np.float32)
    for total in (3, 4, 5):
        inputs = {"ids": ids, "mask": np.ones((2, total), int), "past_k": keys, "past_v": values}
        expected = onnxruntime_outputs(model, inputs)
        write_sink(compile_graph(graph, inputs=inputs, dynamic=dynamic), tmp_path / "sink.json")
        sink = read_model(tmp_path / "sink.json")
        assert check(sink, inputs).verdict == "proved"
        assert_same(outputs(EagerRun(graph, inputs, dynamic=dynamic)), expected)
        assert_same(found := outputs(Run(sink, inputs)), expected)
        ids, keys, values = found["logits"][:, -1:].argmax(2), found["k"], found["v"]
    ops = [getattr(task, "op", "") for task in sink.tasks]
    assert sum(op.startswith("com.microsoft.") for op in ops) == DECODER.count("com.microsoft.")
    assert bool(sink.kernels.dynamic_tasks) == bool(dynamic)


@pytest.mark.parametrize("dtype", ["int4", "uint4"])
@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_an_embedding_of_4_bit_elements(dtype, zeros):
    node = f"com.microsoft.GatherBlockQuantized <block_size = 16> (table, ids, scales{zeros})"
    model = parsed(f"g (int64[3] ids) => (float[3, 48] y) {{ y = {node} }}", OPSETS)
    random, inputs = np.random.default_rng(0), {"ids": np.array([4, 0, 1])}
    shapes = {"table": (5, 48), "zeros": (5, 3)}
    weights = {name: random.integers(0, 16, shape).astype(dtype) for name, shape in shapes.items()}
    weights["scales"] = random.random((5, 3), np.float32)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    found = outputs(Run(compile_graph(graph_of(model)), inputs))
    assert_same(found, onnxruntime_outputs(model, inputs))


def test_an_unsupported_attribute_is_refused_though_shapes_are_open():
    model = decoder(DECODER.replace("do_rotary", "sliding_window_cache"))
    with pytest.raises(InputError, match="sliding_window_cache=1 is not supported"):
        compile_graph(graph_of(model), dynamic=["new", "total"])


@pytest.mark.parametrize("dynamic", [(), ("batch",)])
def test_bert_as_onnxruntime_saves_it(tmp_path, dynamic):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.intra_op_num_threads = str(tmp_path / "m.onnx"), 1
    onnxruntime.InferenceSession(BERT / "model.onnx", options)
    graph, inputs = read_model(tmp_path / "m.onnx"), dict(np.load(BERT / "inputs_0.npz"))
    assert any(node.op.startswith("com.microsoft.") for node in graph.nodes)
    found = outputs(Run(compile_graph(graph, inputs=inputs, dynamic=dynamic), inputs))
    assert_same(found, onnxruntime_outputs(BERT / "model.onnx", inputs))


def test_a_refused_form_with_declared_shapes_can_still_be_checked():
    x, weights, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in {"x": [1, 2, 4], "w": [4, 12], "y": [1, 2, 4]}.items()
    )
    attrs = {"domain": "com.microsoft", "num_heads": 1, "do_rotary": 1}
    graph = helper.make_graph(
        [helper.make_node("Attention", ["x", "w"], ["y"], **attrs)], "g", [x, weights], [y]
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    report = check(compile_graph(read_model(helper.make_model(graph, opset_imports=opsets))))
    assert (report.verdict, report.checked) == ("proved", ["races", "memory"])
    assert any("do_rotary=1 is not supported" in notice for notice in report.notices)
