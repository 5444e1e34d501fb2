"""The run page's moves, breakpoints, lanes and layout."""

import json
import re
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import om_files
from tests.support.pages import download, expect_step, home_page, open_tab, pane, press, sink_of
from tests.support.rest import ENDLESS
from tests.support.server import running_server

STEP_LIMIT = 3000


@pytest.fixture(scope="module")
def base_url():
    with running_server(max_steps=STEP_LIMIT) as server:
        yield server.url


@pytest.fixture(scope="module")
def page(browser, base_url):
    with home_page(browser, base_url) as home:
        # While requests are routed, the browser has no cache.
        home.context.unroute_all()
        yield home


@pytest.fixture
def open_run(page, base_url):
    """Opens a new run of an example, by its name, or of a file's bytes."""

    def open_(model, query="", width=1280, **fields):
        with httpx.Client(base_url=f"{base_url}/api/v1", timeout=60) as api:
            if isinstance(model, str):
                sink = api.post(f"/examples/{model}/sinks")
            else:
                sink = api.post("/sinks", files={"file": ("model", model)})
            run = api.post(f"/sinks/{sink.raise_for_status().json()['id']}/runs", data=fields)
        page.set_viewport_size({"width": width, "height": 720})
        page.goto(f"/runs/{run.json()['id']}{query}")
        expect(pane(page, "Task").locator(".task-heading")).to_be_visible()

    return open_


def relay(streams=8):
    """Each stream runs a kernel after the one before. The last also waits for the first."""
    tensors = {"a_rather_long_name": {"dtype": "float32", "shape": [4], "value": [1, 2, 3, 4]}}
    operands = {"op": "Relu", "inputs": [*tensors], "outputs": [*tensors]}
    tasks = [{"type": "event_record", "stream": 0, "event": 100}]
    for stream in range(streams):
        own = [{"type": "event_wait", "event": stream - 1}] * (stream > 0)
        own += [{"type": "kernel", "name": f"relu{stream}.{n}", **operands} for n in range(2)]
        own += [{"type": "event_record", "event": stream}] * (stream < streams - 1)
        tasks += [task | {"stream": stream} for task in own]
    tasks.append({"type": "event_wait", "stream": streams - 1, "event": 100})
    return json.dumps(sink_of(tasks, tensors=tensors, inputs=[], outputs=[])).encode()


def add_breakpoint(page, kind, target=None, on_pass=None):
    press(page, "Add")
    page.get_by_label("Stop", exact=False).and_(page.locator("select")).select_option(kind)
    for label, text in ("Target", target), ("Only on pass", on_pass):
        if text:
            page.get_by_label(label).fill(text)
    press(page, "Add breakpoint")


def test_a_step_and_its_tasks_details_take_one_request(page, open_run):
    """In a sink too large to be checked, or to have its tasks' neighbours shown, unasked."""
    scalar = {"dtype": "int64", "shape": [], "value": 1}
    add = {"type": "kernel", "op": "Add", "inputs": ["sum", "one"], "outputs": ["sum"]}
    tasks = [add | {"stream": index % 2} for index in range(5002)]
    tensors = {"sum": scalar, "one": scalar}
    open_run(json.dumps(sink_of(tasks, tensors=tensors, outputs=["sum"])).encode())
    page.wait_for_load_state("networkidle")
    calls = []

    def note(request):
        if "/api/" in request.url:
            calls.append(urlsplit(request.url).path.rpartition("/")[2])

    page.on("request", note)
    for step in 1, 2, 3:
        press(page, "Step")
        expect(pane(page, "Task").locator(".task-heading")).to_contain_text(f"task {step} on")
        for title in "Task", "Outputs":
            expect(pane(page, title).locator(".tensor-values").first).to_have_text(str(step + 1))
    page.remove_listener("request", note)
    assert calls == ["step"] * 3


def test_the_browsers_back_shows_the_run_as_it_is(page, open_run):
    open_run("label_loop")
    press(page, "Break on task 0")
    page.get_by_label("Step number").fill("7")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("step=7"))
    page.goto("/")
    page.go_back()
    expect(pane(page, "Breakpoints")).to_contain_text("task 0")
    expect_step(page, 7)


