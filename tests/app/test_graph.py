from xml.etree.ElementTree import fromstring

import pytest

from tests.support.rest import problem_in


def test_a_run_marks_the_boxes_of_its_sinks_picture(api):
    sink = api.example("wait_cycle")
    run = f"/runs/{api.start(sink)['id']}"
    state = api.ok("POST", f"{run}/continue", json={}).json()
    boxes = api.send("GET", f"/sinks/{sink['id']}/graph").json()["boxes"]
    statuses = {
        item["id"]: item["status"] for item in api.send("GET", f"{run}/graph").json()["items"]
    }
    blocked = [box["task"] for box in boxes if statuses[box["id"]] == "blocked"]
    assert sorted(blocked) == sorted(stream["task"] for stream in state["streams"])


def test_a_findings_picture_is_a_file_under_its_message(api):
    finding = f"/sinks/{api.example('wait_cycle')['id']}/findings/0"
    response = api.send("GET", f"{finding}/graph/svg?theme=dark")
    assert "finding_0.svg" in response.headers["content-disposition"]
    assert api.send("GET", finding).json()["message"] in fromstring(response.content).itertext()


@pytest.mark.parametrize(
    ("query", "place"), [("hidden=evnt", "hidden"), ("unfolded=99", "99"), ("reveal=99", "99")]
)
def test_a_bad_view_is_refused(api, query, place):
    response = api.send("GET", f"/sinks/{api.example('wait_cycle')['id']}/graph?{query}")
    assert place in problem_in(response, 422)["place"]
