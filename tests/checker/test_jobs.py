"""Jobs written by hand: who is blamed for a hang, and in what words."""

import pytest

from runtime import check
from runtime.checker.checker import Checker
from tests.support.documents import (
    constant,
    kernel,
    outputs_of,
    read,
    run_to_end,
    sink_json,
    task,
    tensor,
)
from tests.support.random_jobs import collective, job_of, random_job

TENSORS = {name: tensor(value=1) for name in "xyz"} | {
    "short": tensor([2], value=1),
    "half": tensor(dtype="float16", value=1),
}


def job(*ranks, library="hccl", **groups):
    declared = {name: {"ranks": members, "library": library} for name, members in groups.items()}
    return job_of([sink_json(TENSORS, *tasks, groups=declared) for tasks in ranks])


def add(name="x", stream=0, **fields):
    return collective("all_reduce", name, name, stream, **fields)


def send(peer, **fields):
    return task("send", peer=peer, inputs=["x"], **fields)


def receive(peer, **fields):
    return task("recv", peer=peer, outputs=["y"], **fields)


def only_error(sink):
    report = check(sink)
    (error,) = (finding for finding in report.findings if finding.severity == "error")
    assert report.culprit_ranks == error.culprit_ranks
    return error


A, B, C = (add(group=name) for name in "abc")
NEGATE, ALL = kernel("Neg", "x", "x"), [0, 1, 2]
HANGS = [
    (
        job(*([add()] * (3 if rank == 2 else 4) for rank in range(4))),
        [2],
        "Rank 2 ended after 3 all-reduces; ranks 0, 1 and 3 wait in the 4th",
    ),
    (job([add()], [NEGATE]), [1], "Rank 1 ended with no matching call"),
    (
        job([A, B, add()], [B, A, add()], [add()], a=[0, 1], b=[0, 1]),
        [0, 1],
        "Ranks 0 and 1 wait for each other",
    ),
    (job([A, C], [B, A], [C, B], a=[0, 1], b=[1, 2], c=[0, 2]), ALL, "Ranks 0, 1 and 2 wait for"),
    (job([receive(1), send(1)], [receive(0), send(0)]), [0, 1], "Ranks 0 and 1 wait for each"),
    (job([send(1), receive(1)], [send(0), receive(0)]), [0, 1], "Ranks 0 and 1 wait for each"),
    (job([send(1, tag=1)], [receive(0, tag=2)]), [0, 1], "Rank 1 has no matching receive"),
    (job([add()], [task("event_wait", event=0), add()], [add()]), [1], "On rank 1, task 1 waits"),
    (job([add()], [add("short")], [add()]), [1], "Rank 1 calls all-reduce of float32[2]"),
    (job([add("half")], [add()], [add()]), [0], "Rank 0 calls all-reduce of float16[4]"),
    (job([add()], [add()], [add(reduction="max")]), [2], "Rank 2 calls all-reduce with max"),
    (job([add()], [collective("barrier")], [add()]), [1], "Rank 1 calls barrier"),
    (
        job(*([collective("broadcast", "x", "x", root=root)] for root in (0, 0, 1))),
        [2],
        "Rank 2 calls broadcast with root 1",
    ),
    (job([add()], [add("short")]), [0, 1], "Rank 0 calls all-reduce of float32[4]; rank 1"),
    # One rank calls the wrong group, or the wrong peer.
    (job([A], [B], [B]), [0], "Rank 0 has no matching call; ranks 1 and 2 wait"),
    (job([add()], [A], [NEGATE], a=[0, 1]), [0], "Rank 0 has no matching call; rank 1 waits"),
    (job([send(2)], [receive(0), send(2)], [receive(1)]), [0], "Rank 0 has no matching send"),
    # Two faults: rank 1 skips a call, and rank 2 ends early.
    (job([A], [B], [NEGATE], a=[0, 1], b=[1, 2]), [1, 2], "Rank 1 has no matching call; rank 0"),
    (job([send(1)], [send(2)], [send(0)]), ALL, "Rank 1 has no matching receive; rank 0 waits"),
]


@pytest.mark.parametrize(("sink", "culprits", "lead"), HANGS, ids=[lead for *_, lead in HANGS])
def test_a_hang_is_one_finding_that_leads_with_the_culprit(sink, culprits, lead):
    error = only_error(sink)
    assert error.culprit_ranks == culprits
    assert error.message.startswith(lead)
    assert sorted(rank for state in error.rank_states for rank in state.ranks) == list(sink.ranks)
    assert run_to_end(sink, seed=3).status == "deadlocked"


def test_victims_are_told_from_the_nearest_to_the_furthest():
    relays = ([receive(rank + 1), send(rank - 1)] for rank in (1, 2))
    error = only_error(job([receive(1)], *relays, [NEGATE]))
    assert error.culprit_ranks == [3]
    waiting = [note.text.partition(" waits")[0] for note in error.notes]
    assert waiting == ["rank 2", "a victim: rank 1", "a victim: rank 0"]


def test_ranks_that_wait_alike_are_folded():
    error = only_error(job(*([add()] * (1 + (rank != 7)) for rank in range(60))))
    assert len(error.notes) == 1
    assert [(len(state.ranks), state.waits_for) for state in error.rank_states] == [
        (1, []),
        (59, [7]),
    ]


