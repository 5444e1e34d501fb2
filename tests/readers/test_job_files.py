"""A job's files, as people keep them."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from runtime import Graph, InputError, Job, Sink, check, compile_graph, read_model, write_sink
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.dumps.sink_json import write_sink_archive
from tests.support.documents import (
    EXAMPLES,
    constant,
    graph_json,
    node,
    outputs_of,
    read,
    sink_json,
    tensor,
)
from tests.support.random_jobs import collective


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gathering(value, kind="sink", ranks=3):
    """A rank whose output lists the values of all ranks, in their order."""
    x = constant([value])
    if kind == "graph":
        return graph_json({"x": x}, "", "y", node("AllGather", "x", "y"))
    return sink_json(
        {"x": x, "y": tensor([ranks])}, collective("all_gather", "x", "y"), outputs="y"
    )


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def write_ranks(pattern, ranks=(0, 1, 2)):
    return [write(pattern.format(rank), gathering(rank)) for rank in ranks]


def assert_gathers_in_order(model):
    outputs = outputs_of(model if isinstance(model, Sink) else compile_graph(model))
    assert [(name, y.tolist()) for name, y in outputs.items()] == [
        (f"rank_{rank}/y", [0, 1, 2]) for rank in range(3)
    ]


@pytest.mark.parametrize(
    "pattern",
    ["rank_{}.json", "v2_step100_r{:03}", "rank_{}/model.json", "rank{}/resnet50.json", "{}/a/m"],
)
@pytest.mark.parametrize("given", ["files", "folder", "zip"])
def test_a_job_is_read_among_other_files(pattern, given):
    files = write_ranks(f"run7/{pattern}")
    for name in "README.md", "worker_1.log", ".DS_Store", "__MACOSX/._rank_0.json":
        write(f"run7/{name}", "Some text")
    write("run7/.ipynb_checkpoints/rank_1-checkpoint.json", gathering(9))
    write(f"{files[1]}~", gathering(9))
    write("run7/expected.json", {"culprit_ranks": [], "by": "tasksink.check"})
    np.savez("run7/inputs_rank_0.npz", x=[1])
    paths = {"files": files[::-1], "folder": ["run7"]}.get(given)
    model = read_model(*paths or [shutil.make_archive("job", "zip", ".", "run7")])
    assert_gathers_in_order(model)
    assert ("inputs_rank_0.npz" in "".join(model.notices)) == (given != "files")


def test_graphs_and_sinks_mix():
    kinds = enumerate(["graph", "sink", "graph"])
    job = read_model(*(write(f"r{rank}.json", gathering(rank, kind)) for rank, kind in kinds))
    assert isinstance(job, Job)
    assert_gathers_in_order(job)


def test_each_rank_may_be_a_zip():
    for rank in range(3):
        write_sink_archive(read(gathering(rank)), f"rank_{rank}.zip")
    assert_gathers_in_order(read_model(*Path().glob("*.zip")))


@pytest.mark.parametrize("given", ["folder", "zip"])
def test_each_rank_gets_the_weights_of_its_own_folder(given):
    for rank in range(2):
        Path(f"job/rank_{rank}").mkdir(parents=True)
        sink = read(sink_json({"w": constant([rank] * 300)}, outputs="w"))
        write_sink(sink, f"job/rank_{rank}/sink.json")

    def job():
        return read_model("job" if given == "folder" else shutil.make_archive("j", "zip", "job"))

    assert [w[0] for w in outputs_of(job()).values()] == [0, 1]
    assert not job().notices
    Path("job/rank_1/sink.constants.npz").unlink()
    with pytest.raises(InputError, match=r"rank_1/sink\.json.*which is missing"):
        job()


def test_a_folder_with_one_model_is_that_model():
    Path("net").mkdir()
    model = onnx.load(EXAMPLES / "branches_cnn.onnx")
    onnx.save(model, "net/v3.onnx", save_as_external_data=True, location="w", size_threshold=0)
    write("net/config.json", {"layers": 3})
    assert isinstance(read_model("net"), Graph)
    Path("net/w").rename("outside")
    Path("net/w").symlink_to(Path("outside").absolute())
    with pytest.raises(InputError, match="outside its folder"):
        read_model("net")


def test_a_gap_is_noticed_and_blames_nobody():
    sink = read_model(*write_ranks("rank_{}.json", [0, 2]))
    assert "no file for rank 1" in sink.notices[0]
    report = check(sink)
    assert (report.verdict, report.culprit_ranks) == ("inconclusive", [])
    assert "Give the file of each rank" in report.findings[0].message


def test_a_rank_that_was_saved_alone_gets_the_costs_of_its_job():
    path = write("model.json", gathering(5))
    write_sink(read_model(path), "saved.json")
    assert read_model("saved.json", ranks=3).cost_us(0) == read_model(path, ranks=3).cost_us(0)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("old/rank_1.json", gathering(1), "makes each of them rank 1"),
        ("rank_3.json", "", r"rank_3\.json.*empty"),
        ("rank_3.json", {"format": "tasksink.snk"}, r"rank_3\.json.*Did you mean"),
        ("rank_3.json", sink_json({}, collective("all_reduce", "x", "x")), r"rank_3\.json.*'x'"),
        ("model.json", gathering(1), "no number tells that of 'job/model.json'"),
        ("rank_20240101.json", gathering(1), "ranks end at"),
    ],
)
def test_a_file_that_does_not_fit_is_named(name, content, message):
    write_ranks("job/rank_{}.json")
    write(f"job/{name}", content)
    with pytest.raises(InputError, match=message):
        read_model("job")


def test_copies_of_one_file():
    path = write("model.json", gathering(5))
    assert outputs_of(read_model(path, ranks=3))["rank_2/y"].tolist() == [5, 5, 5]
    with pytest.raises(InputError, match="out of range"):
        read_model(path, ranks=0)
    with pytest.raises(InputError, match="a job of 3 already"):
        read_model(*write_ranks("rank_{}.json"), ranks=4)


def test_the_limit_on_nodes_is_for_the_whole_job(monkeypatch):
    files = write_ranks("rank_{}.json")
    monkeypatch.setenv("TASKSINK_MAX_NODES", "2")
    for paths, ranks in (files, None), (files[:1], 3):
        with pytest.raises(InputError, match="the limit is 2"):
            read_model(*paths, ranks=ranks)


def test_the_task_dump_of_a_job_shows_no_race_between_ranks():
    sink = read_model(EXAMPLES / "label_loop.json", ranks=2)
    files = [write(kind, SINK_DUMPS[kind].text(sink)) for kind in ("task-info", "exec-log")]
    report = check(read_model(*files))
    assert report.verdict == "inconclusive"
    assert "race" not in [finding.kind for finding in report.findings]
