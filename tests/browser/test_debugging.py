import re

from playwright.sync_api import expect

from tests.support.pages import expect_step, pane, press, start_run


def run_example(page, name):
    sink = page.request.post(f"/api/v1/examples/{name}/sinks").json()
    page.goto(f"/sinks/{sink['id']}")
    start_run(page)


def test_break_on_a_label_and_go_back_a_pass(page):
    run_example(page, "label_loop")
    expect(page.locator("#extent")).to_have_text("of 16")
    press(page, "Break on label 0")
    expect(page.locator(".task-row[data-stop=break]")).to_contain_text("label 0")
    for step in 5, 10:
        press(page, "Continue")
        expect_step(page, step)
    expect(pane(page, "Breakpoints")).to_contain_text("hit")
    expect(pane(page, "Outputs")).to_contain_text("2, -4, 6, -8")

    press(page, "Reverse")
    expect_step(page, 5)
    expect(pane(page, "Outputs")).to_contain_text("1, -2, 3, -4")

    page.keyboard.press("e")
    press(page, "History of label 0")
    expect(page).to_have_url(re.compile(r"step=16&history=label%3A0"))
    page.reload()
    expect(pane(page, "Breakpoints")).to_contain_text("label 0")
    expect(pane(page, "Labels")).to_contain_text("reached from task 4 at step 10")
    pane(page, "Labels").get_by_role("button", name="step 10").click()
    expect_step(page, 10)


def test_a_watchpoint_stops_in_both_directions_and_the_scrubber_seeks(page):
    run_example(page, "label_loop")
    pane(page, "Outputs").get_by_role("button", name="watch").click()
    page.get_by_role("combobox", name="Stop").select_option("above")
    page.get_by_label("Threshold").fill("5")
    press(page, "Add breakpoint")
    press(page, "Continue")
    expect_step(page, 7)
    page.get_by_label("Position in the run").fill("15")
    expect_step(page, 15)
    page.keyboard.press("Shift+C")
    expect_step(page, 12)


def test_a_stream_is_stepped_by_hand_and_its_race_is_marked(page):
    run_example(page, "reuse_across_streams")
    expect(page.locator(".task-row .flag.bad")).to_have_count(4)
    expect(pane(page, "Task")).to_contain_text("race (finding 0)")
    press(page, "Step stream 1")
    expect(pane(page, "Stream 1").locator("[data-mark=ran]")).to_have_count(1)
    press(page, "Back")
    expect(pane(page, "Stream 1").locator("[data-mark=next]")).to_have_count(1)


def test_a_wait_leads_to_the_record_that_released_it(page):
    run_example(page, "parallel_branches")
    press(page, "Continue")
    pane(page, "Streams").get_by_role("button", name="wait for event 0").click()
    released = pane(page, "Task").locator("p", has_text="released by")
    released.get_by_title("Go to this step").last.click()
    expect(page.locator("[data-mark=ran]")).to_contain_text("record event 0")


def test_a_pasted_log_finds_its_task(page):
    run_example(page, "label_loop")
    page.keyboard.press("/")
    page.get_by_label("A name, or a device error log").fill("[ERROR] stream_id=0, task_id=3")
    expect(pane(page, "Search")).to_contain_text("A guess")
    page.keyboard.press("Enter")
    expect(pane(page, "Task")).to_contain_text("task 3 on stream 0")
    page.keyboard.press("u")
    expect_step(page, 3)


def test_typed_inputs_and_a_recompile_give_a_new_run(page):
    run_example(page, "parallel_branches")
    press(page, "Options")
    page.get_by_role("combobox", name="Inputs").select_option("typed")
    typed = page.get_by_label("Inputs as JSON")
    typed.fill(re.sub(r"(?<=[\[,])0", "7", typed.input_value()))
    page.get_by_role("spinbutton", name="Streams").fill("1")
    page.get_by_role("spinbutton", name="Seed").fill("4")
    press(page, "Recompile and run")
    expect(page.get_by_role("heading", level=1)).to_have_text("Run with seed 4")
    expect(page.locator(".lane")).to_have_count(1)
    expect(pane(page, "Task")).to_contain_text("7, 7")
