"""What the browser's journeys do on any page."""

import json
import re
from contextlib import contextmanager, suppress

from playwright.sync_api import Error, expect


@contextmanager
def home_page(browser, base_url, expected=()):
    """A request to another host, or an error with none of `expected` in it, is a failure."""
    context = browser.new_context(base_url=base_url, viewport={"width": 1280, "height": 720})
    faults = []
    # Chromium also logs the server's refusals, which the page shows as messages.
    expected = ["status of 422", *expected]

    def note_outside_request(request):
        if not request.url.startswith((f"{base_url}/", f"blob:{base_url}/", "data:")):
            faults.append(f"outside request: {request.url}")

    def note_unknown_parameter(response):
        # The page may be gone before the body can be read.
        with suppress(Error):
            if response.status == 422 and "query parameter" in response.text():
                faults.append(f"unknown parameter: {response.url}")

    with context:
        context.on("response", note_unknown_parameter)
        context.on("request", note_outside_request)
        context.on("console", lambda line: line.type == "error" and faults.append(line.text))
        context.on("weberror", lambda error: faults.append(str(error.error)))
        home = context.new_page()
        home.goto("/")
        # The examples arrive only after the page's modules have run.
        expect(home.locator(".example").first).to_be_visible()
        yield home
    unexpected = [fault for fault in faults if not any(text in fault for text in expected)]
    assert unexpected == [], unexpected


def pane(page, title):
    return page.get_by_role("region", name=title, exact=True)


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def json_file(document, name="mine.json"):
    return {"name": name, "mimeType": "application/json", "buffer": json.dumps(document).encode()}


def upload_json(page, document, name="mine.json"):
    page.get_by_label("Model files").set_input_files(json_file(document, name))


def sink_of(tasks, **fields):
    return {"format": "tasksink.sink", "version": 1, "name": "mine", "tasks": tasks} | fields


def expect_step(page, step):
    expect(page.get_by_label("Step number")).to_have_value(str(step))


def expect_verdict(page, verdict):
    expect(page.locator("#verdict strong")).to_have_text(verdict)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel", name=name)


def point_at(page, panel, text):
    """Walks the picture by keyboard until its tip has `text`."""
    tip = panel.locator(".plot-tip")
    panel.locator("canvas").focus()
    for _ in range(40):
        page.keyboard.press("ArrowDown")
        if tip.is_visible() and re.search(text, tip.text_content()):
            return tip
        page.wait_for_timeout(20)
    raise AssertionError(f"Nothing in the picture is described as {text!r}.")


def download(page, link):
    with page.expect_download() as started:
        link.click()
    return started.value


def start_run(page):
    press(page, "Start a run")
    expect_step(page, 0)


def open_example(page, title):
    pane(page, "Examples").get_by_role("button", name=title).click()


def run_example(page, title):
    open_example(page, title)
    start_run(page)
