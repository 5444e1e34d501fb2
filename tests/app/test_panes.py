import pytest

from tests.support.rest import ENDLESS, passes_at, problem_in


def start(api, example=None, **fields):
    sink = api.example(example) if example else api.upload(ENDLESS)
    return f"/runs/{api.start(sink, data=fields)['id']}"


@pytest.mark.parametrize("route", ["timeline", "memory", "op-times"])
def test_a_picture_of_the_whole_run_leaves_its_position_and_bytes(api, route):
    run = start(api)
    api.ok("POST", f"{run}/seek", json={"step": 7})
    extent = api.send("GET", f"{run}/{route}", params={"steps": 3000}).json()["extent"]
    assert (extent["steps"], extent["status"]) == (3000, "paused")
    assert api.send("GET", run).json()["step"] == 7
    portrait = api.send("GET", f"{run}/portrait", params={"name": "passes"}).json()
    assert portrait["heat_map"]["cells"] == [[passes_at(7)]]


def test_a_timeline_gives_a_page_of_streams(api):
    run = start(api, "reuse_across_streams")
    (track,) = api.send("GET", f"{run}/timeline?offset=1&limit=1").json()["tracks"]
    assert [part["task"] for part in track["slices"]] == [2, 3, 4]


@pytest.mark.parametrize(
    ("question", "place"),
    [
        ("timeline?start_us=2&end_us=1", "end_us"),
        ("timeline?end_us=nan", "end_us"),
        ("timeline?columns=0", "columns"),
        ("memory?start=2&end=1", "end"),
        ("memory?region=pool", "region"),
        ("portrait?name=nothing", "nothing"),
    ],
)
def test_a_bad_question_names_its_place(api, question, place):
    response = api.send("GET", f"{start(api, 'label_loop')}/{question}")
    assert place in problem_in(response, 422)["place"]


def test_an_eager_run_has_portraits_but_no_timeline(api):
    run = start(api, "first_nan", mode="eager")
    api.ok("POST", f"{run}/continue")
    assert api.send("GET", f"{run}/portrait?name=y").json()["first_not_finite"] == 0
    assert "mode=sink" in problem_in(api.send("GET", f"{run}/timeline"), 422)["cure"]
