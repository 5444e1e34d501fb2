"""The samples, each row of known hazards, and the honesty of verdicts."""

import json

import pytest

from runtime import check, compile_graph, read_model
from runtime.checker.checker import Checker
from runtime.sink.sink import Sink
from tests.support.documents import (
    DATA,
    EXAMPLES,
    constant,
    kernel,
    outputs_of,
    read,
    sample_sink,
    sink_json,
    task,
    tensor,
)

EXPECTED = json.loads((DATA / "sinks" / "expected.json").read_text())
X = {"x": constant([1, -2, 3, -4])}
QUEUE = {"q": {"size": 2, "dtype": "float32", "shapes": [[4]]}}
ASLEEP = [{"id": 1, "wait_active": True}]


def hazard(name):
    model = read_model(EXAMPLES / "hazards" / f"{name}.json")
    return model if isinstance(model, Sink) else compile_graph(model)


def first(sink, kind):
    return next(finding for finding in check(sink).findings if finding.kind == kind)


def said(finding):
    return " ".join([finding.message, *(note.text for note in finding.notes)])


def loop(stream, passes, *inner):
    """Tensors and tasks."""
    i, n, more = (f"{name}{stream}" for name in ("i", "n", "more"))
    tensors = {
        i: constant(0, "int32"),
        n: constant(passes, "int32"),
        more: tensor([], "bool"),
        "one": constant(1, "int32"),
    }
    return tensors, [
        task("label_set", stream, label=2 * stream),
        *inner,
        kernel("Add", f"{i} one", i, stream),
        kernel("Less", f"{i} {n}", more, stream),
        task("label_switch", stream, index=more, labels=[2 * stream + 1, 2 * stream]),
        task("label_set", stream, label=2 * stream + 1),
    ]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_has_its_expected_findings(name):
    report, expected = check(sample_sink(name)), EXPECTED[name]
    assert [f.tasks for f in report.findings if f.kind == "race"] == expected["races"]
    assert set(expected["kinds"]) <= {finding.kind for finding in report.findings}
    assert report.verdict == ("faulty" if expected["kinds"] else "proved")


@pytest.mark.parametrize(
    ("name", "cause", "culprits", "victims", "noted", "words"),
    [
        (
            "starved_queue",
            "starved_queue",
            [4],
            [12],
            {4, 12},
            "fed 2 entries where the run wants 3",
        ),
        ("early_record", "lost_record", [8], [], {8, 2}, "pass 2 loses its record"),
        ("skipped_record", "skipped_record", [4], [], {4, 0, 2}, "went past its record, task 2"),
        ("two_waiters", "taken_record", [2], [], {2, 1, 4}, "task 4 took its record"),
        (
            "wait_cycle",
            "wait_cycle",
            [0, 3],
            [],
            {0, 3},
            "task 4 would release it, but is behind task 3",
        ),
    ],
)
def test_a_hang_is_explained_by_its_cause(name, cause, culprits, victims, noted, words):
    hang = first(sample_sink(name), "deadlock")
    assert (hang.cause, hang.culprits, hang.victims) == (cause, culprits, victims)
    assert {note.task for note in hang.notes} == noted
    assert words in said(hang)


def test_more_causes_of_hangs():
    wait, record = task("event_wait", event=0), task("event_record", 1, event=0)
    put = task("queue_put", queue="q", inputs=["x"])
    start = task("stream_active", target=1)
    (own, fewer), (other, more) = (
        loop(1, 2, record, task("event_wait", 1, event=1)),
        loop(0, 3, wait, task("event_record", event=1)),
    )
    cases = {
        ("missing_record", "no task records"): sink_json({}, wait),
        ("missing_record", "stream 1 never reached"): sink_json({}, wait, record, streams=ASLEEP),
        ("missing_record", "recorded twice but waited for 3 times"): sink_json(
            own | other, *fewer, *more
        ),
        ("full_queue", "2 put, 0 popped"): sink_json(X, put, put, put, queues=QUEUE),
        ("lost_activation", "start of stream 1"): sink_json(
            {}, start, wait, start, wait, record, task("end_graph", 1), streams=ASLEEP
        ),
        ("wait_cycle", "later task of its own"): sink_json({}, wait, task("event_record", event=0)),
    }
    for (cause, words), document in cases.items():
        hang = first(read(document), "deadlock")
        assert (hang.cause, words in hang.message) == (cause, True), hang.message


