"""The device's rules, one by one."""

import json

import numpy as np
import pytest

from runtime import Run
from tests.support.documents import (
    DATA,
    constant,
    kernel,
    outputs_of,
    read,
    run_to_end,
    sample_sink,
    sink_json,
    task,
    tensor,
)

EXPECTED = json.loads((DATA / "sinks" / "expected.json").read_text())
X = [1.0, -2.0, 3.0, -4.0]
ASLEEP = [{"id": 1, "wait_active": True}]


def order_of(sink, seed=0):
    return list(run_to_end(sink, seed=seed).history.tasks)


@pytest.mark.parametrize("name", [name for name, case in EXPECTED.items() if "y" in case])
def test_a_correct_sample_gives_its_answer_under_every_seed(name):
    sink = sample_sink(name)
    for seed in range(40):
        assert outputs_of(sink, seed=seed)["y"].tolist() == EXPECTED[name]["y"]


@pytest.mark.parametrize("name", ["wait_cycle", "two_waiters", "skipped_record", "starved_queue"])
def test_a_hang_ends_at_once_as_deadlocked(name):
    for seed in range(10):
        state = run_to_end(sample_sink(name), seed=seed).state()
        assert state.status == "deadlocked"
        assert any(stream.status == "blocked" and stream.waits_for for stream in state.streams)


def test_an_early_record_finishes_by_the_cost_model_and_hangs_in_other_orders():
    sink = sample_sink("early_record")
    assert run_to_end(sink).status == "finished"
    hung = next(
        run for seed in range(1, 50) if (run := run_to_end(sink, seed=seed)).status != "finished"
    )
    assert hung.state().events[0].lost > 0


def test_every_legal_order_occurs_under_some_seed():
    sink = read(sink_json({}, *(task("end_graph", stream) for stream in (0, 0, 1, 1, 2))))
    assert len({tuple(order_of(sink, seed)) for seed in range(1, 1500)}) == 30  # 5! / (2! 2!)


def test_a_task_starts_once_its_predecessor_and_its_releaser_have_ended():
    tasks = [
        task("event_record", 0, event=7, cost_us=10),
        task("end_graph", 1, cost_us=3),
        task("event_wait", 1, event=7, cost_us=1),
    ]
    for seed in range(5):
        assert run_to_end(read(sink_json({}, *tasks)), seed=seed).state().time_us == 11


@pytest.mark.parametrize(("index", "landing"), [(0, 1), (1, 2), (2, 3), (9, 3), (-1, 3)])
def test_an_index_outside_the_list_takes_the_last_label(index, landing):
    labels = [task("label_set", label=label) for label in (5, 9, 20)]
    switch = task("label_switch", index="i", labels=[5, 9, 20])
    assert order_of(read(sink_json({"i": constant(index, "int32")}, switch, *labels)))[1] == landing


def test_a_jump_to_another_stream_stops_this_one_and_starts_that_one_there():
    tasks = [task("label_goto", label=0), task("end_graph"), task("end_graph", 1)]
    run = run_to_end(read(sink_json({}, *tasks, task("label_set", 1, label=0), streams=ASLEEP)))
    assert list(run.history.tasks) == [0, 3]
    assert [stream.status for stream in run.state().streams] == ["stopped", "finished"]
    assert run.state().labels[0].last_jump.task == 0


@pytest.mark.parametrize("cond", ["==", "!=", ">", ">=", "<", "<="])
@pytest.mark.parametrize("left", [1, 2, 3])
def test_a_stream_switch_stops_its_stream_only_when_its_test_holds(cond, left):
    holds = cond in {1: ("!=", "<", "<="), 2: ("==", ">=", "<="), 3: ("!=", ">", ">=")}[left]
    tensors = {"a": constant(left, "int64"), "b": constant(2, "int64")}
    switch = task("stream_switch", left="a", cond=cond, right="b", target=1)
    sink = read(sink_json(tensors, switch, task("end_graph"), task("end_graph", 1), streams=ASLEEP))
    assert order_of(sink) == [0, 2 if holds else 1]


def test_a_last_task_can_restart_its_own_stream_until_the_step_limit():
    run = Run(read(sink_json({}, task("end_graph"), task("stream_active", target=0))))
    run.resume(max_steps=101)
    assert (run.status, run.position) == ("paused", 101)


def test_starting_a_running_stream_is_lost():
    sink = sample_sink("lost_activation")
    assert {outputs_of(sink, seed=seed)["y"][0] for seed in range(30)} == {1.0, 2.0}


def test_a_stream_that_is_never_started_is_no_fault():
    run = run_to_end(read(sink_json({}, task("event_wait", 1, event=0), streams=ASLEEP)))
    assert (run.status, run.state().streams[0].status) == ("finished", "dormant")


