import io
import json
import re
import subprocess
import sys

import jsonschema
import numpy as np
import onnx
import pytest

from tests.support.rest import DATA, problem_in, sample
from tests.support.server import ROOT


def assert_outputs_match(api, run, expected_file):
    outputs = np.load(io.BytesIO(api.ok("GET", f"/runs/{run['id']}/outputs.npz").content))
    with np.load(expected_file) as expected:
        assert len(outputs) == len(expected)
        for ours, theirs in zip(outputs.values(), expected.values(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("model", ["while_if", "branches_cnn", "bert_dynamic_axes"])
def test_a_model_goes_from_upload_to_onnxruntimes_outputs(api, model):
    folder = DATA / "onnx" / model
    inputs = (folder / "inputs_0.npz").read_bytes()
    sink = api.upload((folder / "model.onnx").read_bytes(), name="m.onnx", inputs=inputs, streams=2)
    assert (sink["kind"], sink["file_name"]) == ("graph", "m.onnx")
    assert sink["streams"] <= 2
    assert api.get(f"/sinks/{sink['id']}") == api.get("/sinks")["items"][0] == sink

    page = api.get(f"/sinks/{sink['id']}/tasks", offset=1, limit=2)
    assert page["total"] == sink["tasks"]
    assert page["items"] == [api.get(f"/sinks/{sink['id']}/tasks/{index}") for index in (1, 2)]

    run = api.start(sink, data={"seed": 3})
    assert (run["step"], run["seed"], run["status"]) == (0, 3, "paused")
    third = api.move(run, "step", count=3)
    assert api.move(run, "step")["step"] == 4
    assert api.move(run, "step", count=-1) == third
    assert api.move(run, "continue")["status"] == "finished"
    assert_outputs_match(api, run, folder / "outputs_0.npz")
    assert api.move(run, "seek", step=0) == run

    dump = api.ok("GET", f"/sinks/{sink['id']}/dumps/task-info")
    assert dump.headers["content-disposition"] == 'attachment; filename="task_info_graph_0.ir"'
    assert "op_name:" in dump.text


def test_a_run_can_bring_its_own_inputs(api):
    folder = DATA / "onnx" / "while_if"
    first, second = ((folder / f"inputs_{n}.npz").read_bytes() for n in (0, 1))
    sink = api.upload((folder / "model.onnx").read_bytes(), inputs=first)
    run = api.start(sink, files={"inputs": second})
    api.move(run, "continue")
    assert_outputs_match(api, run, folder / "outputs_1.npz")


def test_dims_fix_the_symbolic_dimensions(api):
    path = DATA / "onnx" / "bert_dynamic_axes" / "model.onnx"
    batch, sequence = (
        d.dim_param for d in onnx.load(path).graph.input[0].type.tensor_type.shape.dim
    )
    sink = api.upload(path.read_bytes(), dims=f"{batch}=3, {sequence}=5")
    assert sink["inputs"][0]["shape"] == [3, 5]


def test_external_weights_come_as_a_second_file(api, tmp_path):
    folder = DATA / "onnx" / "branches_cnn"
    model = onnx.load(folder / "model.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    files = [("file", (name, (tmp_path / name).read_bytes())) for name in ("m.onnx", "w.bin")]
    files.append(("inputs", (folder / "inputs_0.npz").read_bytes()))
    run = api.start(api.ok("POST", "/sinks", 201, files=files).json())
    api.move(run, "continue")
    assert_outputs_match(api, run, folder / "outputs_0.npz")


def test_a_downloaded_sink_can_be_uploaded_again(api):
    first = api.upload(sample("diamond"))
    again = api.upload(api.ok("GET", f"/sinks/{first['id']}/dumps/sink").content)
    assert again["kind"] == "sink"
    assert api.get(f"/sinks/{again['id']}/tasks") == api.get(f"/sinks/{first['id']}/tasks")


def test_compile_options_on_a_sink_get_a_notice(api):
    assert api.upload(sample("diamond"))["notices"] == []
    assert "do not apply" in api.upload(sample("diamond"), streams=1)["notices"][0]


def test_tasks_can_be_filtered(api):
    path = f"/sinks/{api.upload(sample('diamond'))['id']}/tasks"
    assert [task["index"] for task in api.get(path, stream=1)["items"]] == [3, 4, 5]
    assert [task["index"] for task in api.get(path, q="relu")["items"]] == [0]


def test_tensors_and_the_trace_follow_the_step(api):
    run = api.start(api.upload(sample("diamond")))
    api.move(run, "step")
    path = f"/runs/{run['id']}"
    written, unwritten = api.get(f"{path}/tensors", name=["a", "b"])["items"]
    assert (written["head"], unwritten["content"]) == ([1, 0, 3, 0], "unwritten")
    assert [tensor["name"] for tensor in api.get(f"{path}/tensors")["items"]] == ["y"]
    assert api.tensor(run, "a").tolist() == [1, 0, 3, 0]
    early = api.get(f"{path}/dumps/trace")["traceEvents"]
    api.move(run, "continue")
    assert len(api.get(f"{path}/dumps/trace")["traceEvents"]) > len(early)


def test_a_hang_is_listed_as_deadlocked(api):
    sink = api.upload(sample("wait_cycle"))
    run = api.start(sink)
    assert api.move(run, "continue")["status"] == "deadlocked"
    listing = api.get(f"/sinks/{sink['id']}/runs")
    assert [(item["id"], item["status"]) for item in listing["items"]] == [
        (run["id"], "deadlocked")
    ]


def test_every_example_runs_to_an_end(api):
    examples = api.get("/examples")["items"]
    assert examples
    for example in examples:
        sink = api.example(example["name"])
        if not sink["is_runnable"]:
            problem_in(api.send("POST", f"/sinks/{sink['id']}/runs"), 422)
            continue
        ends = ["failed"] if example["name"] == "padded_batch" else ["finished", "deadlocked"]
        assert api.move(api.start(sink), "continue")["status"] in ends
    problem_in(api.send("POST", "/examples/none/sinks"), 404)


def test_the_served_schema_accepts_a_sample(api):
    sink = json.loads(sample("diamond"))
    jsonschema.validate(sink, api.get("/schemas/sink"))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(sink, api.get("/schemas/graph"))


def test_the_manuals_example_prints_what_it_says(rest_server):
    manual = (ROOT / "docs" / "rest.md").read_text(encoding="utf-8")
    code, printed = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", manual, re.S).groups()
    code = code.replace("http://127.0.0.1:8000", rest_server.url)
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == printed
