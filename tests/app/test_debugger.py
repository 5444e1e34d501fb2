import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.documents import EXAMPLES
from tests.support.rest import ASYNC, ENDLESS, connect, problem_in, sample
from tests.support.server import running_server


def start(api, sink, **fields):
    return "/runs/" + api.start(sink, **fields)["id"]


def move(api, run, route, **body):
    return api.ok("POST", f"{run}/{route}", json=body).json()


def set_breakpoints(api, run, *items):
    return api.ok("PUT", f"{run}/breakpoints", json={"items": items}).json()


def edit_breakpoints(api, run, **edit):
    return api.ok("PATCH", f"{run}/breakpoints", json=edit).json()["breakpoints"]


def at_pass(number, **fields):
    return {"kind": "label", "target": 0, "on_pass": number} | fields


def test_breakpoint_edits_made_at_once_all_hold(api):
    run = start(api, api.upload(sample("label_loop")))
    set_breakpoints(api, run, *map(at_pass, range(1, 9)))
    edits = [{"remove": [at_pass(n)]} for n in range(1, 5)]
    edits += [{"add": [at_pass(n, enabled=False)]} for n in (5, 6)]
    edits += [{"add": [at_pass(n)]} for n in range(9, 15)]
    with ThreadPoolExecutor(len(edits)) as pool:
        list(pool.map(lambda edit: edit_breakpoints(api, run, **edit), edits))
    points = [(point["on_pass"], point["enabled"]) for point in api.get(run)["breakpoints"]]
    assert points[:2] == [(5, False), (6, False)]
    assert sorted(points[2:]) == [(n, True) for n in range(7, 15)]
    # One that is disabled is removed too, and one that is gone is no error.
    assert len(edit_breakpoints(api, run, remove=[at_pass(5), at_pass(1)])) == 9


def test_breakpoints_and_chosen_orders_outlast_a_kill(tmp_path):
    with running_server(tmp_path) as server, connect(server) as api:
        run = start(api, api.upload(sample("reuse_across_streams")))
        by_seed = api.get(run)
        other = next(s for s in by_seed["streams"] if s["task"] != by_seed["next_task"])
        assert move(api, run, "step-stream", stream=other["id"])["last_task"] == other["task"]
        state = set_breakpoints(api, run, {"kind": "task", "target": other["task"]})
        server.kill()
    with running_server(tmp_path) as server, connect(server) as api:
        assert api.get(run) == state
        back = move(api, run, "continue", backwards=True)
        assert (back["step"], back["next_task"], back["hits"]) == (0, other["task"], [0])
        assert move(api, run, "step") == state


def test_a_loop_is_walked_by_pass_in_both_directions(api):
    run = start(api, api.upload(sample("label_loop")))
    assert api.get(f"{run}/length") == {"steps": 16, "complete": True}
    set_breakpoints(api, run, {"kind": "label", "target": 0})
    assert [move(api, run, "continue")["step"] for _ in range(3)] == [5, 10, 16]
    assert move(api, run, "continue", backwards=True)["step"] == 10
    assert move(api, run, "continue", backwards=True, task=3)["step"] == 8
    passes = api.get(f"{run}/passes", label=0)["items"]
    assert [(p["number"], p["cause"]) for p in passes] == [(2, {"step": 5, "task": 4}), (1, None)]


def test_bad_requests_leave_the_run_as_it_was(api):
    run = start(api, api.upload(sample("label_loop")))
    state = set_breakpoints(api, run, {"kind": "above", "target": "y", "threshold": 4})
    for method, route, body in [
        ("PUT", "breakpoints", {"items": [{"kind": "label", "target": 7}]}),
        ("PUT", "breakpoints", {"items": [{"kind": "label", "target": 0, "on_pass": 0}]}),
        ("PATCH", "breakpoints", {"remove": state["breakpoints"], "add": [at_pass(1, target=7)]}),
        ("PATCH", "breakpoints", {"add": [at_pass(n + 1) for n in range(256)]}),
        ("POST", "step-stream", {"stream": 5}),
        ("POST", "continue", {"task": 99}),
        ("GET", "passes", None),
        ("GET", "passes?queue=none", None),
    ]:
        problem_in(api.send(method, f"{run}/{route}", json=body), 422)
    assert api.get(run) == state


def test_a_search_for_a_stop_that_never_comes_can_be_cancelled(api):
    run = start(api, api.upload(ENDLESS))
    assert not api.get(f"{run}/length")["complete"]
    set_breakpoints(api, run, {"kind": "below", "target": "passes", "threshold": 0})
    job = "/jobs/" + api.ok("POST", f"{run}/continue", 202, headers=ASYNC).json()["id"]
    while not api.get(job, wait=0.05)["progress"]["step"]:
        pass
    assert api.ok("DELETE", job).json()["status"] == "cancelled"
    assert api.get(run)["status"] == "paused"


def test_a_recompile_takes_the_stored_source_and_the_inputs_of_a_run(api):
    sink = api.upload((EXAMPLES / "parallel_branches.json").read_bytes())
    typed = json.loads((EXAMPLES / "parallel_branches.inputs.json").read_text())
    first = start(api, sink, files={"inputs": json.dumps(typed).encode()})
    fields = {"streams": 1, "inputs_of": first.removeprefix("/runs/")}
    serial = api.ok("POST", f"/sinks/{sink['id']}/recompile", 201, data=fields).json()
    assert (serial["streams"], sink["streams"] > 1) == (1, True)
    second, generated = start(api, serial), start(api, sink)
    outputs = []
    for run in first, second, generated:
        move(api, run, "continue")
        outputs.append([tensor["head"] for tensor in api.get(f"{run}/tensors")["items"]])
    assert outputs[0] == outputs[1] != outputs[2]


def test_a_step_brings_the_details_that_the_other_routes_give(api):
    sink = api.example("mask_select")
    run = api.start(sink)
    path, dynamic = f"/runs/{run['id']}", 0
    assert api.move(run, "step", count=0, details="last")["details"]["selected"] is None
    while run["status"] == "paused":
        run = api.move(run, "step", details="last")
        index, (selected, outputs) = run["last_task"], run["details"].values()
        assert run | {"details": None} == api.state(run)
        assert outputs == api.get(f"{path}/tensors")["items"]
        assert selected == api.get(f"{path}/tasks/{index}")
        task, tensors, latest_pass, kernel = selected.values()
        assert task == api.get(f"/sinks/{sink['id']}/tasks/{index}")
        assert [latest_pass] == api.get(f"{path}/passes", task=index)["items"]
        names = [operand["name"] for operand in task["inputs"] + task["outputs"]]
        for state in api.get(f"{path}/tensors", name=names)["items"] if names else ():
            assert state in tensors
        if kernel:
            dynamic += 1
            assert kernel == api.get(f"{path}/dynamic-kernels/{index}")
    assert dynamic > 0
    assert api.move(run, "step", details="next")["details"]["selected"] is None
    assert api.move(run, "step", count=-1, details=0)["details"]["selected"]["task"]["index"] == 0


def test_a_step_whose_details_are_refused_is_not_made(api):
    sink = api.example("collatz")
    for mode, details in ("sink", 10**6), ("sink", "first"), ("eager", "next"):
        run = api.start(sink, data={"mode": mode})
        problem_in(api.send("POST", f"/runs/{run['id']}/step", json={"details": details}), 422)
        assert api.state(run) == run
