import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from runtime import check, read_model
from runtime.checker.checker import Checker
from runtime.dumps.sink_json import write_sink
from runtime.errors import InputError
from runtime.run.run import Run
from runtime.sink.edits import Edit
from tests.support.acl_dumps import brute_force, captured, dump, random_streams
from tests.support.documents import EXAMPLES, read_bytes, run_to_end

CUT = Path(__file__).parents[3] / "shared/samples/ascend/acl_graph_cut.json"
FORK = "EVENT_RECORD_1 MatMul EVENT_WAIT_2"
CLOSE = "EVENT_RESET_1 EVENT_RESET_2 NOTIFY_RECORD_1"
SIDE = "EVENT_WAIT_1 Add EVENT_RECORD_2"
SOUND = {5: SIDE, 4: f"{FORK} {CLOSE}"}


def read(streams, **options):
    return read_bytes(dump(streams, **options).encode())


def only_finding(streams, verdict="faulty", **options):
    report = check(read(streams, **options))
    assert report.verdict == verdict
    (finding,) = report.findings
    return finding


@pytest.mark.parametrize(
    "text",
    [
        dump(SOUND),
        dump(SOUND, version=8),
        dump(SOUND).replace("}\n]", "},\n]"),
        "\ufeff" + dump(SOUND).replace("}\n]", "},\n]").replace("\n", "\r\n"),
        json.dumps(json.loads(dump(SOUND)), indent=2, sort_keys=True),
        dump(SOUND).replace('"Task Id"', '"Kernel Args":"0x1 0x2","Numblocks":8,"Task Id"'),
        re.sub(r"(EVENT_[A-Z]+_)(\d)", r"\g<1>2062765627801\2", dump(SOUND)),
        re.sub(r"(EVENT_(RECORD|WAIT)_\d)", r"\1_1", dump(SOUND)),
        re.sub(r"(EVENT_(RECORD|WAIT))_(\d)", r"\1_1_\3", dump(SOUND)),
        dump(SOUND) + dump(SOUND, model=2),
        json.dumps(json.loads(dump(SOUND)) + json.loads(dump(SOUND, model=2))),
        dump({4: "Add"}),
        dump({5: SIDE, 4: f"{FORK} EVENT_RESET_2 EVENT_RESET_1"}),
        dump(SOUND | {5: f"{SIDE} EVENT_RECORD_3 NOTIFY_RECORD_3 NOTIFY_RECORD_3"}),
        dump(SOUND | {5: f"{SIDE} MEM_WRITE_VALUE_4096 CAPTURE_RECORD_EXTERNAL"}),
        dump({6: "EVENT_WAIT_1 NOTIFY_RECORD_2", 5: SIDE, 4: f"{FORK} NOTIFY_WAIT_2 {CLOSE}"}),
        dump({6: CLOSE, 5: SIDE, 4: f"{FORK} STREAM_ACTIVE>6"}),
        dump({7: CLOSE, 6: "Add STREAM_ACTIVE", 5: SIDE, 4: f"{FORK} STREAM_ACTIVE"}, version=8),
        dump({4: "NOTIFY_RECORD_1 NOTIFY_WAIT_2 " * 2, 5: "NOTIFY_WAIT_1 NOTIFY_RECORD_2 " * 2}),
    ],
    ids=lambda _: "",
)
def test_a_sound_dump_is_proved_for_hangs_alone(text):
    sink = read_bytes(text.encode())
    report = check(sink)
    assert (report.verdict, report.checked, report.findings) == ("proved", ["hangs"], [])
    assert [skipped.check for skipped in report.not_checked] == ["races", "memory"]
    assert {run_to_end(sink, seed=seed).status for seed in range(3)} == {"finished"}


def test_a_large_dump_takes_one_pass():
    queues = captured(random.Random(0), 1038)
    queues[0][:0] = ["Add"] * (5412 - sum(map(len, queues)))
    sink = read({stream: " ".join(queue) for stream, queue in enumerate(queues)})
    report = check(sink)
    assert (sink.counts.tasks, sink.facts["Resets"]) == (5412, "1,038")
    assert (report.verdict, report.method, report.steps) == ("proved", "one_pass", 5412)


def test_a_cycle_is_an_error_whatever_the_outside_does():
    streams = {5: f"EVENT_WAIT_9 {SIDE}", 4: f"EVENT_WAIT_2 EVENT_RECORD_1 {CLOSE}"}
    text = dump(streams).replace('"Task Id":4', '"Task Id":40')
    cycle, suspect = check(read_bytes(text.encode())).findings
    assert (cycle.severity, suspect.tasks) == ("error", [0])
    assert cycle.message == (
        "Streams 4 and 5 wait for each other, at EVENT_WAIT_1 (stream 5, task id 1) and "
        "EVENT_WAIT_2 (stream 4, task id 0)."
    )


def test_a_reset_that_can_overtake_its_wait():
    finding = only_finding({5: SIDE, 4: "EVENT_RECORD_1 EVENT_RESET_1 EVENT_WAIT_2 EVENT_RESET_2"})
    assert finding.message == (
        "EVENT_RESET_1 (stream 4, task id 1) can come before EVENT_WAIT_1 (stream 5, task id 0), "
        "which then waits for ever. That also blocks stream 4."
    )


