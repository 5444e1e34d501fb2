"""What our own compiler emits is clean, and the checker notices when that is spoiled."""

import random

import numpy as np
import pytest

from runtime import check, compile_graph, read_model
from runtime.checker.checker import Checker
from runtime.sink.edits import Edit, apply_edits
from tests.support.documents import DATA, EXAMPLES
from tests.support.random_graphs import RandomModel


def without(sink, tasks):
    return apply_edits(sink, [Edit(action="drop", task=task) for task in tasks])[0]


def kinds_in(sink, inputs=None):
    return {finding.kind for finding in Checker(sink, inputs).plain.findings}


@pytest.mark.parametrize("seed", range(400, 450))
def test_a_random_graph_compiles_to_a_sink_that_is_proved(seed):
    model, rng = RandomModel(seed, dynamic=bool(seed % 2)), random.Random(seed)
    sink = compile_graph(model.graph(), streams=rng.randint(2, 6), sink_size=rng.choice([1, 1, 3]))
    report = check(sink, model.inputs)
    assert (report.verdict, report.method, report.findings) == ("proved", "one_pass", [])


@pytest.mark.parametrize("folder", sorted((DATA / "onnx").iterdir()), ids=lambda path: path.name)
def test_an_exported_model_is_proved(folder):
    inputs = dict(np.load(folder / "inputs_0.npz"))
    report = check(compile_graph(read_model(folder / "model.onnx"), inputs=inputs), inputs)
    assert (report.verdict, report.findings) == ("proved", [])


@pytest.mark.parametrize("name", ["branches_cnn", "llama_dynamo", "while_if"])
def test_dropping_any_event_pair_or_clean_is_caught(name, monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "100000")
    inputs = dict(np.load(DATA / "onnx" / name / "inputs_0.npz"))
    sink = compile_graph(read_model(DATA / "onnx" / name / "model.onnx"), inputs=inputs)
    cleans = [index for index, task in enumerate(sink.tasks) if task.type == "clean"]
    assert cleans
    assert sink.event_tasks
    for pair in sink.event_tasks.values():
        assert {"race", "unjoined_stream"} & kinds_in(without(sink, pair), inputs), pair
    for clean in cleans:
        assert "missing_clean" in kinds_in(without(sink, [clean]), inputs), clean


def test_the_sink_loop_is_proved_and_a_short_feed_is_explained():
    sink = compile_graph(read_model(EXAMPLES / "training.json"), sink_size=20)
    batches = dict(np.load(EXAMPLES / "training.inputs.npz"))
    assert check(sink, batches).findings == []
    (hang,) = check(sink, {name: array[:7] for name, array in batches.items()}).findings
    assert "fed 7 entries where the run wants 20" in hang.message
