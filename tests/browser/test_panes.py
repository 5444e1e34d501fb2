import re

import numpy as np
from playwright.sync_api import expect

from tests.support.pages import expect_step, open_tab, pane, point_at, press, run_example


def run_fault(page, title):
    page.get_by_text("Faults from the field").click()
    run_example(page, title)


def test_a_nan_is_traced_to_its_source(page):
    run_fault(page, "A NaN from nowhere")
    panel = open_tab(page, "Tensor")
    expect(panel).to_contain_text("Not written yet")
    expect(panel.get_by_role("table")).to_be_hidden()
    press(page, "Continue")
    expect(panel).to_contain_text("2 NaN")

    press(page, "Who wrote this?")
    expect(pane(page, "Task").locator(".task-heading")).to_contain_text("MatMul")
    panel.get_by_role("button", name="Trace the NaN").click()
    chain = pane(page, "Trace").get_by_role("listitem")
    expect(chain.locator("strong")).to_have_text(["MatMul", "Tanh", "Sqrt"])
    chain.last.get_by_role("button").click()
    expect(panel).to_contain_text("Sqrt, task")

    panel.get_by_label("Tensor name").fill("centred")
    page.keyboard.press("Enter")
    expect(panel.get_by_role("cell")).to_have_text(["-2", "-1", "0", "3"])
    with page.expect_download() as started:
        panel.get_by_role("link", name="Download .npy").click()
    assert np.load(started.value.path()).tolist() == [-2, -1, 0, 3]

    task = pane(page, "Task")
    task.get_by_role("group", name="Producers").get_by_role("button", name="Sub").click()
    expect(task.locator(".task-heading")).to_contain_text("Sub")
    expect(task.get_by_role("group", name="Consumers")).to_contain_text("Sqrt")

    panel.get_by_label("Tensor name").fill("centered")
    page.keyboard.press("Enter")
    expect(panel).to_contain_text("Did you mean 'centred'?")


def test_the_timeline_shows_what_lies_ahead_zooms_and_goes_there(page):
    run_example(page, "A loop of labels")
    panel = open_tab(page, "Timeline")
    expect(panel).to_contain_text("16 steps")
    expect(panel.get_by_role("row", name="Add").get_by_role("cell").nth(1)).to_have_text("6")
    expect_step(page, 0)
    expect(point_at(page, panel, r"Less.*Step9")).to_contain_text("simulated")
    box = panel.locator(".plot-halo").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect_step(page, 9)
    expect(pane(page, "Task").locator(".task-heading")).to_contain_text("Less")

    def window_after(key):
        with page.expect_response(re.compile("/timeline")) as answer:
            page.keyboard.press(key)
        return [part["step"] for part in answer.value.json()["tracks"][0]["slices"]]

    zoomed = window_after("w")
    assert 9 in zoomed
    assert len(zoomed) < 16
    assert window_after("a")[0] < zoomed[0]


def test_the_memory_map_shows_reuse_and_its_finding_and_selects_a_tensor(page):
    run_fault(page, "An impossible value")
    expect(page.locator("#check")).to_contain_text("finding")
    panel = open_tab(page, "Memory")
    expect(panel).to_contain_text(re.compile("Peak 512 B.*Lower bound 1 KiB at step 2"))
    expect(point_at(page, panel, r"^c.*Reusesa")).to_contain_text("Finding")
    page.keyboard.press("Enter")
    press(page, "Open c")
    panel = page.get_by_role("tabpanel", name="Tensor")
    expect(panel.get_by_label("Tensor name")).to_have_value("c")

    press(page, "Continue")
    panel.get_by_label("Tensor name").fill("a")
    page.keyboard.press("Enter")
    expect(panel).to_contain_text(re.compile("Overwritten by Abs.*Its bytes are reused"))
    expect(panel.get_by_role("table")).to_be_hidden()
