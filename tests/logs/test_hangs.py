"""From the logs of a job's ranks to the rank that began a hang."""

import random
import textwrap
from pathlib import Path

import pytest

from runtime import compile_graph, read_model
from runtime.readers.bundle import File
from runtime.readers.given_logs import read_logs
from runtime.views.explanation import explain
from tests.support.device_logs import entries, explained, fault, joins, line, timeout
from tests.support.om_files import REAL, needs_real_files


def interleaved(logs, rng):
    queues = [text.splitlines(keepends=True) for text in logs]
    turns = [queue for queue in queues for _ in queue]
    rng.shuffle(turns)
    return "".join(queue.pop(0) for queue in turns)


def by_level(rank, text):
    """CANN keeps errors under debug/, and the rest under run/."""
    lines = text.splitlines(keepends=True)
    for folder, is_error in ("debug", True), ("run", False):
        own = "".join(one for one in lines if one.startswith("[ERROR]") == is_error)
        yield f"host/{folder}/plog/plog-{100 + rank}_2025.log", own


LAYOUTS = {
    "files": lambda logs, _: {f"rank_{rank}/train.log": text for rank, text in logs.items()},
    "plog": lambda logs, _: dict(pair for item in logs.items() for pair in by_level(*item)),
    "one file": lambda logs, rng: {"all.log": interleaved(logs.values(), rng)},
    "prefixes": lambda logs, rng: {
        "all.log": interleaved([textwrap.indent(t, f"[rank{r}]: ") for r, t in logs.items()], rng)
    },
}


def matches_of(logs, layout="files", rng=None):
    files = LAYOUTS[layout](logs, rng).items()
    return explain(read_logs([File.of(name, text.encode()) for name, text in files]), None)


def blame(*args):
    matches = matches_of(*args)
    return matches.culprit_ranks, matches.suspect_ranks


