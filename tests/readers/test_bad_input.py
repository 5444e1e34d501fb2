"""Bad input gets one message that names the place and the cure."""

import re
import zipfile

import numpy as np
import pytest

from runtime import InputError, Run, compile_graph, read_model
from runtime.dumps.arrays import npy_bytes
from runtime.readers.arrays import read_arrays
from tests.support.documents import (
    DATA,
    body,
    constant,
    graph_json,
    kernel,
    node,
    read,
    read_bytes,
    sink_json,
    task,
    tensor,
)

XY = {"x": tensor(), "y": tensor()}
RELU = kernel("Relu", "x", "y")


def graph(*nodes, **tensors):
    return graph_json({"x": tensor()} | tensors, "x", "y", *nodes)


def refusal(action):
    with pytest.raises(InputError) as caught:
        action()
    assert caught.value.cure
    return str(caught.value)


SINKS = {
    r"tasks\[0\].type.*Did you mean 'event_wait'": sink_json({}, task("event_wiat", event=0)),
    r"tasks\[0\].*unknown key 'evnt'.*'event'": sink_json({}, task("event_wait", evnt=0)),
    r"tasks\[0\].*'label' is missing": sink_json({}, task("label_set")),
    r"tasks\[0\].stream.*-1": sink_json({}, task("end_graph", -1)),
    r"tasks\[0\].type': null.*Use one of 'kernel'": sink_json({}, task(None)),
    r"tasks\[1\]': the key 'type' is missing": sink_json({}, task("end_graph"), {"stream": 0}),
    r"tasks\[0\].labels.*length >= 1": sink_json(XY, task("label_switch", index="x", labels=[])),
    r"'profile.launch_us': NaN.*>= 0": sink_json({}, profile={"launch_us": float("nan")}),
    r"out of range.*bytes_per_us": sink_json({}, profile={"bytes_per_us": 10**400}),
    r"'default_dims.b': -1": sink_json({}, default_dims={"a": 1, "b": -1}),
    r"'tensors.a` - at `b'.*unknown key 'k'": sink_json({"a` - at `b": tensor(k=1)}),
    r"tensors.y.shape\[0\]": sink_json(XY | {"y": tensor([-4])}),
    r"Tensor 'y'.*Did you mean 'float32'": sink_json({"y": tensor(dtype="flaot32")}),
    r"Tensor 'y'.*value has the shape \[2\]": sink_json({"y": tensor(value=[1, 2])}),
    r"Tensor 'y'.*int8 cannot hold its value 300": sink_json({"y": constant(300, "int8")}),
    r"Tensor 'y'.*leads back": sink_json({"y": tensor(alias_of="y")}),
    r"Tensor 'y'.*not inside": sink_json(XY | {"y": tensor([5], alias_of="x")}),
    r"Task 0 \(Rleu.*Did you mean 'Relu'": sink_json(XY, kernel("Rleu", "x", "y")),
    r"Task 0 .*no tensor 'z'": sink_json(XY, kernel("Relu", "z", "y")),
    r"Task 0 .*makes float32\[4\], but 'y' is float32\[3\]": sink_json(
        XY | {"y": tensor([3])}, RELU
    ),
    r"Task 0 .*no task sets label 2": sink_json({}, task("label_goto", label=2)),
    r"Task 0 .*task 1 also sets label 0": sink_json({}, *[task("label_set", label=0)] * 2),
    r"Task 0 .*no stream 4": sink_json({}, task("stream_active", target=4)),
    r"Task 0 .*no queue 'q'": sink_json(XY, task("queue_put", queue="q", inputs=["x"])),
    r"Task 0 .*'y' has 4 bytes": sink_json(
        XY | {"y": tensor([1])}, task("memcpy", src="x", dst="y")
    ),
    r"Task 1 .*one integer or bool": sink_json(
        XY, task("label_set", label=0), task("label_switch", index="x", labels=[0])
    ),
    r"'outputs'.*no tensor 'z'": sink_json(XY, outputs="z"),
    r"'name': null.*Give a string, or leave the key out": sink_json({}, name=None),
    r"'version'.*1.5.*whole number": sink_json({}) | {"version": 1.5},
    r"Tensor 'y'.*too large": sink_json({"y": tensor([0, 2**62, 2**62], value=1)}),
    r"tensors.y.offset.*null.*whole number": sink_json({"y": tensor(offset="null")}),
    r"Tensor 'y'.*'2' is in quotes": sink_json({"y": tensor(["2"])}),
    r"'float' is not.*Did you mean 'float32'": sink_json({"y": tensor(dtype="float")}),
    r"both 'value' and 'stored'": sink_json({"y": tensor(value=1, stored="0")}),
    r"server's error message.*Invalid": {"error": "Invalid username or password."},
    r"version 2.*Upgrade": sink_json({}) | {"version": 2},
    r"'format'.*Did you mean 'tasksink.sink'": sink_json({}) | {"format": "tasksink.snik"},
    r"needs the file 'w.npz'": sink_json({}, constants="w.npz"),
    r"outside its folder": sink_json({}, constants="../w.npz"),
}

