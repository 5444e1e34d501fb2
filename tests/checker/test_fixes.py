"""One cause gets one fix, and no fix makes things worse."""

import numpy as np
import pytest

from runtime import compile_graph, read_model
from runtime.checker.checker import Checker
from runtime.sink.edits import Edit, apply_edits
from tests.support.documents import (
    DATA,
    EXAMPLES,
    constant,
    kernel,
    outputs_of,
    read,
    sink_json,
    tensor,
)
from tests.support.random_graphs import RandomModel


def exported(name):
    inputs = dict(np.load(DATA / name / "inputs_0.npz"))
    return compile_graph(read_model(next((DATA / name).glob("model.*"))), inputs=inputs), inputs


def compiled(name):
    if name == "training":
        inputs = dict(np.load(EXAMPLES / "training.inputs.npz"))
        return compile_graph(read_model(EXAMPLES / "training.json"), sink_size=3), inputs
    if isinstance(name, int):
        model = RandomModel(name, dynamic=bool(name % 2))
        return compile_graph(model.graph(), sink_size=2), model.inputs
    return exported(name)


def without(sink, *tasks):
    return apply_edits(sink, [Edit(action="drop", task=task) for task in tasks])[0]


@pytest.mark.parametrize(
    "name",
    [
        *(f"onnx/{name}" for name in ("bert_dynamic_axes", "branches_cnn", "while_if")),
        *("mindir/more_jumps", "mindir/nested_while_if", "training", 402, 407),
    ],
)
def test_one_fix_restores_any_wait_that_is_dropped(name, monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "100000")
    sink, inputs = compiled(name)
    waits = [index for index, task in enumerate(sink.tasks) if task.type == "event_wait"]
    checkers = {wait: Checker(without(sink, wait), inputs) for wait in waits}
    faulty = {wait: c for wait, c in checkers.items() if c.plain.verdict != "proved"}
    assert faulty
    for wait, checker in faulty.items():
        assert checker.after(checker.fix(0).edits).plain.verdict == "proved", wait


def test_the_errors_of_one_missing_wait_are_one_group():
    sink, inputs = exported("onnx/bert_dynamic_axes")
    report = Checker(without(sink, 45), inputs).report()
    (group,) = report.groups
    errors = [index for index, f in enumerate(report.findings) if f.severity == "error"]
    assert (group.findings, group.fix.verdict) == (errors, "proved")
    assert len(errors) > 10
    assert f"the wait for event {sink.tasks[45].event} is missing" in group.message


def test_a_lost_record_and_wait_are_put_back_as_one_edge():
    sink, inputs = exported("onnx/bert_dynamic_axes")
    report = Checker(without(sink, *sink.event_tasks[sink.tasks[45].event]), inputs).report()
    assert (len(report.groups[0].fix.edits), report.groups[0].fix.verdict) == (2, "proved")


def test_separate_causes_are_separate_groups_with_the_largest_first():
    tensors = {name: tensor() for name in "abcde"} | {"x": constant([1] * 4)}
    tensors |= {f"out_{name}": tensor() for name in "abcde"}
    tasks = [kernel("Neg", "x", name, 0 if name in "ab" else 2) for name in "abcde"]
    tasks += [kernel("Neg", name, f"out_{name}", 1 if name in "ab" else 3) for name in "abcde"]
    report = Checker(read(sink_json(tensors, *tasks))).report()
    assert [(g.tasks, len(g.findings)) for g in report.groups] == [([4, 7], 3), ([1, 5], 2)]


@pytest.mark.parametrize("initial", [{}, {"value": 0}])
def test_the_writer_goes_first_whatever_the_order_of_the_list(initial):
    tensors = {"x": constant([1] * 4), "a": tensor(**initial), "y": tensor([2])}
    tensors |= {"part": tensor([2], alias_of="a")}
    checker = Checker(
        read(sink_json(tensors, kernel("Neg", "part", "y"), kernel("Neg", "x", "a", 1)))
    )
    assert [(edit.action, edit.task) for edit in checker.fix(0).edits] == [
        ("record", 1),
        ("wait", 0),
    ]


def test_no_fix_is_offered_that_trades_a_race_for_another_error():
    tensors = {"x": constant([1] * 4), "a": tensor(), "b": tensor(), "y": tensor()}
    # Each stream reads what the other writes later, so either edge leaves a read too early.
    tasks = [kernel("Neg", "b", "y"), kernel("Neg", "x", "a")]
    tasks += [kernel("Neg", "a", "a", 1), kernel("Neg", "x", "b", 1)]
    checker = Checker(read(sink_json(tensors, *tasks)))
    assert [finding.kind for finding in checker.plain.findings] == ["race", "race"]
    assert checker.fix(0) is checker.fix(1) is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [("dirty_workspace_only", 15), ("clean_on_other_stream", 80), ("half_written_sum", None)],
)
def test_no_fix_wipes_a_value_that_a_kernel_adds_to(name, expected):
    checker = Checker(read_model(DATA / "faults" / "checker" / f"{name}.json"))
    fix = checker.best_fix()
    assert (fix and outputs_of(checker.after(fix.edits).sink)["m"].item()) == expected
