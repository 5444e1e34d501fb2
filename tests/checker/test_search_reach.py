"""Sinks that a search or the paths through unknown values must get to the end of."""

from runtime import check
from tests.support.documents import constant, kernel, read, sink_json, task, tensor
from tests.support.random_sinks import looped, unknown_switches


def test_an_event_used_as_a_lock_takes_one_state_for_each_count_of_passes():
    tensors, tasks = {"one": constant(1, "int32"), "x": tensor(value=1)}, []
    for stream in 0, 1:
        tensors |= {f"i{stream}": constant(0, "int32"), f"n{stream}": constant(12, "int32")}
        tensors[f"more{stream}"] = tensor([], "bool")
        take, give = (task(kind, stream, event=0) for kind in ("event_wait", "event_record"))
        tasks += looped(stream, [take, kernel("Neg", "x", "x", stream), give])
    report = check(read(sink_json(tensors, task("event_record", event=0), *tasks, outputs="x")))
    assert report.verdict == "proved"
    assert report.states <= 13 * 13


def test_a_fault_after_hundreds_of_switches_on_unknown_values_is_found(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "100000")
    report = check(read(unknown_switches(300)))
    assert (report.verdict, report.findings[0].kind) == ("faulty", "uninitialized_read")
