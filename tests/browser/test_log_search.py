"""An error log leads to its task, wherever it is put."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.device_logs import CAST, fault, model
from tests.support.pages import pane, start_run

PASTE = """(field, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text", text);
  field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""
DROP = """(target, text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "dropped.log"));
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_log_finds_its_task_on_both_pages(page):
    files = {"tiny.om": model(), "error.log": fault("42-1_0_1_Add_35").encode()}
    page.get_by_label("Model files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )
    log, task, search = pane(page, "Log"), pane(page, "Task"), page.get_by_label("Search tasks")
    expect(log).to_contain_text("507011")
    expect(task).to_contain_text("task 3 on stream 0")

    search.evaluate(PASTE, fault("42-1_0_1_narrow"))
    expect(task).to_contain_text("task 5 on stream 0")
    expect(page.locator(".task-row")).to_have_count(1)
    search.fill(fault("42-1_0_1_absent").replace("\n", " "))
    expect(log).to_contain_text("Nothing in this model")
    expect(task).not_to_contain_text("on stream 0")
    search.fill("Cast")
    expect(page.locator(".task-row")).to_have_count(2)
    search.evaluate(DROP, fault(f"{CAST}__kernel0"))
    expect(log).to_contain_text("2 tasks share it")
    log.get_by_role("button", name="widen").click()
    expect(task).to_contain_text("task 1 on stream 0")

    start_run(page)
    page.keyboard.press("/")
    field = page.get_by_label("A name, or a device error log")
    field.evaluate(DROP, fault(f"{CAST}__kernel0"))
    expect(pane(page, "Search")).to_contain_text("2 tasks share it")
    field.fill(fault("42-1_0_1_Add_3"))
    page.keyboard.press("Enter")
    expect(pane(page, "Task")).to_contain_text("task 4 on stream 0")


def test_logs_that_come_alone_are_explained_on_the_home_page(page):
    folder = Path(__file__).parents[2] / "examples" / "logs" / "timeout"
    page.get_by_label("Model files").set_input_files(sorted(folder.iterdir()))
    expect(pane(page, "Log")).to_contain_text("Culprit: rank 2")
    expect(page.locator("#retry")).to_be_hidden()
