import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.captures import Script
from tests.support.documents import DATA

SINKS = DATA / "sinks"
BERT = DATA / "onnx" / "bert_dynamic_axes"


def assert_same_arrays(path, expected_path):
    found, expected = np.load(path), np.load(expected_path)
    assert list(found) == list(expected)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-3, atol=1e-4, strict=True)


def test_run_does_one_execution_for_each_pair_of_inputs_and_output(cli):
    pairs = [("--inputs", BERT / f"inputs_{k}.npz", "--output", f"{k}.npz") for k in (0, 1)]
    result = cli("run", BERT / "model.onnx", *pairs[0], *pairs[1], "--seed", 3, "--json")
    assert (result.status, result.json["status"], len(result.json["executions"])) == (
        0,
        "finished",
        2,
    )
    for k in (0, 1):
        assert_same_arrays(f"{k}.npz", BERT / f"outputs_{k}.npz")


def test_a_compiled_sink_runs_and_counts_as_its_graph_does(cli):
    inputs = ("--inputs", BERT / "inputs_1.npz")
    assert cli("compile", BERT / "model.onnx", *inputs, "--streams", 2, "-o", "s.json").status == 0
    assert cli("run", "s.json", *inputs, "--output", "out").status == 0
    assert_same_arrays("out", BERT / "outputs_1.npz")
    summary = cli("inspect", "s.json", "--json").json
    assert summary == cli("inspect", BERT / "model.onnx", *inputs, "--streams", 2, "--json").json
    assert (summary["tasks"], summary["streams"]) == (
        len(json.loads(Path("s.json").read_text())["tasks"]),
        2,
    )


def test_a_hang_exits_with_one_names_the_tasks_and_writes_nothing(cli):
    result = cli("run", SINKS / "wait_cycle.json", "--output", "out.npz")
    assert result.status == 1
    assert "Streams 0 and 1 wait for each other" in result.out
    assert not Path("out.npz").exists()


def test_the_step_limit_pauses(cli):
    result = cli("run", SINKS / "label_loop.json", "--max-steps", 5, "--json")
    assert (result.status, result.json["status"], result.json["steps"]) == (1, "paused", 5)


def test_the_limits_on_steps_and_history_come_from_the_environment(cli, monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_STEPS", "7")
    assert cli("run", SINKS / "label_loop.json", "--json").json["steps"] == 7
    monkeypatch.setenv("TASKSINK_MAX_HISTORY_STEPS", "4")
    assert re.search("after 4 steps.*\n.*HISTORY_STEPS", cli("run", SINKS / "label_loop.json").out)


def test_missing_inputs_are_generated_with_a_notice_that_stays_out_of_the_json(cli):
    result = cli("run", BERT / "model.onnx", "--json")
    assert result.json["status"] == "finished"
    assert "generated" in result.err
    assert "seq = 8" in result.err


def test_a_dump_goes_to_standard_output_a_file_or_a_folder(cli):
    printed = cli("dump", SINKS / "diamond.json", "--format", "task-info").out
    cli("dump", SINKS / "diamond.json", "-o", ".", "--graph-id", 4)
    assert Path("task_info_graph_4.ir").read_text() == printed
    assert printed.count("op_name:") == 8
    cli("dump", SINKS / "diamond.json", "--format", "trace", "-o", "t.json")
    assert json.loads(Path("t.json").read_text())["traceEvents"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["run", "nowhere.onnx"], "no such file"),
        (["run", SINKS], "one for each rank"),
        (["run", BERT / "model.onnx", "--streams", 0], "streams"),
        (["run", BERT / "model.onnx", "--dims", "seq"], "NAME=SIZE"),
        (["run", BERT / "model.onnx", "--inputs", BERT / "model.onnx"], "not an .npz"),
        (["run", SINKS / "diamond.json", "--output", "no/folder.npz"], "folder does not exist"),
        (["inspect", SINKS / "diamond.json", "--bogus"], "--bogus"),
        (["run", BERT / "model.onnx", BERT / "inputs_0.npz"], "give it as the inputs"),
        (["run", SINKS / "diamond.json", "--output", SINKS / "diamond.json"], "also being read"),
    ],
)
def test_bad_input_exits_with_two_and_json_stays_json(cli, args, message):
    result = cli(*args, "--json")
    assert result.status == 2
    assert message in result.err
    assert message in result.json["error"]
    assert not list(Path().iterdir())


def test_running_a_tiny_sink_loads_no_heavy_library():
    heavy = {"onnx", "fastapi", "pydantic", "rich", "runtime.compiler"}
    script = "import sys; from app.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "run", SINKS / "label_loop.json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.startswith("finished after 16 steps")
    assert not heavy & set(printed.split())


def test_inspect_lists_a_capture_in_its_programs_names(cli, tmp_path):
    script = Script()
    script.within(5, 1, [script.block(0, name="a")])
    (tmp_path / "step.jsonl").write_text(script.text())
    out = cli("inspect", "--tasks", "step.jsonl").out
    *_, switch, work, _ = (" ".join(line.split()) for line in out.splitlines())
    assert switch == "1 the host make stream 'side' current [train.py:5: code 5]"
    assert work == "2 stream 'side' add(a#1) [train.py:6: code 6]"
    assert "bytes" not in out
