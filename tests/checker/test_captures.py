"""The check of recorded programs: against brute force, and by hand for the words and the fixes."""

import random
from collections import Counter
from itertools import product

import pytest

from runtime import Run, check, read_model, write_sink
from runtime.checker.checker import Checker
from runtime.sink.jobs import join_ranks
from runtime.sink.strides import byte_axes, extent, share_bytes
from tests.support.brute_force_captures import CaptureOracle
from tests.support.captures import Script, random_script, view
from tests.support.probing import assert_shows


def only_finding(script, verdict="faulty"):
    report = check(script.sink())
    (finding,) = report.findings
    assert (report.verdict, finding.fix.verdict) == (verdict, "proved")
    return finding


def lines(finding):
    return [int(source.removeprefix("train.py:")) for source in finding.sources]


def test_the_checker_agrees_with_brute_force_on_random_captures():
    seen = Counter()
    for seed in range(400):
        script = random_script(seed)
        checker, oracle = Checker(script.sink()), CaptureOracle(script.records)
        report, wanted = checker.plain, oracle.racing_lines()
        races = [finding for finding in report.findings if finding.kind == "race"]
        assert Counter(frozenset(race.sources) for race in races) == Counter(wanted), seed
        assert report.verdict == ("faulty" if wanted else "proved"), seed
        warnings = [f for f in report.findings if f.kind == "missing_record_stream"]
        exposed = oracle.unguarded - oracle.waited_for
        assert wanted or bool(exposed) <= bool(warnings) <= bool(oracle.unguarded), seed
        for index, race in list(enumerate(races))[:1]:
            one, other = checker.witnesses(index)
            for witness in one, other:
                assert_shows(Run(checker.sink, choices=witness.choices), race, witness.step)
        seen.update([report.verdict, *(f.conflict or f.kind for f in report.findings)])
    assert sum(count >= 10 for count in seen.values()) == 6, seen


def test_strided_views_share_bytes_exactly_where_their_elements_do():
    rng = random.Random(0)

    def random_view():
        rank, itemsize = rng.randrange(4), rng.choice([1, 2, 4])
        shape, strides = (tuple(rng.randint(low, 5) for _ in range(rank)) for low in (1, 0))
        places = (sum(map(int.__mul__, at, strides)) for at in product(*map(range, shape)))
        held = {place * itemsize + byte for place in places for byte in range(itemsize)}
        return byte_axes(shape, strides, itemsize), held

    for _ in range(1500):
        (first, mine), (second, theirs), shift = random_view(), random_view(), rng.randint(-9, 9)
        assert extent(first) == max(mine) + 1
        assert share_bytes(first, second, shift) == any(byte + shift in mine for byte in theirs)


def missing_wait(passes=1):
    script = Script()
    tensor = script.block(0, name="a")
    for _ in range(passes):
        script.op(3, 0, writes=[tensor])
        script.within(5, 1, [tensor])
        script.wait_stream(7, 0, 1)
    return script


def test_a_missing_wait_in_a_loop_is_one_finding_with_the_line_to_add():
    race = only_finding(missing_wait(40))
    assert (lines(race), race.count) == ([3, 6], 40)
    assert race.message == (
        "train.py:3 writes 'a' on the default stream, train.py:6 reads it on stream 'side', and "
        "nothing orders them. That happens 40 times."
    )
    assert race.fix.summary == (
        "Before line 5 of train.py, call `side.wait_stream(torch.cuda.current_stream())`."
    )


def test_a_missing_join_waits_on_the_current_stream():
    script = Script()
    script.within(2, 1, [], [tensor := script.block(0)])
    script.op(4, 0, [tensor])
    assert only_finding(script).fix.summary == (
        "Before line 4 of train.py, call `torch.cuda.current_stream().wait_stream(side)`."
    )


def test_a_fault_that_no_one_wait_cures_gets_a_synchronize():
    script = Script()
    for stream in 1, 2:
        script.within(2, stream, [], [script.block(512 * stream)])
    script.op(4, 0, [1, 2])
    assert "`torch.cuda.synchronize()`" in only_finding(script).fix.summary


@pytest.mark.parametrize("is_reused", [True, False])
def test_a_block_freed_under_another_stream_wants_record_stream(is_reused):
    script = Script()
    script.within(2, 1, [tensor := script.block(0, name="a")])
    script.add("free", 4, block=tensor)
    script.op(5, 0, writes=[script.block(0 if is_reused else 512)])
    finding = only_finding(script, "faulty" if is_reused else "proved")
    assert (finding.kind, lines(finding)) == (
        ("race", [3, 5]) if is_reused else ("missing_record_stream", [3, 4])
    )
    assert finding.fix.summary == "Before line 3 of train.py, call `a.record_stream(side)`."


