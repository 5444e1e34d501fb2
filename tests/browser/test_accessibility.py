"""axe finds nothing serious on any page, light or dark."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.pages import open_example, pane, press, start_run

# What shows that each tab has loaded.
TABS = {"Streams": "Stream 0", "Timeline": "Op type", "Memory": "Peak", "Tensor": "Histogram"}


def serious_faults(page):
    found = []
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        found += [
            f"{page.url} {scheme} {rule['id']}: {node['target']} {node['failureSummary']}"
            for rule in Axe().run(page).response["violations"]
            if rule["impact"] in ("serious", "critical")
            for node in rule["nodes"]
        ]
    return found


def test_axe_notices_a_fault(page):
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert any("button-name" in fault for fault in serious_faults(page))


def test_the_way_from_home_to_every_tab_of_a_faulty_run(page):
    page.get_by_text("Faults from the field").click()
    faults = serious_faults(page)
    open_example(page, "An impossible value")
    expect(pane(page, "Findings")).to_contain_text("race", ignore_case=True)
    faults += serious_faults(page)
    start_run(page)
    expect(page.locator("#check")).to_contain_text("finding")
    press(page, "Continue")
    for tab, sign in TABS.items():
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel", name=tab).get_by_text(sign).first).to_be_visible()
        faults += serious_faults(page)
    assert faults == []


@pytest.mark.parametrize(
    ("example", "mode"),
    [("wait_cycle", "sink"), ("training", "sink"), ("eager_views", "eager")],
)
def test_runs_of_other_kinds(page, example, mode):
    sink = page.request.post(f"/api/v1/examples/{example}/sinks").json()
    run = page.request.post(f"/api/v1/sinks/{sink['id']}/runs", form={"mode": mode}).json()
    page.goto(f"/runs/{run['id']}?step=3")
    expect(pane(page, "Task").locator(".task-heading")).to_be_visible()
    assert serious_faults(page) == []


@pytest.mark.parametrize("path", ["/diff", "/runs/missing"])
def test_the_other_pages(browser, base_url, path):
    # Not the shared page, which takes a 404 for a fault.
    with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
        page.goto(base_url + path)
        assert serious_faults(page) == []
