import json

import numpy as np
from playwright.sync_api import expect

from runtime import Run
from runtime.dumps.run_dumps import RUN_DUMPS
from tests.support.documents import (
    DATA,
    constant,
    graph_json,
    kernel,
    node,
    sample_sink,
    sink_json,
    tensor,
)
from tests.support.pages import download, open_tab, pane, press, start_run, upload_json

DASHBOARD = DATA / "faults" / "dashboard"


def finish(page, document):
    upload_json(page, document)
    start_run(page)
    press(page, "Continue")
    expect(pane(page, "Outputs")).to_contain_text("final")


def show(page, name):
    panel = open_tab(page, "Tensor")
    panel.get_by_label("Tensor name").fill(name)
    page.keyboard.press("Enter")
    return panel


def stored_run(page, content, inputs=None, **fields):
    def file(name, data):
        return {"name": name, "mimeType": "application/octet-stream", "buffer": data}

    sink = page.request.post("/api/v1/sinks", multipart={"file": file("model", content)}).json()
    form = {"seed": "0"} | fields | ({"inputs": file("inputs", inputs)} if inputs else {})
    return page.request.post(f"/api/v1/sinks/{sink['id']}/runs", multipart=form).json()["id"]


def test_a_reused_tensor_is_shown_as_last_written(page):
    tensors = {"x": constant([1, -2]), "a": tensor([2], offset=0), "b": tensor([2], offset=0)}
    finish(page, sink_json(tensors, kernel("Neg", "x", "a"), kernel("Abs", "x", "b"), outputs="b"))
    panel = show(page, "a")
    panel.get_by_role("button", name="Show it as last written").click()
    expect(panel.get_by_role("cell")).to_have_text(["-1", "2"])
    expect(panel).to_contain_text("Neg, task 0 at step 1")
    file = download(page, panel.get_by_role("link", name="Download .npy"))
    assert np.load(file.path()).tolist() == [-1, 2]
    expect(page.get_by_label("Step number")).to_have_value("2")
    panel.get_by_label("As last written").uncheck()
    expect(panel).to_contain_text("Its bytes are reused")


def test_an_eager_runs_freed_tensor_is_shown_as_last_written(page):
    nodes = node("Neg", "x", "a"), node("Abs", "a", "y")
    graph = json.dumps(graph_json({"x": constant([1, -2])}, "x", "y", *nodes)).encode()
    page.goto(f"/runs/{stored_run(page, graph, mode='eager')}")
    press(page, "Continue")
    expect(pane(page, "Outputs")).to_contain_text("final")
    panel = show(page, "a")
    panel.get_by_role("button", name="Show it as last written").click()
    expect(panel.get_by_role("cell")).to_have_text(["-1", "2"])


def test_large_integers_show_digit_for_digit(page):
    finish(page, json.loads((DASHBOARD / "big_int.json").read_text()))
    outputs = pane(page, "Outputs")
    expect(outputs).to_contain_text("9007199254740995, 12347, 7")
    expect(outputs).to_contain_text("max 9007199254740995")
    expect(outputs).to_contain_text("12345.6, 0.99999, 100001.5")
    panel = show(page, "x")
    expect(panel.get_by_role("cell")).to_have_text(["9007199254740993", "12345", "5"])
    for part in ".statistics", ".histogram .scale", ".heat .scale":
        expect(panel.locator(part)).to_contain_text("9007199254740993")

    page.goto("/")
    finish(page, json.loads((DASHBOARD / "kinds.json").read_text()))
    expect(show(page, "end").get_by_role("cell")).to_have_text(["9223372036854775807"])


def test_uint64_attributes_and_long_floats_can_be_read_in_full(page):
    large = [2**64 - 1 - n for n in range(8)]
    tensors = {
        "u": tensor([8], "uint64", value=large),
        "f": constant([0.9999999, 1 / 3], "float64"),
        "n": tensor([], "int64"),
    }
    task = kernel("Constant", "", "n", attrs={"value_int": 1 - 2**63})
    finish(page, sink_json(tensors, task, outputs="u f"))
    expect(pane(page, "Task")).to_contain_text("value_int-9223372036854775807")
    panel = show(page, "u")
    cells = panel.get_by_role("cell")
    expect(cells).to_have_text(list(map(str, large)))
    for part in ".value-rows", ".histogram":
        assert panel.locator(part).evaluate("box => box.scrollWidth <= box.clientWidth")
    show(page, "f")
    expect(cells).to_have_text(["1.000", "0.3333"])
    panel.get_by_label("All digits").check()
    expect(cells).to_have_text(["0.9999999", str(1 / 3)])


def test_the_diff_page_says_what_it_left_out(page):
    def result(first, second):
        page.goto(f"/diff?first={first}&second={second}")
        return page.locator("#result")

    one, other = ((DASHBOARD / f"two_out{b}.json").read_bytes() for b in ("", "_b"))
    first = stored_run(page, one)
    shown = result(first, stored_run(page, other))
    expect(shown).to_contain_text("Not everything could be compared")
    expect(shown).to_contain_text("'z' of the first run and 'z2' of the second run")
    shown = result(first, stored_run(page, one, b"[[5, 6, 7, 8]]"))
    expect(shown).to_contain_text("The runs have different inputs: 'x'.")

    run = Run(sample_sink("diamond"))
    run.resume()
    plain = stored_run(page, (DATA / "sinks" / "diamond.json").read_bytes())
    shown = result(plain, stored_run(page, RUN_DUMPS["tensors"].render(run)))
    expect(shown).to_contain_text("The arrays in the second run's zip were ignored")
    expect(shown).not_to_contain_text("The runs agree")
