"""Sinks that are valid but senseless get an answer or a clear error from every check and view."""

import pytest

from runtime import InputError, Run, check, read_model
from runtime.checker.checker import Checker
from runtime.views.describe import task_view
from tests.support.documents import DATA, EXAMPLES, constant, kernel, read, sink_json, task, tensor
from tests.support.probing import SMALL_LIMITS, assert_shows, probe
from tests.support.sink_mutants import document_of, mutant, read_in

MODELS = [
    *(path for path in sorted(DATA.glob("sinks/*.json")) if path.stem != "expected"),
    *(EXAMPLES / name for name in ("while_if.onnx", "mask_select.onnx", "atomic_cleans.json")),
]
MUTANTS_OF_EACH = 6


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_every_question_about_a_mutant_gets_a_sound_answer(path, tmp_path, monkeypatch):
    for variable, value in SMALL_LIMITS.items():
        monkeypatch.setenv(variable, value)
    document = document_of(read_model(path), tmp_path, "original")
    original, probed = read_in(tmp_path, document), 0
    for seed in range(MUTANTS_OF_EACH):
        try:
            sink = read_in(tmp_path, mutant(document, f"{path.stem} {seed}"))
        except InputError:
            continue
        probe(sink, original, seed)
        probed += 1
    assert probed >= 2


def test_a_sink_without_tasks_offers_no_range_of_indices():
    sink = read(sink_json({}))
    probe(sink, sink, 0)
    with pytest.raises(InputError, match="task list is empty"):
        task_view(sink, 0)


def steered_race(*rivals):
    """Task 3 writes `a`, but only if a rival has set `way` in time. Returns its race."""
    tensors = {"x": constant([1] * 4), "a": tensor(), "one": constant(1, "int32")}
    tasks = [
        task("label_set", label=0, cost_us=50),
        task("label_switch", index="way", labels=[2, 1]),
        task("label_set", label=1),
        kernel("Neg", "x", "a"),
        task("label_set", label=2),
    ]
    checker = Checker(read(sink_json(tensors | {"way": constant(0, "int32")}, *tasks, *rivals)))
    assert checker.plain.method == "partial"
    return checker, [finding.tasks for finding in checker.plain.findings].index([3, 5])


def test_a_witness_keeps_the_steps_of_another_race_that_lead_to_its_own(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "1")
    checker, index = steered_race(
        kernel("Neg", "x", "a", 1), task("memcpy", 2, src="one", dst="way")
    )
    for order in (0, 1):
        witness = checker.witness(index, order)
        run = Run(checker.sink, choices=witness.choices)
        assert_shows(run, checker.plain.findings[index], witness.step)
        assert run.next_task == [3, 5][order]


def test_a_race_whose_tasks_cannot_meet_is_given_no_false_witness(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "1")
    checker, index = steered_race(
        kernel("Neg", "x", "a", 1), task("memcpy", 1, src="one", dst="way")
    )
    assert (checker.finding(index).witnesses, checker.finding(index).effect) == ([], None)
    with pytest.raises(InputError, match="fix those first"):
        checker.witness(index)


def test_a_race_is_reported_though_an_output_is_both_unknown_and_unwritten():
    writers = (kernel("Custom", "", "a", stream, opaque=True) for stream in (0, 1))
    report = check(read(sink_json({"a": tensor(), "y": tensor()}, *writers, outputs="y")))
    assert [finding.kind for finding in report.findings] == ["incomplete", "race"]
    assert "cannot be compared" in report.findings[1].effect.summary


def test_a_race_over_an_element_of_a_sequence_shows_in_its_effect():
    tensors = {"x": constant([1]), "a": constant([5]), "s": tensor([1], sequence=True)}
    tasks = kernel("Neg", "x", "a"), kernel("SequenceConstruct", "a", "s", 1)
    (race,) = check(read(sink_json(tensors, *tasks, outputs="s"))).findings
    assert race.effect.summary.startswith("'s.0' differs in 1 of 1 elements: [0] is -1.0 with")


def test_two_waiters_are_rivals_though_another_stream_never_ends():
    waits = (task("event_wait", stream, event=0) for stream in (1, 2))
    spin = task("stream_active", 3, target=3)
    report = check(read(sink_json({}, task("event_record", event=0), *waits, spin)))
    assert (report.method, report.unreached) == ("search", [])
    assert "task 3 repeats every" in report.findings[0].message


def test_an_unjoined_stream_has_no_witness_if_the_end_cannot_be_reached_without_it():
    tensors = {"x": constant([1]), "pooled": tensor([None]), "y": tensor([None])}
    tasks = [
        kernel("Neg", "x", "pooled", 1),
        task("label_set", label=0, cost_us=1000),
        kernel("Neg", "pooled", "y"),
        task("end_graph"),
    ]
    findings = {
        finding.kind: finding for finding in check(read(sink_json(tensors, *tasks))).findings
    }
    assert (findings["race"].tasks, findings["unjoined_stream"].witnesses) == ([0, 2], [])
