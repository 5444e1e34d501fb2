"""The shape of a scan output when its loop makes no pass."""

import numpy as np
import pytest

from runtime import compile_graph, read_model, write_sink
from tests.support.documents import DATA, outputs_of
from tests.support.modes import finished, in_both_modes
from tests.support.onnx_text import assert_same, graph_of, onnxruntime_outputs, parsed

X = np.arange(12, dtype=np.float32).reshape(4, 3)
static_and_dynamic = pytest.mark.parametrize("dynamic", [(), ("batch", "width")])


def loop(item, whole="float[]"):
    return parsed(f"""g (float[batch,width] x, int64 n) => ({whole} s) {{
        s = Loop (n, "") <body = b (int64 i, bool c) => (bool d, {item} e) {{
            d = Identity (c)
            e = Neg (x)
        }}>
    }}""")


def scan(item, axis):
    return parsed(f"""g (float[n,batch,width] x) => (float[] s) {{
        s = Scan (x) <num_scan_inputs = 1, scan_output_axes = [{axis}],
                      body = b (float[batch,width] r) => ({item} e) {{ e = Neg (r) }}>
    }}""")


@in_both_modes
@pytest.mark.parametrize("dynamic", [(), ("batch",)])
def test_a_sum_over_no_passes_is_zeros(start, dynamic):
    path = DATA / "onnx_corners" / "zero_trips.onnx"
    inputs = {"x": np.ones(4, np.float32), "n": np.array(0)}
    found = finished(start(read_model(path), inputs, dynamic=dynamic))
    assert found["y"].tolist() == [0, 0, 0, 0]
    assert_same(found, onnxruntime_outputs(path, inputs))


@in_both_modes
@static_and_dynamic
@pytest.mark.parametrize("trips", [0, 2])
@pytest.mark.parametrize(
    "declared",
    [
        ("float[4,3]",),
        ("float[batch,3]",),
        ("float[batch,width]",),
        ("float[]", "float[?,4,width]"),
    ],
)
def test_a_loop_keeps_the_declared_shape(start, dynamic, trips, declared):
    inputs = {"x": X, "n": np.array(trips)}
    found = finished(start(graph_of(loop(*declared)), inputs, dynamic=dynamic))
    # onnxruntime gives 0 for a name, so it is asked with the sizes written out.
    assert_same(found, onnxruntime_outputs(loop("float[4,3]"), inputs))


@in_both_modes
@static_and_dynamic
@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize(("item", "axis"), [("float[4,3]", 0), ("float[batch,width]", -1)])
def test_a_scan_keeps_the_declared_shape(start, dynamic, rows, item, axis):
    x = np.tile(X, (rows, 1, 1))
    found = finished(start(graph_of(scan(item, axis)), {"x": x}, dynamic=dynamic))
    assert_same(found, {"s": np.moveaxis(-x, 0, axis)})


def test_a_size_that_nothing_tells_is_zero_as_in_onnxruntime():
    model, inputs = loop("float[?,3]"), {"x": X, "n": np.array(0)}
    sink = compile_graph(graph_of(model), dynamic=["batch", "width"])
    assert_same(outputs_of(sink, inputs), onnxruntime_outputs(model, inputs))


def test_a_saved_sink_follows_its_inputs(tmp_path):
    sink = compile_graph(graph_of(loop("float[batch,width]")), dynamic=["batch", "width"])
    write_sink(sink, tmp_path / "sink.json")
    for x in X, X.T[:1]:
        found = outputs_of(read_model(tmp_path / "sink.json"), {"x": x, "n": 0})
        assert found["s"].shape == (0, *x.shape)
