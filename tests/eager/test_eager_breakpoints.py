import pytest

from runtime import Breakpoint, EagerRun, InputError, read_model
from tests.support.documents import EXAMPLES
from tests.support.modes import in_both_modes

COLLATZ = read_model(EXAMPLES / "collatz.json")
# From 6, the loop meets these values.
VALUES = [6, 3, 10, 5, 16, 8, 4, 2]


def stops(run, point, name, **direction):
    run.set_breakpoints([point])
    while True:
        before = run.position
        run.run_to_stop(**direction)
        if run.position == before or not run.state().hits:
            return
        yield int(run.last_written(name))


@in_both_modes
@pytest.mark.parametrize(
    ("point", "name", "expected"),
    [
        (Breakpoint(kind="op", target="Equal"), "remainder", [n % 2 for n in VALUES]),
        (Breakpoint(kind="op", target="Equal", on_pass=2), "remainder", [1]),
        (Breakpoint(kind="op", target="Equal", enabled=False), "remainder", []),
        (Breakpoint(kind="write", target="remainder"), "remainder", [n % 2 for n in VALUES]),
        (Breakpoint(kind="above", target="half", threshold=4), "half", [5, 8]),
        (Breakpoint(kind="below", target="half", threshold=3), "half", [2, 1]),
    ],
)
def test_both_modes_stop_at_the_same_values_in_both_directions(start, point, name, expected):
    run = start(COLLATZ, {"start": 6})
    name = next(known for known in tensor_names(run) if known.rpartition("/")[2] == name)
    if point.target in ("half", "remainder"):
        point = Breakpoint(kind=point.kind, target=name, threshold=point.threshold)
    assert list(stops(run, point, name)) == expected
    assert list(stops(run, point, name, backwards=True)) == expected[::-1]
    assert run.position == 0


def tensor_names(run):
    return run.program.types if run.mode == "eager" else run.sink.tensors


def test_a_loops_result_is_watched_through_its_jumps():
    run = EagerRun(COLLATZ, {"start": 6})
    run.set_breakpoints([Breakpoint(kind="above", target="peak", threshold=10)])
    run.run_to_stop()
    assert [int(run.last_written(name)) for name in run.last_writes()] == [16]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kind": "label", "target": 0}, "has no labels"),
        ({"kind": "op", "target": "Modd"}, "Did you mean 'Mod'"),
        ({"kind": "write", "target": "nothing"}, "no such tensor"),
        ({"kind": "task", "target": 3, "on_pass": 2}, "happens once"),
    ],
)
def test_a_breakpoint_that_cannot_hold_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        EagerRun(COLLATZ, {"start": 6}).set_breakpoints([Breakpoint(**fields)])
