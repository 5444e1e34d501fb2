"""Graphs with collectives, sends and receives, compiled as the ranks of a job."""

import numpy as np
import pytest

from runtime import EagerRun, InputError, check, compile_graph
from runtime.compiler import pipeline
from runtime.sink.jobs import Job
from tests.support.documents import (
    body,
    constant,
    graph_json,
    node,
    outputs_of,
    read,
    run_to_end,
    tensor,
)
from tests.support.random_graph_jobs import random_job

X = {"x": tensor((4, 6))}
ARRAYS = np.arange(2 * 4 * 6, dtype=np.float32).reshape(2, 4, 6)
INPUTS = {f"rank_{rank}/x": array for rank, array in enumerate(ARRAYS)}


def graph(*nodes, outputs="y", tensors=X, **fields):
    return read(graph_json(tensors, "x", outputs, *nodes, **fields))


def job(*graphs, **options):
    return compile_graph(Job(ranks=dict(enumerate(graphs))), **options)


def pair(*nodes, **fields):
    return job(*[graph(*nodes, **fields)] * 2)


def calls(sink):
    return [task for task in sink.tasks if task.is_call]


def assert_proved(sink, inputs=None):
    report = check(sink, inputs)
    assert (report.verdict, report.findings) == ("proved", [])


@pytest.mark.parametrize("seed", range(30))
def test_a_random_job_is_proved_and_agrees_with_numpy(seed):
    documents, inputs, expected = random_job(seed)
    graphs = list(map(read, documents))
    for streams, sink_size in (1, 1), (3, 1), (2, 2):
        sink = job(*graphs, streams=streams, sink_size=sink_size)
        assert_proved(sink, inputs)
        for run_seed in (0, seed + 1):
            np.testing.assert_equal(outputs_of(sink, inputs, run_seed), expected)


@pytest.mark.parametrize("streams", [1, 2, 4])
def test_calls_have_a_stream_of_their_own_and_keep_the_list_order(streams):
    nodes = [node("AllReduce", "late", "a", name="first"), node("Barrier", "", "", name="second")]
    nodes += [node("AllGather", "x", "b", name="third", group="other"), node("Exp", "x", "late")]
    nodes += [node("Tanh", "b", "c"), node("Exp", "c", "y")]
    sink = job(*[graph(*nodes)] * 2, streams=streams)
    own = [sink.tasks[index] for index in sink.stream_tasks[streams]]
    assert [task.name for task in own if task.is_call] == ["first", "second", "third"]
    assert all(task.type != "kernel" for task in own)


def test_calls_in_functions_keep_their_place_among_the_others():
    inner = {"f": body("v", "w", node("AllGather", "v", "w", name="first"))}
    nodes = node("Call", "x", "a", function="f"), node("AllReduce", "x", "y")
    plain = graph(node("AllGather", "x", "a"), node("AllReduce", "x", "y"))
    assert_proved(job(graph(*nodes, functions=inner), plain))


def test_a_call_that_needs_a_later_one_follows_it():
    sink = pair(node("AllReduce", "a", "y"), node("AllGather", "x", "a"))
    np.testing.assert_equal(outputs_of(sink, INPUTS)["rank_0/y"], 2 * np.concatenate(ARRAYS))


def test_independent_work_hides_a_call_even_with_one_compute_stream():
    def chain(source, name, length):
        names = [source, *(f"{name}{step}" for step in range(length))]
        return [node("Tanh", *names[step : step + 2]) for step in range(length)]

    def time(*more, outputs):
        model = graph(node("AllReduce", "x", "sum"), *chain("sum", "a", 5), *more, outputs=outputs)
        return run_to_end(job(model, model, streams=1)).state().time_us

    assert time(*chain("x", "b", 3), outputs="a4 b2") == pytest.approx(time(outputs="a4"), abs=1)


def test_calls_on_constants_or_with_unused_results_stay():
    tensors = X | {"c": constant([1.0, 2.0])}
    nodes = [node("AllReduce", "c", name) for name in ("y", "unused", "")]
    sink = pair(*nodes, tensors=tensors)
    assert len(calls(sink)) == 6
    np.testing.assert_equal(outputs_of(sink)["rank_1/y"], [2, 4])


def test_a_send_stays_in_a_loop_and_a_branch_whose_results_are_unused():
    tensors = X | {"n": constant(3, "int64"), "zero": constant(0.0)}
    branch = node("If", "go", "", then_branch=body("", "", node("Send", "x", "", peer=1)))
    branch["attrs"]["else_branch"] = body("", "")
    test = node("ReduceMax", "x", "top", keepdims=0), node("Greater", "top zero", "go")
    sending = node("Loop", "n", "", body=body("i c", "c", branch))
    receive = node("Receive", "", "got", peer=0, dtype="float32", shape=[4, 6])
    adding = node("Loop", "", "y", body=body("i c v", "c w", receive, node("Add", "v got", "w")))
    adding["inputs"] = ["n", "", "x"]
    sink = job(graph(*test, sending, outputs="", tensors=tensors), graph(adding, tensors=tensors))
    np.testing.assert_equal(outputs_of(sink, INPUTS)["rank_1/y"], ARRAYS[1] + 3 * ARRAYS[0])


