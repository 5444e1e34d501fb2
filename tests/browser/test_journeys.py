import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.pages import (
    download,
    expect_step,
    json_file,
    pane,
    press,
    run_example,
    sink_of,
    start_run,
    upload_json,
)

ROOT = Path(__file__).parents[2]
ONNX = ROOT / "tests" / "data" / "onnx"


@pytest.mark.parametrize(
    ("model", "op", "changing"),
    [("while_if", "ReduceSum", "Labels"), ("branches_cnn", "Conv", "Events")],
)
def test_an_onnx_model_goes_from_upload_to_the_outputs_of_onnxruntime(page, model, op, changing):
    page.get_by_label("Inputs").set_input_files(ONNX / model / "inputs_0.npz")
    page.get_by_label("Model files").set_input_files(ONNX / model / "model.onnx")
    pane(page, "Tasks").get_by_role("button", name=op).first.click()
    expect(pane(page, "Task")).to_contain_text(re.compile(rf"{op}.*0x[0-9a-f]+"))

    start_run(page)
    expect(pane(page, "Outputs")).to_contain_text("unwritten")
    expect(page.locator("[data-mark=next]")).to_have_count(1)
    watched = [pane(page, "Stream 0").locator("header"), pane(page, changing)]
    before = [part.text_content() for part in watched]
    for step in range(1, 11):
        press(page, "Step")
        expect_step(page, step)
    for part, text in zip(watched, before, strict=True):
        expect(part).not_to_have_text(text)

    press(page, "Continue")
    expect(page.locator("#banner")).to_contain_text("Finished")
    expect(pane(page, "Outputs")).to_contain_text("final")
    archive = download(page, page.get_by_role("link", name="outputs.npz"))
    with np.load(archive.path()) as got, np.load(ONNX / model / "outputs_0.npz") as expected:
        assert list(got) == list(expected)
        for name in expected:
            np.testing.assert_allclose(got[name], expected[name], rtol=1e-4, atol=1e-6)
            expect(pane(page, "Outputs")).to_contain_text(f"{expected[name].flat[0]:.4g}")

    press(page, "Download")
    dump = download(page, page.locator("#downloads [href$=task-info]"))
    assert dump.suggested_filename == "task_info_graph_0.ir"
    assert op in dump.path().read_text(encoding="utf-8")


def test_a_hang_names_its_tasks_and_draws_the_cycle(page):
    run_example(page, "A tiny hang")
    banner = page.locator("#banner")
    expect(banner).to_contain_text("Deadlocked")
    expect(banner).to_contain_text("Streams 0 and 1 wait for each other")
    expect(banner).to_contain_text("waits for event 1; task 4 would release it")
    expect(page.locator(".arrows [data-emphasis=stuck]")).to_have_count(2)
    press(page, "task 3")
    expect(pane(page, "Task")).to_contain_text("task 3 on stream 1")


def test_a_failing_kernel_is_named(page):
    tensors = {
        "x": {"dtype": "float32", "shape": [2], "value": [1, 2]},
        "at": {"dtype": "int64", "shape": [1], "value": [7]},
        "y": {"dtype": "float32", "shape": [1]},
    }
    gather = {
        "type": "kernel",
        "stream": 0,
        "op": "Gather",
        "inputs": ["x", "at"],
        "outputs": ["y"],
    }
    upload_json(page, sink_of([gather], tensors=tensors, outputs=["y"]))
    start_run(page)
    press(page, "Continue")
    expect(page.locator("#banner")).to_contain_text("Failed at task 0 (Gather) on stream 0")
    dump = download(page, page.get_by_role("button", name="Download its tensors"))
    assert dump.suggested_filename == "task_error_dump_graph_0.zip"


def test_training_shows_its_queues_and_loss_and_dumps_chosen_tensors(page):
    run_example(page, "Training in one launch")
    press(page, "Continue")
    expect(page.locator("#usage")).to_contain_text("200 of 200")
    expect(pane(page, "Queues")).to_contain_text("Host fed 200 of 200")
    expect(pane(page, "Queues").get_by_role("img", name="0 of 4 slots held")).to_have_count(2)
    chart = pane(page, "Outputs").get_by_role("img", name="losses.0")
    first, last = re.search(r"from (\S+) to (\S+)", chart.get_attribute("aria-label")).groups()
    assert float(last) < float(first) / 10

    page.goto(page.url.split("?")[0] + "?step=100")
    expect_step(page, 100)
    press(page, "Download")
    page.get_by_label("Tasks to dump").fill("Tahn")
    press(page, "Dump")
    expect(page.get_by_role("alert")).to_contain_text("no task with tensors fits it")
    press(page, "Download")
    page.get_by_label("Tasks to dump").fill("Tanh")
    dump = download(page, page.get_by_role("button", name="Dump", exact=True))
    with zipfile.ZipFile(dump.path()) as archive:
        files = [Path(name).name for name in archive.namelist() if name.endswith(".npy")]
    assert {name.split(".")[0] for name in files} == {"Tanh"}


