"""Operators that a user registers."""

import numpy as np
import pytest

from runtime import (
    EagerRun,
    InputError,
    Run,
    check,
    compile_graph,
    read_model,
    register_operator,
    write_sink,
)
from runtime.ops.registry import operators
from tests.support.onnx_text import graph_of, parsed
from tests.test_manual import blocks

X = {"x": np.array([[1, -2, 3], [-4, 5, 0]], np.float32)}


@pytest.fixture(autouse=True)
def _forget_registrations():
    built_in = set(operators())
    yield
    for name in operators().keys() - built_in:
        del operators()[name]


def graph(body="y = l.Mine(x)", shape="[?, ?]"):
    return graph_of(parsed(f"g (float[n, 3] x) => (float{shape} y) {{ {body} }}"))


def finished(run):
    run.resume()
    return run


@pytest.mark.parametrize("dynamic", [(), ("n",)])
def test_it_runs_with_attributes_and_several_outputs(dynamic):
    def peaks(x, absent, *, gain):
        assert absent is None
        return x.argmax(1), gain * x.max(1)

    def infer(x, absent, **_):
        return [("int64", x.shape[:1]), (x.dtype, x.shape[:1])]

    register_operator("l.Mine", peaks, infer=infer)
    model = graph('"", top = l.Mine <gain = 2.0> (x, "") y = Neg(top)', "[?]")
    sink = compile_graph(model, inputs=X, dynamic=dynamic)
    assert check(sink, X).verdict == "proved"
    for run in (Run(sink, X), EagerRun(model, X, dynamic=dynamic)):
        assert finished(run).outputs()["y"].tolist() == [-6, -10]


def test_a_stored_sink_holds_only_the_name(tmp_path):
    register_operator("l.Mine", np.abs)
    write_sink(compile_graph(graph(), inputs=X), tmp_path / "sink.json")
    del operators()["l.Mine"]
    with pytest.raises(InputError, match="register_operator"):
        read_model(tmp_path / "sink.json")
    register_operator("l.Mine", np.negative)
    run = finished(Run(read_model(tmp_path / "sink.json"), X))
    np.testing.assert_array_equal(run.outputs()["y"], -X["x"])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[0], "returned float32[3], and not float32[2"),
        (lambda x: x.astype(float), "returned float64"),
        (lambda x: np.abs(x, out=x), "read-only"),
        (lambda x: 1 // 0, "raised ZeroDivisionError"),
    ],
)
def test_a_faulty_function_fails_its_task(function, message):
    register_operator("l.Mine", function)
    run = finished(Run(compile_graph(graph(), inputs=X), X))
    assert run.status == "failed"
    assert message in str(run.failure)


@pytest.mark.parametrize("made", [3, [("f4", (None,))], [("f4", (-1,))], [("U1", (1,))], []])
def test_a_faulty_infer_is_refused(made):
    register_operator("l.Mine", np.abs, infer=lambda x: made)
    with pytest.raises(InputError, match="Mine"):
        compile_graph(graph(), inputs=X)


@pytest.mark.parametrize("name", ["Relu", "Det", "If", "com.microsoft.Gelu", "", None])
def test_a_built_in_operator_cannot_be_replaced(name):
    with pytest.raises(InputError, match="register_operator"):
        register_operator(name, np.abs)


def test_the_message_for_an_unknown_operator_gives_both_ways_on():
    with pytest.raises(InputError, match=r"register_operator.*declared shapes"):
        compile_graph(graph(), inputs=X)
    sink = compile_graph(graph(shape="[n, 3]"), inputs=X)
    assert "register_operator" in "".join(sink.notices)
    assert check(sink, X).verdict == "proved"


def test_the_manuals_example():
    [example] = [block for block in blocks("python", "operators.md") if "register_op" in block]
    exec(example, {})  # noqa: S102
    text = "g (float[2, 3] x) => (float[?] y) { y = com.example.RowNorm <order = 1> (x) }"
    model = graph_of(parsed(text, '"" : 18, "com.example" : 1'))
    assert finished(Run(compile_graph(model), X)).outputs()["y"].tolist() == [6, 9]
