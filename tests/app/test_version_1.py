"""What was stored in format version 1 opens in every release. Its files are never made anew."""

import json
from zipfile import ZipFile

import pytest

from runtime import compile_graph, read_model
from tests.support.documents import DATA, outputs_of, run_to_end
from tests.support.rest import connect
from tests.support.server import running_server

STORED = DATA / "version_1"
# 6, 3, 10, 5, 16, 8, 4, 2, 1.
COLLATZ_OF_6 = {"passes": 8, "peak": 16}


def test_graph_json_and_sink_json():
    for sink in compile_graph(read_model(STORED / "graph.json")), read_model(STORED / "sink.json"):
        assert outputs_of(sink, {"start": 6}) == COLLATZ_OF_6


def test_dynamic_kernels_keep_their_simulated_times():
    """No file holds their cost, so repricing them would change the order of stored runs."""
    history = run_to_end(read_model(STORED / "dynamic_sink.json")).history
    assert list(history.tasks) == [0, 1, 4, 2, 3]
    assert list(history.ends) == pytest.approx([17.00032, 34.00064, 40.0, 84.00104, 101.00616])


def test_a_data_folder(tmp_path):
    with ZipFile(STORED / "data_folder.zip") as archive:
        archive.extractall(tmp_path)
    runs = json.loads((STORED / "runs.json").read_text())
    with running_server(tmp_path) as server, connect(server) as api:
        names = {sink["file_name"] for sink in api.get("/sinks")["items"]}
        assert names == {"collatz.json", "missing_event.json", "tiny.om"}
        for run_id, expected in runs.items():
            state = api.get(f"/runs/{run_id}")
            assert {field: state[field] for field in expected} == expected
            assert api.move(state, "seek", step=10_000)["status"] == "finished"
        for run_id in list(runs)[:2]:
            assert {name: api.tensor({"id": run_id}, name) for name in COLLATZ_OF_6} == COLLATZ_OF_6
