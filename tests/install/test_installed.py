"""What pip installs works outside the checkout. `make test-install` runs this; it is slow."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from tests.support.documents import DATA
from tests.support.rest import connect
from tests.support.server import ROOT, running_server

MODEL = DATA / "onnx" / "while_if"


def wheel(folder):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def last_commit(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, last_commit])
def test_it_serves_the_dashboard_and_runs_a_model(source, tmp_path, monkeypatch):
    venv.create(tmp_path / "venv", with_pip=True)
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": tmp_path / "venv"}))
    pip = shutil.which("pip", path=scripts)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    install = [pip, "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*install, source(tmp_path)], check=True)
    tasksink = shutil.which("tasksink", path=scripts)

    run = [tasksink, "run", MODEL / "model.onnx", "--inputs", MODEL / "inputs_0.npz"]
    printed = subprocess.check_output([*run, "--output", "out.npz", "--json"])
    assert json.loads(printed)["status"] == "finished"
    for name, expected in np.load(MODEL / "outputs_0.npz").items():
        np.testing.assert_allclose(np.load("out.npz")[name], expected, rtol=1e-3, atol=1e-4)

    serve = [tasksink, "serve", "--port", "0"]
    with running_server(command=serve, cwd=tmp_path) as server, connect(server) as api:
        for example in api.get("/examples")["items"]:
            sink = api.example(example["name"])
        run = api.start(api.upload((MODEL / "model.onnx").read_bytes()))
        assert api.move(run, "continue")["status"] == "finished"
        # These come from the docstrings in the installed source.
        schemas = api.http.get("/openapi.json").json()["components"]["schemas"]
        assert schemas["RunView"]["properties"]["step"]["description"]
        for page in "/", "/docs", "/diff", f"/sinks/{sink['id']}", f"/runs/{run['id']}":
            html = api.http.get(page).raise_for_status().text
            links = re.findall(r'(?:src|href)="(/static[^"]+)"', html)
            assert {api.http.get(link).status_code for link in links} == {200}
