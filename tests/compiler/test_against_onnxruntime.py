import random

import numpy as np
import pytest

from runtime import EagerRun, compile_graph, read_model, write_sink
from tests.support.documents import DATA, outputs_of, run_to_end
from tests.support.random_graphs import RandomModel

SAMPLES = sorted((DATA / "onnx").glob("*/inputs_*.npz"))


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("seed", range(60))
def test_a_random_graph_equals_onnxruntime_under_any_schedule(seed, dynamic):
    model, rng = RandomModel(seed, dynamic=dynamic), random.Random(seed)
    streams = rng.randint(1, 6)
    sink = compile_graph(model.graph(), streams=streams)
    assert sink.counts.streams <= streams
    for schedule in (0, rng.randrange(1, 10**6), rng.randrange(1, 10**6)):
        run = run_to_end(sink, model.inputs, schedule)
        assert run.status == "finished", run.failure
        model.assert_matches(run.outputs())
        # Only what the host is to read is still held.
        assert set(run.device.slots) <= {sink.layout.root[name] for name in sink.outputs}


@pytest.mark.parametrize("seed", range(200, 240))
def test_a_random_graph_equals_onnxruntime_in_eager_mode(seed):
    model = RandomModel(seed, dynamic=bool(seed % 2))
    with EagerRun(model.graph(), model.inputs) as run:
        run.resume()
        assert run.status == "finished", run.failure
        model.assert_matches(run.outputs())
    assert run.memory.used_bytes == 0


@pytest.mark.parametrize("seed", range(300, 320))
def test_a_random_graph_gives_the_same_in_every_iteration_of_a_sink_loop(seed):
    model = RandomModel(seed, dynamic=bool(seed % 2))
    model.assert_matches(outputs_of(compile_graph(model.graph(), sink_size=3), model.inputs, seed))


@pytest.mark.parametrize("seed", range(100, 110))
def test_a_random_graph_survives_being_written_as_a_sink(seed, tmp_path):
    model = RandomModel(seed, dynamic=True)
    write_sink(compile_graph(model.graph()), tmp_path / "sink.json")
    model.assert_matches(outputs_of(read_model(tmp_path / "sink.json"), model.inputs, seed))


@pytest.mark.parametrize("streams", [1, 4])
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_exported_model_gives_its_saved_outputs(path, streams):
    inputs = dict(np.load(path))
    expected = np.load(path.with_name(path.name.replace("inputs", "outputs")))
    sink = compile_graph(read_model(path.with_name("model.onnx")), inputs=inputs, streams=streams)
    for seed in range(3):
        outputs = outputs_of(sink, inputs, seed)
        assert list(outputs) == list(expected)
        for name, value in outputs.items():
            np.testing.assert_allclose(value, expected[name], rtol=1e-3, atol=1e-4, strict=True)
