"""A diff says that two runs agree only as far as it has compared them."""

import pytest

from runtime import Run, compile_graph, read_model
from runtime.compare.diff import diff_runs
from tests.support.documents import (
    DATA,
    constant,
    graph_json,
    kernel,
    node,
    read,
    sink_json,
    tensor,
)

X = {"x": constant([1, 2, 3, 4])}


def diff_of(*documents, inputs=(None, None)):
    return diff_runs(*map(Run, map(read, documents), inputs))


def sequence_run(elements):
    nodes = node("Neg", "x", "minus"), node("SequenceConstruct", elements, "s")
    return Run(compile_graph(read(graph_json({"x": tensor()}, "x", "s", *nodes))), {"x": [1] * 4})


def test_outputs_that_are_sequences_are_compared_by_length_and_by_element():
    assert diff_runs(sequence_run("x minus"), sequence_run("x minus")).same
    other = diff_runs(sequence_run("x minus"), sequence_run("x x"))
    assert (other.same, other.differing_outputs) == (False, ["s.1"])
    assert (other.difference.first.value, other.difference.second.value) == (-1, 1)
    shorter = diff_runs(sequence_run("x minus"), sequence_run("x"))
    assert shorter.summary == "The output 's' differs: its shape is [2] against [1]."


def test_an_output_without_a_value_does_not_agree_with_anything():
    sinks = (
        sink_json(X | {"y": tensor()}, kernel("Neg", "x", "y", opaque=opaque), outputs="y")
        for opaque in (False, True)
    )
    found = diff_of(*sinks)
    assert (found.same, found.difference) == (False, None)
    assert "'y' has no value" in found.summary


def test_complex_numbers_get_the_tolerance_and_their_true_distance():
    echo = sink_json({"z": tensor([1], "complex128")}, inputs=["z"], outputs="z")
    assert diff_of(echo, echo, inputs=[{"z": [3 + 4j]}, {"z": [3 + 4.000001j]}]).same
    turned = diff_of(echo, echo, inputs=[{"z": [3 + 4j]}, {"z": [3 - 4j]}])
    assert turned.difference.largest_gap == 8


def test_runs_that_a_limit_cuts_at_different_places_are_not_told_apart(monkeypatch):
    tensors = X | {"y": constant([0, 0, 0, 0]), "spare": tensor()}
    add, spare = kernel("Add", "y x", "y"), kernel("Neg", "x", "spare")
    early = sink_json(tensors, add, add, add, spare, spare, outputs="y")
    late = sink_json(tensors, spare, add, spare, add, add, outputs="y")
    monkeypatch.setenv("TASKSINK_MAX_DUMP_BYTES", "48")
    found = diff_of(early, late)
    assert (found.same, found.difference) == (True, None)
    assert found.summary.startswith("The first ")
    assert not found.complete
    assert "The later ones were left out" in " ".join(found.notices)


def test_outputs_that_only_one_run_has_are_named():
    paths = (DATA / "faults" / "dashboard" / f"{name}.json" for name in ("two_out", "two_out_b"))
    found = diff_runs(*(Run(compile_graph(read_model(path))) for path in paths))
    assert (found.same, found.difference) == (False, None)
    assert (found.unpaired_outputs, found.uncompared) == ([["z"], ["z2"]], [1, 1])
    assert "left out: 'z' of the first run and 'z2' of the second run" in found.summary
    assert "agree" not in found.summary


def test_an_output_beyond_those_paired_by_position_is_named():
    one = sink_json(X | {"a": tensor()}, kernel("Neg", "x", "a"), outputs="a")
    two = sink_json(X | {"b": tensor()}, kernel("Neg", "x", "b"), outputs="b x")
    found = diff_of(one, two)
    assert (found.same, found.unpaired_outputs) == (False, [[], ["x"]])


@pytest.mark.parametrize(
    ("outputs", "words"), [("y", "'y' has no value"), ("", "no result or output in common")]
)
def test_runs_that_compute_nothing_do_not_agree(outputs, words):
    idle = sink_json({"y": tensor()}, outputs=outputs)
    found = diff_of(idle, idle)
    assert not found.same
    assert words in found.summary


def test_different_inputs_are_named_even_if_the_results_agree():
    tensors = {"x": tensor([2]), "k": tensor([2], value="nan"), "y": tensor([2])}
    sink = sink_json(tensors, kernel("Abs", "x", "y"), inputs=["x", "k"], outputs="y")
    found = diff_of(sink, sink, inputs=[{"x": [1, 2]}, {"x": [1, -2]}])
    assert (found.same, found.differing_inputs) == (True, ["x"])
    assert found.notices == ["The runs have different inputs: 'x'."]
    assert diff_of(sink, sink, inputs=[{"x": [1, 2]}] * 2).notices == []


def test_forced_steps_and_the_hosts_pace_are_mentioned():
    sink = read_model(DATA / "sinks" / "queue_pipeline.json")
    assert "host intervals" in diff_runs(Run(sink), Run(sink, host_interval_us=77)).notices[-1]
    tasks = kernel("Neg", "x", "a"), kernel("Abs", "x", "b", 1)
    sink = read(sink_json(X | {"a": tensor(), "b": tensor()}, *tasks, outputs="a b"))
    by_hand = Run(sink)
    by_hand.step_stream(1 - by_hand.next_task)
    found = diff_runs(by_hand, Run(sink))
    assert (found.same, found.forced_steps) == (True, [1, 0])
    assert "forced steps" in found.notices[0]


def test_the_gap_between_large_integers_is_exact():
    echo = sink_json({"n": tensor([], "int64")}, inputs=["n"], outputs="n")
    found = diff_of(echo, echo, inputs=[{"n": 2**62}, {"n": 2**62 + 1}]).difference
    assert (found.largest_gap, found.second.value) == (1, 2**62 + 1)
