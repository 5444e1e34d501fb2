"""What each type of task really touches, and tasks that spoil their own operands."""

import json
from dataclasses import replace

import numpy as np
import pytest

from runtime import check, compile_graph, read_model
from runtime.readers.json_files.profile import parse_profile
from tests.support.documents import (
    DATA,
    EXAMPLES,
    constant,
    kernel,
    outputs_of,
    read,
    run_to_end,
    sink_json,
    task,
    tensor,
)

FAULTS = DATA / "faults" / "checker"
X = {"x": constant([1, -2, 3, -4]), "half": constant([1, 2])}


def found(document):
    """Without the NaN that a fault may lead to."""
    return [(f.kind, f.severity) for f in check(read(document)).findings if f.kind != "non_finite"]


@pytest.mark.parametrize(
    ("name", "verdict", "findings"),
    [
        ("short_copy", "faulty", [("uninitialized_read", [1])]),
        ("two_adders", "faulty", [("missing_clean", [1]), ("race", [0, 1])]),
        ("short_copy_no_race", "proved", []),
        ("dirty_workspace", "faulty", [("missing_clean", [1])]),
        ("matmul_over_its_input", "faulty", [("overlap", [1])]),
        ("workspace_over_input", "faulty", [("overlap", [1])]),
        ("workspace_too_small", "proved", [("small_workspace", [0])]),
        ("freed_while_read", "faulty", [("race", [3, 5])]),
        ("opaque_collectives", "inconclusive", [("suspect", [0, 1, 2, 3])]),
        ("timed_queue", "faulty", [("deadlock", [14]), ("host_timing", [11])]),
        ("polled_queue", "inconclusive", [("host_timing", [1])]),
        (
            "unknown_or_minus_one",
            "faulty",
            [("deadlock", [13]), ("label_index_out_of_range", [11])],
        ),
    ],
)
def test_a_hand_written_sink_gets_its_right_result(name, verdict, findings):
    given = FAULTS / f"{name}.inputs.json"
    inputs = json.loads(given.read_text()) if given.exists() else None
    report = check(read_model(FAULTS / f"{name}.json"), inputs)
    assert (report.verdict, [(f.kind, f.tasks) for f in report.findings]) == (verdict, findings)
    assert "stopped" not in report.coverage


def test_a_short_copy_of_unknown_bytes_leaves_the_rest_as_it_was():
    tensors = {"u": tensor([2], unknown=True), "y": tensor([2]), "a": constant([1, 2, 3, 4])}
    tensors |= {"high": tensor([2], alias_of="a", offset=8)}
    tasks = task("memcpy", src="u", dst="a"), kernel("Neg", "high", "y")
    assert outputs_of(read(sink_json(tensors, *tasks, outputs="y")))["y"].tolist() == [-3, -4]
    opaque = task("memcpy", src="u", dst="a"), kernel("Custom", "a", "y", opaque=True)
    assert found(sink_json(tensors | {"a": tensor()}, *opaque)) == [("uninitialized_read", "error")]


def test_a_queue_knows_which_of_its_entries_are_unknown():
    tensors = X | {"u": tensor(unknown=True), "first": tensor(), "second": tensor()}
    tasks = [task("queue_put", queue="q", inputs=[name]) for name in "ux"]
    tasks += [task("queue_get", queue="q", outputs=[name]) for name in ("first", "second")]
    queues = {"q": {"size": 2, "dtype": "float32", "shapes": [[4]]}}
    run = run_to_end(read(sink_json(tensors, *tasks, queues=queues)))
    assert [run.tensor_state(name).content for name in ("first", "second")] == ["unknown", "valid"]


def test_a_static_shape_is_read_without_its_bytes():
    tensors = X | {"a": tensor(), "dims": tensor([1], "int64")}
    assert found(sink_json(tensors, kernel("Neg", "x", "a"), kernel("Shape", "a", "dims", 1))) == []


@pytest.mark.parametrize(
    ("before", "is_sound"),
    [
        ([task("clean", tensors=["w"])], True),
        ([task("clean", tensors=["twin"])], True),
        ([], False),
        ([task("memcpy", src="x", dst="w")], False),
        ([task("clean", tensors=["w"]), task("memcpy", src="half", dst="w")], False),
    ],
)
def test_an_atomic_workspace_needs_zeros_from_a_clean(before, is_sound):
    tensors = X | {"w": tensor(offset=0), "twin": tensor([8], offset=0), "y": tensor([1])}
    mean = kernel("ReduceMean", "x", "y", workspaces=["w"], atomic_workspaces=[0])
    document = sink_json(tensors, *before, mean, outputs="y")
    assert found(document) == ([] if is_sound else [("missing_clean", "error")])
    assert (outputs_of(read(document))["y"].tolist() == [-0.5]) == is_sound


