"""From a NaN to its origin, and from a run to one that differs."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.documents import DATA, EXAMPLES
from tests.support.pages import expect_step, open_tab, pane, press

FOLDER = DATA / "faults" / "dashboard"


def open_run(page, path, mode="sink", inputs=None, **fields):
    files = {"file": path} | ({"inputs": inputs} if inputs else {})
    parts = {
        field: {"name": file.name, "mimeType": "text/plain", "buffer": file.read_bytes()}
        for field, file in files.items()
    }
    sink = page.request.post("/api/v1/sinks", multipart=parts | fields).json()
    run = page.request.post(f"/api/v1/sinks/{sink['id']}/runs", multipart={"mode": mode}).json()
    page.goto(f"/runs/{run['id']}")
    expect_step(page, 0)


def against_another_seed(page, path):
    open_run(page, path)
    press(page, "Diff")
    press(page, "Against another seed")
    return page.locator("#result")


def test_a_trace_and_the_plots_fit_narrow_windows(page):
    open_run(page, FOLDER / "nan_wide.json")
    press(page, "Continue")
    pane(page, "Outputs").get_by_role("button", name="Trace the NaN").click()
    expect(pane(page, "Trace")).to_contain_text("the NaN starts here")
    for tab in "Tensor", "Timeline", "Memory":
        panel = open_tab(page, tab)
        expect(panel.locator(".plot-bar")).to_be_visible()
        for width in 1024, 375:
            page.set_viewport_size({"width": width, "height": 720})
            boxes = panel.locator(".plot-bar, .tensor-body")
            spills = boxes.evaluate_all("all => all.map((at) => at.scrollWidth - at.clientWidth)")
            assert max(spills) <= 1, (tab, width)


@pytest.mark.parametrize("mode", ["sink", "eager"])
def test_one_click_leads_from_a_loss_to_its_origin(page, mode):
    open_run(
        page, FOLDER / "train_boom.json", mode, EXAMPLES / "training.inputs.npz", sink_size="14"
    )
    press(page, "Continue")
    expect(page.locator("#banner")).to_contain_text("Finished")
    end = page.get_by_label("Step number").input_value()
    pane(page, "Outputs").get_by_role("button", name="Trace the NaN").first.click()
    trace = pane(page, "Trace")
    expect(trace).to_contain_text("Trace of losses.0[")
    expect(trace).to_contain_text("= -inf and 'slope'[0, 0] = 0.0")
    expect(page.get_by_role("tabpanel")).not_to_contain_text("No task has written it")
    expect_step(page, end)
    origin = (
        trace.get_by_role("listitem").filter(has_text="the NaN starts here").get_by_role("button")
    )
    origin.click()
    expect_step(page, origin.text_content().removeprefix("step "))
    expect(pane(page, "Task").locator(".task-heading")).to_contain_text("Mul")
    trace.get_by_label("Element").fill("0")
    page.keyboard.press("Enter")
    expect(trace).to_contain_text("'losses.0'[0] has no NaN")


def test_an_eager_run_stops_at_a_watchpoint_and_a_breakpoint(page):
    open_run(page, FOLDER / "nan_mask.json", "eager")
    press(page, "Add")
    form = page.locator("#add-breakpoint")
    expect(form).not_to_contain_text("at a label")
    form.locator("[name=kind]").select_option("non_finite")
    press(page, "Add breakpoint")
    press(page, "Break on task a")
    press(page, "Continue")
    expect_step(page, 2)
    page.reload()
    expect(pane(page, "Breakpoints")).to_contain_text("hit")
    pane(page, "Task").get_by_role("button", name="Trace the NaN").click()
    expect(pane(page, "Trace")).to_contain_text("The NaN starts in launch 1 (Sqrt 'b')")


def test_another_seed_is_one_that_differs_and_its_hang_opens(page):
    result = against_another_seed(page, FOLDER / "racing_switch.json")
    expect(result).to_contain_text("The runs differ")
    expect(result).to_contain_text("The runs part at task 1 (LabelSwitch")
    expect(result.get_by_role("link", name="Where they part")).to_have_count(2)
    result.get_by_role("link", name="at its hang").click()
    expect(page.locator("#banner")).to_contain_text("Deadlocked")


def test_runs_that_are_all_nan_are_not_said_to_agree(page):
    result = against_another_seed(page, DATA / "sinks" / "missing_clean.json")
    expect(result).to_contain_text("Both runs give NaN")
    expect(result).to_contain_text(re.compile("No seed differs.*faulty"))
    expect(result.locator(".good.callout")).to_have_count(0)
    result.get_by_role("link", name="Trace the NaN").first.click()
    expect(pane(page, "Trace")).to_contain_text("A clean is missing")


def test_the_tolerances_outlive_a_reload(page):
    result = against_another_seed(page, DATA / "sinks" / "diamond.json")
    expect(result).to_contain_text("The runs agree")
    page.get_by_label("atol").fill("0.5")
    page.keyboard.press("Tab")
    expect(page).to_have_url(re.compile("atol=0.5"))
    with page.expect_request("**/diff") as request:
        page.reload()
    assert json.loads(request.value.post_data)["atol"] == 0.5
    expect(page.get_by_label("atol")).to_have_value("0.5")
