import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.pages import expect_step, expect_verdict, pane

TOUR = Path(__file__).parents[2] / "docs" / "tour.md"
RIGHT = "-1, 2, -3, 4"


def test_the_tour_can_be_followed_by_the_names_that_it_puts_in_bold(page):
    names = re.findall(r"\*\*(.+?)\*\*", TOUR.read_text("utf-8"))
    task, outputs, witness = pane(page, "Task"), pane(page, "Outputs"), page.locator("#witness")

    def click_next(role="button", within=page):
        within.get_by_role(role, name=names.pop(0), exact=True).click()

    for _ in range(2):
        page.get_by_text(names.pop(0), exact=True).click()
    expect_verdict(page, "Faulty")

    click_next(within=page.get_by_role("group", name="Task 0 first"))
    expect(page.locator("[data-mark=next]")).to_contain_text("copy x")
    click_next()
    expect(task).to_contain_text(re.compile("Neg.*Inputsa.*1, -2, 3, -4.*Outputs"))
    click_next()
    expect(outputs).to_contain_text(RIGHT)

    click_next()
    expect(witness).to_contain_text("before the fault: task 1, then task 0")
    expect(task).to_contain_text(re.compile("Neg.*Inputsa.*unwritten.*Outputs"))
    click_next()
    expect(outputs).to_contain_text("nan, nan, nan, nan")
    click_next()
    expect(outputs).to_contain_text("unwritten")
    click_next()
    expect_step(page, 1)
    click_next()
    expect(outputs).to_contain_text(RIGHT)

    click_next("link")
    click_next()
    expect_verdict(page, "Proved")
    click_next()
    expect(pane(page, "Stream 0")).to_contain_text("blocked")
    expect(page.locator(".arrows [data-kind=record]")).to_have_count(1)
    click_next()
    expect(outputs).to_contain_text(RIGHT)
    assert names == []
