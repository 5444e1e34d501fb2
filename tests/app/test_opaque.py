from tests.support import om_files
from tests.support.rest import connect, problem_in
from tests.support.server import running_server


def test_a_picked_branch_outlasts_a_kill_and_can_be_changed(tmp_path):
    with running_server(tmp_path) as server, connect(server) as api:
        run = api.start(api.upload(om_files.branches(0).build()))
        waiting = api.move(run, "continue")
        assert (waiting["step"], waiting["status"]) == (0, "paused")
        assert waiting["pending_branch"] == {"task": 0, "options": ["stream 2", "stream 1"]}
        assert any("no tensor has a value" in notice for notice in waiting["notices"])
        problem_in(api.send("POST", f"/runs/{run['id']}/branch", json={"branch": 2}), 422)
        api.move(run, "branch", branch=1)
        ended = api.move(run, "continue")
        assert [stream["status"] for stream in ended["streams"]].index("dormant") == 2
        server.kill()
    with running_server(tmp_path) as server, connect(server) as api:
        assert api.state(run) == ended
        api.move(run, "seek", step=0)
        api.move(run, "branch", branch=0)
        streams = api.move(run, "continue")["streams"]
        assert [stream["status"] for stream in streams].index("dormant") == 1


def test_looking_ahead_ends_at_an_open_branch(api):
    run = api.start(api.upload(om_files.branches(0).build()))
    points = {"items": [{"kind": "task", "target": 1}]}
    api.ok("PUT", f"/runs/{run['id']}/breakpoints", json=points)
    assert api.move(run, "continue")["pending_branch"]["task"] == 0
    assert api.move(run, "length") == {"steps": 0, "complete": True}
