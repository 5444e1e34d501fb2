from runtime import Run, read_model
from runtime.compare.diff import diff_runs
from runtime.compare.seeds import search_seeds
from tests.support.documents import DATA, run_to_end, sample_sink

RACING = read_model(DATA / "faults" / "dashboard" / "racing_switch.json")


def test_the_search_gives_the_first_seed_that_ends_otherwise():
    for own in 0, 1, 2:
        status = run_to_end(RACING, seed=own).status
        other = next(s for s in range(1, 99) if run_to_end(RACING, seed=s).status != status)
        found = search_seeds(Run(RACING, seed=own))
        assert (found.differs, found.seed) == (True, other)


def test_a_race_in_control_flow_parts_at_its_switch():
    first = Run(RACING)
    second = Run(RACING, seed=search_seeds(first).seed)
    diff = diff_runs(first, second)
    assert (diff.parting.task, diff.statuses) == (1, ["finished", "deadlocked"])
    assert "goes to task 4" in diff.summary
    assert diff.ends == [first.position, second.position]
    for run, step in zip((first, second), diff.parting.steps, strict=True):
        run.seek(step)
        assert run.last_task == 1


def test_another_order_of_the_same_tasks_is_no_difference():
    sink = sample_sink("diamond")
    assert not search_seeds(Run(sink)).differs
    assert diff_runs(Run(sink), Run(sink, seed=5)).parting is None


def test_outputs_that_are_all_nan_do_not_agree():
    sink = sample_sink("missing_clean")
    diff = diff_runs(Run(sink), Run(sink, seed=1))
    assert (diff.same, diff.difference, diff.nan_outputs) == (False, None, ["y"])
