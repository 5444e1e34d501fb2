"""Jobs of several ranks, over REST."""

import json

from tests.support.documents import EXAMPLES, constant, sink_json
from tests.support.random_jobs import collective
from tests.support.rest import connect, problem_in
from tests.support.server import running_server


def summing(value):
    call = collective("all_reduce", "x", "x")
    return json.dumps(sink_json({"x": constant([value])}, call, outputs="x")).encode()


def upload(api, files):
    return api.ok("POST", "/sinks", 201, files=[("file", file) for file in files]).json()


def test_a_file_for_each_of_1024_ranks(api):
    sink = upload(api, [(f"job/rank_{rank}/model.json", summing(rank)) for rank in range(1024)])
    assert (sink["name"], sink["ranks"]) == ("job", 1024)
    run = api.move(api.start(sink), "continue")
    assert api.tensor(run, "rank_1023/x").tolist() == [sum(range(1024))]
    api.ok("DELETE", f"/sinks/{sink['id']}", 204)


def test_copies_are_an_option_that_a_recompile_can_change(api):
    sink = api.upload(summing(1), ranks=2)
    larger = api.ok("POST", f"/sinks/{sink['id']}/recompile", 201, data={"ranks": 5}).json()
    assert (larger["ranks"], larger["notices"]) == (5, [])
    assert api.tensor(api.move(api.start(larger), "continue"), "rank_4/x").tolist() == [5]


def test_a_job_s_fix_is_a_job(api):
    sink = api.example("shared_communicator")
    assert api.get(f"/sinks/{sink['id']}/findings")["culprit_ranks"] == [1]
    fixed = api.ok("POST", f"/sinks/{sink['id']}/findings/0/fix", 201).json()
    text = api.ok("GET", f"/sinks/{fixed['id']}/text").text
    edited = api.ok("POST", f"/sinks/{fixed['id']}/edits", 201, json={"text": text}).json()
    assert (edited["ranks"], api.get(f"/sinks/{edited['id']}/findings")["verdict"]) == (2, "proved")


def test_a_job_has_no_eager_mode(api):
    sink = api.example("tensor_parallel")
    response = api.send("POST", f"/sinks/{sink['id']}/runs", data={"mode": "eager"})
    assert "this is a job" in problem_in(response, 422)["problem"]


def test_a_stored_job_replays_and_recompiles_after_a_restart(tmp_path):
    paths = (EXAMPLES / "jobs" / "skipped_step").iterdir()
    with running_server(tmp_path) as server, connect(server) as api:
        sink = upload(api, [(f"{path.stem}/model.json", path.read_bytes()) for path in paths])
        run = api.move(api.start(sink, data={"seed": 3}), "seek", step=100)
    with running_server(tmp_path) as server, connect(server) as api:
        assert api.state(run) == run
        other = api.ok("POST", f"/sinks/{sink['id']}/recompile", 201, data={"streams": 1}).json()
        [world] = api.move(api.start(other), "continue")["communicators"]
        [call] = world["pending"]
        assert (world["completed"], call["posted"], call["awaited"]) == (3, [0, 1, 3], [2])
