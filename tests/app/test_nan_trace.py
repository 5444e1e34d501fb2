from tests.support.documents import DATA
from tests.support.rest import connect, problem_in
from tests.support.server import running_server


def test_an_eager_runs_watchpoint_and_trace_outlive_the_server(tmp_path):
    model = (DATA / "faults" / "dashboard" / "nan_mask.json").read_bytes()
    with running_server(tmp_path) as server, connect(server) as api:
        run = api.start(api.upload(model), data={"mode": "eager"})
        path = f"/runs/{run['id']}"
        api.ok("PUT", f"{path}/breakpoints", json={"items": [{"kind": "non_finite"}]})
        assert api.move(run, "continue")["step"] == 2
    with running_server(tmp_path) as server, connect(server) as api:
        assert api.state(run)["hits"] == [0]
        stopped = api.move(run, "continue")
        trace = api.get(f"{path}/nan-trace", name="sq")
        assert [link["op"] for link in trace["chain"]] == ["Tanh", "Sqrt"]
        assert api.state(run) == stopped
        assert (
            "no such tensor"
            in problem_in(api.send("GET", f"{path}/nan-trace?name=s"), 422)["detail"]
        )