def test_an_early_reset_is_no_error_if_the_outside_may_hold_it_back():
    report = check(read({5: SIDE, 4: "EVENT_RECORD_1 EVENT_WAIT_9 EVENT_RESET_1"}))
    assert (report.verdict, len(report.findings)) == ("inconclusive", 2)
    assert (
        check(read({5: SIDE, 4: "EVENT_WAIT_9 EVENT_RECORD_1 EVENT_RESET_1"})).verdict == "faulty"
    )


def test_a_wait_that_only_a_later_replay_would_serve():
    assert "only a later replay" in only_finding({4: "EVENT_WAIT_1 EVENT_RECORD_1"}).message


def test_a_missing_reset():
    finding = only_finding({5: SIDE, 4: f"{FORK} EVENT_RESET_1"})
    assert (finding.kind, finding.tasks) == ("stale_record", [5, 2])


def test_a_hang_of_the_second_replay_alone():
    side = "EVENT_WAIT_1 NOTIFY_RECORD_3"
    main = "NOTIFY_RECORD_3 NOTIFY_WAIT_3 EVENT_RECORD_1 NOTIFY_WAIT_3"
    assert "can then hang in the second replay" in only_finding({5: side, 4: main}).notes[-1].text


@pytest.mark.parametrize(
    "tasks",
    [
        "EVENT_WAIT_9 EVENT_RESET_9",
        "NOTIFY_WAIT_9",
        "MEM_WAIT_VALUE_4096 MEM_WRITE_VALUE_4096",
        "EVENT_RECORD_4096 EVENT_WAIT_4096 MEM_WRITE_VALUE_4096",
        "EXTERNAL_EVENT_WAIT_4096",
        "CAPTURE_WAIT_EXTERNAL",
        "CONDITION_OP",
        "STREAM_ACTIVE>77",
    ],
)
def test_what_the_dump_cannot_show_is_no_hang_and_no_proof(tasks):
    streams = SOUND | {4: f"{tasks} {FORK} {CLOSE}"}
    assert only_finding(streams, "inconclusive").kind == "suspect"
    assert run_to_end(read(streams)).status == "finished"


def test_an_activation_with_two_possible_targets_blames_nobody():
    streams = {7: "Add", 6: CLOSE, 5: SIDE, 4: f"{FORK} STREAM_ACTIVE"}
    assert check(read(streams, version=8)).verdict == "inconclusive"


def test_streams_that_start_each_other_are_not_proved():
    assert check(read({4: "STREAM_ACTIVE>5", 5: "STREAM_ACTIVE>4"})).verdict == "inconclusive"


def test_collectives_are_said_to_be_unchecked():
    report = check(read(SOUND | {5: f"aiv_all_gather_bfloat16_t {SIDE}"}))
    assert (report.verdict, report.not_checked[-1].check) == ("proved", "collectives")


@pytest.mark.skipif(not CUT.exists(), reason="the sample is not ours to copy, and is absent")
def test_the_real_cut_dump_is_inconclusive():
    sink, names = read_model(CUT), [entry["name"] for entry in json.loads(CUT.read_text())]
    unserved = [n for n in names if "_WAIT_" in n and n.replace("WAIT", "RECORD") not in names]
    report = check(sink)
    assert (report.verdict, sink.counts.tasks, len(unserved)) == ("inconclusive", 82, 9)
    assert [sink.tasks[note.task].name.split()[0] for note in report.findings[0].notes] == unserved
    assert "deadlock" not in {finding.kind for finding in report.findings}


def test_the_verdict_survives_sink_json_and_edits(tmp_path):
    sink = read_model(EXAMPLES / "acl_graph.json")
    write_sink(sink, tmp_path / "sink.json")
    report = check(sink)
    assert check(read_model(tmp_path / "sink.json")) == report
    edits = [Edit(action="record", task=2, event=50), Edit(action="await", task=11, event=50)]
    assert (report.verdict, Checker(sink).after(edits).plain.verdict) == ("faulty", "proved")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dump(SOUND)[:400], "line 4.*cut short"),
        (dump(SOUND).replace('"Stream Id":4', '"Stream Id":"x"'), r"\[3\].args.Stream Id"),
        (dump(SOUND).replace('"7 aclGraph"', "7"), "profiler's trace"),
    ],
    ids=["cut", "wrong", "trace"],
)
def test_bad_files_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_bytes(text.encode())


@pytest.mark.parametrize("reuses", [False, True])
def test_verdicts_agree_with_brute_force(reuses):
    verdicts = Counter()
    for seed in range(500):
        streams = random_streams(random.Random(seed), reuses)
        sink, faults = read(streams), brute_force(streams)
        checker = Checker(sink)
        report = checker.plain
        verdicts[report.verdict] += 1
        assert report.verdict != ("proved" if faults else "faulty"), streams
        if not reuses and not any(task.is_suspect for task in sink.tasks):
            assert report.verdict != "inconclusive", streams
        for index, finding in enumerate(report.findings):
            if finding.kind == "deadlock":
                run = Run(sink, choices=checker.witness(index).choices)
                run.resume()
                assert "hang" in faults, streams
                assert set(finding.tasks) <= set(run.blocked_tasks), streams
            elif finding.severity == "error":
                assert "stale" in faults, streams
    assert min(verdicts["proved"], verdicts["faulty"]) > 100
