import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app.web.api.uploads import MOST_FILES
from tests.support.pages import expect_verdict, home_page, json_file, pane, press, sink_of

EXAMPLES = Path(__file__).parents[2] / "examples"
VECTOR = {"dtype": "float32", "shape": [2]}
ADDITION = sink_of(
    [{"type": "kernel", "stream": 0, "op": "Add", "inputs": ["a", "b"], "outputs": ["y"]}],
    tensors=dict.fromkeys("aby", VECTOR),
    inputs=["a", "b"],
    outputs=["y"],
)
DROP = """(names) => {
  const dataTransfer = new DataTransfer();
  for (const name of names) dataTransfer.items.add(new File(["0"], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
CUT_TEXTS = """(parts) => parts
  .filter((p) => p.scrollWidth > p.clientWidth + 1 || p.scrollHeight > p.clientHeight + 1)
  .map((part) => part.textContent)"""


def created(page, path, **request):
    response = page.request.post(f"/api/v1{path}", **request)
    assert response.status == 201, response.text()
    return f"/sinks/{response.json()['id']}"


def test_the_editor_selects_a_mistake_and_renames_an_input(page):
    inputs = json_file({"a": [1, 2], "b": [30, 40]}, "inputs.json")
    page.goto(created(page, "/sinks", multipart={"file": json_file(ADDITION), "inputs": inputs}))
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Edit JSON")
    area, refusal = page.get_by_label("Sink JSON"), page.get_by_role("dialog").get_by_role("alert")
    expect(area).to_have_value(re.compile('"Add"'))
    document = json.loads(area.input_value()) | {"notices": ["🧪" * 200] * 60}
    document = dict(sorted(document.items()))
    for indent, right, wrong in (
        (None, "float32", "flaot32"),
        (2, "shape", "shap"),
        (2, "Add", "Addd"),
    ):
        text = json.dumps(document, indent=indent, ensure_ascii=False)
        area.fill(text.replace(f'"{right}"', f'"{wrong}"', 1))
        area.evaluate("a => a.scrollTo(0, 0)")
        press(page, "Save as a new sink")
        expect(refusal).to_contain_text(f"Did you mean '{right}'?")
        assert area.evaluate("a => a.value.slice(a.selectionStart, a.selectionEnd)") == f'"{wrong}"'
        assert area.evaluate("a => a.scrollTop + a.scrollLeft") > 500
    press(page, "Revert")
    expect(refusal).to_be_empty()

    area.fill(area.input_value().replace('"a"', '"left"'))
    press(page, "Save as a new sink")
    press(page, "Diff against the parent")
    expect(page.locator("#result")).to_contain_text("The runs agree")
    expect(page.locator("main")).not_to_contain_text("'left'")


def test_a_search_finds_what_it_names(page):
    page.goto(created(page, "/examples/branches_cnn/sinks"))
    rows = pane(page, "Tasks").locator(".task-row")
    page.get_by_label("Search tasks").fill("event 1")
    expect(rows.locator(".task-name")).to_have_text(["record event 1", "wait for event 1"])
    page.get_by_label("Search tasks").fill("task 3")
    expect(rows.locator(".task-index")).to_have_text(["3"])
    page.get_by_label("Stream", exact=True).select_option("1")
    pane(page, "Summary").get_by_role("button", name="Conv", exact=True).click()
    expect(rows.locator("strong")).to_have_text(["Conv"] * 7)


def test_the_upload_form_takes_the_latest_inputs_and_shows_what_it_refuses(page):
    page.evaluate(DROP, [f"weight_{number}" for number in range(MOST_FILES + 1)])
    expect(page.get_by_role("alert")).to_contain_text("Put the files in one zip")

    field = page.locator("[name=inputs]")
    field.set_input_files(EXAMPLES / "while_if.inputs.npz")
    press(page, "Clear")
    expect(field).to_have_value("")
    field.set_input_files(EXAMPLES / "while_if.inputs.npz")
    page.get_by_text("More options").click()
    page.get_by_label("Sink size").fill("0")
    page.get_by_text("More options").click()
    page.get_by_label("Model files").set_input_files(sorted(EXAMPLES.glob("mask_select.*")))
    expect(page.get_by_label("Sink size")).to_be_focused()
    page.get_by_label("Sink size").fill("")
    press(page, "Compile mask_select.onnx again")
    expect_verdict(page, "Proved")


def test_a_derived_sink_is_told_from_its_parent_and_outlives_it(browser, base_url):
    with home_page(browser, base_url, ["status of 404"]) as home:
        parent = created(home, "/examples/missing_event/sinks")
        child, _ = (created(home, f"{parent}/findings/0/fix") for _ in range(2))
        created(home, f"{child}/runs")
        home.reload()
        titles = pane(home, "Earlier uploads").locator("a strong")
        expect(titles).to_contain_text(["Stale data (3)", "Stale data (2)", "Stale data"])

        page = home.context.new_page()
        page.goto(child)
        expect(page.locator("#origin a")).to_have_text("Stale data")
        home.once("dialog", lambda dialog: dialog.accept())
        press(home, "Delete Stale data")
        expect(page.locator("#origin")).to_contain_text("Made from a deleted sink")
        expect(page.get_by_role("button", name="Diff against the parent")).to_have_count(0)

        for answer, left in ("dismiss", 1), ("accept", 0):
            page.once("dialog", lambda dialog, answer=answer: getattr(dialog, answer)())
            press(page, "Delete run: Seed 0, step 0")
            expect(pane(page, "Runs").get_by_role("link")).to_have_count(left)
            assert page.request.get(f"/api/v1{child}/runs").json()["total"] == left

        expect_verdict(page, "Proved")
        page.request.delete(f"/api/v1{child}")
        press(page, "Download")
        page.get_by_role("link", name="Task info").click()
        expect(page.locator("#problem")).to_contain_text("there is no such sink")


@pytest.mark.parametrize("example", ["parallel_branches", "skipped_step"])
def test_names_keep_their_room_at_every_width(page, example):
    sink = created(page, f"/examples/{example}/sinks")
    for path, names in (sink, ".task-name"), ("/", ".records a"):
        page.goto(path)
        expect(page.locator(names).first).to_be_visible()
        for width in 1280, 1024, 375:
            page.set_viewport_size({"width": width, "height": 720})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator(names).first.evaluate("name => name.clientWidth") >= 120
            whole = page.locator(".task-headings > *, .records a > *, .tensor-place")
            assert whole.evaluate_all(CUT_TEXTS) == []
