"""Writes, views and options in models built by hand, most of which MindSpore's CPU cannot run."""

import numpy as np
import pytest

from runtime import EagerRun, InputError, Run, check, compile_graph
from runtime.readers.mindir import wire
from tests.support.documents import DATA, read_bytes

X = np.linspace(-2.26, 3.77, 6, dtype="f4").reshape(3, 2)
INTEGERS = {"zero": 0, "one": 1, "two": 2, "minus": -1}


def tiny_model(*lines, functions=None):
    """A line is a node: "name = Primitive inputs : dims". A graph gives its last node's result.

    "!" after a primitive is `side_effect_mem`. `functions` has the lines of each under its name and
    formals, where "&" marks a reference. The input is `x`, and the parameter `p` holds ones.
    """
    model = wire.Model()
    model.graph.parameter.add(name=b"p", dims=X.shape, data_type=1, raw_data=(X**0).tobytes())
    for name, number in INTEGERS.items():
        constant = model.graph.node.add(op_type=b"Constant", output=[name.encode()])
        constant.attribute.add(type=7, i=number)
    model.graph.node.add(op_type=b"Constant", output=[b"none"]).attribute.add(type=25)
    add_graph(model, model.graph, "g x", lines)
    for head, body in (functions or {}).items():
        add_graph(model, model.functions.add(), head, body)
    return read_bytes(b"\n\x011\x12\x01m" + model.SerializeToString())


def add_graph(model, graph, head, lines):
    graph.name, *formals = head.encode().split()
    for formal in formals:
        tensor = graph.input.add(name=formal.lstrip(b"&")).tensor.add(dims=X.shape, data_type=1)
        tensor.ref_key = formal if formal.startswith(b"&") else b""
    for line in lines:
        words, has_dims, dims = line.encode().partition(b":")
        name, _, op, *inputs = words.split()
        if op[:1].isupper():
            entry = model.primitives.add(name=b"op_" + name, op_type=op.rstrip(b"!"))
            if op.endswith(b"!"):
                entry.attribute.add(name=b"side_effect_mem", type=9, i=1)
            op = entry.name
        node = graph.node.add(op_type=b"REF::" + op, input=inputs, output=[name], scope=name)
        if dims.strip() != b"nothing":
            shape = map(int, dims.split()) if has_dims else X.shape
            node.attribute.add(type=19).tensors.add(dims=shape, data_type=1)
    graph.output.add(name=name)


def finished_runs(graph, x=X):
    runs = Run(compile_graph(graph), {"x": x}), EagerRun(graph, {"x": x})
    for run in runs:
        run.resume()
    return runs


def assert_gives(graph, expected):
    assert compile_graph(graph).notices == ()
    for run in finished_runs(graph):
        np.testing.assert_allclose(run.outputs()["0"], expected, 1e-6)


def assert_stops_at(op, graph):
    for run in finished_runs(graph):
        assert (run.status, run.failure.op) == ("failed", f"mindspore.{op}")
        assert "not supported" in run.failure.message
    assert [f for f in check(compile_graph(graph)).findings if f.severity == "error"] == []


@pytest.mark.parametrize("dims", ["3 2", "-1 2", "-2", "nothing"])
@pytest.mark.parametrize("operand", ["p", "x", "one", ""])
def test_an_unsupported_write_stops_the_run_though_nothing_uses_it(dims, operand):
    assert_stops_at("Odd", tiny_model(f"w = Odd! {operand} : {dims}", "y = Neg x"))


@pytest.mark.parametrize("dims", ["-1 2", "-2"])
def test_an_unsupported_write_of_open_shape_may_be_used(dims):
    assert_stops_at("Odd", tiny_model(f"w = Odd! p : {dims}", f"y = Neg w : {dims}"))


@pytest.mark.parametrize("last", ["r = Depend a w", "r = Neg a"])
def test_an_unsupported_write_stops_the_run_only_in_the_branch_that_has_it(last):
    graph = tiny_model(
        *("s = Max x :", "c = GreaterScalar s zero :", "t = Partial f x", "e = Partial h x"),
        *("k = Switch c t e", "unused = k", "y = Neg x"),
        functions={"f a": ["w = Odd! : nothing", last], "h b": ["q = Neg b"]},
    )
    assert_stops_at("Odd", graph)
    assert [run.status for run in finished_runs(graph, -abs(X))] == ["finished"] * 2


