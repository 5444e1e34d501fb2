import io
import json

import numpy as np

from tests.support.documents import constant, sink_json, task, tensor
from tests.support.rest import DATA, problem_in, sample

DASHBOARD = DATA / "faults" / "dashboard"


def finished(api, content):
    return api.move(api.start(api.upload(content)), "continue")


def test_reused_bytes_are_labelled_and_the_value_can_be_had(api):
    run = api.start(api.upload(sample("clobbered")))
    path, real = f"/runs/{run['id']}", {"name": "a", "last_written": True}
    assert api.get(f"{path}/values", name="a")["content"] == "unwritten"
    problem = problem_in(api.send("GET", f"{path}/values", params=real), 422)
    assert problem["problem"] == "nothing has written it yet"
    api.move(run, "step")
    value = api.tensor(run, "a").tolist()
    run = api.move(run, "continue")

    stale = api.ok("GET", f"{path}/tensor.npy", params={"name": "a"})
    assert stale.headers["Tasksink-Content"] == "overwritten"
    assert np.load(io.BytesIO(stale.content)).tolist() != value
    assert api.get(f"{path}/values", name="a")["content"] == "overwritten"

    file = api.ok("GET", f"{path}/tensor.npy", params=real)
    assert file.headers["Tasksink-Content"] == "valid"
    assert np.load(io.BytesIO(file.content)).tolist() == value
    assert api.get(f"{path}/values", **real) == {"total": len(value), "items": value}
    (state,) = api.get(f"{path}/tensors", **real)["items"]
    assert (state["head"], state["last_write"]["step"]) == (value, 1)
    assert api.state(run) == run


def test_a_partly_written_tensor_says_how_much_is_junk(api):
    tensors = {"x": constant([1, 2]), "y": tensor([4]), "half": tensor([2], alias_of="y")}
    sink = sink_json(tensors, task("memcpy", src="x", dst="half"))
    run = finished(api, json.dumps(sink).encode())
    page = api.ok("GET", f"/runs/{run['id']}/values", params={"name": "y"})
    assert page.json() == {"total": 4, "items": [1, 2, "nan", "nan"], "unwritten_bytes": 8}
    assert page.headers["Tasksink-Unwritten-Bytes"] == "8"


def test_large_integers_keep_their_digits_in_statistics_and_pictures(api):
    run = finished(api, (DASHBOARD / "big_int.json").read_bytes())
    portrait = api.get(f"/runs/{run['id']}/portrait", name="y")
    assert portrait["state"]["max"] == 2**53 + 3
    assert portrait["heat_map"]["cells"] == [[2**53 + 3, 12347, 7]]
    assert (portrait["histogram"][0], portrait["histogram"][-1]) == (2, 1)


def test_a_diff_names_the_outputs_that_it_left_out(api):
    one, other = (finished(api, (DASHBOARD / f"two_out{b}.json").read_bytes()) for b in ("", "_b"))
    found = api.move(one, "diff", against=other["id"])
    assert (found["same"], found["unpaired_outputs"]) == (False, [["z"], ["z2"]])
