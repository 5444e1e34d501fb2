"""A reference's arrays lead to the operator that differs, and from there to the run."""

import io

import numpy as np
from playwright.sync_api import expect

from tests.support.documents import constant, graph_json, node
from tests.support.pages import pane, press, start_run, upload_json


def test_a_reference_leads_to_the_task_that_differs(page):
    nodes = node("Neg", "x", "<a>"), node("Abs", "<a>", "b"), node("Neg", "b", "y")
    upload_json(page, graph_json({"x": constant([1, -2])}, "x", "y", *nodes))
    start_run(page)
    press(page, "Diff")
    page.get_by_role("link", name="Against a reference").click()
    arrays = io.BytesIO()
    np.savez(arrays, **{"<a>": [-1.0, 2], "b": [1.0, 7], "y": [-1.0, -7], "stray": 0})
    file = {"name": "golden.npz", "mimeType": "application/zip", "buffer": arrays.getvalue()}
    page.get_by_label("Arrays").set_input_files(file)
    expect(page.locator("#result")).to_contain_text("differs is 'b', from task 1")
    expect(page.locator("#result")).to_contain_text("'stray'")
    expect(pane(page, "Values")).to_contain_text("-5.00e+0")
    expect(page.locator("circle.differs")).to_have_count(2)
    page.get_by_label("Isolate operators").check()
    expect(page.locator("circle.differs")).to_have_count(1)
    press(page, "<a>")
    page.goto(page.get_by_role("link", name="Open the run at task 0").get_attribute("href"))
    expect(pane(page, "Task")).to_contain_text("task 0 on stream 0")
