"""Reading `task_info_graph_N.ir`, alone or with its log."""

import re

import pytest

from runtime import InputError, check, compile_graph, read_model
from runtime.dumps.sink_dumps import SINK_DUMPS
from tests.support.documents import DATA, EXAMPLES, sample_sink
from tests.support.random_graphs import RandomModel

PREFIX = "[INFO] SESSION(7,python):2021-07-01-10:00:00 [kernel_graph.cc:1] PrintGraphExecuteOrder] "


def texts(sink):
    return [SINK_DUMPS[kind].render(sink).decode() for kind in ("task-info", "exec-log")]


def read_back(folder, dump, log=None):
    paths = [folder / "task_info_graph_0.ir", folder / "run.log"][: 1 + bool(log)]
    for path, text in zip(paths, (dump, log), strict=False):
        path.write_text(text)
    return read_model(*reversed(paths))


def as_mindspore_writes(dump, log):
    """With no type numbers, an id after each task's name, and other lines around the log's."""
    dump = re.sub(r"(op_name:.*)", r"\1_17", re.sub(r"task0_type:\d+", "task0_type:0", dump))
    lines = [
        "[WARNING] something else",
        *(PREFIX + line for line in log.splitlines()),
        "[INFO] done",
    ]
    return dump, "\r\n".join(lines)


def test_a_log_that_ends_inside_a_long_number_does_not_stall_the_reader(tmp_path):
    dump, log = texts(sample_sink("diamond"))
    assert len(read_back(tmp_path, dump, f"{log.strip()}, label id[{'1' * 99}").tasks) == 8


def outline(sink):
    fields = ("type", "op_type", "stream", "event", "label", "labels", "target")
    return [
        (sink.task_name(i), *(getattr(task, f, None) for f in fields))
        for i, task in enumerate(sink.tasks)
    ]


def cnn():
    return compile_graph(read_model(DATA / "onnx" / "branches_cnn" / "model.onnx"))


@pytest.mark.parametrize("seed", range(500, 508))
def test_our_own_dumps_read_back_to_the_same_tasks_and_raise_no_alarm(seed, tmp_path):
    sink = compile_graph(RandomModel(seed, dynamic=bool(seed % 2), size=8).graph())
    back = read_back(tmp_path, *texts(sink))
    assert (outline(back), back.non_tasks) == (outline(sink), sink.non_tasks)
    assert texts(back)[0] == texts(sink)[0]
    assert check(back).verdict != "faulty"


def test_with_its_log_a_dump_is_checked(tmp_path):
    assert check(read_back(tmp_path, *as_mindspore_writes(*texts(cnn())))).verdict == "proved"
    racy = read_back(tmp_path, *as_mindspore_writes(*texts(sample_sink("reuse_across_streams"))))
    assert [finding.tasks for finding in check(racy).findings] == [[0, 2], [0, 3], [1, 2]]
    assert (
        check(read_back(tmp_path, *texts(sample_sink("wait_cycle")))).findings[0].cause
        == "wait_cycle"
    )


def test_where_a_file_lacks_what_a_check_needs_it_says_so(tmp_path):
    looped = compile_graph(read_model(EXAMPLES / "training.json"), sink_size=2)
    for files, words in (
        (texts(cnn())[:1], "execution-order log"),
        (texts(looped), "StreamSwitch"),
    ):
        report = check(read_back(tmp_path, *files))
        assert (report.verdict, report.findings) == ("inconclusive", [])
        assert re.search(f"cannot be made.*{words}", report.coverage)


def test_a_bad_line_and_a_foreign_log_are_refused(tmp_path):
    dump, _ = texts(sample_sink("diamond"))
    with pytest.raises(InputError, match="line 3"):
        read_back(tmp_path, dump.replace("input address", "inputs", 1))
    with pytest.raises(InputError, match="no execution order with the nodes"):
        read_back(tmp_path, dump, texts(cnn())[1])


def test_a_dump_with_a_memory_fault_is_not_said_to_have_none(tmp_path):
    report = check(read_back(tmp_path, *texts(sample_sink("clobbered"))))
    assert report.headline == "No race or hang. Not checked: memory faults."
    assert [skipped.check for skipped in report.not_checked] == ["memory"]
