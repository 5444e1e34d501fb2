"""A client of the REST API, in the words that tests need."""

import io
import json
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np

DATA = Path(__file__).resolve().parents[1] / "data"
ASYNC = {"Prefer": "respond-async"}
# Each pass takes three steps, and adds one to `passes`.
ENDLESS = json.dumps(
    {
        "format": "tasksink.sink",
        "version": 1,
        "inputs": [],
        "outputs": ["passes"],
        "tensors": {
            "passes": {"dtype": "int64", "shape": [], "value": 0},
            "one": {"dtype": "int64", "shape": [], "value": 1},
        },
        "tasks": [
            {"type": "label_set", "stream": 0, "label": 0},
            {
                "type": "kernel",
                "stream": 0,
                "op": "Add",
                "inputs": ["passes", "one"],
                "outputs": ["passes"],
            },
            {"type": "label_goto", "stream": 0, "label": 0},
        ],
    }
).encode()


def sample(name):
    return (DATA / "sinks" / f"{name}.json").read_bytes()


def passes_at(step):
    """What `ENDLESS` has counted after `step` steps."""
    return (step + 1) // 3


def problem_in(response, status):
    """The problem document that `response` must be."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["detail"] == f"{problem['place']}: {problem['problem']}. {problem['cure']}"
    return problem


def stored(data_dir):
    """The rows of each table, the stored files, and the staged files of a data folder."""
    with closing(sqlite3.connect(data_dir / "tasksink.sqlite3")) as database:
        tables = ("sinks", "sources", "runs")
        found = {table: database.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
    staged = [path for path in data_dir.glob("staging/*/*") if path.name != "lock"]
    return found | {"files": sorted(data_dir.glob("files/*")), "staged": staged}


class Api:
    def __init__(self, http):
        self.http = http

    def send(self, method, path, **options):
        return self.http.request(method, f"/api/v1{path}", **options)

    def ok(self, method, path, status=200, **options):
        response = self.send(method, path, **options)
        assert response.status_code == status, response.text
        return response

    def get(self, path, **params):
        return self.ok("GET", path, params=params).json()

    def upload(self, content, *, name="model", inputs=None, **fields):
        files = {"file": (name, content)} | ({"inputs": ("inputs", inputs)} if inputs else {})
        return self.ok("POST", "/sinks", 201, files=files, data=fields).json()

    def example(self, name):
        return self.ok("POST", f"/examples/{name}/sinks", 201).json()

    def start(self, sink, **options):
        return self.ok("POST", f"/sinks/{sink['id']}/runs", 201, **options).json()

    def move(self, run, kind, **body):
        return self.ok("POST", f"/runs/{run['id']}/{kind}", json=body or None).json()

    def state(self, run):
        return self.get(f"/runs/{run['id']}")

    def tensor(self, run, name):
        response = self.ok("GET", f"/runs/{run['id']}/tensor.npy", params={"name": name})
        return np.load(io.BytesIO(response.content))

    def keep_running(self, run):
        """Starts a `continue` that does not end, and returns its job once it has got going."""
        path = f"/runs/{run['id']}/continue"
        job = self.ok("POST", path, 202, json={"max_steps": 10**12}, headers=ASYNC).json()
        start = self.get(f"/sinks/{run['sink_id']}/runs")["items"][0]["step"]
        while job["progress"]["phase"] != "running" or job["progress"]["step"] <= start:
            job = self.get(f"/jobs/{job['id']}", wait=0.01)
            assert job["status"] == "running", job
        return job


@contextmanager
def connect(server):
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http:
        yield Api(http)
