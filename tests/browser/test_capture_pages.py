import re

from playwright.sync_api import expect

from tests.support.captures import Script
from tests.support.pages import expect_verdict, open_example, pane, press, start_run

NOT_OF_CAPTURES = re.compile(r"\b(values?|compile|plan|planned|inputs? file|aicore|0x\w+)\b", re.I)


def upload(page, script, status="finished"):
    file = {"name": "step.jsonl", "mimeType": "", "buffer": script.text(status).encode()}
    page.get_by_label("Model files").set_input_files(file)


def test_the_example_s_fix_is_in_view_and_its_ops_are_in_its_own_words(page):
    open_example(page, "A prefetch that runs ahead")
    expect(page.locator(".finding svg text").first).to_be_attached()
    expect(page.locator(".quote.good")).to_be_in_viewport(ratio=1)
    pane(page, "Summary").get_by_role("button", name="record").click()
    rows = pane(page, "Tasks").locator(".task-row")
    expect(rows.locator("strong")).to_have_text(["record"] * 9)
    rows.first.click()
    expect(page.locator(".task-heading strong")).to_have_text("record")
    assert not re.search("StreamSend|StreamRecv", page.locator("main").inner_text())

    page.set_viewport_size({"width": 375, "height": 720})
    assert page.get_by_label("Search tasks").bounding_box()["width"] > 200
    assert page.locator(".messages").evaluate("box => box.scrollHeight <= box.clientHeight")
    start_run(page)
    assert page.locator("#main").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_capture_leads_from_two_lines_to_each_order(page):
    script = Script()
    a = script.block(0, name="a")
    script.op(3, 0, writes=[a])
    script.within(5, 1, [a])
    expect(page.locator(".drop-zone")).to_contain_text(".jsonl")
    upload(page, script)

    quotes = pane(page, "Findings").locator(".quote")
    expect(quotes).to_have_text(
        [
            re.compile(r"^train.py:3code 3writes 'a' on the default stream · task 1$"),
            re.compile(r"^train.py:6code 6reads it on stream 'side'"),
            re.compile(r"Before line 5 of train.py, call side.wait_stream\(.* then proved"),
        ]
    )
    expect(quotes.last).to_be_in_viewport(ratio=1)
    assert not NOT_OF_CAPTURES.search(page.locator("main").inner_text())

    press(page, "Open with line 6 first")
    expect(page.locator(".lane h3")).to_have_text(
        ["The host", "The default stream", "Stream 'side'"]
    )
    expect(pane(page, "Stream 'side'").locator("[data-mark=next]")).to_contain_text("code 6")
    expect(pane(page, "Task")).to_contain_text("train.py:6")
    assert not NOT_OF_CAPTURES.search(page.locator("main").inner_text())
    press(page, "Open the other order")
    expect(pane(page, "The default stream").locator("[data-mark=next]")).to_contain_text("code 3")
    press(page, "Search")
    page.keyboard.type("a#1 code 6")
    expect(page.locator(".results button")).to_have_text([re.compile("code 6.* · stream 'side'")])
    page.keyboard.press("Escape")
    press(page, "Options")
    page.get_by_label("Seed").fill("4")
    press(page, "Start a new run")
    expect(page.get_by_role("heading", level=1)).to_have_text("Run with seed 4")


def test_replays_are_folded_and_a_cut_capture_says_so(page):
    script = Script()
    a = script.block(0, name="a")
    script.add("capture_begin", graph=0, stream=3)
    for line in 5, 6, 7:
        script.op(line, 3, [a], [a])
    script.add("capture_end", graph=0)
    for _ in range(70):
        script.op(9, 0, writes=[a])
        script.add("replay", 10, graph=0, stream=0)
    upload(page, script, status=None)
    expect_verdict(page, "Inconclusive")
    expect(page.locator("#gaps")).to_contain_text("cut short")

    tasks = pane(page, "Tasks")
    rows = tasks.locator(".task-row, .replay-row")
    expect(rows.nth(4)).to_contain_text("Replay 26 taskstrain.py:10code 10")
    rows.nth(2).click()
    expect(rows.nth(4)).to_contain_text("code 5")
    expect(rows.nth(9)).to_contain_text("Replay 2")
    # Past the first page of rows.
    tasks.locator(".pane-body").evaluate("list => { list.scrollTop = list.scrollHeight }")
    expect(rows.last).to_contain_text("Replay 70")

    start_run(page)
    expect(page.locator("#gaps")).to_contain_text("cut short")
    lane = pane(page, "The default stream")
    expect(lane.locator(".replay-row").first).to_have_attribute("aria-expanded", "false")
    expect(lane).not_to_contain_text("code 6")
    last = max(n for n, task in enumerate(script.sink().tasks) if task.source == "train.py:6")
    page.goto(f"{page.url.split('?')[0]}?task={last}")
    press(page, "Run to it")
    expect(lane.locator("[data-mark=next]")).to_contain_text(f"{last}add")
    expect(lane.locator("[data-mark=next]")).to_be_in_viewport()
    expect(lane.locator("[aria-expanded=true]")).to_contain_text("Replay 70")
