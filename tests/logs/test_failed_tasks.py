"""From a log to the task that failed."""

import json
import re
import textwrap

import pytest

from runtime import read_model, write_sink
from runtime.readers.bundle import File
from runtime.readers.detect import read_files
from runtime.readers.given_logs import read_logs
from runtime.views.explanation import explain
from runtime.views.search import search
from tests.support.device_logs import ADD, CAST, explained, fault, line, model, timeout
from tests.support.om_files import REAL, needs_real_files

SINK = read_files([File.of("tiny.om", model())])


def found(text, sink=SINK):
    matches = explained(text, sink)
    return matches.basis, [task.index for task in matches.tasks]


@pytest.mark.parametrize(
    ("names", "tasks"),
    [
        ("16805736118314619649-1_0_1_Add_35", [3]),
        ("12646006_1663210912148832_-1_0_Add_3", [4]),
        ("7_-1_0_widen", [1]),
        ("Add_35_tvmbin", [3]),
        (f"{ADD}_1__kernel0", [3]),
        (f"{ADD}_16__kernel0", [4]),
        (f"{CAST}{'c3' * 32}_static_bin, fault kernel info ext=none", [5, 1]),
        (f"{CAST}_mix_aic", [5, 1]),
        (f"42-1_0_1_widen, func_name={CAST}__kernel0", [1]),
        (", fault op_name=narrow, extend_info=", [5]),
        ("42-1_0_1_Add_357", []),
        ("42-1_0_1_widen_2", []),
        (f"42-1_0_1_other, func_name={CAST}__kernel0", []),
        (f"te_add_{'ff' * 32}__kernel0", []),
        (f"{ADD}_17__kernel0", []),
    ],
)
def test_a_name_gives_its_operators_and_no_others(names, tasks):
    assert found(fault(names)) == ("log", tasks)


def test_what_only_fits_is_a_guess():
    assert found(fault("Cast")) == ("guess", [5, 1])
    assert found(fault(f"42-1_0_1_widen, func_name=te_cast_{'ff' * 32}__kernel0")) == ("guess", [1])
    launched = line("TaskLaunched: stream_id=5, task_id=70, kernel_name=narrow", level="INFO")
    assert found(launched + line("timeout: slot_id=1, fault_task=70")) == ("guess", [5])


def test_another_line_tells_which_user_of_a_binary_failed():
    named = line("Error happened, origin_op_name [a;b], op_name [widen], task_id 24, stream_id 23.")
    assert found(fault(f"{CAST}__kernel0") + named) == ("log", [1])
    ids = line("Task fail infos task_id: 24, stream_id: 23") + line("Dump node (narrow) task error")
    assert found(fault(f"{CAST}__kernel0") + ids) == ("log", [5])


def test_sound_lines_blame_nothing():
    noise = line("launch kernel_name=narrow, stream_id=0, task_id=5", level="INFO") * 3
    steps = "".join(f"done op_name=Add_3 stream_id=0 task_id={n}\n" for n in range(9))
    assert found(noise + steps) == ("log", [])
    assert found(noise + steps + fault("widen") + noise) == ("log", [1])
    assert found(f"{noise}callback deviceId:0 streamId:9 taskId:4")[1][0] == 4
    assert found(line("Task exception! stream_id=0, task_id=1, type=13")) == ("log", [])
    assert found(timeout(0)) == ("guess", [])


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("callback deviceId:0 streamId:1634 taskId:0", 1),
        ("stream 0, task 2", 3),
        ("failed, default_task=1, stream_id=0, task_id=4", 4),
        ("Aicpu kernel execute failed, stream_id=6, task_id=5, fault op_name=[FUNC:GetError]", 5),
        (line("stream_id=0, task_id=4, task type 13 failed") + line("timeout, fault_task=4"), 4),
        ("[ERROR] TSCH(-1,null): timeout: slot_id=1, fault_task=4", 4),
        ('{"device_id": 0, "stream_id": 5, "task_id": "5"}', 5),
        (json.dumps({"taskId": 4, "tid": 7, "streamId": 5}, indent=2), 4),
        (
            "model stream_id=0, model task_id=1\nstream_id=5, report_stream_id=0, task_id=4",
            4,
        ),
        (
            "callback deviceId:0 streamId:1634 taskId:4\n" * 2,
            4,
        ),
    ],
)
def test_ids_give_guesses_and_never_a_marker(text, first):
    basis, tasks = found(text)
    assert (basis, tasks[0], search(SINK, text).guess) == ("guess", first, first)
    assert {0, 2, 6}.isdisjoint(tasks)


def test_ids_that_fit_nowhere_give_nothing():
    assert found("stream 9, task 900") == found("stream 0, task 900") == ("guess", [])


def wrapped(width):
    return lambda text: re.sub(rf"(.{{{width}}})(?=.)", "\\1\n", text)


