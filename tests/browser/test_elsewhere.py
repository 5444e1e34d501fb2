"""The run changes under a page: in another tab, over REST, or with the server itself."""

import re
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.pages import (
    expect_step,
    home_page,
    json_file,
    open_tab,
    pane,
    press,
    run_example,
    sink_of,
    start_run,
    upload_json,
)
from tests.support.server import running_server


def second_tab(page, path=None):
    other = page.context.new_page()
    other.goto(path or urlsplit(page.url).path)
    return other


def come_back_to(page):
    # A headless page never loses the focus.
    page.evaluate("dispatchEvent(new Event('focus'))")


def test_two_tabs_follow_each_other_and_one_that_is_behind_undoes_nothing(page):
    run_example(page, "A queue between streams")
    other = second_tab(page)
    press(other, "Step stream 1")
    expect_step(page, 1)
    expect(page.locator("[data-mark=ran]")).to_contain_text("label 2")

    # No tab is told of what a REST client does.
    run = page.get_by_role("link", name="JSON").get_attribute("href")
    page.request.put(f"{run}/breakpoints", data={"items": [{"kind": "op", "target": "Less"}]})
    press(page, "Break on label 0")
    for tab in page, other:
        expect(pane(tab, "Breakpoints").locator("label")).to_have_text(["op Less", "label 0"])

    page.request.post(f"{run}/seek", data={"step": 4})
    come_back_to(page)
    expect(page).to_have_url(re.compile("step=4"))
    page.request.post(f"{run}/seek", data={"step": 9})
    page.reload()
    expect(page).to_have_url(re.compile("step=9"))


def test_no_breakpoint_edit_is_lost_to_another_tab_or_to_a_bad_edit(page):
    run_example(page, "A loop of labels")
    other = second_tab(page)
    held = []
    page.route("**/breakpoints?*", lambda route: held.append(route), times=1)
    press(pane(page, "Breakpoints"), "Add")
    form = page.locator("#add-breakpoint")
    form.locator("[name=target]").fill("no such task")
    with page.expect_request("**/breakpoints?*"):
        form.locator("[name=target]").press("Enter")
    press(page, "Break on label 0")

    page.route("**/breakpoints?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/breakpoints?*"):
        held[0].continue_()
    press(other, "Break on label 1")
    expect(pane(other, "Breakpoints").locator("label")).to_have_text(["label 1"])
    held[1].continue_()
    for tab in page, other:
        expect(pane(tab, "Breakpoints").locator("label")).to_have_text(["label 1", "label 0"])
    expect(page.get_by_role("alert")).to_contain_text("no such task")


def test_a_click_counts_though_its_button_is_redrawn_before_the_release(page):
    run_example(page, "A loop of labels")
    expect(page.locator("#check")).to_have_text("proved")
    points = pane(page, "Breakpoints").locator("label")
    run = page.get_by_role("link", name="JSON").get_attribute("href")
    press(page, "Break on label 0")
    expect(points).to_have_text(["label 0"])
    checkbox, toggle = points.first, page.get_by_role("button", name="Break on label 1")
    for control, op in (checkbox, "Less"), (toggle, "Add"):
        control.hover()
        page.mouse.down()
        page.request.patch(f"{run}/breakpoints", data={"add": [{"kind": "op", "target": op}]})
        come_back_to(page)
        expect(points.last).to_have_text(f"op {op}")
        page.mouse.up()
        expect(points.first.locator("input")).not_to_be_checked()
    expect(points).to_have_text(["label 0", "op Less", "op Add", "label 1"])


def test_an_endless_loop_is_cancelled_here_in_another_tab_or_after_a_reload(page):
    loop = [{"type": kind, "stream": 0, "label": 0} for kind in ("label_set", "label_goto")]
    upload_json(page, sink_of(loop))
    start_run(page)
    other = second_tab(page)
    for canceller, reloads in (page, False), (other, False), (page, True):
        press(page, "Continue")
        expect(page.locator("#progress")).to_contain_text(re.compile(r"step [1-9]"))
        if reloads:
            page.reload()
        press(canceller.locator("#progress"), "Cancel")
        expect(page.locator("#progress")).to_be_hidden()
        expect(page.locator("#status")).to_have_text("paused")
        step = int(page.get_by_label("Step number").input_value())
        assert 0 < step < 10_000_000
        expect_step(other, step)
        press(other, "Reset")
        expect_step(page, 0)


def test_a_look_ahead_ends_when_its_page_is_left(browser):
    loop = [{"type": kind, "stream": 0, "label": 0} for kind in ("label_set", "label_goto")]
    limits = {"max_steps": 10**12, "max_history_steps": 10**12}
    with running_server(**limits) as server, home_page(browser, server.url) as page:
        sink = page.request.post("/api/v1/sinks", multipart={"file": json_file(sink_of(loop))})
        run = page.request.post(f"/api/v1/sinks/{sink.json()['id']}/runs").json()
        page.goto(f"/runs/{run['id']}")
        with page.expect_response(lambda r: r.status == 202 and "/length" in r.url) as started:
            page.locator("#extent button").click()
        job = started.value.headers["location"]
        expect(page.locator("#progress")).to_contain_text(re.compile(r"step [1-9]"))
        page.goto("/")
        assert page.request.get(f"{job}?wait=20").json()["status"] == "cancelled"


def test_a_sink_that_is_deleted_in_another_tab_says_so(browser, base_url):
    with home_page(browser, base_url, ["status of 404"]) as page:
        upload_json(page, sink_of([{"type": "end_graph", "stream": 0}], name="doomed"))
        start_run(page)
        sink = second_tab(page, page.get_by_role("link", name="doomed").get_attribute("href"))
        expect(pane(sink, "Runs")).to_contain_text("Seed 0")
        home = second_tab(page, "/")
        home.once("dialog", lambda dialog: dialog.accept())
        press(home, "Delete doomed")
        for tab in page, sink:
            expect(tab.get_by_role("alert")).to_contain_text("It may have been deleted")
        press(page, "Step")
        page.get_by_role("link", name="Go to your uploads").click()
        expect(pane(page, "Examples")).to_be_visible()


def test_a_page_outlives_its_server(browser, tmp_path):
    outage = ["net::ERR_", "Failed to fetch dynamically imported module"]
    with (
        running_server(tmp_path) as first,
        # The page closes first, since a server that stops answers the requests under way with 409.
        ExitStack() as servers,
        home_page(browser, first.url, outage) as page,
    ):
        run_example(page, "A loop of labels")
        press(page, "Break on label 0")
        press(page, "Continue")
        expect_step(page, 5)
        first.kill()
        press(page, "Step")
        expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")
        expect(open_tab(page, "Timeline")).to_contain_text("could not be fetched")

        port = urlsplit(first.url).port
        again = f"from app.cli.server import serve; serve('127.0.0.1', {port}, None)"
        servers.enter_context(running_server(tmp_path, command=[sys.executable, "-c", again]))
        come_back_to(page)
        expect(page.get_by_role("alert")).to_be_hidden()
        press(page, "Continue")
        expect(page).to_have_url(re.compile("step=10"))
        press(page, "Reload the page")
        expect(page.get_by_role("tabpanel", name="Timeline")).to_contain_text("16 steps")
