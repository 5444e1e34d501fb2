"""A job of several ranks, from the home page to its timeline."""

import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.browser.test_accessibility import serious_faults
from tests.support.pages import (
    expect_step,
    expect_verdict,
    json_file,
    open_example,
    open_tab,
    pane,
    point_at,
    press,
    start_run,
    upload_json,
)
from tests.support.parallel_jobs import grid_job, late_job


def upload_job(page, documents):
    files = [json_file(document, f"rank_{rank}.json") for rank, document in enumerate(documents)]
    page.get_by_label("Model files").set_input_files(files)


def drop(page, path):
    """As from a file manager, which a script's own DataTransfer cannot imitate for a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 200, "data": data})


@pytest.mark.parametrize("way", ["picked folder", "dropped folder", "dropped zip"])
def test_folders_tell_the_ranks_however_they_arrive(page, tmp_path, way):
    folder = tmp_path / "my job"
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        for rank, document in enumerate(grid_job(3, 1, skips=[2])):
            (path := folder / f"rank_{rank}" / "model.json").parent.mkdir(parents=True)
            path.write_text(json.dumps(document))
            archive.write(path, path.relative_to(folder))
    (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    if way == "picked folder":
        page.get_by_label("Folder of a job").set_input_files(folder)
    else:
        drop(page, folder if way == "dropped folder" else tmp_path / "job.zip")
    expect(page.locator("#verdict")).to_contain_text("Rank 2 ended")


def test_copies_of_one_file_make_a_sound_job(page):
    page.get_by_label("Ranks").fill("5")
    upload_json(page, late_job()[0])
    expect_verdict(page, "Proved")
    grid = pane(page, "Ranks and groups")
    expect(grid.get_by_role("rowheader")).to_have_text([re.compile("ranks 0-4")])
    expect(grid.get_by_role("img", name="5 ranks: member")).to_be_visible()
    expect(grid).not_to_contain_text("culprit")
    tasks = pane(page, "Tasks").locator(".task-row")
    expect(tasks.nth(4)).to_contain_text("wait for event 0, keep it set")
    expect(tasks.nth(5)).to_contain_text("reset event 0")
    assert tasks.nth(9).locator("> span").all_text_contents()[-3:-1] == ["1", "101"]


def test_a_hang_of_many_ranks_is_folded_and_its_run_leads_to_the_culprit(page):
    page.set_viewport_size({"width": 1024, "height": 768})
    upload_job(page, grid_job(8, 8, skips=[53]))
    grid = pane(page, "Ranks and groups")
    expect(grid.get_by_role("rowheader")).to_have_text(
        [
            re.compile("^rank 53culprit"),
            re.compile("7 ranks.*'dp5' → rank 53"),
            re.compile("7 ranks.*'tp6' → rank 53"),
            re.compile("49 ranksSuch as rank 0.*'dp0' → rank 48"),
        ]
    )
    expect(grid.locator(".grid-arcs path")).to_have_count(3)
    expect(grid.get_by_role("list", name="Legend")).to_be_in_viewport()
    assert serious_faults(page) == []

    start_run(page)
    press(page, "Continue")
    culprit = page.get_by_role("group", name="Rank 53", exact=True)
    expect(culprit).not_to_be_in_viewport()
    press(page, "Rank 53: culprit")
    expect(culprit).to_be_in_viewport()
    expect(culprit).to_contain_text("awaited in dp5, tp6")
    expect(pane(page, "Communicators").get_by_role("row", name="tp6")).to_contain_text("rank 53")


def test_a_call_is_seen_in_flight_and_in_time(page):
    page.set_viewport_size({"width": 1920, "height": 900})
    upload_job(page, late_job())
    start_run(page)
    for _ in range(5):
        press(page, "Step")
    expect_step(page, 5)
    expect(page.locator("[data-mark='in flight']")).to_have_count(2)
    expect(page.locator(".arrows [data-kind=call]")).to_have_count(1)
    expect(pane(page, "Communicators")).to_contain_text("waits for rank 1")
    assert serious_faults(page) == []
    press(page, "Continue")
    expect(pane(page, "Communicators").get_by_role("cell")).to_contain_text(["none", "1"])
    expect(page.locator(".arrows [data-kind=call]")).to_have_count(0)

    panel = open_tab(page, "Timeline")
    times = pane(page, "Communication by rank")
    expect(times).to_contain_text(re.compile(r"25\.0% of communication is hidden.*simulated"))
    expect(times.get_by_role("row", name="0, 2")).to_contain_text("20.00 µsrank 1")
    expect(point_at(page, panel, "AllReduce")).to_contain_text("on rank 1, stream 100")


def test_an_odd_number_of_example_groups_leaves_no_hole(page):
    groups = page.locator("#examples .pane-body > div")
    if groups.count() % 2 == 0:
        groups.last.evaluate("group => group.remove()")
    assert groups.last.bounding_box()["width"] > 1.9 * groups.first.bounding_box()["width"]


def test_a_group_named_like_markup_stays_text_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 844})
    name = "<img src=x>" + "long" * 50
    documents = json.loads(json.dumps(grid_job(2, 1, skips=[1])).replace("tp0", name))
    upload_job(page, documents)
    expect(pane(page, "Ranks and groups").get_by_role("columnheader").nth(1)).to_contain_text(name)
    expect(page.locator("#verdict")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_dumps_of_a_real_hang_show_the_culprit_and_offer_no_run(page):
    open_example(page, "A stalled rank")
    # Rank 0's call only waits for the rank that stalled.
    expect(page.locator(".task-row .flag > *")).to_have_text(["held up"])
    expect_verdict(page, "Faulty")
    expect(pane(page, "Findings")).to_contain_text("Rank 1 stopped after 2 calls")
    expect(pane(page, "Ranks and groups")).to_contain_text("never issued call 3")
    expect(page.get_by_role("button", name="Start a run")).to_be_hidden()
    expect(pane(page, "Ranks and groups").locator(".grid-arcs path").first).to_be_attached()
    pane(page, "Tasks").locator(".task-row").first.click()
    expect(pane(page, "Task")).to_contain_text("on rank 0")
    expect(page.locator("main")).not_to_contain_text(re.compile("simulated|Drop", re.IGNORECASE))
