import json

import numpy as np
import pytest

from runtime import InputError, Run, compile_graph, read_model, trace_nan
from runtime.graph.types import dtype_named
from runtime.nan_trace import steps
from tests.support.documents import (
    DATA,
    EXAMPLES,
    body,
    constant,
    graph_json,
    kernel,
    node,
    read,
    run_to_end,
    sink_json,
    task,
    tensor,
)
from tests.support.modes import in_both_modes
from tests.support.random_jobs import collective

FAULTS = DATA / "faults"
NAN = float("nan")


def traced(run, *what):
    run.resume()
    return trace_nan(run, *what)


def graph(tensors, inputs, outputs, *nodes, **fields):
    return read(graph_json(tensors, inputs, outputs, *nodes, **fields))


@in_both_modes
@pytest.mark.parametrize("name", ["nan_dyn", "nan_mask", "nan_wide", "seq", "inplace"])
def test_the_samples_start_at_sqrt(start, name):
    dynamic = ["n"] * (name == "nan_dyn")
    trace = traced(start(read_model(FAULTS / "dashboard" / f"{name}.json"), dynamic=dynamic))
    assert trace.chain[-1] == trace.origin.link
    assert (trace.origin.link.op, trace.infinity) == ("Sqrt", None)
    assert trace.origin.operands[0].value < 0


@in_both_modes
def test_a_drained_loss_leads_to_the_first_nan_of_the_run_and_its_overflow(start):
    model = read_model(FAULTS / "dashboard" / "train_boom.json")
    run = start(model, dict(np.load(EXAMPLES / "training.inputs.npz")), sink_size=14)
    while not (
        run.position and any(np.isnan(run.last_written(n)).any() for n in run.last_writes())
    ):
        run.step()
    first = run.position
    trace = traced(run, "losses", 13)
    assert (trace.origin.link.step, trace.chain[0].tensor) == (first, "losses.0")
    assert trace.infinity.link.op == "Gemm"
    assert trace_nan(run, "losses.0", 0).index is None


@in_both_modes
def test_an_infinity_is_followed_past_one_that_lost_a_comparison(start):
    model = graph(
        {"x": constant([0.0, 1]), "big": constant([200.0, 1])},
        "x big",
        "y",
        node("Log", "x", "low"),
        node("Exp", "big", "high"),
        node("Max", "low high", "most"),
        node("Softmax", "most", "y"),
    )
    run = start(model)
    trace = traced(run)
    assert [link.op for link in trace.chain] == ["Softmax", "Max", "Exp"]
    assert (trace.origin.link.op, trace.infinity.link.op) == ("Softmax", "Exp")
    assert (trace.origin.operands[0].value, trace.infinity.operands[0].value) == ("inf", 200)
    alone = trace_nan(run, "low")
    assert (alone.origin, alone.infinity.link.op) == (None, "Log")


@in_both_modes
def test_a_row_that_is_wholly_masked_leads_to_the_mask(start):
    tensors = {"x": constant([[1.0, 2], [3, 4]]), "mask": tensor((2, 2))}
    model = graph(tensors, "x mask", "y", node("Add", "x mask", "s"), node("Softmax", "s", "y"))
    trace = traced(start(model, {"mask": np.array([[0, -np.inf], [-np.inf, -np.inf]], "float32")}))
    assert trace.origin.link.op == "Softmax"
    assert (trace.infinity.cause, trace.infinity.tensor) == ("input", "mask")
    assert trace.infinity.index[0] == 1


@in_both_modes
@pytest.mark.parametrize("cause", ["input", "weight"])
def test_a_nan_that_was_loaded_blames_no_task(start, cause):
    tensors = {"x": constant(np.ones((2, 2))), "w": constant([[1, 1], [NAN, 1]])}
    model = graph(tensors, "x w" if cause == "input" else "x", "y", node("MatMul", "x w", "y"))
    origin = traced(start(model)).origin
    assert (origin.cause, origin.tensor, origin.index) == (cause, "w", [1, 0])


@in_both_modes
@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float64", "float8_e4m3fn", "float8_e5m2fnuz", "complex64"]
)
def test_any_float_type_is_followed(start, dtype):
    model = graph({"x": tensor((2, 2), dtype)}, "x", "y", node("Transpose", "x", "y"))
    x = np.array([[1, NAN], [2, 3]]).astype(dtype_named(dtype))
    trace = traced(start(model, {"x": x}))
    assert (trace.index, trace.origin.index) == ([1, 0], [0, 1])


def countdown(passes):
    """The square root of 2 - i is added to a total and stacked, so pass 4 makes the first NaN."""
    loop = body(
        "i going total",
        "going next next",
        node("Cast", "i", "f", to=1),
        node("Sub", "two f", "left"),
        node("Sqrt", "left", "root"),
        node("Add", "total root", "next"),
    )
    tensors = {"two": constant(2.0), "n": constant(passes, "int64"), "go": constant(True, "bool")}
    return graph(tensors, "two", "sum all", node("Loop", "n go two", "sum all", body=loop))


@in_both_modes
@pytest.mark.parametrize("name", ["sum", "all"])
def test_a_loop_leads_to_its_first_bad_pass_within_little_memory(start, name, monkeypatch):
    monkeypatch.setattr(steps, "_MOST_RECORDED_BYTES", 150_000)
    run = start(countdown(130))
    trace = traced(run, name)
    assert (trace.origin.link.op, trace.origin.operands[0].value) == ("Sqrt", -1)
    assert len(trace.chain) == 100
    assert sum(link.skipped for link in trace.chain) >= 27