def test_a_variable_is_not_assigned_while_a_call_reads_it():
    nodes = node("AllReduce", "w", "y"), node("AssignAdd", "w x", "")
    model = graph(*nodes, tensors=X | {"w": constant(np.ones((4, 6)))})
    sink = job(model, model, sink_size=3)
    assert_proved(sink)
    np.testing.assert_equal(outputs_of(sink, INPUTS)["rank_0/y"], 2 + 2 * ARRAYS.sum(0))


def test_shapes_may_stay_open():
    tensors = {"x": tensor(("rows", 6))}
    first = [node("AllGather", "x", "all"), node("Flatten", "all", "flat", axis=0)]
    sender = graph(*first, node("Send", "flat", "y", dest_rank=1, sr_tag=3), tensors=tensors)
    receive = node("Receive", "x", "y", src_rank=0, sr_tag=3, dtype="Float32", shape=[1, -1])
    sink = job(sender, graph(*first, receive, tensors=tensors), dynamic=["rows"])
    assert_proved(sink, INPUTS)
    for result in outputs_of(sink, INPUTS).values():
        np.testing.assert_equal(result, ARRAYS.reshape(1, -1))


def test_copies_of_one_graph_are_compiled_once_for_each_shape(monkeypatch):
    planned, plan = [], pipeline.plan_graph
    monkeypatch.setattr(
        pipeline, "plan_graph", lambda *args, **kw: planned.append(args) or plan(*args, **kw)
    )
    model = graph(
        node("ReduceSum", "x", "s"), node("AllReduce", "s", "y"), tensors={"x": tensor("n")}
    )
    inputs = {"x": np.ones(2, np.float32), "rank_5/x": np.ones(3, np.float32)}
    assert outputs_of(job(*[model] * 8, inputs=inputs), inputs)["rank_7/y"] == 17
    assert len(planned) == 2


@pytest.mark.parametrize(
    ("attrs", "fields"),
    [
        ({"rank_size": 3}, {}),
        ({"group": "tp"}, {"groups": {"tp": {"ranks": [0, 2, 4]}}}),
        ({}, {"tensors": X | {"y": tensor((12, 6))}}),
    ],
)
def test_one_rank_alone_compiles_and_is_inconclusive(attrs, fields):
    sink = compile_graph(graph(node("AllGather", "x", "y", **attrs), **fields))
    report = check(sink)
    assert (sink.tensors["y"].type.shape, report.verdict) == ((12, 6), "inconclusive")
    assert "needs the files of the other ranks" in str(report.not_checked)


def test_one_rank_alone_is_refused_where_a_shape_needs_the_others():
    with pytest.raises(InputError, match=r"size of group 'world'.*--ranks"):
        compile_graph(graph(node("ReduceScatter", "x", "y")))


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (node("AllReduce", "x", "y", reduction="mean"), "of rank 0: there is no reduction 'mean'"),
        (node("AllReduce", "x", "y", op="max", reduction="max"), "both 'reduction' and 'op'"),
        (node("AllReduce", "x", "y", root=0), "unknown attribute 'root'"),
        (node("AllReduce", "x", "y", group=[0, 1]), "'group' is"),
        (node("AllReduce", "x x", "y"), "2 inputs and 1 outputs"),
        (node("AllGather", "x", "y", rank_size=4), "is 4, but group 'world' has 2 ranks"),
        (node("AlltoAll", "x", "y", split_dim=2), "AlltoAll"),
        (node("Broadcast", "x", "y", root=-1), "'root' is -1"),
        (node("Send", "x", "y"), "'peer' is missing"),
        (node("Send", "x", "y", peer=0), "its peer is its own rank"),
        (node("Receive", "", "y", peer=1), "the type of 'y' is not known"),
        (node("Receive", "", "y", peer=1, dtype="float32"), "'shape' is None"),
    ],
)
def test_a_faulty_node_is_refused(faulty, message):
    with pytest.raises(InputError, match=message):
        pair(faulty)


@pytest.mark.parametrize("attrs", [{}, {"split_dim": 1}])
def test_an_axis_that_does_not_divide_is_refused(attrs):
    with pytest.raises(InputError, match="AlltoAll"):
        job(*[graph(node("AlltoAll", "x", "y", **attrs))] * 5)


def test_eager_mode_refuses_to_communicate():
    model = graph(node("AllReduce", "x", "y"))
    for given in model, Job(ranks={0: model}):
        with pytest.raises(InputError, match="sink mode"):
            EagerRun(given)
