"""Events that serve as locks are proved at any size, and broken ones never are."""

from collections import Counter
from dataclasses import asdict

import pytest

from runtime import check
from runtime.checker import examination
from runtime.checker.checker import Checker
from tests.support.brute_force import Walk
from tests.support.documents import kernel, read, task, tensor
from tests.support.locked_sinks import count_up, locked, locking
from tests.support.random_sinks import give, take


@pytest.fixture(autouse=True)
def _short_search(monkeypatch):
    """Far too short to cover these sinks, so that any proof is the lockset analysis's."""
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "60000")
    monkeypatch.setattr(examination, "_SHARE_BESIDE_LOCKS", 10**9)


def section(stream, *work):
    return [take(stream), *(entry | {"stream": stream} for entry in work), give(stream)]


def under_lock(*work):
    return lambda stream: section(stream, *work)


def then(*tasks, body=count_up, **fields):
    """Four streams share a lock for ten passes, and there are these tasks too."""
    return locked(4, 10, body, after=tasks, tensors=SPARE, **fields)


def but(stream, *tasks):
    """One stream has these in place of the usual critical section."""
    return lambda s: list(tasks) if s == stream else count_up(s)


def in_pass(number, stream, *tasks):
    """In the loops of `locked`: only in that pass, counted from 0."""
    return [
        task("label_switch", stream, index=f"i{stream}", labels=[100] * number + [101, 100]),
        task("label_set", stream, label=101),
        *tasks,
        task("label_set", stream, label=100),
    ]


ADD = kernel("Add", "count one", "count", 3)
JOIN = [entry for s in (1, 2, 3) for entry in (give(s, s), take(0, s))]
# `a` and `b` share their bytes.
SPARE = {"a": tensor(offset=0), "b": tensor(offset=0), "y": tensor(), "z": tensor([], "int32")}
TWO_LOCKS = [give(0), give(0, 1)]
SOUND = {
    "4 by 10": locked(4, 10, outputs="count"),
    "2 by 100": locked(2, 100),
    "floats in any order": locked(
        6, 8, lambda s: section(s, kernel("Mul", f"sum own{s}", "sum")), outputs="sum"
    ),
    "joined and read": then(*JOIN, take(0), kernel("Neg", "count", "count")),
    "nested": then(body=lambda s: [take(s, 1), *count_up(s), give(s, 1)], before=TWO_LOCKS),
    "scratch that is reused": then(
        body=lambda s: section(
            s, kernel("Neg", "sum", "ab"[s % 2]), kernel("Abs", "ab"[s % 2], "sum")
        )
    ),
}
BROKEN = {
    "no wait": then(body=but(3, ADD, give(3))),
    "no record": then(body=but(3, take(3), ADD)),
    "no lock": then(body=but(3, ADD)),
    "two tokens": then(give(4)),
    "a wait that keeps": then(body=but(3, take(3, keep=True), ADD, give(3))),
    "a read after the record": then(body=but(3, take(3), give(3), kernel("Neg", "count", "z", 3))),
    "one early access": then(body=but(3, take(3), give(3), *in_pass(0, 3, ADD))),
    "another lock": then(body=but(3, take(3, 1), ADD, give(3, 1)), before=TWO_LOCKS),
    "kept by one that is not last": then(kernel("Neg", "x", "y", 3, cost_us=1e6), take(3)),
}
# Seed 0 runs each of these without a fault, since stream 4 comes last.
SLOW = kernel("Neg", "x", "y", 4, cost_us=1e6)
WRITE_A, WRITE_B = under_lock(kernel("Neg", "x", "a")), section(4, kernel("Neg", "x", "b"))
START_5 = task("stream_switch", 4, left="one", cond="==", right="one", target=5)
ORDER_DEPENDENT = {
    "opposite nesting": then(
        SLOW, take(4, 1), take(4), give(4), give(4, 1),
        body=lambda s: [take(s), take(s, 1), give(s, 1), give(s)], before=TWO_LOCKS,
    ),
    "a wait inside": then(take(0), give(0), give(0, 7), SLOW, take(4), take(4, 7), give(4)),
    "a lock that is opened under another": then(
        take(0), give(0, 1), give(0), take(0, 1), give(0, 1),
        SLOW, take(4), take(4, 1), give(4, 1), give(4),
    ),
    "stopped while holding": then(
        take(0), give(0), give(0, 7), SLOW, take(4), START_5, take(5, 7), give(5),
        streams=[{"id": 5, "wait_active": True}],
    ),
    "read before it is written": then(SLOW, *section(4, kernel("Neg", "a", "y")), body=WRITE_A),
    "scratch kept between sections": then(
        SLOW, *WRITE_B, *section(4, kernel("Neg", "b", "y")), body=WRITE_A
    ),
    "an output that another may overwrite": then(SLOW, *WRITE_B, body=WRITE_A, outputs="b"),
    "a divisor that begins at zero": then(SLOW, *section(4, kernel("Div", "one count", "z"))),
    "a switch on the count": then(
        SLOW, *section(4, task("memcpy", src="count", dst="z")),
        task("label_switch", 4, index="z", labels=[100, 101]),
        task("label_set", 4, label=100), take(4, 7), task("label_set", 4, label=101),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", SOUND)
def test_a_lock_is_proved_in_one_pass(name):
    report = check(read(SOUND[name]))
    assert (report.verdict, report.method) == ("proved", "one_pass")
    assert ("not all compared" in report.coverage) == bool(SOUND[name]["outputs"])


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_lock_is_faulty(name):
    assert Checker(read(BROKEN[name])).plain.verdict == "faulty"


@pytest.mark.parametrize("name", ORDER_DEPENDENT)
def test_a_fault_that_needs_another_order_of_taking_the_lock_prevents_the_proof(name):
    sink = read(ORDER_DEPENDENT[name])
    assert Checker(sink, search=False).plain.verdict == "inconclusive"
    assert Checker(sink).plain.verdict != "proved"


def is_proved_by_locks(seed):
    document, inputs = locking(seed)
    if is_proved := "as a lock" in Checker(read(document), inputs).plain.coverage:
        assert not any(asdict(Walk(document, inputs).faults).values()), seed
    return is_proved


def test_what_is_proved_by_its_locks_is_sound_by_brute_force():
    assert Counter(map(is_proved_by_locks, range(50)))[True] > 5


def test_the_outputs_of_a_small_lock_are_still_compared(monkeypatch):
    monkeypatch.undo()
    document = locked(
        2, 2, lambda s: section(s, kernel("Sub", f"own{s} sum", "sum")), outputs="sum"
    )
    report = check(read(document))
    assert (report.verdict, report.findings[0].kind) == ("proved", "schedule_dependent")
