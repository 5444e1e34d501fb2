"""The command in a dump's README.txt ends where the dumped run did."""

import io
import json
import shlex
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from runtime import Run
from runtime.dumps.run_dumps import RUN_DUMPS
from tests.support.documents import (
    DATA,
    EXAMPLES,
    constant,
    kernel,
    read,
    sample_sink,
    sink_json,
    task,
    tensor,
)

PICKED = sink_json(
    {"x": constant([1]), "way": tensor([], "int32"), "y": tensor([1])},
    kernel("Mystery", "x", "way", opaque=True),
    task("label_switch", index="way", labels=[0, 1]),
    task("label_set", label=0),
    task("event_wait", event=0),
    task("label_set", label=1),
    kernel("Neg", "x", "y"),
    task("event_wait", 1, event=1),
    task("event_record", 1, event=0),
    task("event_record", 0, event=1),
    outputs="y",
)
NOISY = sink_json(
    {"x": tensor([2]), "sum": constant([0, 0]), "noise": tensor([2])},
    kernel("RandomUniformLike", "x", "noise"),
    kernel("Add", "sum noise", "sum"),
    kernel("Add", "sum x", "sum"),
    inputs=["x"],
    outputs="sum noise",
)


def reproduced(cli, dump):
    zipfile.ZipFile(dump).extractall("unzipped")
    with chdir("unzipped"):
        lines = Path("README.txt").read_text().splitlines()
        (command,) = (shlex.split(line) for line in lines if line.startswith("    tasksink "))
        outcome = cli(*command[1:], "--json").json
    ending = outcome["status"].replace("paused", "was paused")
    assert lines[0].startswith(f"The run {ending} at step {outcome['steps']}.")
    return outcome


def ending(outcome):
    fields = (
        "status",
        "steps",
        "simulated_time_us",
        "blocked",
        "failure",
        "outputs",
        "pending_branch",
    )
    return {field: outcome[field] for field in fields}


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (EXAMPLES / "hazards" / "lost_activation.json", "--witness 0"),
        (EXAMPLES / "hazards" / "two_waiters.json", "--witness 0"),
        (EXAMPLES / "hazards" / "missing_event.json", "--witness 0"),
        (EXAMPLES / "hazards" / "missing_event.json", "--witness 0:1"),
        (EXAMPLES / "hazards" / "missing_event.json", "--seed 3"),
        (EXAMPLES / "label_loop.json", "--max-steps 7"),
        (EXAMPLES / "queue_pipeline.json", "--host-interval-us 123"),
        (PICKED, ""),
        (PICKED, "--branch 0"),
        (PICKED, "--branch 1"),
        (NOISY, "--inputs a.json --inputs b.json --inputs a.json"),
    ],
)
def test_a_dump_from_the_command_line(cli, model, options):
    if isinstance(model, dict):
        Path("model.json").write_text(json.dumps(model))
        model = "model.json"
    Path("a.json").write_text("[[1, 2]]")
    Path("b.json").write_text("[[30, 40]]")
    original = cli("run", model, *options.split(), "--json").json["executions"][-1]
    cli("dump", model, *options.split(), "--format", "tensors", "-o", "dump.zip")
    assert ending(reproduced(cli, "dump.zip")) == ending(original)


def test_a_failure_that_only_a_hand_made_order_reaches(cli):
    tensors = {"x": constant([1, 2]), "i": constant([9], "int64"), "y": tensor([1])}
    tasks = kernel("Sub", "i i", "i", cost_us=1), kernel("Gather", "x i", "y", 1, cost_us=9)
    run = Run(read(sink_json(tensors, *tasks)))
    run.step_stream(1)
    outcome = reproduced(cli, io.BytesIO(RUN_DUMPS["failure"].render(run)))
    assert outcome["failure"]["message"] == run.failure.message


def test_a_dump_of_a_reproduced_execution_reproduces_it_again(cli):
    run = Run(read(NOISY), {"x": [1, 2]})
    run.step(2)
    run.restart({"x": [5, 6]})
    run.resume()
    zipfile.ZipFile(io.BytesIO(RUN_DUMPS["tensors"].render(run))).extractall("first")
    options = "--inputs", "first/inputs.npz", "--replay", "first/replay.json"
    cli("dump", "first/sink.json", *options, "--format", "tensors", "-o", "dump.zip")
    head = reproduced(cli, "dump.zip")["outputs"][0]["head"]
    np.testing.assert_array_equal(np.float32(head), run.outputs()["sum"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"choices": [{"step": 0, "stream": 77}]}', "stream 77, which the sink lacks"),
        ('{"choices": [{"step": -1, "stream": 0}]}', "negative"),
        ('{"draws": [{"task": 900, "count": 1}]}', "task 900"),
        ('{"choices": 3}', "'choices' of 'replay.json'"),
        ("[]", "replay.json"),
    ],
)
def test_a_replay_file_that_does_not_fit_is_refused(cli, text, words):
    Path("replay.json").write_text(text)
    result = cli("run", DATA / "sinks" / "diamond.json", "--replay", "replay.json")
    assert (result.status, words in result.err) == (2, True), result.err


@pytest.mark.parametrize("dump_is_first", [True, False])
def test_a_diff_says_that_it_ignored_a_dumps_arrays(cli, dump_is_first):
    run = Run(sample_sink("diamond"))
    run.resume()
    sound = zipfile.ZipFile(io.BytesIO(RUN_DUMPS["tensors"].render(run)))
    with zipfile.ZipFile("spoiled.zip", "w") as spoiled:
        for name in sound.namelist():
            with spoiled.open(name, "w") as member:
                if name.endswith(".npy"):
                    np.save(member, np.load(sound.open(name)) * np.nan)
                else:
                    member.write(sound.read(name))
    files = ["spoiled.zip", DATA / "sinks" / "diamond.json"][:: 1 if dump_is_first else -1]
    result = cli("diff", files[0], "--against", files[1])
    side = "first" if dump_is_first else "second"
    assert f"The arrays in the {side} run's zip were ignored" in result.out
    assert result.err.count("not read") == 1


def test_a_diff_of_a_witness_mentions_its_forced_steps(cli):
    result = cli("diff", EXAMPLES / "hazards" / "lost_activation.json", "--witness", "0")
    assert "The runs differ in their forced steps" in result.out
