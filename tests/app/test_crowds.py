"""Many clients at once, and a server that is killed among them. FUZZ_CASES sets the kills."""

import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from itertools import cycle

import httpx

from tests.support.documents import EXAMPLES
from tests.support.rest import ENDLESS, connect, passes_at, sample, stored
from tests.support.server import running_server

KILLS = int(os.environ.get("FUZZ_CASES", "2"))
# Uploads of other kinds, most of them of several files.
UPLOADS = [
    ["torch/prefetch.jsonl"],
    ["acl_graph.json"],
    ["jobs/hung/*"],
    ["jobs/crossed_groups/*"],
    ["while_if.onnx", "logs/kernel_fault.log"],
]
CALLS = [
    ("GET", "{sink}", None),
    ("GET", "{sink}/tasks", None),
    ("GET", "{sink}/findings", None),
    ("GET", "{sink}/dumps/sink", None),
    ("GET", "{sink}/text", None),
    ("GET", "{sink}/graph", None),
    ("GET", "{sink}/findings/0/graph", None),
    ("GET", "{sink}/why?a=0&b=1", None),
    ("GET", "{sink}/rank-grid", None),
    ("POST", "{sink}/recompile", None),
    ("POST", "{sink}/runs", None),
    ("POST", "{sink}/findings/0/fix", None),
    ("POST", "{sink}/findings/0/runs", None),
    ("POST", "{run}/step", {"count": 2}),
    ("POST", "{run}/step", {"count": -1}),
    ("POST", "{run}/continue", None),
    ("POST", "{run}/counterparts", {"seed": 1}),
    ("PUT", "{run}/breakpoints", {"items": [{"kind": "task", "target": 1}]}),
    ("GET", "{run}", None),
    ("GET", "{run}/timeline", None),
    ("GET", "{run}/graph", None),
    ("GET", "{run}/dumps/tensors", None),
    ("DELETE", "{run}", None),
    ("DELETE", "{sink}", None),
]


def test_twenty_clients_that_delete_under_each_other_get_no_5xx_and_leave_nothing(tmp_path):
    def client(seed):
        rng, statuses = random.Random(seed), []
        for _ in range(15):
            method, path, body = rng.choice(CALLS)
            response = api.send(method, path.format(**rng.choice(shared)), json=body)
            statuses.append(response.status_code)
            if method == "DELETE":
                shared[rng.randrange(len(shared))] = fresh_pair()
        return statuses

    def fresh_pair():
        sink = api.upload(sample("missing_event") + b" " * next(paddings))
        return {"sink": f"/sinks/{sink['id']}", "run": f"/runs/{api.start(sink)['id']}"}

    with running_server(tmp_path) as server, connect(server) as api:
        empty, paddings = stored(tmp_path), iter(range(10**6))
        shared = [fresh_pair() for _ in range(3)]
        with ThreadPoolExecutor(20) as clients:
            statuses = {status for found in clients.map(client, range(20)) for status in found}
        assert {200, 201, 204, 404} <= statuses <= {200, 201, 204, 404, 409}
        for sink in api.get("/sinks", limit=1000)["items"]:
            api.ok("DELETE", f"/sinks/{sink['id']}", 204)
        assert stored(tmp_path) == empty


class Client:
    """Changes a sink and a run of its own, and notes what was acknowledged."""

    def __init__(self):
        self.sinks, self.run, self.step, self.pass_number = set(), None, 0, 0

    def work(self, api, acknowledged):
        with suppress(httpx.TransportError):
            while True:
                sink = api.upload(ENDLESS + b" " * (1000 * self.step))
                self.sinks.add(sink["id"])
                self.run = self.run or api.start(sink)
                self.step = api.move(self.run, "step")["step"]
                acknowledged.release()
                items = [{"kind": "label", "target": 0, "on_pass": self.pass_number + 1}]
                api.ok("PUT", f"/runs/{self.run['id']}/breakpoints", json={"items": items})
                self.pass_number += 1
                acknowledged.release()

    def check(self, api):
        """The one request that was under way has happened wholly or not at all."""
        assert self.sinks <= {sink["id"] for sink in api.get("/sinks", limit=10_000)["items"]}
        if self.run:
            state = api.state(self.run)
            pass_number = sum(point["on_pass"] for point in state["breakpoints"])
            gains = state["step"] - self.step, pass_number - self.pass_number
            assert gains in [(0, 0), (1, 0), (0, 1)]
            assert api.tensor(self.run, "passes") == passes_at(state["step"])
            self.step, self.pass_number = state["step"], pass_number


class Uploader:
    """Stores, checks and deletes `UPLOADS` in turn, and notes what was acknowledged."""

    def __init__(self):
        self.turns, self.reports = cycle(UPLOADS), {}

    def work(self, api, acknowledged):
        with suppress(httpx.TransportError):
            for patterns in self.turns:
                files = [("file", (path.name, path.read_bytes())) for path in files_of(patterns)]
                sink = api.ok("POST", "/sinks", 201, files=files).json()["id"]
                self.reports[sink] = None
                self.reports[sink] = api.get(f"/sinks/{sink}/findings")
                acknowledged.release()
                if len(self.reports) > len(UPLOADS):
                    del self.reports[oldest := next(iter(self.reports))]
                    api.ok("DELETE", f"/sinks/{oldest}", 204)

    def check(self, api):
        for sink, report in self.reports.items():
            verdict = api.get(f"/sinks/{sink}")["verdict"]
            again = api.get(f"/sinks/{sink}/findings")
            assert report is None or (verdict, again) == (report["verdict"], report)


def files_of(patterns):
    return [path for pattern in patterns for path in sorted(EXAMPLES.glob(pattern))]


def test_a_kill_at_any_moment_loses_nothing_and_leaves_nothing_half_written(tmp_path):
    clients, rng = [*(Client() for _ in range(4)), Uploader(), Uploader()], random.Random(0)
    file_counts = {f[0].name: len(f) for f in map(files_of, UPLOADS)}
    for _ in range(KILLS + 1):
        with running_server(tmp_path) as server, connect(server) as api:
            for client in clients:
                client.check(api)
            found = stored(tmp_path)
            assert found["staged"] == []
            sinks = api.get("/sinks", limit=10_000)["items"]
            assert Counter(row[0] for row in found["sources"]) == {
                sink["id"]: file_counts.get(sink["file_name"], 1) for sink in sinks
            }
            assert {row[-1] for row in found["sources"]} <= {path.name for path in found["files"]}
            assert all(
                sha256(path.read_bytes()).hexdigest() == path.name for path in found["files"]
            )
            acknowledged = threading.Semaphore(0)
            with ThreadPoolExecutor(len(clients)) as threads:
                working = [threads.submit(client.work, api, acknowledged) for client in clients]
                is_busy = all(acknowledged.acquire(timeout=30) for _ in range(rng.randint(5, 25)))
                server.kill()
            assert [future.result() for future in working] == [None] * len(clients)
            assert is_busy
