import signal
import socket
from concurrent.futures import ThreadPoolExecutor

from tests.support.rest import ASYNC, ENDLESS, connect, passes_at, problem_in, sample
from tests.support.server import running_server


def test_a_job_ends_with_the_body_that_the_call_would_have_given(api):
    response = api.ok("POST", "/sinks", 202, files={"file": sample("diamond")}, headers=ASYNC)
    job = api.http.get(response.headers["location"], params={"wait": 30}).json()
    assert (job["status"], job["problem"]) == ("succeeded", None)
    assert job["result"] == api.get(f"/sinks/{job['result']['id']}")


def test_a_long_move_holds_nothing_up_and_keeps_its_position_when_cancelled(api):
    sink = api.upload(ENDLESS)
    other, run = api.start(sink), api.start(sink)
    job = api.keep_running(run)

    meanwhile = api.state(run)
    assert meanwhile["status"] == "running"
    assert api.get(f"/sinks/{sink['id']}/runs")["items"][0]["status"] == "running"
    assert api.move(other, "step", count=5)["step"] == 5
    assert api.tensor(run, "passes") == 0
    assert api.get(f"/sinks/{sink['id']}/tasks")["total"] == 3

    job = api.ok("DELETE", f"/jobs/{job['id']}").json()
    reached = job["result"]
    assert (job["status"], reached["status"]) == ("cancelled", "paused")
    assert reached["step"] >= meanwhile["step"] > 0
    assert api.state(run) == reached
    assert api.tensor(run, "passes") == passes_at(reached["step"])


def test_another_client_can_cancel_a_move_that_is_being_waited_for(api):
    run = api.start(api.upload(ENDLESS))
    with ThreadPoolExecutor(1) as other:
        path, body = f"/runs/{run['id']}/continue", {"max_steps": 10**12}
        waiting = other.submit(api.send, "POST", path, json=body)
        while not (job_id := api.state(run)["job_id"]):
            assert not waiting.done()
        assert api.ok("DELETE", f"/jobs/{job_id}").json()["status"] == "cancelled"
    problem_in(waiting.result(), 409)
    assert (api.state(run)["status"], api.state(run)["job_id"]) == ("paused", None)


def test_a_look_ahead_is_listed_and_ends_when_its_client_leaves():
    with (
        running_server(max_steps=10**12, max_history_steps=10**12) as server,
        connect(server) as api,
    ):
        run = api.start(api.upload(ENDLESS))
        with socket.create_connection(("127.0.0.1", api.http.base_url.port)) as client:
            path = f"/api/v1/runs/{run['id']}/length"
            client.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            while not (jobs := api.get("/jobs")["items"]):
                pass
            assert run["id"] in api.get(f"/jobs/{jobs[0]['id']}")["about"]
        response = api.send("GET", f"/jobs/{jobs[0]['id']}?wait=20")
        assert response.status_code == 404 or response.json()["status"] == "cancelled"

        # Ctrl+C answers a request that waits, and keeps the position that its move has reached.
        with ThreadPoolExecutor(1) as other:
            waiting = other.submit(api.send, "POST", f"/runs/{run['id']}/continue")
            while not api.state(run)["job_id"]:
                assert not waiting.done()
            server.process.send_signal(signal.SIGINT)
        problem_in(waiting.result(), 409)


def test_a_run_is_never_seen_paused_in_the_middle_of_a_move(api):
    run, stride = api.start(api.upload(ENDLESS)), 60_000
    with ThreadPoolExecutor(1) as mover:
        moves = [mover.submit(api.move, run, "step", count=stride) for _ in range(15)]
        seen = [api.state(run)]
        while not moves[-1].done():
            seen.append(api.state(run))
    assert {state["step"] % stride for state in seen if state["status"] == "paused"} <= {0}
    assert moves[-1].result()["step"] == 15 * stride


def test_moves_take_turns_and_a_waiting_one_can_be_cancelled(api):
    run = api.start(api.upload(ENDLESS))
    first = api.keep_running(run)
    second, third = (
        api.ok("POST", f"/runs/{run['id']}/step", 202, json={"count": n}, headers=ASYNC).json()
        for n in (100, 1)
    )
    assert api.ok("DELETE", f"/jobs/{second['id']}").json()["result"] is None
    assert api.get(f"/jobs/{third['id']}")["progress"]["phase"] == "waiting"
    reached = api.ok("DELETE", f"/jobs/{first['id']}").json()["result"]["step"]
    assert api.get(f"/jobs/{third['id']}", wait=30)["result"]["step"] == reached + 1


def test_twenty_clients_stepping_one_run_each_get_a_step_of_their_own(api):
    run = api.start(api.upload(ENDLESS))

    def step_and_look(_):
        return api.move(run, "step"), api.state(run)

    with ThreadPoolExecutor(20) as clients:
        moved, seen = zip(*clients.map(step_and_look, range(100)), strict=True)
    assert sorted(state["step"] for state in moved) == list(range(1, 101))
    for state in moved + seen:
        assert state["labels"][0]["hits"] == (state["step"] + 2) // 3
    assert api.tensor(run, "passes") == passes_at(100)


def test_deleting_a_sink_ends_its_work(api):
    sink = api.upload(ENDLESS)
    run = api.start(sink)
    job = api.keep_running(run)
    api.ok("DELETE", f"/sinks/{sink['id']}", 204)
    assert api.get(f"/jobs/{job['id']}", wait=30)["problem"]["status"] == 404
    problem_in(api.send("GET", f"/runs/{run['id']}"), 404)
