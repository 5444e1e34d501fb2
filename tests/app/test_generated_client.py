"""openapi-python-client makes a client from the server's own document, and that client works."""

import io
import json
import subprocess
import sys
import zipfile
from importlib import import_module
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from tests.support.documents import DATA, EXAMPLES
from tests.support.server import running_server

pytest.importorskip("openapi_python_client", reason="`make setup` installs it.")

MODEL = DATA / "onnx" / "while_if"
TOKEN = "sesame"


@pytest.fixture(scope="module")
def server():
    with running_server(token=TOKEN) as server:
        yield server


@pytest.fixture(scope="module")
def document(server):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return httpx.get(
        f"{server.url}/openapi.json", headers=headers, trust_env=False, timeout=120
    ).json()


@pytest.fixture(scope="module")
def generated(document, tmp_path_factory):
    """The generated package, and the module of each operation by its id."""
    folder = tmp_path_factory.mktemp("generated")
    (folder / "openapi.json").write_text(json.dumps(document))
    # The hooks only format the code.
    (folder / "config.json").write_text(json.dumps({"post_hooks": []}))
    options = "--path openapi.json --config config.json --meta none --fail-on-warning"
    command = [sys.executable, "-m", "openapi_python_client", "generate", *options.split()]
    subprocess.run(command, cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield SimpleNamespace(
            Client=import_module("tasksink_client").AuthenticatedClient,
            File=import_module("tasksink_client.types").File,
            models=import_module("tasksink_client.models"),
            operations={
                path.stem: import_module(f"tasksink_client.api.{path.parent.name}.{path.stem}")
                for path in folder.glob("tasksink_client/api/*/[!_]*.py")
            },
        )


def caller(generated, server, token=TOKEN):
    def call(operation, *args, **options):
        with generated.Client(server.url, token, httpx_args={"trust_env": False}) as client:
            return generated.operations[operation].sync(*args, client=client, **options)

    return call


@pytest.fixture
def call(generated, server):
    return caller(generated, server)


def as_file(generated, path):
    return generated.File(io.BytesIO(path.read_bytes()), path.name)


def test_it_has_every_operation(generated, document):
    ids = [op["operationId"] for path in document["paths"].values() for op in path.values()]
    assert sorted(generated.operations) == sorted(ids)


def test_it_uploads_steps_and_downloads(generated, call):
    models = generated.models
    model, inputs = (as_file(generated, MODEL / name) for name in ("model.onnx", "inputs_0.npz"))
    sink = call("create_sink", body=models.BodyCreateSink(file=[model], inputs=inputs, streams=2))
    assert sink.id in [listed.id for listed in call("list_sinks").items]
    run = call("create_run", sink.id, body=models.BodyCreateRun(seed=3))
    assert call("step_run", run.id, body=models.Step(count=5)).step == 5
    assert call("continue_run", run.id).status == "finished"

    outputs = np.load(call("get_outputs", run.id).payload)
    for name, expected in np.load(MODEL / "outputs_0.npz").items():
        np.testing.assert_allclose(outputs[name], expected, rtol=1e-3, atol=1e-4)
        assert np.array_equal(np.load(call("get_tensor", run.id, name=name).payload), outputs[name])
    assert json.load(call("get_run_dump", run.id, models.GetRunDumpKind.TRACE).payload)
    assert zipfile.is_zipfile(call("get_sink_dump", sink.id, models.GetSinkDumpKind.SINK).payload)


def test_it_checks_as_a_job_and_applies_the_fix(generated, call):
    file = as_file(generated, EXAMPLES / "hazards" / "missing_event.json")
    sink = call("create_sink", body=generated.models.BodyCreateSink(file=[file]))
    job = call("get_report", sink.id, prefer="respond-async")
    assert call("get_job", job.id, wait=60).status == "succeeded"
    assert call("get_report", sink.id).findings[0].kind == "race"
    assert call("create_witness", sink.id, 0).witness.finding == 0
    assert call("get_report", call("apply_fix", sink.id, 0).id).verdict == "proved"


def test_the_token_is_a_security_scheme_and_errors_are_problems(generated, server, document, call):
    [name] = document["security"][0]
    assert document["components"]["securitySchemes"][name]["scheme"] == "bearer"
    assert caller(generated, server, token="barley")("list_sinks").status == 401
    assert call("get_sink", "ghost").problem == "there is no such sink"
