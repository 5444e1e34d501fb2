"""A run's state lists its capabilities, and a route answers exactly when the run has its own."""

import pytest

from tests.support.rest import problem_in

CALLS = {
    "history": [("GET", route, None) for route in ("extent", "timeline", "op-times", "memory")]
    + [("GET", "passes?task=0", None)],
    "dumps": [("GET", "dumps/trace", None)],
    "launches": [("GET", "launches", None)],
    "choices": [("POST", "step-stream", {"stream": 0})],
    "breakpoints": [
        ("PUT", "breakpoints", {"items": []}),
        ("PATCH", "breakpoints", {}),
        ("POST", "continue", {"task": 1}),
    ],
}


@pytest.mark.parametrize(("mode", "other"), [("sink", "eager"), ("eager", "sink")])
def test_routes_follow_the_capabilities_in_the_state(api, mode, other):
    sink = api.example("eager_views")
    run = api.start(sink, data={"mode": mode})
    assert ("launches" in run["capabilities"]) == (mode == "eager")
    assert api.get(f"/sinks/{sink['id']}/runs")["items"][0]["capabilities"] == run["capabilities"]
    for capability, calls in CALLS.items():
        for method, route, body in calls:
            response = api.send(method, f"/runs/{run['id']}/{route}", json=body)
            if capability in run["capabilities"]:
                assert response.status_code == 200, route
            else:
                assert f"mode={other}" in problem_in(response, 422)["cure"], route


@pytest.mark.parametrize("mode", ["sink", "eager"])
def test_any_run_continues_both_ways_and_gives_its_length(api, mode):
    run = api.start(api.example("eager_views"), data={"mode": mode})
    assert api.move(run, "continue", max_steps=2)["step"] == 2
    assert api.move(run, "continue", backwards=True, max_steps=1)["step"] == 1
    end = api.move(run, "continue")["step"]
    assert api.get(f"/runs/{run['id']}/length") == {"steps": end, "complete": True}
    assert api.get(f"/runs/{run['id']}/hang") == {"finding": None}
    assert api.move(run, "continue", backwards=True)["step"] == 0