# What the odd rank logs, and whether that convicts it.
FAULTS = {
    "count": (lambda rank, size: timeout(rank, size=size, count=128), True),
    "op": (lambda rank, size: timeout(rank, size=size, op="AllGather"), True),
    "kernel": (lambda rank, _: fault("Add_35", pid=100 + rank, time="10:00:00"), True),
    "exception": (lambda rank, _: line("ValueError: bad batch", 100 + rank), True),
    "killed later": (lambda rank, _: fault("Add_35", pid=100 + rank, time="10:40:00"), False),
    "fallout": (lambda rank, _: fault("RunAicpuRpcSrvLaunchV2", pid=100 + rank), False),
    "silent": (lambda *_: "", False),
    "behind": (lambda rank, size: timeout(rank, size=size, index=20, count=64), False),
    "late": (lambda rank, size: timeout(rank, size=size, time="11:30:00"), False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", FAULTS)
def test_only_the_odd_rank_is_named(kind, layout):
    rng = random.Random(kind + layout)
    write, convicts = FAULTS[kind]
    for _ in range(5):
        odd = rng.randrange(size := rng.randint(3, 12))
        ends = {rank: timeout(rank, size=size) for rank in range(size)} | {odd: write(odd, size)}
        logs = {rank: joins(rank, 100 + rank, size) + end for rank, end in ends.items()}
        assert blame(logs, layout, rng) == (([odd], []) if convicts else ([], [odd]))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_ring_of_waits_in_one_call_blames_nobody(layout):
    matches = matches_of({rank: timeout(rank) for rank in range(4)}, layout, random.Random(0))
    assert matches.culprit_ranks == matches.suspect_ranks == []
    assert "the calls agree" in " ".join(matches.evidence)


def test_too_few_logs_convict_nobody():
    assert blame({0: timeout(0)}) == ([], [])
    assert blame({rank: timeout(rank) for rank in (0, 1, 3)}) == ([], [2])
    assert blame({0: timeout(0, size=2), 1: timeout(1, size=2, count=1)}) == ([], [])
    three = {rank: timeout(rank, size=8, count=256 + rank // 2) for rank in range(3)}
    assert blame(three)[0] == []


def test_the_logs_of_two_runs_convict_nobody():
    earlier = joins(2, 77) + fault("Add_35", pid=77, time="08:00:00")
    logs = {rank: joins(rank, 100 + rank) + timeout(rank, count=rank // 3) for rank in range(4)}
    matches = matches_of(logs | {-23: earlier}, "plog")
    assert (matches.culprit_ranks, matches.suspect_ranks) == ([], [])
    assert "several runs" in " ".join(matches.evidence)


def test_calls_that_may_differ_are_not_compared():
    assert blame({r: timeout(r, op="AlltoAllV", count=r // 3) for r in range(4)}) == ([], [])
    assert blame({r: timeout(r, op="Receive" if r else "Send") for r in range(4)}) == ([], [])


def test_waits_are_followed_through_groups_that_number_their_own_ranks():
    logs = {rank: timeout(rank) for rank in (0, 1)}
    logs[2] = timeout(0, size=2, group="pair_1", pid=102)
    logs[3] = joins(1, 103, 2, "pair_1")
    assert blame(logs) == ([], [3])
    # Its peer is rank 1 of the pair, which need not be rank 1 of the job.
    assert blame({0: timeout(0, size=2, group="pair_0"), 3: line("fine", level="INFO")}) == ([], [])


def test_a_cycle_of_groups_convicts_those_that_left_the_majority():
    logs = {r: timeout(r, group="b_1" if r == 2 else "a_0") for r in range(4)}
    assert blame(logs) == ([2], [])
    assert blame({r: timeout(r, size=2, group=f"g_{r}") for r in range(2)}) == ([0, 1], [])


def test_entry_logs_show_the_first_call_that_differs():
    steps = [1, 2, 3] * 4
    logs = {rank: entries(rank, steps) for rank in range(4)}
    assert blame(logs | {1: entries(1, steps[:7] + steps[8:])}) == ([1], [])
    assert (
        "8th logged call" in matches_of(logs | {1: entries(1, steps[:7] + steps[8:])}).evidence[0]
    )
    assert blame(logs | {1: entries(1, steps[:7])}) == ([], [])
    # A rotated log begins later.
    assert blame(logs | {1: entries(1, steps[1:])})[0] == []


def test_console_messages_are_followed_to_the_end_of_their_chain():
    message = (
        "[rank{}]: EI0002: The wait execution of the Notify register times out. Reason: The Notify "
        "register has not received the Notify record from remote rank [{}].base information: "
        "[streamID:[14], taskID[4], taskType[Notify Wait], tag[HcomAllReduce_66_0].]\n"
    )
    matches = explained("".join(message.format(rank, rank + 1) for rank in range(3)))
    assert (matches.culprit_ranks, matches.suspect_ranks) == ([], [3])


def test_a_wait_gives_the_calls_of_its_rank():
    sink = read_model(Path(__file__).parents[2] / "examples" / "jobs" / "tensor_parallel")
    sink = sink if hasattr(sink, "tasks") else compile_graph(sink)
    tasks = explained(timeout(2), sink).tasks
    assert {(task.op, task.device, task.basis) for task in tasks} == {("AllReduce", 2, "guess")}


@needs_real_files
def test_a_real_timeout_names_the_lost_device_and_not_its_discoverer():
    matches = explained((REAL / "hccl_timeout.log").read_text())
    assert "device 1 of host 90.90.92.240 lost its heartbeat" in matches.evidence[0]
    assert "AllReduce" in matches.evidence[1]
    assert matches.culprit_ranks == matches.suspect_ranks == []


JOINS = "".join(joins(rank, 100 + rank) for rank in (0, 1, 3, 2))
WAITS = "".join(timeout(rank) for rank in (0, 1, 3))


@pytest.mark.parametrize(
    "text",
    [
        line("AttributeError: no such op, so it is skipped", 102, "WARNING"),
        "[rank2]: a.py:3: UserWarning: ignoring KeyError 'x'\n",
        "[rank2]:     except KeyError:\n",
        "Traceback (most recent call last):\nTypeError: in the launcher, or in any rank\n",
        line("KeyError: 'caught'", 102) + entries(2, [1, 2]),
        "[rank2]: KeyError: 'caught'\n" + entries(2, [1, 2]),
        fault("Add_35", pid=102, time="01:00:00"),
    ],
)
def test_an_error_that_need_not_have_ended_a_rank_does_not_convict_it(text):
    matches = explained(JOINS + text + WAITS)
    assert (matches.culprit_ranks, matches.suspect_ranks) == ([], [2])


def test_a_prefixed_traceback_joins_cann_s_lines_which_have_no_prefix():
    raised = "[rank2]:     raise ValueError(why)\n[rank2]: ValueError: bad batch\n"
    for text in JOINS + raised + WAITS, raised + WAITS:
        matches = explained(text)
        assert matches.culprit_ranks == [2]
        assert "Rank 2 raised ValueError: bad batch" in matches.evidence[0]
    logs = {rank: joins(rank, 100 + rank) + timeout(rank) for rank in (0, 1, 3)}
    assert blame(logs | {2: joins(2, 102) + raised}) == ([2], [])
