import json
import socket
import subprocess

import httpx

from tests.support.rest import ENDLESS, connect, passes_at, sample, stored
from tests.support.server import running_server

FAILING = json.dumps(
    {
        "format": "tasksink.sink",
        "version": 1,
        "inputs": ["index"],
        "outputs": ["y"],
        "tensors": {
            "x": {"dtype": "float32", "shape": [2], "value": [1, 2]},
            "index": {"dtype": "int64", "shape": []},
            "y": {"dtype": "float32", "shape": []},
        },
        "tasks": [
            {"type": "label_set", "stream": 0, "label": 0},
            {
                "type": "kernel",
                "stream": 0,
                "op": "Gather",
                "inputs": ["x", "index"],
                "outputs": ["y"],
            },
        ],
    }
).encode()


def test_all_that_was_acknowledged_survives_a_kill_in_mid_work(tmp_path):
    with running_server(tmp_path, stderr=subprocess.PIPE) as server, connect(server) as api:
        seeded = api.start(api.upload(sample("diamond")), data={"seed": 5})
        failing = api.start(api.upload(FAILING), files={"inputs": b'{"index": 9}'})
        endless = api.start(api.upload(ENDLESS))
        states = [
            api.move(seeded, "step", count=5),
            api.move(failing, "continue"),
            api.move(endless, "step", count=1000),
        ]
        assert states[1]["status"] == "failed"
        sinks, before = api.get("/sinks"), stored(tmp_path)
        api.keep_running(endless)
        with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as half_sent:
            half_sent.sendall(
                b"POST /api/v1/sinks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n"
                b"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\n"
            )
            server.kill()
        # The workers share this pipe, so it ends only when the last of them has.
        assert server.process.communicate(timeout=30)[1] == ""

    # What a kill between a file's rename and its row's commit leaves, and one during a compile.
    (tmp_path / "files" / ("0" * 64)).write_bytes(b"no row names this")
    (next(tmp_path.glob("staging/*")) / "half").write_bytes(b"half an upload")

    with running_server(tmp_path, cached_runs=1, cached_sinks=1) as server, connect(server) as api:
        assert api.get("/sinks") == sinks
        assert stored(tmp_path) == before
        # With room for one run in each worker, most of these come back by replay.
        assert [api.state(state) for state in states * 2] == states * 2
        assert api.move(endless, "step", count=3)["step"] == 1003
        assert api.tensor(endless, "passes") == passes_at(1003)