def filled(width):
    return lambda text: "\n".join(textwrap.fill(one, width) for one in text.splitlines())


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "GBK": lambda text: f"训练开始\n{text}".encode("gbk"),
    "colours": lambda text: re.sub("(ERROR|kernel_name)", "\x1b[01;31m\x1b[K\\1\x1b[m", text),
    "NULs": lambda text: text.replace("Add_35", "Add_35\0"),
    "JSON": lambda text: json.dumps({"message": text}),
    "JSON lines": lambda text: "\n".join(json.dumps({"log": one}) for one in text.splitlines()),
    "prefixes": lambda text: textwrap.indent(text, "[rank3]: "),
    "one line": lambda text: text.replace("\n", " "),
    "after a flood": lambda text: line("retry failed, stream_id=1, task_id=1") * 3000 + text,
    "after much else": lambda text: line("ok", level="INFO") * 9000 + "step 1\n" * 99000 + text,
    **{f"cut at {width}": wrapped(width) for width in range(60, 140, 3)},
    **{f"filled to {width}": filled(width) for width in range(60, 140, 3)},
}


@pytest.mark.parametrize("way", SAVED)
def test_a_log_reads_the_same_however_it_was_saved(way):
    saved = SAVED[way](fault("16805736118314619649-1_0_1_Add_35"))
    log = read_logs([File.of("saved.log", saved if isinstance(saved, bytes) else saved.encode())])
    assert [(task.index, task.basis) for task in explain(log, SINK).tasks] == [(3, "log")]
    assert [(failure.stream, failure.task) for _, failure in log.failures] == [(23, 24)]


def test_a_code_is_explained_only_if_it_is_one_and_is_known():
    assert explained("507015").evidence == ["507015: an AI Core kernel raised an exception."]
    assert explained("failed, ret=507777").evidence == ["507777: see CANN's list of error codes."]
    assert "no error" in explained(line("failed to copy 507015 bytes", pid=507011)).evidence[0]


def test_a_binary_s_name_survives_in_sink_json(tmp_path):
    write_sink(SINK, tmp_path / "sink.json")
    assert found(fault(f"{ADD}_16__kernel0"), read_model(tmp_path / "sink.json")) == ("log", [4])


@needs_real_files
@pytest.mark.parametrize("name", ["dynamic_batch_7streams.om", "nanotrack_head_310b.om"])
def test_each_name_in_a_real_file_finds_its_task(name):
    """The names are taken from the file's bytes, not from the reader."""
    sink, content = read_model(REAL / name), (REAL / name).read_bytes()
    binaries = {found.decode() for found in re.findall(rb"te_\w+?__kernel0", content)}
    reached = set()
    for binary in binaries:
        basis, tasks = found(fault(binary), sink)
        assert (basis, bool(tasks)) == ("log", True), binary
        reached.update(tasks)
    assert len(reached) >= len(binaries) > 5
    for index in reached:
        assert sink.tasks[index].writes or sink.tasks[index].op_type == "MemSet"
        assert found(fault(f"424242-1_0_1_{sink.tasks[index].name}"), sink) == ("log", [index])


STEPS = f"options: {'x' * 300}\nstep 1\nstep 2\n"
IDS = line("Aicore kernel execute failed, stream_id=23, task_id=1")


@pytest.mark.parametrize("end", ["", IDS, "error code is 507011\n"])
@pytest.mark.parametrize(
    "aside",
    [
        line("Failed to find a tiling, node_name=Add_3", level="WARNING"),
        line("op_name=Add_3 has no fast kernel", level="WARNING"),
        "layer name: Add_3 ok, max error 0.001\n",
        "op_name=Add_3 took 3 us\n",
    ],
)
def test_an_operator_that_is_only_mentioned_is_never_sure(aside, end):
    for text in STEPS + aside + end, STEPS + end + aside:
        basis, tasks = found(text)
        assert basis == "guess" or not tasks


def test_a_name_without_a_key_is_sure_only_in_the_report_of_the_failure():
    assert found(f"{STEPS}RuntimeError: Launch kernel failed: Add_3") == ("log", [4])
    assert found(f"{STEPS}stream 23, task 1 failed in Add_3") == ("log", [4])
    basis, tasks = found(line("Check of Add_3 failed") + IDS)
    assert (basis, tasks[:2]) == ("guess", [4, 1])


def test_only_mindspore_s_names_lose_a_number_at_their_end():
    kernel = {"type": "kernel", "stream": 0, "op": "X", "opaque": True, "inputs": [], "outputs": []}
    tasks = [kernel | {"name": name} for name in ("/Gemm", "A/X-op1")]
    sink = read_model({"format": "tasksink.sink", "version": 1, "tasks": tasks})
    assert found(fault("A/X-op1_77"), sink) == ("log", [1])
    assert found(fault("/Gemm_1"), sink) == ("log", [])


@needs_real_files
def test_a_copy_is_no_guess_for_a_fault_of_a_core():
    text = line("Aicore kernel execute failed, stream_id=23, task_id=7")
    tasks = explained(text, read_model(REAL / "dynamic_batch_7streams.om")).tasks
    assert tasks
    assert not any("Memcpy" in task.op for task in tasks)


def test_read_model_says_that_it_leaves_a_log_out(tmp_path):
    (log := tmp_path / "error.log").write_text(fault("widen"))
    assert "'error.log' is not read" in read_model(model(), log).notices[-1]
    assert "'error.log'" in " ".join(read_model(model(), log, ranks=2).notices)
    assert "Log" not in " ".join(read_model(model()).notices)
