"""What is over a limit is refused before it is built, and the message names the setting."""

import json
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from runtime import InputError, compile_graph, read_model
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.limits import max_nesting
from runtime.readers.arrays import read_arrays
from tests.support import om_files
from tests.support.documents import (
    DATA,
    EXAMPLES,
    body,
    graph_json,
    node,
    outputs_of,
    read,
    read_bytes,
    sample_sink,
    sink_json,
    tensor,
)

GIB = 2**30


def refused_in_little_memory(setting, action):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=setting):
            action()
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def onnx_model(*nodes, functions=(), **fields):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    graph = helper.make_graph(nodes, "g", [x], [y], **fields)
    return helper.make_model(graph, opset_imports=opsets, functions=functions).SerializeToString()


def nested_ifs(depth):
    inner = node("Neg", "x", "y0")
    for level in range(depth):
        arms = {"then_branch": body("", f"y{level}", inner), "else_branch": body("", "x")}
        inner = node("If", "go", f"y{level + 1}", **arms)
    return graph_json({"x": tensor([1]), "go": tensor([], "bool")}, "x go", f"y{depth}", inner)


@pytest.mark.parametrize(
    "load",
    [
        (EXAMPLES / "collatz.json").read_bytes,
        (EXAMPLES / "label_loop.json").read_bytes,
        (EXAMPLES / "while_if.onnx").read_bytes,
        (DATA / "mindir" / "while_loop" / "model.mindir").read_bytes,
        om_files.two_streams().build,
        lambda: SINK_DUMPS["task-info"].render(sample_sink("diamond")),
    ],
    ids=["graph", "sink", "onnx", "mindir", "om", "dump"],
)
def test_each_format_keeps_to_the_limit_on_nodes(load, monkeypatch):
    content = load()
    monkeypatch.setenv("TASKSINK_MAX_NODES", "3")
    with pytest.raises(InputError, match=r"the limit is 3\..*TASKSINK_MAX_NODES"):
        read_bytes(content)


def test_functions_that_would_inline_to_a_trillion_nodes_are_not_inlined():
    def call(level, source, target):
        op, domain = (f"f{level - 1}", "local") if level else ("Neg", "")
        return helper.make_node(op, [source], [target], domain=domain)

    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    functions = [
        helper.make_function("local", f"f{n}", "a", "c", [call(n, *"ab"), call(n, *"bc")], opsets)
        for n in range(40)
    ]
    with pytest.raises(InputError, match=f"{2**40:,} nodes"):
        read_bytes(onnx_model(call(40, "x", "y"), functions=functions))


def test_subgraphs_nest_up_to_the_limit_and_no_further():
    deepest = max_nesting()
    sink = compile_graph(read(nested_ifs(deepest)))
    assert outputs_of(sink, {"x": [2], "go": True})[f"y{deepest}"] == -2
    with pytest.raises(InputError, match="TASKSINK_MAX_NESTING"):
        read(nested_ifs(deepest + 1))
    with pytest.raises(InputError, match="nested too deeply"):
        read_bytes(b"[" * 100_000)


def test_one_number_does_not_fill_more_than_the_device_holds(monkeypatch):
    document = sink_json({"w": tensor([8, GIB], value=0)})
    refused_in_little_memory("TASKSINK_MAX_DEVICE_BYTES", lambda: read(document))
    monkeypatch.setenv("TASKSINK_MAX_DEVICE_BYTES", str(2**23))
    many = sink_json({f"w{n}": tensor([2**20], value=0) for n in range(1000)})
    refused_in_little_memory("'w2'.*TASKSINK_MAX_DEVICE_BYTES", lambda: read(many))


def test_a_sparse_tensor_is_measured_before_it_is_made_dense():
    values, indices = numpy_helper.from_array(np.ones(1, "f4"), "w"), np.zeros(1, np.int64)
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [5, GIB])
    model = onnx_model(helper.make_node("Add", "xw", "y"), sparse_initializer=[sparse])
    refused_in_little_memory("TASKSINK_MAX_DEVICE_BYTES", lambda: read_bytes(model))


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "inputs.npz", x=np.zeros(2**26, np.uint8))
    with zipfile.ZipFile(tmp_path / "model.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sink.json", json.dumps(sink_json({})) + " " * 2**26)
    setting = "TASKSINK_MAX_UNPACKED_BYTES"
    monkeypatch.setenv(setting, str(2**20))
    refused_in_little_memory(setting, lambda: read_arrays(tmp_path / "inputs.npz"))
    refused_in_little_memory(setting, lambda: read_model(tmp_path / "model.zip"))