@pytest.mark.parametrize("waits_for", [1, 2])
def test_a_wait_before_the_stream_s_next_work_does_as_well_as_record_stream(waits_for):
    script = Script()
    for address in 0, 512:
        script.wait_stream(1, 0, waits_for)
        script.op(2, 0, writes=[tensor := script.block(address)])
        script.wait_stream(3, 1, 0)
        script.within(4, 1, [tensor])
        script.add("free", 6, block=tensor)
    kinds = [finding.kind for finding in check(script.sink()).findings]
    assert kinds == ([] if waits_for == 1 else ["missing_record_stream"])


def test_a_custom_operator_is_no_collective_whatever_its_name():
    script = Script()
    script.add("op", 1, name="my::all_reduce_scale", stream=0)
    assert check(script.sink()).verdict == "proved"


def test_the_host_must_wait_before_it_touches_pinned_memory():
    script = Script()
    script.op(2, 0, [pinned := script.block(0, None)])
    script.op(3, None, writes=[pinned])
    assert only_finding(script).fix.summary == (
        "Before line 3 of train.py, call `torch.cuda.current_stream().synchronize()`."
    )


def test_a_replay_of_freed_memory():
    script = Script()
    tensor = script.block(0, name="x")
    script.add("capture_begin", graph=0, stream=3)
    script.op(3, 3, [tensor], [script.block(4096, 3, graph=0)])
    script.add("capture_end", graph=0)
    script.add("replay", 4, graph=0, stream=0)
    script.add("free", 5, block=tensor)
    assert check(script.sink()).verdict == "proved"
    for _ in range(2):
        script.add("replay", 6, graph=0, stream=0)
    finding = only_finding(script)
    assert (finding.kind, lines(finding), finding.count) == ("use_after_free", [5, 6, 3], 2)


def sharing_a_pool(*order):
    script = Script()
    script.add("capture_begin", graph=0, stream=3)
    script.op(2, 3, writes=[temporary := script.block(0, 3, graph=0)])
    script.op(3, 3, [temporary], [script.block(512, 3, graph=0)])
    script.add("free", block=temporary)
    script.add("capture_end", graph=0)
    script.add("capture_begin", graph=1, stream=3)
    script.op(5, 3, writes=[result := script.block(0, 3, graph=1)])
    script.add("capture_end", graph=1)
    for graph in order:
        script.add("replay", 7, graph=graph, stream=0)
    script.op(8, 0, [result])
    return script


def test_graphs_that_share_a_pool_are_safe_in_the_order_of_capture():
    assert not check(sharing_a_pool(0, 1, 0, 1).sink()).findings
    assert not check(sharing_a_pool(1, 0, 1).sink()).findings
    assert lines(only_finding(sharing_a_pool(0, 1, 0))) == [5, 7, 2, 8]
    assert [f.kind for f in check(sharing_a_pool(0).sink()).findings] == ["uninitialized_read"]


def rank_script(rank, calls, waits=True):
    script = Script(rank, 2)
    script.add("group", name="0", ranks=[0, 1])
    script.add("stream", id=4, role="internal", name="NCCL's stream")
    buffer = view(script.block(0))
    for _ in range(calls):
        script.wait_stream(2, 4, 0)
        script.add("call", 2, op="all_reduce", group="0", stream=4, reads=[buffer], writes=[buffer])
        if waits:
            script.wait_stream(3, 0, 4)
        script.op(4, 0, [buffer])
    return script


def test_a_collective_that_is_not_waited_for_is_one_finding_for_all_ranks():
    report = check(join_ranks({r: rank_script(r, 3, waits=False).sink() for r in (0, 1)}))
    (race,) = report.findings
    assert (lines(race), race.count, race.culprit_ranks) == ([2, 4], 3, [0, 1])
    assert "`wait()` on the work that line 2" in race.fix.summary


@pytest.mark.parametrize(
    ("status", "verdict", "culprits"),
    [("finished", "faulty", [1]), ("error", "faulty", [1]), (None, "inconclusive", [])],
)
def test_a_rank_is_not_blamed_for_what_its_capture_cuts_off(status, verdict, culprits):
    report = check(join_ranks({0: rank_script(0, 2).sink(), 1: rank_script(1, 1).sink(status)}))
    assert (report.verdict, report.culprit_ranks) == (verdict, culprits)


@pytest.mark.parametrize("status", [None, "error", "stopped", "unseen"])
def test_a_part_of_a_program_is_never_proved(status):
    script = Script()
    script.op(1, 0, writes=[script.block(0)])
    if status == "unseen":
        script.add("unseen", 2, text="a Triton kernel")
    report = check(script.sink("finished" if status == "unseen" else status))
    assert report.verdict == "inconclusive"
    assert ("train.py:2" if status == "unseen" else "cut short") in report.not_checked[0].reason
    assert check(missing_wait().sink(None)).verdict == "faulty"


def test_a_capture_saved_as_sink_json_has_the_same_report(tmp_path):
    for script in sharing_a_pool(1, 0), missing_wait(2), *map(random_script, range(10)):
        write_sink(sink := script.sink(), tmp_path / "saved.json")
        assert check(read_model(tmp_path / "saved.json")) == check(sink)
