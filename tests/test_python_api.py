"""Models from memory, sinks from code, and wrong arguments."""

import json

import numpy as np
import onnx
import pytest

import runtime
from runtime import InputError, SinkBuilder, compile_graph, read_model
from tests.support.documents import EXAMPLES, outputs_of
from tests.support.onnx_text import graph_of, parsed

GRAPH = read_model(EXAMPLES / "parallel_branches.json")
SINK = compile_graph(GRAPH)


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("while_if.onnx", bytes),
        ("while_if.onnx", onnx.load_from_string),
        ("parallel_branches.json", json.loads),
    ],
)
def test_a_model_in_memory_is_its_file(name, load):
    held, saved = read_model(load((EXAMPLES / name).read_bytes())), read_model(EXAMPLES / name)
    assert compile_graph(held).tasks == compile_graph(saved).tasks
    np.testing.assert_equal(outputs_of(compile_graph(held)), outputs_of(compile_graph(saved)))


def test_several_models_in_memory_are_a_job():
    paths = sorted((EXAMPLES / "jobs/skipped_step").glob("rank_*.json"))
    job = read_model(*(json.loads(path.read_bytes()) for path in paths))
    assert runtime.check(compile_graph(job)).culprit_ranks == [2]


def negation(source="x", **fields):
    builder = SinkBuilder()
    builder.tensor("x", np.float32, (3,), value=np.array([1, np.nan, -np.inf], np.float32))
    builder.tensor("y", "float32", [np.int64(3)])
    builder.task("kernel", op="Neg", inputs=(source,), outputs=["y"], **fields)
    return builder


def test_a_built_sink_runs():
    np.testing.assert_equal(outputs_of(negation().build(outputs=["y"]))["y"], [-1, np.nan, np.inf])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: negation("X").build(), "Did you mean 'x'"),
        (lambda: negation(atrs={}).build(), r"tasks\[0\].*Did you mean 'attrs'"),
        (lambda: negation(name=object()).build(), "it is not JSON"),
        (lambda: negation().tensor("x", "int8", []), "declared twice"),
        (lambda: runtime.check(negation()), "its build method"),
        (lambda: runtime.check(GRAPH), "must be a Sink, not Graph. Compile it first"),
        (lambda: runtime.check("model.onnx"), "with read_model"),
        (lambda: runtime.check(SINK, np.ones((2, 2))), "a dict of arrays by name"),
        (lambda: runtime.check(SINK, {0: np.ones((2, 2))}), "keyed by strings"),
        (lambda: runtime.check(SINK, {"x": [[1, 2], [3]]}), "not an array"),
        (lambda: runtime.check(SINK, max_steps="9"), "'max_steps'"),
        (lambda: runtime.why(GRAPH, 0, 1), "Compile it first"),
        (lambda: runtime.why(SINK, "mix", 1), "'first'"),
        (lambda: runtime.Run(GRAPH), "Compile it first"),
        (lambda: runtime.Run(SINK).step(1.5), "a whole number"),
        (lambda: runtime.compare_reference(GRAPH, {}, rtol="1"), "a number"),
        (lambda: runtime.compare_reference(GRAPH, {}, np.ones(2)), "a dict of arrays"),
        (lambda: runtime.compare_reference(GRAPH, {1: 1}), "keyed by strings"),
        (lambda: runtime.compare_reference(GRAPH, {}, names={"a": 1}), "a tensor's name"),
        (lambda: runtime.Run(SINK).step(1.5), "'count'"),
        (lambda: runtime.EagerRun(SINK), "compiled already"),
        (lambda: runtime.trace_nan(SINK), "Run it first"),
        (lambda: runtime.write_sink(GRAPH, "sink.json"), "Compile it first"),
        (lambda: runtime.write_sink(SINK, None), "a path"),
        (lambda: runtime.write_buffers(SINK, "buffers.csv"), "plan_graph"),
        (lambda: runtime.compare_plans(SINK, GRAPH), "'ours'"),
        (lambda: runtime.TaskGenerator().gen_tasks(GRAPH), "plan_graph"),
        (lambda: runtime.plan_graph(SINK), "compiled already"),
        (lambda: compile_graph(SINK), "compiled already"),
        (lambda: compile_graph(GRAPH, streams={"mix": 1}), "a whole number"),
        (lambda: compile_graph(GRAPH, dynamic="batch"), "a list of names"),
        (lambda: compile_graph(GRAPH, dims={"batch": "2"}), "a whole number"),
        (lambda: compile_graph(GRAPH, inputs=[np.ones((2, 2))]), "a dict of arrays"),
        (lambda: compile_graph(GRAPH, profile="training"), "'profile'"),
        (lambda: read_model(GRAPH), "not Graph"),
        (lambda: read_model(["a.json", "b.json"]), "separate arguments"),
        (read_model, "no model"),
    ],
)
def test_a_wrong_argument_gets_its_cure(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("two", [2.0, np.float32(2), np.int8(2), np.array(2)])
def test_any_whole_number_serves_as_one(two):
    sink = compile_graph(GRAPH, streams=two, graph_id=two)
    assert sink.tasks == compile_graph(GRAPH, streams=2, graph_id=2).tasks
    for run in runtime.Run(sink, [], seed=two), runtime.EagerRun(GRAPH, sink_size=two):
        run.seek(two)
        run.step(two)
        assert run.position == 4
        run.step(float("inf"))
        assert run.status == "finished"


@pytest.mark.parametrize("collect", [iter, np.array, "".join, lambda v: {0: v[0]}.values()])
def test_dynamic_is_any_collection_of_names(collect):
    graph = graph_of(parsed("g (float[n] x) => (float[n] y) { y = Neg(x) }"))
    assert compile_graph(graph, dynamic=collect(["n"])).tensors["x"].type.shape == ("n",)
