import io
import json
import re

import numpy as np
import pytest

from app.resources import EXAMPLES
from tests.support.rest import problem_in

VECTOR = {"dtype": "float32", "shape": [2]}
SINK = {
    "format": "tasksink.sink",
    "version": 1,
    "inputs": ["a", "b"],
    "outputs": ["y"],
    "queues": {"q": {"size": 1, "dtype": "int8", "shapes": [[]]}},
    "tensors": {
        "a": VECTOR,
        "b": VECTOR,
        'tasks[1].é"': {"dtype": "float64", "shape": [], "value": float("nan")},
        "view": VECTOR | {"alias_of": "b"},
        "y": VECTOR,
    },
    "tasks": [
        {"type": "label_set", "stream": 0, "label": 1},
        {"type": "kernel", "stream": 0, "op": "Add", "inputs": ["a", "view"], "outputs": ["y"]},
    ],
}
# What is typed in place of what, and the text at the position that is reported.
MISTAKES = [
    ('"float64"', '"flaot64"', '"flaot64"'),
    ('"int8"', '"int9"', '"int9"'),
    ('"value"', '"valeu"', '"valeu"'),
    ('"queues"', '"qeueus"', '"qeueus"'),
    ("NaN", "[1, 2]", '"value"'),
    ('"alias_of": "b"', '"alias_of": "c"', '"c"'),
    ('"label": 1', '"label": -1', '"label"'),
    ('"label_set"', '"label_sett"', '"label_sett"'),
    ('"Add"', '"Addd"', '"Addd"'),
    ('"version": 1', '"version": 1, "constants": "none.npz"', '"none.npz"'),
    ('"y": {', '"z": {', '"y"'),
    ('"op": "Add"', '"op": "Add", "attrs": {"k": {"dtype": "x", "shape": []}}', '"x"'),
]


def upload(api):
    inputs = json.dumps([[1, 2], [30, 40]])
    files = {"file": ("s.json", json.dumps(SINK)), "inputs": ("i.json", inputs)}
    return api.ok("POST", "/sinks", 201, files=files).json()


def edit(api, sink, text):
    return api.send("POST", f"/sinks/{sink['id']}/edits", json={"text": text})


@pytest.mark.parametrize("indent", [None, 4, "\t"])
def test_a_mistake_has_a_line_and_column_however_the_text_is_spaced(api, indent):
    sink = upload(api)
    for right, wrong, found in MISTAKES:
        text = json.dumps(SINK, indent=indent, separators=(" ,", ": ")).replace(right, wrong)
        place = problem_in(edit(api, sink, text), 422)["place"]
        line, column = map(int, re.search(r"line (\d+), column (\d+)$", place).groups())
        assert text.split("\n")[line - 1][column - 1 :].startswith(found), (wrong, place)


def test_a_renamed_input_keeps_its_values_and_a_reshaped_one_says_that_it_does_not(api):
    sink, text = upload(api), json.dumps(SINK)
    renamed = edit(api, sink, text.replace('"a"', '"left"')).json()
    assert renamed["origin"]["change"] == "Edit the JSON."
    run = api.move(api.start(renamed), "seek", step=2)
    outputs = np.load(io.BytesIO(api.ok("GET", f"/runs/{run['id']}/outputs.npz").content))
    assert outputs["y"].tolist() == [31, 42]
    reshaped = edit(api, renamed, text.replace("[2]", "[3]")).json()
    assert "'left', 'b' no longer fit" in reshaped["origin"]["change"]
    assert api.start(reshaped)["status"] == "paused"


def test_a_job_is_listed_by_a_model_s_file(api):
    ranks = sorted((EXAMPLES / "jobs" / "skipped_step").iterdir())
    files = [("file", (f"job/{path.name}", path.read_bytes())) for path in ranks]
    arrays = ("file", ("job/a.npz", (EXAMPLES / "while_if.inputs.npz").read_bytes()))
    sink = api.ok("POST", "/sinks", 201, files=[arrays, *files]).json()
    assert sink["file_name"] == "job/rank_0.json"
