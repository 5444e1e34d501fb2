"""Dynamic kernels, queues, the sink loop, eager mode and tensor dumps, over REST."""

import io
import json
import zipfile

import numpy as np
import pytest

from tests.support.rest import DATA, connect, problem_in
from tests.support.server import ROOT, running_server

EAGER = {"data": {"mode": "eager"}}
MASK = DATA / "onnx" / "mask_select"


def graph(nodes, **tensors):
    document = {"format": "tasksink.graph", "version": 1, "inputs": [*tensors], "outputs": ["y"]}
    return json.dumps(document | {"tensors": tensors, "nodes": nodes}).encode()


DOUBLE = graph(
    [
        {"name": "negate", "op": "Neg", "inputs": ["x"], "outputs": ["minus"]},
        {"name": "double", "op": "Sub", "inputs": ["x", "minus"], "outputs": ["y"]},
    ],
    x={"dtype": "float32", "shape": ["batch"]},
)
BAD_RESHAPE = graph(
    [{"op": "Reshape", "inputs": ["x", "sizes"], "outputs": ["y"]}],
    x={"dtype": "float32", "shape": [6], "value": 1},
    sizes={"dtype": "int64", "shape": [2], "value": [4, 2]},
)


def upload_mask_select(api):
    inputs = (MASK / "inputs_0.npz").read_bytes()
    return api.upload((MASK / "model.onnx").read_bytes(), inputs=inputs)


def dumped(api, run, kind, **params):
    """The tensors of a dump, by file name."""
    content = api.ok("GET", f"/runs/{run['id']}/dumps/{kind}", params=params).content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return {name.split("/")[-1]: np.load(io.BytesIO(archive.read(name))) for name in names}


@pytest.mark.parametrize("mode", ["sink", "eager"])
def test_a_dynamic_dimension_takes_any_size(api, mode):
    sink = api.upload(DOUBLE, dynamic="batch")
    for x in ([1], [1, 2, 3]):
        run = api.start(sink, data={"mode": mode}, files={"inputs": json.dumps({"x": x})})
        assert api.move(run, "continue")["mode"] == mode
        assert api.tensor(run, "y").tolist() == [2 * value for value in x]


def test_a_dynamic_kernel_finds_its_true_shape_and_forgets_it_going_back(api):
    sink = upload_mask_select(api)
    tasks = api.get(f"/sinks/{sink['id']}/tasks")["items"]
    first = next(task["index"] for task in tasks if task["op"] == "NonZero")
    run = api.start(sink)
    api.move(run, "continue")
    path = f"/runs/{run['id']}/dynamic-kernels/{first}"
    [output] = api.get(path)["outputs"]
    with np.load(MASK / "outputs_0.npz") as expected:
        selected = len(next(iter(expected.values())))
    assert (output["planned"], output["actual"]) == ([2, None], [2, selected])
    api.move(run, "seek", step=0)
    assert api.get(path)["phase"] is None


def test_a_failure_names_its_phase_and_offers_its_tensors(api):
    run = api.start(api.upload(BAD_RESHAPE))
    task = api.move(run, "continue")["failure"]["task"]
    kernel = api.get(f"/runs/{run['id']}/dynamic-kernels/{task}")
    assert (kernel["phase"], kernel["read_back"]) == ("infer_shape", {"sizes": [4, 2]})
    assert [4, 2] in [tensor.tolist() for tensor in dumped(api, run, "failure").values()]


@pytest.mark.parametrize("mode", ["sink", "eager"])
def test_the_sink_loop_runs_at_the_pace_of_the_host(api, mode):
    model, inputs = (ROOT / "examples" / f"training.{end}" for end in ("json", "inputs.npz"))
    sink = api.upload(model.read_bytes(), inputs=inputs.read_bytes(), sink_size=10)
    run = api.start(sink, data={"mode": mode, "host_interval_us": 10_000})
    state = api.move(run, "continue")
    assert (state["status"], state["iteration"]) == ("finished", 10)
    assert state["time_us"] >= 9 * 10_000
    losses = api.tensor(run, "losses.0")
    page = api.get(f"/runs/{run['id']}/values", name="losses.0", offset=7, limit=2)
    assert page == {"total": 10, "items": pytest.approx(losses[7:9].tolist())}


def test_a_dump_takes_the_flagged_tasks_and_those_asked_for(api):
    run = api.start(api.upload(DOUBLE, inputs=b'{"x": [1, 2]}', dump="neg*"))
    end = api.move(run, "continue")
    flagged = dumped(api, run, "tensors")
    assert sorted(tensor.tolist() for tensor in flagged.values()) == [[-1, -2], [1, 2]]
    both = dumped(api, run, "tensors", dump="Sub")
    assert {name.split(".")[0] for name in both} == {"Neg", "Sub"}
    assert api.state(run) == end


def test_an_eager_run_lists_its_launches_and_refuses_what_needs_a_sink(api):
    run = api.start(api.example("eager_views"), **EAGER)
    api.move(run, "continue")
    launches = api.get(f"/runs/{run['id']}/launches")["items"]
    assert {launch["kind"] for launch in launches} == {"view", "contiguous", "kernel", "copy"}
    assert api.tensor(run, "change").tolist() == [1, 4, 2, 5, 3, 6]
    api.move(run, "seek", step=1)
    launches = api.get(f"/runs/{run['id']}/launches")["items"]
    assert [launch["status"] for launch in launches] == ["done", "next"]
    for route in ("dumps/trace", "dumps/tensors", "dynamic-kernels/0"):
        assert "mode=sink" in problem_in(api.send("GET", f"/runs/{run['id']}/{route}"), 422)["cure"]


def test_an_eager_run_is_restored_from_the_uploaded_files(tmp_path):
    with running_server(tmp_path) as server, connect(server) as api:
        run = api.start(upload_mask_select(api), **EAGER)
        state = api.move(run, "step", count=3)
    with running_server(tmp_path) as server, connect(server) as api:
        assert api.state(run) == state
        assert api.get(f"/sinks/{run['sink_id']}/runs")["items"][0]["mode"] == "eager"
        api.move(run, "continue")
        with np.load(MASK / "outputs_0.npz") as expected:
            for name, values in expected.items():
                np.testing.assert_allclose(api.tensor(run, name), values, rtol=1e-6)


def test_the_comparison_gives_the_figures_of_both_runs_and_stores_neither(api):
    sink = api.example("decoder")
    comparison = api.ok("POST", f"/sinks/{sink['id']}/comparison").json()
    assert comparison["same_outputs"] is True
    assert api.get(f"/sinks/{sink['id']}/runs")["total"] == 0
    for mode in ("sink", "eager"):
        state = api.move(api.start(sink, data={"mode": mode}), "continue")
        assert comparison[mode] == {key: state[key] for key in comparison[mode]}