def test_a_failing_kernel_names_its_task_stream_and_op():
    tensors = {"x": constant(X), "i": constant([9], "int64"), "y": tensor([1])}
    run = run_to_end(
        read(sink_json(tensors, task("end_graph", 2), kernel("Gather", "x i", "y", 2)))
    )
    assert run.status == "failed"
    assert (run.failure.task, run.failure.stream, run.failure.op) == (1, 2, "Gather")
    assert "Task 1 (Gather, stream 2)" in run.failure.message
    run.step(-1)
    assert (run.status, run.state().next_task) == ("paused", 1)


def test_bytes_never_written_are_poison():
    sink = read(sink_json({"a": tensor(), "y": tensor()}, kernel("Abs", "a", "y"), outputs="y"))
    assert np.isnan(outputs_of(sink)["y"]).all()


def test_a_wrong_plan_gives_a_wrong_answer():
    assert outputs_of(sample_sink("clobbered"))["y"].tolist() == [-2 * x for x in X]


@pytest.mark.parametrize(
    ("op", "inputs", "expected"),
    [
        ("Transpose", "a", np.transpose),
        ("MatMul", "a a", lambda a: a @ a),
        ("Neg", "a", np.negative),
    ],
)
@pytest.mark.parametrize("offset", [0, 8])
def test_a_kernel_reads_all_its_inputs_before_it_writes(op, inputs, expected, offset):
    a = np.arange(9, dtype=np.float32).reshape(3, 3)
    tensors = {"a": constant(a, offset=0), "y": tensor([3, 3], offset=offset)}
    sink = read(sink_json(tensors, kernel(op, inputs, "y"), outputs="y"))
    np.testing.assert_array_equal(outputs_of(sink)["y"], expected(a))


def test_a_write_to_an_alias_counts_for_its_parent():
    tensors = {"x": constant(X), "y": constant(X), "half": tensor([2], alias_of="y", offset=8)}
    tensors["front"] = tensor([2], alias_of="x")
    sink = read(sink_json(tensors, kernel("Neg", "front", "half"), outputs="y"))
    assert outputs_of(sink)["y"].tolist() == [1, -2, -1, 2]


def test_a_workspace_is_left_as_junk():
    tensors = {
        "x": constant(X),
        "a": tensor(),
        "kept": constant(X, offset=0),
        "w": tensor(offset=0),
    }
    sink = read(sink_json(tensors, kernel("Neg", "x", "a", workspaces=["w"]), outputs="kept"))
    assert np.isnan(outputs_of(sink)["kept"]).all()


def test_values_last_between_executions_and_all_else_is_poisoned_again():
    tensors = {"x": constant(X), "sum": constant([0.0] * 4), "a": tensor(), "stale": tensor()}
    tasks = [kernel("Abs", "a", "stale"), kernel("Add", "sum x", "sum"), kernel("Neg", "x", "a")]
    run = run_to_end(read(sink_json(tensors, *tasks, task("event_record", event=0))))
    run.restart()
    assert not run.state().events[0].set
    run.resume()
    assert run.tensor("sum").tolist() == [2 * x for x in X]
    assert np.isnan(run.tensor("stale")).all()


def test_an_opaque_kernel_makes_its_results_unknown_and_nothing_else():
    tensors = {"x": constant(X)} | {name: tensor() for name in "abcy"}
    tasks = [kernel("FusedThing", "x", "a", opaque=True), kernel("Neg", "a", "b")]
    run = run_to_end(
        read(sink_json(tensors, *tasks, kernel("Neg", "x", "c"), kernel("Abs", "c", "a")))
    )
    states = {name: run.tensor_state(name) for name in "abcy"}
    assert [state.content for state in states.values()] == [
        "valid",
        "unknown",
        "valid",
        "unwritten",
    ]
    assert states["b"].head == []
    run.seek(1)
    assert run.tensor_state("a").content == "unknown"


def test_random_kernels_differ_by_pass_but_not_by_schedule():
    def draw(name, stream):
        return kernel("RandomNormal", "", name, stream, attrs={"shape": [4]})

    sink = read(
        sink_json({"a": tensor(), "b": tensor()}, draw("a", 0), draw("b", 1), outputs="a b")
    )
    results = {str(outputs_of(sink, seed=seed)) for seed in range(10)}
    assert len(results) == 1
    run = run_to_end(sink)
    first = run.outputs()
    run.restart()
    run.resume()
    assert len({first["a"][0], first["b"][0], run.tensor("a")[0]}) == 3


def test_a_workspace_that_is_too_small_is_replaced():
    tensors = {"x": constant([X]), "y": tensor([1, 4]), "w": tensor([1])}
    sink = read(sink_json(tensors, kernel("Softmax", "x", "y", workspaces=["w"]), outputs="y"))
    np.testing.assert_allclose(outputs_of(sink)["y"], [np.exp(X) / np.exp(X).sum()], rtol=1e-6)
