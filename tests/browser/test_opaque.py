from playwright.sync_api import expect

from tests.support import om_files
from tests.support.pages import expect_step, press, start_run


def test_an_om_file_shows_its_chip_and_asks_for_a_branch(page):
    file = {"name": "tiny.om", "mimeType": "application/octet-stream"}
    page.get_by_label("Model files").set_input_files(
        file | {"buffer": om_files.branches(0).build()}
    )
    expect(page.locator("#summary")).to_contain_text("Ascend310")
    start_run(page)
    expect(page.locator("#notices")).to_contain_text("no tensor has a value")
    expect(page.locator("#banner")).to_contain_text("Pick a branch")
    press(page, "stream 1")
    expect_step(page, 1)
    press(page, "Continue")
    expect(page.locator("#banner")).to_contain_text("Finished after 3 steps")