def test_an_unsupported_write_stops_a_loop():
    content = (DATA / "mindir" / "more_jumps" / "model.mindir").read_bytes()
    graph = read_bytes(content.replace(b"AssignAdd", b"AssignOdd"))
    inputs = dict(np.load(DATA / "mindir" / "more_jumps" / "inputs_3.npz"))
    for run in (Run(compile_graph(graph), inputs), EagerRun(graph, inputs)):
        run.resume()
        assert run.failure.op == "mindspore.AssignOdd"


def test_a_parameter_that_an_unsupported_operator_may_write_is_no_constant():
    sink = compile_graph(tiny_model("w = Odd! p", "a = Load p", "y = Neg a"))
    ops = [getattr(task, "op", "copy") for task in sink.tasks]
    assert ops.index("mindspore.Odd") < ops.index("Neg")


def test_an_unsupported_operator_without_an_effect_is_dead_code():
    graph = tiny_model("w = Odd x", "y = Neg x")
    assert [run.status for run in finished_runs(graph)] == ["finished"] * 2


@pytest.mark.parametrize("op", ["InplaceAdd", "InplaceScatterAdd", "InplaceIndexAddExt"])
def test_a_name_that_only_looks_like_an_in_place_form_is_unsupported(op):
    assert_stops_at(op, tiny_model(f"y = {op} x x"))


@pytest.mark.parametrize(("base", "before"), [("a", -X), ("p", X**0)])
def test_a_write_through_a_view_reaches_its_base_and_the_other_views(base, before):
    graph = tiny_model(
        "a = Neg x",
        f"t = TransposeExtView! {base} zero one : 2 3",
        f"column = SliceExtView! {base} one one two one : 3 1",
        "row = SelectExtView! t zero one : 3",
        "w = InplaceMuls! row two : 3",
        f"y = Add {base} column",
    )
    after = before * [1, 2]
    assert_gives(graph, after + after[:, 1:])


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        ("InplaceCopy! p x", X),
        ("InplaceFillScalar! p two", X * 0 + 2),
        ("InplaceZero! p", X * 0),
        ("InplaceClampTensor! p none x", np.minimum(1, X)),
    ],
)
def test_an_in_place_method_writes_a_parameter(write, expected):
    assert_gives(tiny_model(f"w = {write}", "y = Load p"), expected)


def test_a_tuple_sees_a_later_write_to_its_item():
    lines = "a = Neg x", "t = MakeTuple a x", "w = AssignSub! a x", "y = TupleGetItem t zero"
    assert_gives(tiny_model(*lines), -2 * X)


def test_a_caller_sees_a_write_through_a_view_of_its_argument():
    body = ["row = SelectExtView! b zero one : 2", "w = InplaceZero! row : 2", "r = Neg b"]
    graph = tiny_model("a = Neg x", "c = f a", "y = Abs a", functions={"f &b": body})
    assert_gives(graph, abs(X) * [[1], [0], [1]])


@pytest.mark.parametrize(
    ("made", "head", "last", "words"),
    [
        ("Neg x", "f b", "Neg b", "changes its argument"),
        ("Neg x : -1 2", "f &b", "Neg b", "open shape"),
        ("TransposeExtView! x one one", "f &b", "Neg b", "a view enters"),
        ("Neg x", "f &b", "TransposeExtView! b one one", "a view leaves"),
    ],
)
def test_a_write_that_cannot_be_followed_gets_a_notice(made, head, last, words):
    functions = {head: ["w = InplaceMuls! b two", f"r = {last}"]}
    graph = tiny_model(f"a = {made}", "c = f a", "y = Add a c", functions=functions)
    (notice,) = compile_graph(graph).notices
    assert words in notice


def test_a_result_of_another_shape_than_the_file_declares_gets_a_notice():
    (notice,) = compile_graph(tiny_model("a = Neg x : 2 3", "y = Neg a")).notices
    assert "declared as float32[2, 3]" in notice


def test_an_assert_that_does_not_hold_stops_the_run():
    lines = "s = Max x :", "c = LessScalar s zero :", "a = Assert c", "b = Print x", "y = Neg x"
    graph = tiny_model(*lines)
    assert all("Assert" in run.failure.message for run in finished_runs(graph))
    assert [run.status for run in finished_runs(graph, -abs(X))] == ["finished"] * 2


def test_options_are_obeyed_or_refused():
    assert_gives(tiny_model("y = Round x one"), X.round(1))
    assert_gives(tiny_model("y = ArgMaxExt x none one : 1 1"), [[5]])
    one_hot = tiny_model("a = Abs x", "y = OneHotExt a minus one zero minus : 3 2 4")
    assert_gives(one_hot, np.eye(4)[abs(X).astype(int)])
    with pytest.raises(InputError, match="batch_dims"):
        tiny_model("y = Gather x zero one one")