@pytest.mark.parametrize(
    ("name", "kind", "tasks", "words"),
    [
        ("lost_activation", "lost_activation", [2], "stream 1 was still here"),
        ("missing_event", "race", [0, 1], "16 bytes at 0x1100000000"),
        (
            "reuse_across_streams",
            "race",
            [0, 2],
            "writes 'a' and task 2 (Abs, stream 1) writes 'c'",
        ),
        (
            "clobbered",
            "clobbered",
            [1, 2],
            "'a_row' is an alias of 'a_square', which is an alias of 'a'",
        ),
        ("missing_clean", "missing_clean", [0], "adds to poison"),
        ("too_many_streams", "budget", [3], "spends stream 2, for node 'head_c'"),
        ("unjoined_stream", "unjoined_stream", [2, 3], "forks stream 1"),
        ("padded_batch", "out_of_range", [2], "'real' was planned as [?] and is [2]"),
        ("first_nan", "non_finite", [3], "(Sqrt, stream 0) is the first to make NaN"),
    ],
)
def test_a_known_hazard_is_shown(name, kind, tasks, words):
    finding = first(hazard(name), kind)
    assert finding.tasks == tasks
    assert words in said(finding)


def test_the_hazards_of_subgraphs_simply_run():
    assert outputs_of(hazard("subgraph_scopes"))["y"].tolist() == [3, 2, 9, 4]
    for passes, expected in ((5, [0, 1, 1, 2, 3]), (0, [])):
        assert (
            outputs_of(hazard("scan_outputs"), {"passes": passes})["fibonacci"].tolist() == expected
        )


def test_a_race_shows_both_orders_and_how_the_outputs_differ():
    race = first(sample_sink("missing_event"), "race")
    assert (race.conflict, race.effect.differs) == ("write/read", True)
    assert [order.outputs[0].head for order in race.effect.orders] == [[-1, 2, -3, 4], ["nan"] * 4]


@pytest.mark.parametrize(
    "name", ["missing_event", "reuse_across_streams", "missing_clean", "unjoined_stream"]
)
def test_a_fix_gives_a_sink_with_no_findings(name):
    checker = Checker(hazard(name))
    assert checker.after(checker.fix(0).edits).plain.findings == []


def test_a_race_in_a_loop_is_fixed_with_an_answering_event():
    (one, writer), (other, reader) = (
        loop(0, 3, kernel("Add", "a x", "a")),
        loop(1, 3, kernel("Add", "y a", "y", 1)),
    )
    tensors = X | one | other | {"a": tensor(value=0), "y": tensor(value=0)}
    checker = Checker(read(sink_json(tensors, *writer, *reader, outputs="y")))
    fixed = checker.after(checker.fix(0).edits)
    assert (fixed.plain.verdict, fixed.sink.counts.events) == ("proved", 2)
    assert outputs_of(fixed.sink, seed=3)["y"].tolist() == [6, -12, 18, -24]


def test_an_accumulation_names_whose_leftovers_it_adds_to():
    tensors = X | {"old": tensor(offset=0), "y": tensor(offset=0)}
    sink = read(
        sink_json(tensors, kernel("Neg", "x", "old"), kernel("Relu", "x", "y", atomic=True))
    )
    assert "task 0 (Neg, stream 0) left there in 'old'" in first(sink, "missing_clean").message


def test_memory_faults_and_runs_that_end_badly():
    tensors = X | {
        "a": tensor(),
        "y": tensor(),
        "half": tensor([2], alias_of="a"),
        "two": constant([1, 2]),
        "i": constant(5, "int32"),
    }
    skip, label = task("label_goto", label=0), task("label_set", label=0)
    counting, hoisted = loop(0, 2, kernel("Relu", "x", "y", atomic=True))
    cases = [
        ("uninitialized_read", [0], sink_json(tensors, kernel("Neg", "a", "y"))),
        (
            "uninitialized_read",
            [1],
            sink_json(tensors, kernel("Neg", "two", "half"), kernel("Neg", "a", "y")),
        ),
        ("incomplete", [1], sink_json(tensors, skip, kernel("Neg", "x", "y"), label, outputs="y")),
        ("incomplete", [1], sink_json(tensors, skip, task("end_graph"), label)),
        (
            "incomplete",
            [3],
            sink_json(
                tensors | {"y": tensor(value=0)},
                label,
                kernel("Add", "y x", "y"),
                skip,
                task("end_graph"),
            ),
        ),
        (
            "out_of_range",
            [0],
            sink_json(tensors | {"y": tensor(offset=2**40)}, kernel("Neg", "x", "y")),
        ),
        (
            "label_index_out_of_range",
            [0],
            sink_json(tensors, task("label_switch", index="i", labels=[0]), label),
        ),
        (
            "stale_accumulation",
            [2],
            sink_json(tensors | counting, task("clean", tensors=["y"]), *hoisted),
        ),
        (
            "redundant_event",
            [0, 2],
            sink_json(
                {},
                *(
                    task(kind, int(kind == "event_wait"), event=e)
                    for kind in ("event_record", "event_wait")
                    for e in (0, 1)
                ),
            ),
        ),
    ]
    for kind, tasks, document in cases:
        assert [(f.kind, f.tasks) for f in check(read(document)).findings] == [(kind, tasks)]


