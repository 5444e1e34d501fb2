import re

from playwright.sync_api import expect

from tests.support.documents import DATA
from tests.support.pages import (
    expect_step,
    expect_verdict,
    open_example,
    pane,
    press,
    run_example,
    sink_of,
    upload_json,
)


def test_a_race_is_found_witnessed_and_fixed(page):
    page.get_by_text("Faults from the field").click()
    open_example(page, "An impossible value")
    expect_verdict(page, "Faulty")
    expect(pane(page, "Tasks").locator(".badge")).to_have_text(["race"] * 4)
    pane(page, "Findings").get_by_role("button", name="task 2", exact=True).click()
    expect(pane(page, "Task")).to_contain_text("task 2 on stream 1")

    page.get_by_role("button", name="Open this order").last.click()
    expect(page.locator("#witness")).to_contain_text("before the fault: task 2, then task 0")
    expect(page.locator("[data-mark=next]")).to_contain_text("Abs")
    page.get_by_role("link", name="Finding 0: race").click()

    press(page, "Apply the fix")
    expect_verdict(page, "Proved")
    expect(page.locator("#origin")).to_contain_text("Record event 1 after task 1")
    page.goto("/")
    expect(pane(page, "Earlier uploads").locator(".badge")).to_have_text(["proved", "faulty"])


def test_dropping_a_record_makes_a_hang_that_its_witness_explains(page):
    open_example(page, "Parallel branches")
    expect_verdict(page, "Proved")
    pane(page, "Tasks").get_by_role("button", name="StreamSend").first.click()
    press(page, "Drop")
    expect_verdict(page, "Faulty")
    press(page, "Open the witness")
    press(page, "Continue")
    expect(page.locator("#banner")).to_contain_text("(missing record)")


def test_bad_json_keeps_its_text_and_an_edit_shows_in_the_diff(page):
    open_example(page, "A loop of labels")
    press(page, "Edit JSON")
    area = page.get_by_label("Sink JSON", exact=True)
    expect(area).to_have_value(re.compile('"Add"'))
    text = area.input_value()
    area.fill(bad := text.replace('"Add"', '"Addd"', 1))
    press(page, "Save as a new sink")
    expect(page.get_by_role("dialog")).to_contain_text("Did you mean 'Add'?")
    expect(area).to_have_value(bad)
    assert "Addd" in area.evaluate("a => a.value.slice(a.selectionStart, a.selectionEnd)")

    area.fill(text.replace('"Add"', '"Sub"', 1))
    press(page, "Save as a new sink")
    press(page, "Diff against the parent")
    expect(page.locator("#result")).to_contain_text("The runs differ")
    pane(page, "Result of the second run").get_by_role("link", name="at step 2").click()
    expect_step(page, 2)
    expect(pane(page, "Task")).to_contain_text("Add")


def test_a_run_agrees_with_eager_mode(page):
    run_example(page, "Parallel branches")
    press(page, "Diff")
    press(page, "Against eager")
    expect(page.locator("#result")).to_contain_text("The runs agree")
    page.get_by_label("The second run", exact=True).select_option("")
    expect(page.locator("#result")).to_contain_text("Choose two runs")


def test_many_findings_come_a_few_at_a_time_and_a_profile_adds_its_warning(page):
    page.get_by_text("More options").click()
    page.get_by_label("Device profile").select_option(label="Your own JSON")
    page.get_by_label("Profile JSON").fill('{"streams": 1}')
    tensors = {name: {"dtype": "float32", "shape": [], "value": 1} for name in "xy"}
    copies = [{"type": "memcpy", "stream": n, "src": "x", "dst": "y"} for n in range(9)]
    upload_json(page, sink_of(copies, tensors=tensors, inputs=[], outputs=["y"]))
    expect(page.locator("#verdict")).to_contain_text("36 errors, 1 warning")
    expect(page.locator(".finding:visible")).to_have_count(25)
    press(page, "Show more (11 left)")
    page.locator(".finding:visible summary").last.click()
    expect(page.locator(".finding[open] .order")).to_have_count(2)


def test_the_errors_of_one_missing_wait_are_one_cause_with_one_fix(page):
    page.get_by_label("Model files").set_input_files(DATA / "onnx/bert_dynamic_axes/model.onnx")
    expect_verdict(page, "Proved")
    page.get_by_label("Search tasks").fill("wait for event")
    pane(page, "Tasks").get_by_role("button", name="StreamRecv").first.click()
    press(page, "Drop")
    expect_verdict(page, "Faulty")
    cause = page.get_by_role("region", name="A cause of several errors")
    expect(cause).to_contain_text(re.compile(r"cause of \d+ errors.*wait for event \d+ is missing"))
    expect(cause.locator(".finding:visible")).to_have_count(1)
    press(page, "Apply the fix")
    expect_verdict(page, "Proved")


def test_the_headline_says_what_was_not_checked(page):
    page.get_by_label("Model files").set_input_files(
        DATA / "faults/checker/opaque_collectives.json"
    )
    expect_verdict(page, "Inconclusive")
    expect(page.locator(".headline")).to_contain_text("Not checked: hangs and collectives.")
    expect(page.locator(".not-checked")).to_contain_text("wait for devices that are not here")
