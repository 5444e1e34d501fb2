import json

import pytest

from tests.support.rest import ASYNC, DATA, connect, problem_in, sample, stored
from tests.support.server import running_server

EXPECTED_RACES = [[0, 2], [0, 3], [1, 2]]


def report_of(api, sink):
    return api.get(f"/sinks/{sink['id']}/findings")


def witness(api, sink, index, order=0):
    path = f"/sinks/{sink['id']}/findings/{index}/runs"
    return api.ok("POST", path, 201, data={"order": order}).json()


def edited(api, sink, **body):
    return api.ok("POST", f"/sinks/{sink['id']}/edits", 201, json=body).json()


def counterpart(api, run, **body):
    return api.ok("POST", f"/runs/{run['id']}/counterparts", 201, json=body).json()


def diff(api, first, second, **body):
    body["against"] = second["id"]
    return api.ok("POST", f"/runs/{first['id']}/diff", json=body).json()


def test_a_report_can_be_a_job_and_its_verdict_is_remembered(api):
    sink = api.upload(sample("reuse_across_streams"))
    assert sink["verdict"] is None
    job = api.ok("GET", f"/sinks/{sink['id']}/findings", 202, headers=ASYNC).json()
    report = api.get(f"/jobs/{job['id']}", wait=60)["result"]
    assert report == report_of(api, sink)
    assert [finding["tasks"] for finding in report["findings"]] == EXPECTED_RACES
    assert api.get(f"/sinks/{sink['id']}/findings/2") == report["findings"][2]
    assert api.get("/sinks")["items"][0]["verdict"] == "faulty"


def test_a_witness_keeps_its_order_across_a_restart(tmp_path):
    with running_server(tmp_path) as server, connect(server) as api:
        sink = api.upload(sample("reuse_across_streams"))
        race = report_of(api, sink)["findings"][2]
        runs = [witness(api, sink, 2, order) for order in (0, 1)]
    with running_server(tmp_path) as server, connect(server) as api:
        for run, order in zip(runs, race["effect"]["orders"], strict=True):
            assert api.state(run) == run
            assert (run["next_task"], run["witness"]["tasks"]) == (order["first"], race["tasks"])
            api.move(run, "continue")
            assert api.tensor(run, "y").tolist() == order["outputs"][0]["head"]
        assert not diff(api, *runs)["same"]


def test_a_fix_is_a_new_sink_that_outlives_its_parent(api):
    sink = api.upload(sample("missing_event"))
    fix = report_of(api, sink)["findings"][0]["fix"]
    fixed = api.ok("POST", f"/sinks/{sink['id']}/findings/0/fix", 201).json()
    assert fixed["origin"] == {"parent_id": sink["id"], "change": fix["summary"]}
    assert edited(api, sink, edits=fix["edits"])["tasks"] == fixed["tasks"] == sink["tasks"] + 2
    api.ok("DELETE", f"/sinks/{sink['id']}", 204)
    assert report_of(api, fixed)["verdict"] == "proved"
    problem_in(api.send("POST", f"/sinks/{fixed['id']}/runs", data={"mode": "eager"}), 422)


def test_a_dropped_record_hangs_and_the_run_says_what_the_report_does(api):
    sink = api.example("parallel_branches")
    record = api.get(f"/sinks/{sink['id']}/tasks", q="StreamSend")["items"][0]["index"]
    broken = edited(api, sink, edits=[{"action": "drop", "task": record}])
    found = next(f for f in report_of(api, broken)["findings"] if f["kind"] == "deadlock")
    run = api.start(broken)
    assert api.get(f"/runs/{run['id']}/hang") == {"finding": None}
    api.move(run, "continue")
    hang = api.get(f"/runs/{run['id']}/hang")["finding"]
    assert (hang["cause"], hang["message"]) == ("missing_record", found["message"])


def test_edited_text_keeps_the_large_constants_and_a_diff_finds_the_edit(api):
    sink = api.example("branches_cnn")
    text = api.ok("GET", f"/sinks/{sink['id']}/text").text
    document = json.loads(text)
    assert document["constants"]
    run = api.start(sink)
    assert diff(api, run, counterpart(api, run, sink_id=edited(api, sink, text=text)["id"]))["same"]

    index = next(i for i, task in enumerate(document["tasks"]) if task.get("op") == "Relu")
    document["tasks"][index]["op"] = "Abs"
    other = edited(api, sink, text=json.dumps(document))
    difference = diff(api, run, counterpart(api, run, sink_id=other["id"]))["difference"]
    assert (difference["first"]["task"], difference["first"]["value"]) == (index, 0)
    assert api.state(run)["step"] == 0


@pytest.mark.parametrize("other", [{"seed": 3}, {"mode": "eager"}])
def test_a_counterpart_has_the_runs_own_inputs(api, other):
    folder = DATA / "onnx" / "while_if"
    sink = api.example("while_if")
    run = api.start(sink, files={"inputs": (folder / "inputs_1.npz").read_bytes()})
    assert diff(api, run, counterpart(api, run, **other))["same"]
    assert not diff(api, run, api.start(sink))["same"]


def test_a_profile_sets_the_budgets(api):
    assert api.get("/profiles")["items"][0]["name"] == "training"
    for profile, kinds in ("inference", []), ('{"streams": 1}', ["budget"]):
        sink = api.upload(sample("diamond"), profile=profile)
        assert [finding["kind"] for finding in report_of(api, sink)["findings"]] == kinds
    bad = api.send("POST", "/sinks", files={"file": sample("diamond")}, data={"profile": "trainin"})
    assert "training" in problem_in(bad, 422)["cure"]


def test_a_slower_profile_slows_both_modes(api):
    model = (DATA / "onnx" / "branches_cnn" / "model.onnx").read_bytes()
    fast, slow = (
        api.ok("POST", f"/sinks/{api.upload(model, profile=name)['id']}/comparison").json()
        for name in ("training", '{"launch_us": 100}')
    )
    assert all(slow[mode]["time_us"] > fast[mode]["time_us"] for mode in ("sink", "eager"))


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("findings/9/runs", None, 404, "Finding '9'"),
        ("findings/0/fix", None, 422, "no safe fix"),
        ("edits", {}, 422, "either"),
        ("edits", {"edits": [{"action": "drop", "task": 99}]}, 422, "no task 99"),
        ("edits", {"edits": [{"action": "move", "task": 0}]}, 422, "'stream'"),
        ("edits", {"edits": [{"action": "clean", "task": 0, "tensors": ["no"]}]}, 422, "'no'"),
        ("edits", {"text": '{\n"format":,'}, 422, "line 2"),
        ("edits", {"text": "[]"}, 422, "object"),
        ("edits", {"text": '{"format": "tasksink.graph", "version": 1}'}, 422, "format"),
    ],
)
def test_a_bad_change_is_explained_and_stores_nothing(api, rest_server, route, body, status, words):
    sink = api.upload(sample("wait_cycle"))
    before = stored(rest_server.data_dir)
    response = api.send("POST", f"/sinks/{sink['id']}/{route}", json=body)
    assert words in problem_in(response, status)["detail"]
    assert stored(rest_server.data_dir) == before
