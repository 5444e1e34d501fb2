"""A verdict says what it covers, and rests on no assumption about time or unknown values."""

import json

import pytest

from runtime import check, read_model, write_sink
from runtime.readers.arrays import read_arrays
from tests.support.documents import (
    DATA,
    constant,
    kernel,
    read,
    sample_sink,
    sink_json,
    task,
    tensor,
)

FAULTS = DATA / "faults" / "checker"
U = {"u": tensor([], "int32", unknown=True), "zero": constant(0, "int32")}
WITH_PEERS = "inconclusive", ["races", "memory"], ["hangs", "collectives"]


def scope(report):
    return report.verdict, report.checked, [entry.check for entry in report.not_checked]


def only_if(stream, index, *inner):
    skip = 2 * stream
    return [
        task("label_switch", stream, index=index, labels=[skip, skip + 1]),
        task("label_set", stream, label=skip + 1),
        *inner,
        task("label_set", stream, label=skip),
    ]


def test_a_full_proof_names_all_that_it_covers():
    report = check(sample_sink("diamond"))
    assert scope(report) == ("proved", ["races", "hangs", "memory"], [])
    assert report.headline == "No race, hang or memory fault."


@pytest.mark.parametrize(
    ("fields", "expected", "words"),
    [
        ({"op": "AllReduce"}, WITH_PEERS, "devices"),
        ({"attrs": {"group": "tp"}}, WITH_PEERS, "devices"),
        ({"suspect": True}, ("inconclusive", [], ["races", "hangs", "memory"]), "not known"),
        ({"unsupported": True}, ("proved", ["races", "memory"], ["hangs"]), "unsupported operator"),
    ],
)
def test_an_opaque_kernel_limits_the_verdict(fields, expected, words):
    entry = kernel("Custom", "u", "y", opaque=True) | fields
    report = check(read(sink_json(U | {"y": tensor()}, entry)))
    assert scope(report) == expected
    assert all(words in skipped.reason for skipped in report.not_checked)
    assert "No race, hang" not in report.headline


@pytest.mark.parametrize("op", ["BatchCompute", "BroadcastTo", "ReduceSum", "Conv2D"])
def test_a_name_like_a_collective_s_is_not_one(op):
    entry = kernel(op, "u", "y", opaque=True, attrs={"group": 2})
    assert check(read(sink_json(U | {"y": tensor()}, entry))).not_checked == []


def test_a_sink_that_cannot_be_checked_blames_no_task():
    report = check(read(sink_json(U, task("end_graph"), uncheckable="it has no events")))
    assert scope(report) == ("inconclusive", [], ["races", "hangs", "memory"])
    assert (report.headline, report.unreached) == ("Nothing could be checked in full.", [])


def test_what_a_source_omits_survives_saving_and_is_known_for_older_files(tmp_path):
    sink = read_model(DATA / "atc.json")
    write_sink(sink, tmp_path / "sink.json")
    document = json.loads((tmp_path / "sink.json").read_text())
    older = {key: value for key, value in document.items() if key != "omits"}
    for report in map(check, (sink, read(document), read(older))):
        assert "memory" not in report.checked
        assert "workspaces" in report.not_checked[-1].reason


def test_switches_on_one_unknown_value_agree():
    record, wait = task("event_record", event=0), task("event_wait", 1, event=0)
    tensors = U | {"v": tensor([], "int32", unknown=True), "copy": tensor([], "int32")}

    def verdict(index, *before):
        tasks = *only_if(0, "u", record), *before, *only_if(1, index, wait)
        return check(read(sink_json(tensors, *tasks))).verdict

    assert verdict("u") == verdict("copy", task("memcpy", 1, src="u", dst="copy")) == "proved"
    assert verdict("v") == "faulty"
    # Whether u and -u can disagree is beyond the checker.
    assert verdict("copy", kernel("Neg", "u", "copy", 1)) == "inconclusive"


def test_a_fault_on_every_path_is_certain_whichever_can_be_taken():
    tensors = U | {"minus": tensor([], "int32"), "a": tensor([], "int32")}
    tasks = *only_if(0, "u"), kernel("Neg", "u", "minus", 1), *only_if(1, "minus")
    writers = (kernel("Neg", "zero", "a", stream) for stream in (0, 1))
    assert check(read(sink_json(tensors, *tasks, *writers))).verdict == "faulty"


def test_a_loop_that_polls_an_empty_queue_still_never_ends():
    report = check(read_model(FAULTS / "polled_queue.json"))
    assert "never ends" in report.findings[0].message


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("repeated_labels", "faulty"),
        ("half_known", "inconclusive"),
        ("shifted_copy", "inconclusive"),
        ("partly_known", "inconclusive"),
        ("cleaned_flag", "proved"),
        ("between_floats", "proved"),
    ],
)
def test_only_values_that_can_occur_decide_a_verdict(name, verdict):
    assert check(read_model(FAULTS / f"{name}.json")).verdict == verdict


def test_no_proof_rests_on_the_host_s_speed_in_silence():
    slow, instant = (
        check(read_model(FAULTS / f"{name}.json"), read_arrays(FAULTS / f"{name}.inputs.json"))
        for name in ("size_as_index", "instant_host")
    )
    assert (slow.verdict, slow.findings[0].kind) == ("inconclusive", "host_timing")
    assert (instant.verdict, "in no time" in instant.coverage) == ("proved", True)