def test_a_decoder_shows_its_dynamic_kernels_and_runs_eagerly_too(page):
    run_example(page, "A growing decoder")
    pane(page, "Streams").get_by_role("button", name="Gather").click()
    expect(pane(page, "Task")).to_contain_text("not launched yet")
    press(page, "Continue")
    expect(pane(page, "Task").locator("[data-outcome=done]")).to_have_count(5)
    expect(pane(page, "Task").get_by_role("row", name="vectors")).to_contain_text("[?,4][7,4]")
    tokens = pane(page, "Outputs").locator(".tensor-values").first
    as_a_sink = tokens.text_content()

    page.get_by_role("link", name="A growing decoder", exact=True).click()
    expect(pane(page, "Sink against eager")).to_contain_text("Both give the same outputs")
    page.get_by_label("Mode").select_option("eager")
    start_run(page)
    page.keyboard.press("]")
    pane(page, "Launch queue").get_by_role("button", name="Flatten").click()
    expect(pane(page, "Task")).to_contain_text(re.compile(r"view.*vectors.*0x[0-9a-f]+"))
    press(page, "Continue")
    expect(tokens).to_have_text(as_a_sink)


def test_a_bad_file_gets_a_place_a_problem_and_a_cure_and_is_not_kept(page):
    stored = page.request.get("/api/v1/sinks").json()["total"]
    graph = json.loads((ROOT / "examples" / "parallel_branches.json").read_bytes())
    graph["nodes"][2] |= {"name": "<b>gate</b>", "op": "Sigmod"}
    upload_json(page, graph)
    alert = page.get_by_role("alert")
    expect(alert.get_by_role("term")).to_have_text(["Place", "Problem", "Cure"])
    expect(alert.get_by_role("definition")).to_contain_text(["<b>gate</b>", "Sigmod", "Sigmoid"])
    assert page.request.get("/api/v1/sinks").json()["total"] == stored


def test_keys_that_outrun_the_server_lose_and_reorder_nothing(page):
    run_example(page, "A queue between streams")
    held = []
    page.route("**/step?*", lambda route: held.append(route), times=1)
    # The steps back stop at 0, so any other order of these moves ends elsewhere.
    for key, times in [("ArrowRight", 3), ("ArrowLeft", 5), ("ArrowRight", 17), ("ArrowLeft", 2)]:
        for _ in range(times):
            page.keyboard.down(key)
        page.keyboard.up(key)
    expect_step(page, 0)
    held[0].continue_()
    expect_step(page, 15)
    assert (
        page.request.get(page.get_by_role("link", name="JSON").get_attribute("href")).json()["step"]
        == 15
    )


def test_a_link_restores_the_position_and_the_selection(page):
    run_example(page, "A loop of labels")
    page.keyboard.press("]")
    expect_step(page, 10)
    pane(page, "Streams").get_by_role("button", name="Less").click()
    expect(page).to_have_url(re.compile(r"\?step=10&task=3$"))
    link = page.url
    press(page, "Reset")
    expect(page).to_have_url(re.compile(r"\?step=0&"))
    page.goto(link)
    expect_step(page, 10)
    expect(pane(page, "Task")).to_contain_text("task 3 on stream 0")
    expect(pane(page, "Stream 0")).to_contain_text("label 0×2")  # noqa: RUF001


def test_a_long_list_holds_only_the_rows_in_view(page):
    labels = [{"type": "label_set", "stream": n % 2, "label": n} for n in range(5000)]
    upload_json(page, sink_of(labels))
    tasks = pane(page, "Tasks")
    # Its warnings take room from the list.
    expect(pane(page, "Findings")).to_be_visible()
    rows = tasks.locator(".task-row")
    expect(rows.first).to_contain_text("label 0")
    tasks.locator(".pane-body").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    expect(rows.last).to_contain_text("label 4999")
    assert rows.count() < 50
    page.get_by_label("Search tasks").fill("4321")
    expect(rows).to_have_text([re.compile("label 4321")])
    page.get_by_label("Stream", exact=True).select_option("0")
    expect(tasks.get_by_text("No task matches")).to_be_visible()


def test_an_upload_is_listed_until_it_is_deleted(page):
    name = "<i>short-lived</i>"
    upload_json(page, sink_of([{"type": "end_graph", "stream": 0}], name=name))
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    link = page.url
    page.goto("/")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, f"Delete {name}")
    expect(pane(page, "Earlier uploads")).not_to_contain_text(name)
    missing = page.request.get(link)
    assert missing.status == 404
    assert "Go to your uploads" in missing.text()


def test_the_sink_page_sets_the_plan_beside_its_bounds(page):
    sink = page.request.post("/api/v1/examples/branches_cnn/sinks").json()
    plan = page.request.get(f"/api/v1/sinks/{sink['id']}/plan").json()
    assert plan["critical_path_us"] < plan["time_us"] < plan["work_us"]
    page.goto(f"/sinks/{sink['id']}")
    ratio = plan["time_us"] / plan["critical_path_us"]
    expect(page.locator(".plan")).to_contain_text(f"Simulated time: {ratio:.2f} times the bound")


def test_inputs_that_are_dropped_beside_a_json_model_count_as_its_inputs(page):
    graph = json.loads((ROOT / "examples" / "collatz.json").read_text())
    files = [json_file(graph), json_file({"start": 6}, "mine.inputs.json")]
    page.get_by_label("Model files").set_input_files(files)
    start_run(page)
    press(page, "Continue")
    expect(pane(page, "Outputs")).to_contain_text(re.compile(r"peak.*16", re.DOTALL))
