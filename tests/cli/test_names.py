"""Users' names stay text on the terminal and in the files that the commands write."""

import csv
import json
import re
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import numpy as np
import pytest

from tests.support.documents import constant, sink_json, task, tensor

NAME = '=../../\x1b]0;title\x07\u202e\r\nforged,"x"{0}'
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\u202e]|^forged", re.MULTILINE)


@pytest.fixture
def sink(cli):
    """It has a race and a hang, and every name in it is as bad as can be."""
    tensors = {"x": constant([1.0]), NAME: tensor([1])}
    tasks = [
        task("memcpy", 0, src="x", dst=NAME, name=NAME, source=NAME),
        task("kernel", 1, op="Neg", inputs=[NAME], outputs=[NAME], name=NAME),
        task("kernel", 2, op=NAME, inputs=[], outputs=[], opaque=True),
        task("queue_get", 3, queue=NAME, outputs=[NAME], name=NAME),
    ]
    queues = {NAME: {"size": 1, "dtype": "float32", "shapes": [[1]]}}
    document = sink_json(tensors, *tasks, name=NAME, queues=queues, notices=[NAME])
    Path("sink").write_text(json.dumps(document | {"outputs": [NAME], "facts": {NAME: NAME}}))
    Path("wrong").write_text(json.dumps({NAME: [1]}))
    return "sink"


@pytest.mark.parametrize(
    "words",
    [
        "run",
        "run --json",
        "check",
        "check --fix fixed",
        "inspect --tasks",
        "diff --against-seed 3",
        "explore --seeds 2 --workers 1",
        "dump --format task-info",
        "dump --format exec-order",
        "dump --format exec-log",
        "run --inputs wrong",
    ],
)
def test_a_name_cannot_steer_the_terminal(cli, sink, words):
    result = cli(*words.split(), sink)
    assert "forged" in result.out + result.err
    assert not CONTROL.search(result.out + result.err)


def test_a_name_cannot_leave_a_dumps_folder_or_its_cell(cli, sink):
    cli("dump", sink, "--format", "tensors", "-o", "dump.zip")
    with ZipFile("dump.zip") as archive:
        assert any("forged" in name for name in archive.namelist())
        for name in archive.namelist():
            assert re.fullmatch(r"\w[\w./-]*", name)
            assert ".." not in PurePosixPath(name).parts
            if name.endswith(".csv"):
                rows = list(csv.reader(archive.read(name).decode().splitlines()))
                assert {len(row) for row in rows} == {len(rows[0])}
                assert not any(cell.startswith("=") for row in rows for cell in row)


def test_an_output_keeps_its_exact_name_as_its_key(cli):
    names = [NAME, "/layer/Add_output_0", "file", "a.npy"]
    document = sink_json({name: constant(n) for n, name in enumerate(names)}) | {"outputs": names}
    Path("sink").write_text(json.dumps(document))
    assert cli("run", "sink", "--output", "out.npz").status == 0
    assert dict(np.load("out.npz")) == {name: n for n, name in enumerate(names)}