SQUARE = {
    "a": constant([[1, 2], [3, 4]], offset=0),
    "same": tensor([2, 2], offset=0),
    "shifted": tensor([2, 2], offset=4),
    "apart": tensor([2, 2], offset=64),
    "flat": tensor([4], alias_of="a"),
    "top": tensor([1, 2], alias_of="a"),
    "bottom": tensor([1, 2], alias_of="a", offset=8),
    "dims": constant([4], "int64"),
    "rows": constant([[0]], "int64"),
    "swap": constant([[1, 1], [0, 0]], "int64"),
    "row": constant([[5, 6]]),
}
ON_AXIS_0 = {"attrs": {"axis": 0}}


@pytest.mark.parametrize(
    ("entry", "severity"),
    [
        (kernel("Sigmoid", "a", "same"), None),
        (kernel("Add", "a row", "a"), None),
        (kernel("Reshape", "a dims", "flat"), None),
        (kernel("ScatterND", "a rows row", "a"), None),
        (kernel("Softmax", "a", "a"), None),
        (kernel("Concat", "top bottom", "a", **ON_AXIS_0), None),
        (kernel("Split", "a", "top bottom", attrs={"axis": 0, "num_outputs": 2}), None),
        (task("memcpy", src="a", dst="same"), None),
        (kernel("Custom", "a", "same", opaque=True), None),
        (kernel("Custom", "a", "shifted", opaque=True), "warning"),
        (kernel("Sigmoid", "a", "shifted"), "error"),
        (kernel("Add", "a top", "a"), "error"),
        (kernel("Softmax", "a", "same"), "error"),
        (kernel("ScatterElements", "a swap a", "a"), "error"),
        (kernel("Transpose", "a", "same"), "error"),
        (kernel("MatMul", "a a", "a"), "error"),
        (kernel("Concat", "bottom top", "a", **ON_AXIS_0), "error"),
        (kernel("Split", "a", "bottom top", attrs={"axis": 0, "num_outputs": 2}), "error"),
        (kernel("Neg", "a", "apart", workspaces=["same"]), "error"),
        (kernel("Neg", "a", "apart", workspaces=["apart"]), "error"),
        (task("memcpy", src="a", dst="shifted"), "error"),
    ],
)
def test_a_task_may_overlap_its_input_only_where_that_is_safe(entry, severity):
    assert found(sink_json(SQUARE, entry)) == ([("overlap", severity)] if severity else [])


def test_a_planner_that_frees_an_input_at_its_last_reader_is_caught():
    folder = DATA / "onnx" / "bert_dynamic_axes"
    inputs = dict(np.load(folder / "inputs_0.npz"))
    sink = compile_graph(read_model(folder / "model.onnx"), inputs=inputs, streams=1)
    index, product = next(
        (index, entry)
        for index, entry in enumerate(sink.tasks)
        if entry.op_type == "MatMul" and sink.tensors[entry.reads[0]].offset is not None
    )
    made = replace(sink.tensors[product.writes[0]], offset=sink.tensors[product.reads[0]].offset)
    report = check(replace(sink, tensors={**sink.tensors, product.writes[0]: made}), inputs)
    assert ("overlap", [index]) in [(finding.kind, finding.tasks) for finding in report.findings]


def test_alignment_counts_only_against_a_profile_that_was_named():
    tensors = X | {"a": tensor(offset=32), "b": tensor(offset=100), "c": tensor(offset=512)}
    tasks = [kernel("Neg", "x", name) for name in "abc"]
    assert found(sink_json(tensors, *tasks)) == []
    for profile, names in ({}, ["a", "b"]), ({"alignment": 32}, ["b"]):
        (finding,) = check(read(sink_json(tensors, *tasks, profile=profile))).findings
        assert (finding.kind, finding.severity, finding.tensors) == ("misaligned", "warning", names)
    model = read_model(EXAMPLES / "branches_cnn.onnx")
    assert check(compile_graph(model, profile=parse_profile("training"))).findings == []
