"""The limits on steps and on history, for sinks, eager runs and all that is built on them."""

import pytest

from runtime import InputError, Run, check
from runtime.checker.rules.deadlocks import explain_hang
from runtime.compare.diff import diff_runs
from runtime.eager.run import EagerRun
from runtime.run.state import Breakpoint, Length
from runtime.views.timeline import extent_of
from tests.support.documents import (
    constant,
    graph_json,
    kernel,
    node,
    read,
    sample_sink,
    sink_json,
    task,
    tensor,
)

HISTORY = "TASKSINK_MAX_HISTORY_STEPS"


def endless_sink(streams=1):
    tensors, tasks = {"one": constant(1)}, []
    for s in range(streams):
        tensors[f"n{s}"] = constant(0)
        add = kernel("Add", f"n{s} one", f"n{s}", s)
        tasks += [task("label_set", s, label=s), add, task("label_goto", s, label=s)]
    return read(sink_json(tensors, *tasks))


def endless_run(mode):
    if mode == "sink":
        return Run(endless_sink())
    return EagerRun(
        read(graph_json({"x": tensor()}, "x", "y", node("Neg", "x", "y"))), sink_size=10**6
    )


def names_the_limit(notices):
    return any(HISTORY in notice for notice in notices)


@pytest.mark.parametrize("mode", ["sink", "eager"])
def test_each_move_takes_at_most_the_set_number_of_new_steps(mode, monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_STEPS", "40")
    with endless_run(mode) as run:
        run.resume()
        assert (run.status, run.position) == ("paused", 40)
        run.seek(10**12)
        assert run.position == 80
        run.resume(max_steps=100)
        assert run.position == 180


def test_the_set_number_of_steps_bounds_stops_looks_ahead_checks_and_diffs(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_STEPS", "7")
    run = Run(sample_sink("label_loop"))
    run.run_to_stop()
    assert run.position == 7
    assert run.length() == Length(14, complete=False)
    report = check(sample_sink("label_loop"))
    assert (report.verdict, report.steps) == ("inconclusive", 7)
    runs = Run(endless_sink()), Run(endless_sink())
    assert diff_runs(*runs).statuses == ["paused", "paused"]
    assert [run.position for run in runs] == [7, 7]


@pytest.mark.parametrize("mode", ["sink", "eager"])
def test_a_run_pauses_at_the_history_limit_and_says_so_only_there(mode, monkeypatch):
    monkeypatch.setenv(HISTORY, "100")
    with endless_run(mode) as run:
        for move in (run.resume, run.resume, run.step, lambda: run.seek(10**12)):
            move()
            state = run.state()
            assert (state.status, state.step, run.furthest) == ("paused", 100, 100)
            assert names_the_limit(state.notices)
        run.step(-1)
        assert not names_the_limit(run.state().notices)
        monkeypatch.setenv(HISTORY, "150")
        run.resume()
        assert run.position == 150


def test_a_run_that_ends_at_the_history_limit_has_no_notice(monkeypatch):
    monkeypatch.setenv(HISTORY, "16")
    run = Run(sample_sink("label_loop"))
    run.resume()
    assert (run.status, run.position, run.notices) == ("finished", 16, [])


def test_nothing_takes_a_sink_past_the_history_limit(monkeypatch):
    monkeypatch.setenv(HISTORY, "100")
    run = Run(endless_sink(streams=2))
    assert run.length() == Length(100, complete=False)
    assert extent_of(run).steps == extent_of(run, 500).steps == 100
    run.set_breakpoints([Breakpoint(kind="above", target="n0", threshold=1000)])
    run.run_to_stop()
    other = next(s.id for s in run.state().streams if s.task != run.next_task)
    with pytest.raises(InputError, match=HISTORY):
        run.step_stream(other)
    assert (run.position, len(run.history), run.choices) == (100, 100, [])
    report = check(run.sink)
    assert (report.verdict, report.steps) == ("inconclusive", 100)
    assert names_the_limit(report.notices)


def test_a_starved_queue_is_explained_though_its_trial_meets_the_history_limit(monkeypatch):
    run = Run(sample_sink("starved_queue"))
    run.resume()
    monkeypatch.setenv(HISTORY, str(run.position + 1))
    assert "wants at least" in explain_hang(run).message
