"""Flight-recorder dumps name the ranks that began a hang, and never an innocent one."""

import json
from pathlib import Path
from random import Random

import pytest

from runtime import Run, check, read_model
from runtime.dumps.sink_json import write_sink
from runtime.errors import InputError
from runtime.sink.edits import Edit, apply_edits
from tests.support.flight_dumps import HUNG, OWN, dump, entry, judged, report_on
from tests.support.simulated_hangs import FAULTS, hung_job

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "ranks"
needs_samples = pytest.mark.skipif(
    not SAMPLES.is_dir(), reason="NVIDIA's dumps belong to them, and ../shared is not here."
)
MESSES = ["tidy", "only_active", "wrapped", "early", "no_entries", "cut", "no_file"]


def samples():
    expected = json.loads((SAMPLES / "expected.json").read_text())
    return {SAMPLES / name: ranks for name, ranks in expected.items() if "mindir" not in name}


@needs_samples
def test_the_samples_have_their_known_culprits():
    for folder, culprits in samples().items():
        report = check(read_model(folder))
        assert (report.culprit_ranks, len(report.findings)) == (culprits, bool(culprits)), folder
        assert report.verdict == ("faulty" if culprits else "proved")


@needs_samples
def test_a_sample_without_one_file_blames_no_other_rank():
    for folder, culprits in samples().items():
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        for gone in files:
            report = report_on({name: data for name, data in files.items() if name != gone})
            assert set(report.culprit_ranks) <= set(culprits), (folder, gone)
            assert report.verdict != "proved" or not culprits


@pytest.mark.parametrize(
    ("job", "verdict", "kinds", "culprits", "words"),
    [
        ("every_call", "proved", [], [], ""),
        ("wrapped", "faulty", ["stalled_rank"], [0], "Rank 0 stopped after 58 calls"),
        ("timed_out", "faulty", ["stalled_rank"], [2], "ranks 0, 1 and 3 gave up in the 3rd"),
        ("other_dtype", "faulty", ["collective_mismatch"], [2], "2 calls all-reduce of Int[8]"),
        ("died", "inconclusive", ["stalled_rank"], [], "where rank 3 stood"),
        ("in_recv", "inconclusive", ["stalled_rank"], [], "ranks 0 and 3 may be waiting in one"),
        ("ring", "inconclusive", ["stalled_rank"], [], "ranks 0, 1 and 2, in calls whose other"),
    ],
)
def test_real_gloo_jobs(job, verdict, kinds, culprits, words):
    report = check(read_model(OWN / job))
    assert (report.verdict, report.culprit_ranks) == (verdict, culprits)
    assert [finding.kind for finding in report.findings] == kinds
    assert all(words in finding.message for finding in report.findings)


def test_a_sound_job_is_promised_only_what_dumps_show():
    report = check(read_model(OWN / "every_call"))
    assert report.checked == ["hangs", "collectives"]
    assert [skipped.check for skipped in report.not_checked] == ["races", "memory"]
    assert "recorded" in report.headline


def test_a_hang_tells_the_culprit_then_the_victims_with_the_users_line():
    [finding] = check(read_model(HUNG)).findings
    assert finding.message == (
        "Rank 1 stopped after 2 calls on group '1'; rank 0 waits in the 3rd (all-reduce). "
        "Ranks 2 and 3 are blocked too."
    )
    assert finding.sources == ["record.py:43"]
    assert [
        (s.ranks, s.status, s.is_culprit, s.group, s.waits_for) for s in finding.rank_states
    ] == [
        ([1], "stalled", True, None, []),
        ([0], "waiting", False, "1", [1]),
        ([2, 3], "waiting", False, "0", [0, 1]),
    ]


def test_the_dumps_are_stored_as_a_sink_that_is_neither_run_nor_edited(tmp_path):
    sink = read_model(HUNG)
    write_sink(sink, tmp_path / "sink.json")
    assert check(read_model(tmp_path / "sink.json")) == check(sink)
    with pytest.raises(InputError, match="no program to run"):
        Run(sink)
    with pytest.raises(InputError, match="record a real job"):
        apply_edits(sink, [Edit(action="drop", task=0)])


@pytest.mark.parametrize("library", ["nccl", "hccl", "gloo"])
@pytest.mark.parametrize("fault", FAULTS)
def test_simulated_jobs_never_blame_an_innocent_rank(fault, library):
    named = 0
    for seed in range(35):
        mess = MESSES[seed % len(MESSES)]
        files, culprits = hung_job(Random(f"{library}{seed}"), fault, library, mess)
        report = report_on(files)
        assert set(report.culprit_ranks) <= culprits, seed
        assert not (culprits and report.verdict == "proved"), seed
        assert not (fault == "none" and report.findings), seed
        if mess == "tidy" and fault in ("none", "sleep", "crossed"):
            assert set(report.culprit_ranks) == culprits, seed
            assert report.verdict != "inconclusive", seed
        named += bool(report.culprit_ranks)
    # gloo does not show a rank that hangs inside a call.
    if fault not in ("none", "network") and (fault, library) != ("device", "gloo"):
        assert named >= 10


def test_two_ranks_that_both_receive_first_are_a_cycle():
    report = judged([dump([entry(f"recv {r}<-{1 - r}", 1)], size=2) for r in range(2)])
    assert (report.findings[0].kind, report.culprit_ranks) == ("deadlock", [0, 1])


def test_a_rank_that_posts_a_receive_and_then_stops_does_not_take_its_peer_with_it():
    pair = {"1": [0, 3]}
    waiting = [entry("all_reduce", 1, "2")]
    groups = pair | {"2": [0, 1, 2]}
    report = judged(
        [
            dump([entry("recv 0<-1", 1, "1")], groups=groups),
            dump(waiting, groups=groups),
            dump(waiting, groups=groups),
            dump([entry("recv 1<-0", 1, "1")], groups=pair),
        ]
    )
    assert (report.findings[0].kind, report.culprit_ranks) == ("stalled_rank", [0])


def test_a_call_that_some_members_finished_does_not_say_which_of_the_others_failed():
    stuck, on = [entry("all_reduce", 1)], [entry("all_reduce", 1, done=True), entry("barrier", 2)]
    assert judged([dump(stuck), dump(on), dump(on), dump(on)]).culprit_ranks == [0]
    assert judged([dump(stuck), dump(stuck), dump(on), dump(on)]).verdict == "inconclusive"


def test_a_mismatch_without_a_majority_is_a_fault_with_no_culprit():
    report = judged([dump([entry(op, 1)], size=2) for op in ("all_reduce", "broadcast")])
    assert (report.verdict, report.culprit_ranks) == ("faulty", [])


def test_a_communicator_for_one_pair_is_not_taken_to_name_rank_1():
    first = entry("all_reduce", 1, done=True)
    report = judged([dump([first, entry("send 0->1", 1)]), *[dump([first])] * 3])
    assert (report.verdict, report.culprit_ranks) == ("inconclusive", [])
    assert "hides the peer" in " ".join(report.notices)
