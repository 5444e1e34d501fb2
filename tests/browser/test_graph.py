"""The Graph view, a finding's picture and the Why pane."""

import re

from playwright.sync_api import expect

from tests.support.documents import EXAMPLES
from tests.support.pages import download, expect_step, open_tab, pane, press, start_run


def upload(page, name):
    page.get_by_label("Model files").set_input_files(EXAMPLES / name)


def box(page, name):
    return page.get_by_role("group", name="Graph", exact=True).get_by_role("button", name=name)


def test_a_graph_unfolds_and_its_link_restores_it(page):
    upload(page, "branches_cnn.onnx")
    press(page, "Graph")
    box(page, "Unfold stem").click()
    box(page, "Task 0, Conv").click()
    expect(pane(page, "Task")).to_contain_text("kernel_shape")
    page.get_by_role("checkbox", name="event").uncheck()
    expect(page.locator(".arrow.event")).to_have_count(0)
    page.get_by_label("Find a task in the graph").fill("task 9")
    page.keyboard.press("Enter")
    expect(box(page, "MaxPool").and_(page.locator("[aria-pressed=true]"))).to_be_in_viewport()
    press(page, "Zoom in")
    picture = page.locator(".graph-canvas > svg")
    page.wait_for_function(
        """() => {
            const zoom = new URLSearchParams(location.search).get("at")?.split(",")[2];
            const { clientWidth, viewBox } = document.querySelector(".graph-canvas > svg");
            return Math.abs(zoom - clientWidth / viewBox.baseVal.width) < 0.01;
        }"""
    )
    before = box(page, "Task 0, Conv").bounding_box()
    page.reload()
    after = box(page, "Task 0, Conv").bounding_box()
    assert all(abs(after[side] - before[side]) < 8 for side in before)
    expect(picture.locator(".arrow.event")).to_have_count(0)
    saved = download(page, page.get_by_role("button", name="Download this view as SVG"))
    assert "MaxPool" in saved.path().read_text("utf-8")
    box(page, "Task 0, Conv").press("Backspace")
    expect(box(page, "Unfold stem")).to_be_focused()


def test_a_runs_graph_follows_the_steps_and_moves_the_run(page):
    upload(page, "label_loop.json")
    start_run(page)
    open_tab(page, "Graph")
    expect(box(page, "Task 0,")).to_have_attribute("data-status", "next")
    press(page, "Step")
    expect(box(page, "Task 0,")).to_have_attribute("data-status", "done")
    box(page, "Task 3,").dblclick()
    expect_step(page, 3)
    box(page, "Task 2,").locator(".dot").click()
    expect(box(page, "Task 2,")).to_have_class(re.compile("has-breakpoint"))
    press(page, "Continue")
    expect(box(page, "Task 2,")).to_have_attribute("data-status", "next")
    page.get_by_label("Chart").select_option("Control flow")
    expect(box(page, "Unfold label").first).to_contain_text("2 hits")


def test_from_a_races_picture_to_a_run_of_each_order(page):
    upload(page, "hazards/reuse_across_streams.json")
    why = pane(page, "Why")
    figure = page.locator(".finding-picture")
    expect(figure.locator(".arrow.missing")).to_have_count(1)
    figure.get_by_role("button", name="Task 0,").click()
    press(page, "Who shares its bytes?")
    expect(why).to_contain_text("unsafe")
    press(page, "Graph")
    box(page, "Task 4,").click()
    press(page, "What would break without it?")
    expect(why).to_contain_text("new error")
    press(page, "Compare with…")
    box(page, "Task 6,").click()
    expect(why.get_by_role("group", name="Chain")).to_contain_text("releases the wait on event 0")
    box(page, "Task 1,").click()
    box(page, "Task 2,").click(modifiers=["Shift"])
    press(page, "Run task 2 first")
    expect(page).to_have_url(re.compile("/runs/"))
    expect(pane(page, "Task")).to_contain_text("task 2 on stream 1")
    expect(why).to_contain_text("unordered")