def test_two_unordered_producers_are_not_proved():
    puts = [task("queue_put", stream, queue="q", inputs=["x"]) for stream in (0, 1)]
    report = check(read(sink_json(X, *puts, queues=QUEUE)))
    assert (report.verdict, report.findings[0].kind) == ("inconclusive", "queue_order")


@pytest.mark.parametrize(("op", "verdict"), [("Add", "proved"), ("Sub", "inconclusive")])
def test_unordered_producers_are_proved_only_if_every_order_gives_one_result(op, verdict):
    tensors = X | {"other": tensor(value=7), "a": tensor(), "b": tensor(), "y": tensor()}
    puts = (task("queue_put", s, queue="q", inputs=[name]) for s, name in ((1, "x"), (2, "other")))
    gets = (task("queue_get", queue="q", outputs=[name]) for name in "ab")
    tasks = *puts, *gets, kernel(op, "a b", "y")
    report = check(read(sink_json(tensors, *tasks, outputs="y", queues=QUEUE)))
    assert (report.verdict, report.findings[0].kind) == (verdict, "queue_order")


def test_a_lock_is_proved_by_search_and_a_search_that_is_cut_short_says_so(monkeypatch):
    tasks = [task("event_record", event=0)]
    for stream in (1, 2):
        tasks += [
            task("event_wait", stream, event=0),
            kernel("Add", "y x", "y", stream),
            task("event_record", stream, event=0),
        ]
    sink = read(sink_json(X | {"y": tensor(value=0)}, *tasks, outputs="y"))
    assert (check(sink).verdict, check(sink).method) == ("proved", "search")
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "150")
    assert (check(sink).verdict, check(sink).method) == ("inconclusive", "partial")


def test_a_fault_beyond_the_search_is_found_by_reversing_its_rivals(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "1")
    assert "lost_record" in {
        finding.kind for finding in check(sample_sink("early_record")).findings
    }


def test_a_run_past_the_step_limit_is_inconclusive():
    report = check(sample_sink("label_loop"), max_steps=7)
    assert (report.verdict, report.unreached) == ("inconclusive", [5])


def test_a_workspace_prepares_nothing_and_a_part_can_be_clobbered():
    tensors = X | {
        "a": tensor(offset=0),
        "low": tensor([2], alias_of="a"),
        "b": tensor([2], offset=8),
    }
    tensors |= {"y": tensor(), "two": constant([1, 2])}
    use = kernel("Neg", "a", "y")
    junk = sink_json(tensors, kernel("Neg", "x", "y", workspaces=["a"]), use)
    partly = sink_json(
        tensors,
        kernel("Neg", "x", "a"),
        kernel("Neg", "two", "b"),
        kernel("Neg", "two", "low"),
        use,
    )
    found = [
        [(f.kind, f.tasks) for f in check(read(document)).findings] for document in (junk, partly)
    ]
    assert found == [[("uninitialized_read", [1])], [("clobbered", [1, 3])]]


def test_a_race_between_a_loop_and_straight_code_is_fixed_outside_the_loop():
    counting, reader = loop(1, 3, kernel("Neg", "a", "y", 1))
    checker = Checker(
        read(
            sink_json(
                X | counting | {"a": tensor(), "y": tensor()}, kernel("Neg", "x", "a"), *reader
            )
        )
    )
    assert checker.after(checker.fix(0).edits).plain.verdict == "proved"


def test_no_fix_trades_one_hang_for_another():
    (one, writer), (other, reader) = (
        loop(0, 3, kernel("Neg", "x", "a"), task("event_record", event=0)),
        loop(1, 3, task("event_wait", 1, event=0), kernel("Neg", "a", "y", 1)),
    )
    checker = Checker(
        read(sink_json(X | one | other | {"a": tensor(), "y": tensor()}, *writer, *reader))
    )
    race = [finding.kind for finding in checker.plain.findings].index("race")
    assert checker.after(checker.fix(race).edits).plain.verdict == "proved"
