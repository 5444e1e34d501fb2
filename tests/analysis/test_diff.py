"""A diff says that two runs agree only as far as it has compared them."""

from runtime import Run, compile_graph
from runtime.analysis.diff import diff_runs
from tests.support.documents import constant, graph_json, kernel, node, read, sink_json, tensor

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