@in_both_modes
def test_the_trace_is_of_the_position_and_leaves_it(start):
    run = start(countdown(6))
    made = traced(run).origin.link.step
    run.seek(made - 1)
    assert trace_nan(run, "root").origin is None
    run.step()
    before = run.state()
    assert trace_nan(run, "root").origin.link.step == made
    assert run.state() == before


@in_both_modes
def test_a_variable_leads_into_an_earlier_execution(start):
    run = start(read_model(FAULTS / "dashboard" / "inplace.json"), {"g": [1.0, 1]})
    for g in [4.0, -9], [1.0, 1], [1.0, -1]:
        run.resume()
        run.restart({"g": g})
    trace = traced(run)
    assert [link.execution for link in trace.chain] == [4, 3, 2, 2]
    assert trace.origin.operands[0].value == -9


@in_both_modes
def test_a_queue_entry_leads_to_the_batch_that_the_host_fed(start):
    queues = {
        "in": {"size": 2, "dtype": "float32", "shapes": [[2]]},
        "out": {"size": 8, "dtype": "float32", "shapes": [[2]]},
    }
    nodes = node("GetNext", "", "x", queue="in"), node("TensorsQueuePut", "x", "", queue="out")
    fed = np.ones((5, 2), "float32")
    fed[3, 1] = NAN
    run = start(graph({}, "", "", *nodes, queues=queues), {"in.0": fed}, sink_size=5)
    origin = traced(run, "out").origin
    assert (origin.cause, origin.tensor, origin.index) == ("input", "in.0", [3, 1])


@pytest.mark.parametrize(
    ("path", "cause", "name"),
    [
        (DATA / "sinks" / "missing_clean.json", "missing_clean", "y"),
        (FAULTS / "checker" / "dirty_workspace_only.json", "missing_clean", "w"),
        (FAULTS / "checker" / "short_copy.json", "unwritten", "a"),
    ],
)
def test_poison_is_told_from_arithmetic(path, cause, name):
    origin = traced(Run(read_model(path))).origin
    assert (origin.cause, origin.tensor) == (cause, name)


def bytes_trace(tensors, *tasks):
    known = {"x": constant([1.0, -1, 1, 1]), "y": tensor()}
    return traced(Run(read(sink_json(known | tensors, *tasks, outputs="y"))))


def test_shared_bytes_are_followed_only_if_the_tensor_was_written():
    shared = {"a": tensor(offset=0), "b": tensor(offset=0)}
    tasks = kernel("Sqrt", "x", "b"), kernel("Neg", "a", "y")
    stale = bytes_trace(shared, *tasks).origin
    assert (stale.cause, stale.tensor) == ("unwritten", "a")
    clobbered = bytes_trace(shared, kernel("Abs", "x", "a"), *tasks)
    assert clobbered.origin.link.op == "Sqrt"
    assert "'a' was overwritten" in clobbered.notices[0]


def test_a_copy_of_part_of_the_bytes_is_followed_through_aliases():
    tensors = {
        "a": tensor(),
        "half": tensor((8,), "uint8", alias_of="a"),
        "tail": tensor((8,), "uint8", alias_of="y", offset=8),
    }
    tasks = kernel("Sqrt", "x", "a"), kernel("Abs", "x", "y")
    trace = bytes_trace(tensors, *tasks, task("memcpy", src="half", dst="tail"))
    assert (trace.index, trace.origin.index, trace.origin.link.op) == ([3], [1], "Sqrt")


def test_integers_read_as_floats_are_named():
    tensors = {"i": constant([-1] * 4, "int32"), "bits": tensor(dtype="int32", alias_of="y")}
    assert bytes_trace(tensors, kernel("Identity", "i", "bits")).origin.cause == "reinterpreted"


def test_an_output_that_nothing_writes_says_so():
    assert bytes_trace({"a": tensor()}, kernel("Abs", "x", "a")).origin.cause == "unwritten"


@pytest.mark.parametrize(
    ("op", "size", "culprit"),
    [("all_reduce", 4, 0), ("reduce_scatter", 2, 1), ("all_to_all", 4, 1), ("broadcast", 4, 1)],
)
def test_a_collective_leads_to_the_rank_whose_element_arrived(tmp_path, op, size, culprit):
    for rank, x in enumerate([[-1.0, 1, 1, 1], [1.0, 1, 1, -1]]):
        tensors = {"x": constant(x), "a": tensor(), "y": tensor((size,))}
        call = collective(op, "a", "y", root=int(op == "broadcast"))
        document = sink_json(tensors, kernel("Sqrt", "x", "a"), call, outputs="y")
        (tmp_path / f"rank_{rank}.json").write_text(json.dumps(document))
    run = run_to_end(read_model(tmp_path), seed=3)
    trace = trace_nan(run, "rank_1/y", 0 if op == "all_reduce" else None)
    assert [link.rank for link in trace.chain] == [1, culprit]
    assert trace.origin.index == [3 * culprit]


@pytest.mark.parametrize(
    ("what", "words"),
    [(("yy",), "no such tensor"), (("y", 4), "has 4 elements"), ((None, 0), "Name")],
)
def test_a_bad_start_is_refused(what, words):
    run = run_to_end(compile_graph(read_model(FAULTS / "dashboard" / "seq.json")))
    with pytest.raises(InputError, match=words):
        trace_nan(run, *what)
