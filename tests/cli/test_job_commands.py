import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.documents import EXAMPLES, kernel, sink_json, tensor
from tests.support.random_jobs import collective

JOBS = EXAMPLES / "jobs"


def write_sum(path="sum.json"):
    tensors = {"x": tensor([2]), "y": tensor([2])}
    call = collective("all_reduce", "x", "y")
    Path(path).write_text(json.dumps(sink_json(tensors, call, inputs=["x"], outputs="y")))
    return path


def test_the_tensor_parallel_example_computes_the_whole_block(cli):
    files = sorted((JOBS / "tensor_parallel").iterdir())
    assert cli("run", *files, "--seed", 5, "--output", "y.npz").status == 0
    ranks = [json.loads(file.read_text())["tensors"] for file in files]
    x, up, down, skip = ([rank[name]["value"] for rank in ranks] for name in ranks[0])
    expected = np.maximum(x[0] @ np.hstack(up), 0) @ np.vstack(down) + np.dot(x[0], skip[0])
    outputs = np.load("y.npz")
    assert list(outputs) == [f"rank_{rank}/y" for rank in range(4)]
    np.testing.assert_allclose(list(outputs.values()), [expected] * 4, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "culprits", "line"),
    [
        ("skipped_step", [2], "culprit: rank 2"),
        ("crossed_groups", [0, 1, 2, 3], "culprit: ranks 0, 1, 2 and 3"),
    ],
)
def test_a_check_leads_with_the_culprit(cli, name, culprits, line):
    result = cli("check", JOBS / name)
    assert (result.status, result.out.splitlines()[0]) == (1, line)
    assert cli("check", JOBS / name, "--json").json["culprit_ranks"] == culprits
    assert cli("run", JOBS / name, "--witness", 0, "--json").json["status"] == "deadlocked"


def test_a_compiled_job_is_one_file_that_gives_the_same_results(cli):
    assert cli("compile", JOBS / "tensor_parallel", "-o", "job.json").status == 0
    assert cli("inspect", "job.json", "--json").json["ranks"] == 4
    assert (
        cli("diff", "job.json", "--against", JOBS / "tensor_parallel", "--streams", 1).status == 0
    )


def test_inputs_go_to_their_ranks(cli):
    np.savez("all.npz", **{"x": [1, 1], "rank_2/0": [10, 20]})
    for rank, x in enumerate([[1, 1], [1, 1], [10, 20]]):
        np.savez(f"inputs_rank_{rank}.npz", x=x)
    for files in ["all.npz"], Path().glob("inputs_*"):
        inputs = (f"--inputs={file}" for file in files)
        assert cli("run", write_sum(), "--ranks", 3, *inputs, "--output", "y.npz").status == 0
        assert np.load("y.npz")["rank_1/y"].tolist() == [12, 22]


def test_explore_takes_files_that_communicate_as_one_job(cli):
    files = write_sum("r0.json"), write_sum("r1.json")
    [job] = cli("explore", *files, "--seeds", 2, "--workers", 1, "--json").json["files"]
    assert job["steady"]


@pytest.mark.parametrize("command", ["run", "check", "inspect"])
def test_the_text_stays_short_for_many_ranks(cli, command):
    result = cli(command, write_sum(), "--ranks", 1024)
    assert result.status == 0
    assert len(result.out + result.err) < 2000


def test_a_failure_dump_says_that_the_run_failed(cli):
    tensors = {"x": tensor([1], "int32", value=0)}
    Path("f.json").write_text(json.dumps(sink_json(tensors, kernel("Div", "x x", "x"))))
    result = cli("dump", "f.json", "--ranks", 2, "--format", "failure", "-o", "f.zip")
    assert "The run failed at step 1" in result.err
    archive = zipfile.ZipFile("f.zip")
    assert archive.read("README.txt").startswith(b"The run failed at step 1")
    assert "rank_1/execution_order/ms_execution_order_graph_0.csv" in archive.namelist()


def test_a_rank_s_file_in_a_folder_is_not_overwritten(cli):
    before = Path(write_sum("r1.json")).read_text()
    result = cli("compile", Path(write_sum("r0.json")).parent, "-o", "r1.json")
    assert (result.status, Path("r1.json").read_text()) == (2, before)