GRAPHS = {
    r"Node 'act' \(Rleu\).*Did you mean 'Relu'": graph(node("Rleu", "x", "y", name="act")),
    r"Foo \(2, as in 'a'\), Bar \(1, as in 'y'\)": graph(
        node("Foo", "x", "a"), node("Foo", "a", "b"), node("Bar", "b", "y")
    ),
    r"Node 'n'.*nothing defines 'ghost'": graph(node("Add", "x ghost", "y", name="n")),
    r"Output 'y'.*nothing defines": graph(node("Neg", "x", "a")),
    r"cycle 'a', 'y'|cycle 'y', 'a'": graph(node("Add", "x a", "y"), node("Neg", "y", "a")),
    r"'y' is made twice": graph(node("Neg", "x", "y"), node("Abs", "x", "y")),
    r"Node 'mm'.*4.*3": graph(node("MatMul", "x w", "y", name="mm"), w=tensor([3, 2], value=0)),
    r"Node 'sum'.*int32": graph(node("Add", "x i", "y", name="sum"), i=constant(1, "int32")),
    r"Node 's'.*'axsi'.*'axis'": graph(node("Softmax", "x", "y", name="s", axsi=0)),
    r"Node 'if'.*condition is float32": graph(
        node("If", "x", "y", name="if", then_branch=body("", "x"), else_branch=body("", "x"))
    ),
    r"Node 'if'.*'else_branch' is missing": graph(
        node("If", "x", "y", name="if", then_branch=body("", "x"))
    ),
    r"Node 'loop'.*has 1 inputs.*calls for 3": graph(
        node("Loop", "x x x", "y", name="loop", body=body("v", "v"))
    ),
    r"Depend.*unknown attribute 'k'": graph(node("Depend", "x x", "y", k=1)),
    r"Assign.*unknown attribute 'k'": graph(node("Assign", "w x", "y", k=1), w=tensor(value=0)),
    r"'a' is not a variable": graph(node("Neg", "x", "a"), node("Assign", "a x", "y")),
    r"nodes\[0\].attrs.body.*'nodes' is missing": graph(
        node("Loop", "", "y", body={"outputs": []})
    ),
    r"Input 'q'.*not declared": graph_json({}, "q", "q"),
}

FILES = {
    r"arrays, not a model": (DATA / "onnx" / "while_if" / "inputs_0.npz").read_bytes(),
    r"no format": bytes(range(1, 200)),
}

INPUTS = {
    r"Input '1'.*one array for each input": {"0": 1, "1": 2},
    r"Input 'z'.*no such input": {"z": [0] * 4},
    r"Input 'x'.*\[3\].*int32\[4\]": {"x": [0] * 3},
    r"Input 'x'.*cannot hold its value 0.5": {"x": [0.5] * 4},
    r"Input 'x'.*not a number type": {"0": np.array(list("abcd"))},
}


@pytest.mark.parametrize("message", SINKS)
def test_a_bad_sink(message):
    assert re.search(message, refusal(lambda: read(SINKS[message])))


@pytest.mark.parametrize("message", GRAPHS)
def test_a_bad_graph(message):
    assert re.search(message, refusal(lambda: compile_graph(read(GRAPHS[message]))))


@pytest.mark.parametrize("message", FILES)
def test_a_bad_file(message):
    assert re.search(message, refusal(lambda: read_bytes(FILES[message])))


@pytest.mark.parametrize("message", INPUTS)
def test_bad_inputs(message):
    sink = read(sink_json({"x": tensor(dtype="int32")}, inputs=["x"]))
    assert re.search(message, refusal(lambda: Run(sink, INPUTS[message])))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.parametrize("reader", [read_model, read_arrays])
def test_a_damaged_member_of_a_zip_is_reported_under_any_compression(tmp_path, method, reader):
    name, content = "x.npy", npy_bytes(np.arange(3000))
    if reader is read_model:
        name, content = "m.onnx", (DATA / "onnx" / "branches_cnn" / "model.onnx").read_bytes()
    with zipfile.ZipFile(path := tmp_path / "given.zip", "w", method) as archive:
        archive.writestr(name, content)
    whole = path.read_bytes()
    start = whole.index(name.encode()) + len(name)
    for at in (start + 2, start + 9, start + 20, len(whole) // 2, len(whole) - 150):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        with pytest.raises(InputError, match="Give a complete, readable file"):
            reader(path)


@pytest.mark.parametrize("name", ["x", "value", "attrs"])
def test_a_whole_float_stands_for_an_integer_in_a_tensor_of_any_name(name):
    found = read(sink_json({name: tensor([2.0], value=-0.0)})).tensors[name]
    assert found.type.shape == (2,)
    assert np.signbit(found.value).all()


def test_scan_takes_whole_floats_for_its_axes():
    attrs = {"num_scan_inputs": 1.0, "scan_input_axes": [0.0], "scan_output_directions": [1.0]}
    scan = node("Scan", "x", "y", body=body("item", "item"), **attrs)
    run = Run(compile_graph(read(graph(scan))), {"x": np.arange(4)})
    run.resume()
    assert run.value("y").tolist() == [3, 2, 1, 0]
