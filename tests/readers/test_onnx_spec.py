"""The rarely used parts of ONNX's format, against onnxruntime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from runtime import InputError, compile_graph, read_model, write_sink
from tests.support.documents import DATA, outputs_of
from tests.support.modes import finished, in_both_modes
from tests.support.onnx_text import assert_same, graph_of, onnxruntime_outputs, parsed

CORNERS = DATA / "onnx_corners"
X = {"x": np.random.default_rng(0).standard_normal((2, 3, 4), np.float32)}


def main(nodes):
    return f"g (float[2,3,4] x) => (float[2,3,4] y) {{ {nodes} }}\n"


def function(text, opset=18, extra=""):
    return f'<domain: "l", {extra} opset_import: ["" : {opset}, "l" : 1]> {text}\n'


def branch(then):
    return f"""yes = Constant <value = bool {{1}}> ()
    o = If (yes) <then_branch = a () => (float[2,3,4] r) {{ {then} }},
                  else_branch = b () => (float[2,3,4] s) {{ s = Neg (i) }}>"""


LEAKY = function("f <a: float = 0.5> (i) => (o) { o = LeakyRelu <alpha: float = @a> (i) }")
FUNCTIONS = {
    "given_over_default": main("t = l.f <a = 0.25> (x) y = l.f (t)") + LEAKY,
    "operators_own_default": main("y = l.f (x)")
    + function("f <a> (i) => (o) { o = LeakyRelu <alpha: float = @a> (i) }"),
    "outer_default_handed_on": main("y = l.h (x)")
    + function("h <b: float = 0.1> (i) => (o) { o = l.f <a: float = @b> (i) }")
    + LEAKY,
    "inner_default_if_outer_is_unset": main("y = l.h (x)")
    + function("h <b> (i) => (o) { o = l.f <a: float = @b> (i) }")
    + LEAKY,
    "default_in_a_subgraph": main("y = l.f (x)")
    + function(
        f"f <a: float = 0.5> (i) => (o) {{ {branch('r = LeakyRelu <alpha: float = @a> (i)')} }}"
    ),
    "call_in_a_subgraph": main(f"i = Neg (x) {branch('r = l.f (i)')} y = Neg (o)") + LEAKY,
    "tensor_default": main("y = l.f (x)")
    + function(
        "f <k: tensor = float {3}> (i) => (o) { c = Constant <value: tensor = @k> () "
        "o = Mul (i, c) }"
    ),
    "overloads": main("t = l.f:neg (x) y = l.f:exp (t)")
    + function("f (i) => (o) { o = Neg (i) }", extra='overload: "neg",')
    + function("f (i) => (o) { o = Exp (i) }", extra='overload: "exp",'),
    "named_as_a_standard_operator": main("y = Relu (x)")
    + '<domain: "", opset_import: ["" : 18]> Relu (i) => (o) { o = Neg (i) }',
    "absent_input": main("top = Constant <value = float {0.5}> () y = l.f (x, top)")
    + function("f (i, high, low) => (o) { o = Clip (i, low, high) }"),
    "names_of_the_caller": main("r = Exp (x) t__1 = Abs (x) u = l.f (r) y = Add (u, t__1)")
    + function(f"f (i) => (o) {{ t = Neg (i) {branch('r = Mul (i, t)')} }}"),
}


@in_both_modes
@pytest.mark.parametrize(
    "name", ["fn_default_attr", "fn_older_nested", "dunder_attr", "ext_nolength"]
)
def test_a_sample_equals_onnxruntime(start, name):
    path = CORNERS / f"{name}.onnx"
    assert_same(finished(start(read_model(path), X)), onnxruntime_outputs(path, X))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_equals_onnxruntime(name):
    model = parsed(FUNCTIONS[name])
    assert_same(outputs_of(compile_graph(graph_of(model)), X), onnxruntime_outputs(model, X))


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        # It returns its input, and one tensor twice.
        (
            main("a, b, c = l.f (x) y = Sum (a, b, c)")
            + function("f (i) => (i, o, o) { o = Exp (i) }"),
            parsed(main("e = Exp (x) y = Sum (x, e, e)")),
        ),
        # It is handed a graph, which names a tensor of the caller.
        (
            main("i = Exp (x) y = l.f <g = t () => (float[2,3,4] r) { r = Neg (i) }> (x)")
            + function(
                "f <g> (i) => (o) { c = Constant <value = bool {1}> () "
                "o = If (c) <then_branch: graph = @g, else_branch: graph = @g> }"
            ),
            parsed(main("e = Exp (x) y = Neg (e)")),
        ),
        # Softmax flattened its input up to opset 12.
        (
            main("y = l.f (x)") + function("f (i) => (o) { o = Softmax (i) }", opset=11),
            parsed(main("y = Softmax (x)"), '"" : 11'),
        ),
    ],
)
def test_a_function_equals_its_body_written_out(text, plain):
    found = outputs_of(compile_graph(graph_of(parsed(text))), X)
    assert_same(found, onnxruntime_outputs(plain, X))


@pytest.mark.parametrize(
    "opsets", [None, '"" : 11, "" : 13', '"ai.onnx" : 13, "" : 11', '"ai.onnx" : 13']
)
def test_a_domain_that_is_imported_twice_has_its_highest_version(opsets):
    softmax = main("y = Softmax (x)")
    graph = (
        graph_of(parsed(softmax, opsets)) if opsets else read_model(CORNERS / "opset_twice.onnx")
    )
    expected = onnxruntime_outputs(parsed(softmax, '"" : 13'), X)
    assert_same(outputs_of(compile_graph(graph), X), expected)


def test_private_attributes_are_passed_over_on_control_flow_too():
    model = parsed(main(f"i = Neg (x) {branch('r = Exp (i)')} y = Neg (o)"))
    for node in model.graph.node:
        node.attribute.append(helper.make_attribute("__origin", "exporter"))
    assert_same(outputs_of(compile_graph(graph_of(model)), X), onnxruntime_outputs(model, X))


def test_an_opset_newer_than_the_known_ones_gets_a_notice_and_a_sink_that_opens(tmp_path):
    newest = onnx.defs.onnx_opset_version()
    assert not graph_of(parsed(main("y = Relu (x)"), f'"" : {newest}')).notices
    write_sink(compile_graph(graph_of(parsed(main("y = Relu (x)"), '"" : 5000'))), tmp_path / "s")
    (notice,) = read_model(tmp_path / "s").notices
    assert f"opset 5000 of ai.onnx, and the newest known here is {newest}" in notice


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (main("y = LeakyRelu <alpha: float = @a> (x)"), "refers to 'a', outside any function"),
        (main("y = LeakyRelu <alpha = 0.1, alpha = 0.2> (x)"), "attribute 'alpha' twice"),
        (main("y = l.f (x)") + function("f (i) => (o) { o = l.f (i) }"), "calls itself"),
        (main("y = l.f (x, x)") + LEAKY, "it has 2 inputs, and its function has 1"),
        (main("y = l.f (x)") + function("f (i) => (o) { o = Neg (x) }"), "nothing in it defines"),
        (main("y = l.f (x)") + LEAKY + function("f (i) => (o) { o = Neg (i) }"), "two different"),
    ],
)
def test_what_has_no_one_meaning_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        graph_of(parsed(text))


def test_the_slopes_of_opset_6_are_not_laid_along_the_last_axis():
    model = parsed(main("w = Constant <value = float[4] {1,2,3,4}> () y = PRelu (x, w)"), '"" : 6')
    with pytest.raises(InputError, match="ended with opset 6"):
        compile_graph(graph_of(model))


def external(dtype, dims, **fields):
    tensor = TensorProto(name="w", data_type=dtype, dims=dims, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": "w.bin", **fields}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


@pytest.mark.parametrize("fields", [{}, {"offset": 16}, {"offset": 16, "length": 0}])
@pytest.mark.parametrize("is_attribute", [False, True])
def test_external_data_without_a_length_is_as_long_as_its_shape(tmp_path, fields, is_attribute):
    np.arange(20, dtype=np.float32).tofile(tmp_path / "w.bin")
    model, weight = parsed(main("y = Add (x, w)")), external(TensorProto.FLOAT, [4], **fields)
    if is_attribute:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=weight))
    else:
        model.graph.initializer.append(weight)
    (path := tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert_same(outputs_of(compile_graph(read_model(path)), X), onnxruntime_outputs(path, X))


def test_packed_external_data_takes_half_a_byte_an_element(tmp_path):
    (tmp_path / "w.bin").write_bytes(bytes([0x21, 0x03]))
    model = parsed("g () => (float[3] y) { y = Cast <to = 1> (w) }", '"" : 21')
    model.graph.initializer.append(external(TensorProto.UINT4, [3]))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert outputs_of(compile_graph(read_model(tmp_path / "m.onnx")))["y"].tolist() == [1, 2, 3]


def with_sparse_weight(values, indices):
    model = parsed(main("y = Add (x, w)"))
    held = numpy_helper.from_array(np.array(values, np.float32), "w")
    places = numpy_helper.from_array(np.array(indices, np.int64))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(held, places, [3, 4]))
    return model


@pytest.mark.parametrize(
    ("values", "indices"), [([5, 7], [1, 11]), ([5, 7], [[0, 1], [2, 3]]), ([], [])]
)
def test_a_sparse_initializer_equals_onnxruntime(values, indices):
    model = with_sparse_weight(values, indices)
    assert_same(outputs_of(compile_graph(graph_of(model)), X), onnxruntime_outputs(model, X))


@pytest.mark.parametrize(
    "indices", [[1, 2, 3], [1], [-1, 2], [1, 12], [[0], [1]], [[0, -1], [1, 1]]]
)
def test_sparse_indices_are_neither_wrapped_nor_broadcast(indices):
    with pytest.raises(InputError, match="Sparse tensor 'w': its indices do not fit"):
        graph_of(with_sparse_weight([5, 7], indices))


def test_a_negative_size_is_not_worked_out_from_the_data():
    model = parsed(main("y = Add (x, w)"))
    model.graph.initializer.add(name="w", data_type=1, dims=[-1], float_data=[1, 2, 3, 4])
    with pytest.raises(InputError, match=r"Tensor 'w': its shape is \[-1\]"):
        graph_of(model)