def test_the_breakpoint_form_starts_afresh(page, open_run):
    open_run("first_nan")
    add_breakpoint(page, "task", "0", on_pass="9")
    add_breakpoint(page, "non_finite")
    expect(pane(page, "Breakpoints").get_by_role("listitem")).to_have_text(
        ["task 0, pass 9", "any tensor gets a NaN or infinity"]
    )
    press(page, "Continue")
    expect(pane(page, "Breakpoints")).to_contain_text("hit")


@pytest.mark.parametrize(("kind", "target"), [("task", "relu0.1"), ("op", "Relu")])
def test_a_dot_is_cleared_however_it_was_set(page, open_run, kind, target):
    open_run(relay(2))
    add_breakpoint(page, kind, target)
    row = pane(page, "Stream 0").locator(".task-row").nth(2)
    expect(row).to_have_attribute("data-stop", "break")
    row.locator(".gutter").click()
    expect(row).to_have_attribute("data-stop", "")
    expect(pane(page, "Breakpoints").locator(".pane-note")).to_have_text("none")


def test_the_other_branches_stay_on_offer(page, open_run):
    open_run(om_files.branches(0).build())
    banner = page.locator("#banner")
    options = banner.locator("button:not(.link)")
    first, second, *_ = options.all_inner_texts()
    press(page, first)
    press(page, "Continue")
    expect(banner).to_contain_text("Finished")
    press(page, second)
    expect_step(page, 1)
    expect(banner.get_by_role("button", name=second)).to_have_attribute("aria-pressed", "true")
    press(page, "Reset")
    expect_step(page, 0)
    press(page, first)
    expect(banner.get_by_role("button", name=first)).to_have_attribute("aria-pressed", "true")


def test_the_lanes_follow_the_next_task_and_a_hit(page, open_run):
    open_run(relay())
    add_breakpoint(page, "task", "relu7.1")
    press(page, "Continue")
    expect(pane(page, "Stream 7").locator("[data-mark=next]")).to_be_in_viewport(ratio=0.9)
    press(page, "Reset")
    expect(pane(page, "Stream 0").locator("[data-mark=next]")).to_be_in_viewport(ratio=0.9)


CROSSED_TEXTS = """() => {
  const origin = document.querySelector(".arrows").getBoundingClientRect();
  const points = [...document.querySelectorAll(".arrows path")].flatMap((path) =>
    Array.from({ length: path.getTotalLength() }, (_, at) => path.getPointAtLength(at)));
  return [...document.querySelectorAll(".lane .task-row > span:not(.gutter)")].filter((cell) => {
    const { left, right, top, bottom } = cell.getBoundingClientRect();
    return points.some(({ x, y }) => x + origin.x > left + 1 && x + origin.x < right - 1
      && y + origin.y > top + 2 && y + origin.y < bottom - 2);
  }).map((cell) => cell.textContent);
}"""


def test_arrows_cross_no_text(page, open_run):
    open_run(relay(3))
    expect(page.locator(".arrows path")).to_have_count(3)
    assert page.evaluate(CROSSED_TEXTS) == []


def test_a_move_says_that_it_stopped_at_the_step_limit(page, open_run):
    open_run(ENDLESS)
    press(page, "Continue")
    expect_step(page, STEP_LIMIT)
    expect(page.locator("#banner")).to_contain_text("limit of 3,000 steps")
    press(page, "Step")
    expect(page.locator("#banner")).to_be_empty()


def test_run_to_it_stays_unless_the_task_comes_again(page, open_run):
    open_run(relay(2), "?step=1&task=1")
    expect_step(page, 1)
    press(page, "Run to it")
    expect(page.locator("#banner")).to_contain_text("Task 1 is next already")
    expect_step(page, 1)
    open_run(ENDLESS)
    press(page, "Run to it")
    expect_step(page, 3)


def test_an_empty_tensor_dump_comes_with_a_warning(page, open_run):
    open_run(relay(2))
    for step, warnings in (0, 1), (10, 0):
        page.get_by_label("Step number").fill(str(step))
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text("finished" if step else "paused")
        press(page, "Download")
        download(page, page.get_by_role("button", name="Dump all"))
        expect(page.get_by_text("holds no tensors")).to_have_count(warnings)