def test_a_buffer_in_flight_races_and_an_event_cures_it():
    error = only_error(job([add(), kernel("Neg", "x", "y", 1)], [add()]))
    assert (error.kind, error.tasks, error.culprit_ranks) == ("race", [0, 1], [0])
    assert error.fix.verdict == "proved"


@pytest.mark.parametrize(("op", "verdict"), [("all_reduce", "proved"), ("broadcast", "faulty")])
def test_only_the_flow_of_data_orders_the_streams_of_another_rank(op, verdict):
    # Rank 0's second stream learns of the first only by way of rank 1.
    answer = collective(op, "z", "z", group="b", **({"root": 0} if op == "broadcast" else {}))
    first = [NEGATE, add("y", group="a"), answer | {"stream": 1}, kernel("Neg", "x", "x", 1)]
    report = check(job(first, [add("y", group="a"), answer], a=[0, 1], b=[0, 1]))
    assert report.verdict == verdict
    races = [finding for finding in report.findings if finding.kind == "race"]
    assert all("before they have joined" in race.notes[-1].text for race in races)


def test_one_communicator_on_unordered_streams_is_a_fault_only_under_hccl():
    tasks = [add(group="g"), add("y", 1, group="g")]
    assert check(job(tasks, tasks, g=[0, 1], library="nccl")).verdict == "proved"
    assert {f.kind for f in check(job(tasks, tasks, g=[0, 1])).findings} == {
        "unordered_collectives"
    }


def test_nccl_keeps_the_order_of_issue_on_a_stream_that_is_started():
    tasks = [task("stream_active", target=1), add(), add("y", 1)]
    document = sink_json(
        TENSORS | {"y": tensor(value=10)},
        *tasks,
        outputs="x y",
        groups={"world": {"ranks": [0, 1], "library": "nccl"}},
        streams=[{"id": 0}, {"id": 1, "wait_active": True}],
    )
    sink = job_of([document] * 2)
    assert check(sink).verdict == "proved"
    for seed in range(8):
        assert [value[0] for value in outputs_of(sink, seed=seed).values()] == [2, 20, 2, 20]


def test_a_jump_after_its_calls_does_not_hide_a_hang_in_nccls_order():
    cycle = [task("event_wait", event=0), add(), add("y", 1), task("event_record", 1, event=0)]
    tasks = [*cycle, task("label_goto", label=0), task("label_set", label=0)]
    error = only_error(job(tasks, tasks, library="nccl", world=[0, 1]))
    assert error.message.startswith("Rank 0 waits for itself: for task 1, which NCCL runs before")


@pytest.mark.parametrize(("root", "verdict"), [(0, "proved"), (1, "faulty")])
def test_a_broadcast_in_place_reads_only_the_roots_buffer(root, verdict):
    call = collective("broadcast", "x", "x", root=root)
    documents = [sink_json({"x": x}, call, outputs="x") for x in (tensor(value=1), tensor())]
    assert check(job_of(documents)).verdict == verdict


def test_unordered_communicators_leave_hangs_unchecked():
    tasks = [A, add("y", 1, group="b")]
    report = check(job(tasks, tasks, a=[0, 1], b=[0, 1]))
    assert [finding.kind for finding in report.findings] == ["concurrent_communicators"]
    assert (report.verdict, [item.check for item in report.not_checked]) == ("proved", ["hangs"])


@pytest.mark.parametrize(
    ("op", "results"),
    [
        ("all_reduce", [[11, 22]] * 2),
        ("all_gather", [[1, 2, 10, 20]] * 2),
        ("reduce_scatter", [[11], [22]]),
        ("all_to_all", [[1, 10], [2, 20]]),
        ("broadcast", [[1, 2]] * 2),
        ("reduce", [[11, 22], [10, 20]]),
    ],
)
def test_what_each_collective_computes(op, results):
    documents = [
        sink_json({"x": constant(x), "y": tensor([len(y)])}, collective(op, "x", "y"), outputs="y")
        for x, y in zip([[1, 2], [10, 20]], results, strict=True)
    ]
    for seed in range(3):
        outputs = outputs_of(job_of(documents), seed=seed)
        assert {name: y.tolist() for name, y in outputs.items()} == {
            f"rank_{rank}/y": y for rank, y in enumerate(results)
        }


def test_a_kept_event_serves_two_waiters_until_it_is_reset():
    waits = [task("event_wait", stream, event=0, keep=True) for stream in (1, 2)]
    tasks = [task("event_record", event=0), *waits]
    assert check(read(sink_json({}, *tasks))).verdict == "proved"
    early_reset = check(read(sink_json({}, *tasks, task("event_reset", event=0))))
    assert {f.cause for f in early_reset.findings if f.kind == "deadlock"} == {"reset_record"}
    (lost,) = check(read(sink_json({}, *tasks, tasks[0]))).findings
    assert "needs an event_reset" in lost.message


def test_every_fix_offered_for_a_random_job_cures_its_finding():
    fixes = 0
    for seed in range(200, 260):
        checker = Checker(job_of(random_job(seed)))
        errors = sum(finding.severity == "error" for finding in checker.plain.findings)
        for fix in filter(None, (finding.fix for finding in checker.report().findings)):
            after = checker.after(fix.edits).plain
            assert sum(finding.severity == "error" for finding in after.findings) < errors
            fixes += 1
    assert fixes >= 3
