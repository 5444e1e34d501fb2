"""What the browser's journeys do on any page."""

import json

from playwright.sync_api import expect


def pane(page, title):
    return page.get_by_role("region", name=title, exact=True)


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def upload_json(page, document):
    file = {"name": "mine.json", "mimeType": "application/json"}
    page.get_by_label("Model files").set_input_files(
        file | {"buffer": json.dumps(document).encode()}
    )


def sink_of(tasks, **fields):
    return {"format": "tasksink.sink", "version": 1, "name": "mine", "tasks": tasks} | fields


def expect_step(page, step):
    expect(page.get_by_label("Step number")).to_have_value(str(step))


def start_run(page):
    press(page, "Start a run")
    expect_step(page, 0)


def run_example(page, title):
    page.get_by_role("button", name=title).click()
    start_run(page)