def test_an_entry_from_the_host_is_not_put_down_to_a_task(page, open_run):
    open_run("training", "?step=60")
    expect_step(page, 60)
    pane(page, "Queues").locator(".history-link").first.click()
    passes = pane(page, "Queues").locator("tbody tr")
    expect(passes.last).to_contain_text("fed by the host")
    expect(pane(page, "Queues")).not_to_contain_text(re.compile("released by|reached from"))


def test_a_click_in_an_idle_gap_goes_to_the_step_before_it(page, open_run):
    open_run("training", host_interval_us=100_000)
    panel = open_tab(page, "Timeline")
    expect(panel.locator(".plot-note")).to_contain_text("steps")
    box = panel.locator("canvas").bounding_box()
    x, y = box["x"] + box["width"] * 0.53, box["y"] + 8
    page.mouse.click(x, y)
    step = page.get_by_label("Step number")
    expect(step).not_to_have_value("0")
    before = step.input_value()
    press(page, "Step")
    expect(step).not_to_have_value(before)
    page.mouse.move(x, y)
    for _ in range(20):
        page.keyboard.press("w")
    page.wait_for_load_state("networkidle")
    page.mouse.click(x, y)
    expect(step).to_have_value(before)


def test_the_focus_stays_on_a_button_that_is_drawn_again(page, open_run):
    open_run("label_loop", "?task=3")
    page.get_by_role("button", name="Run to it").press("Enter")
    expect(page.locator(".lane [data-mark=next] .task-index")).to_have_text("3")
    for name in "Run to it", "Break on task 3", "Break on label 0":
        button = page.get_by_role("button", name=name, exact=True)
        drawn = button.element_handle()
        button.press("Enter")
        page.wait_for_function("button => !button.isConnected", arg=drawn)
        expect(button).to_be_focused()
    breakpoints = pane(page, "Breakpoints")
    breakpoints.get_by_role("checkbox").last.press("Space")
    expect(page.get_by_role("button", name="Break on label 0")).to_have_attribute(
        "aria-pressed", "false"
    )
    expect(breakpoints.get_by_role("checkbox").last).to_be_focused()
    for left in "1", "none":
        breakpoints.get_by_role("button", name="Remove").first.press("Enter")
        expect(breakpoints.locator(".pane-note")).to_have_text(left)
        assert breakpoints.evaluate("pane => pane.contains(document.activeElement)")


CUT_OFF = """(selectors) => [...document.querySelectorAll(selectors)].filter((element) => {
  const room = (element.closest(".pane") ?? document.documentElement).getBoundingClientRect();
  const { right, width } = element.getBoundingClientRect();
  return width > 0 && (element.scrollWidth > element.clientWidth + 1
    || right > Math.min(room.right, innerWidth) + 1);
}).map((element) => element.textContent)"""
WHOLE = (
    "h1, #controls button, .track > *, .shelf th, .queue, .tensor-values, .tensor-place, "
    ".launch-headings > *, #launches .tail, .notes li > span"
)


@pytest.mark.parametrize(
    ("example", "mode", "step", "shown"),
    [
        ("training", "sink", 130, "Last record"),
        ("while_if", "sink", 25, "Last jump"),
        ("eager_views", "eager", 4, "Name"),
        ("crossed_groups", "sink", 4, "Members"),
    ],
)
def test_nothing_is_cut_off_at_any_width(page, open_run, example, mode, step, shown):
    open_run(example, f"?step={step}", mode=mode)
    expect_step(page, step)
    expect(page.locator(".task-row").first).to_be_visible()
    page.wait_for_load_state("networkidle")
    for width in 1280, 1024, 360:
        page.set_viewport_size({"width": width, "height": 720})
        expect(page.locator(".column").first.get_by_text(shown, exact=True)).to_be_visible()
        assert page.evaluate(CUT_OFF, WHOLE) == [], width
        assert page.evaluate("document.documentElement.scrollWidth") <= width
