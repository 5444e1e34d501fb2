"""How quickly the dashboard answers, through a real server and Chromium. Times are wall clock."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import click
import httpx
from huggingface_hub import hf_hub_download
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.table import print_table

TASKS = 100_000
STREAMS = 4
STEPS = 1_000_000
SAMPLES = 30
MINILM_DIMS = "batch_size=1,sequence_length=128"
TABS = ("Streams", "Timeline", "Memory", "Tensor")

# From a click on Step to the frame that has both the new position and the next task's details.
_STEP_AND_PAINT = """() => new Promise((resolve, reject) => {
  const shown = () => [
    document.querySelector("#seek input").value,
    document.querySelector("#task .task-heading").textContent,
  ];
  const [began, before] = [performance.now(), shown()];
  setTimeout(() => reject(new Error("The step did not show")), 30_000);
  const observer = new MutationObserver(() => {
    if (shown().some((text, place) => text === before[place])) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - began)));
  });
  observer.observe(document.body, { attributes: true, childList: true, subtree: true });
  document.querySelector("[data-move=step]").click();
})"""
# From a click to the frame with a new picture; then the number of elements on the page.
_CLICK_AND_DRAW = """(selector) => new Promise((resolve) => {
  const picture = () => document.querySelector(".graph-canvas > svg");
  const [began, before] = [performance.now(), picture()];
  const done = () => resolve([performance.now() - began, document.querySelectorAll("*").length]);
  document.querySelector(selector).dispatchEvent(new MouseEvent("click", { bubbles: true }));
  (function check() {
    requestAnimationFrame(picture() === before ? check : () => setTimeout(done));
  })();
})"""
_WHEN_USABLE = """() => new Promise(function check(resolve) {
  const parts = [".task-row", "#task .task-heading", "[data-move=step]:enabled"];
  if (parts.every((part) => document.querySelector(part))) resolve(performance.now());
  else requestAnimationFrame(() => check(resolve));
})"""


@dataclass(frozen=True, slots=True)
class Figure:
    name: str
    samples: Sequence[float]
    # What the worst sample may be.
    target: float | None = None
    unit: str = "ms"

    @property
    def is_missed(self) -> bool:
        return self.target is not None and max(self.samples) > self.target

    def __str__(self) -> str:
        figures = median(self.samples), max(self.samples), self.target
        cells = ["" if figure is None else f"{figure:,.0f} {self.unit}" for figure in figures]
        verdict = " missed" if self.is_missed else ""
        return f"| {self.name} | {len(self.samples)} | {' | '.join(cells)}{verdict} |"


class Api:
    def __init__(self, url: str) -> None:
        self.url = url
        self._http = httpx.Client(base_url=f"{url}/api/v1", timeout=None)

    def get(self, path: str, **query: float | str) -> Any:
        return self._http.get(path, params=query).raise_for_status().json()

    def move(self, run: str, route: str, **body: int) -> Any:
        response = self._http.post(f"{run}/{route}", params={"most": 100}, json=body)
        return response.raise_for_status().json()

    def start(self, model: bytes, **options: str) -> str:
        """The path of a new run of `model`."""
        sink = self._http.post("/sinks", files={"file": model}, data=options).raise_for_status()
        run = self._http.post(f"/sinks/{sink.json()['id']}/runs", params={"most": 100})
        return f"/runs/{run.raise_for_status().json()['id']}"


@contextmanager
def serving() -> Iterator[Api]:
    program = "from app.cli.server import serve; serve('127.0.0.1', 0, None)"
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        environment = os.environ | {"TASKSINK_DATA_DIR": folder}
        command = [sys.executable, "-c", program]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
            try:
                greeting = server.stdout.readline().decode() if server.stdout else ""
                if not (url := re.search(r"http://[\d.:]+", greeting)):
                    raise click.ClickException("The server did not start.")
                yield Api(url[0])
            finally:
                server.terminate()


def milliseconds(action: Callable[[], object]) -> float:
    began = perf_counter()
    action()
    return 1000 * (perf_counter() - began)


def sink_json(tensors: dict[str, Any], tasks: list[dict[str, Any]], output: str) -> bytes:
    head = {"format": "tasksink.sink", "version": 1, "outputs": [output]}
    return json.dumps(head | {"tensors": tensors, "tasks": tasks}).encode()


def add(left: str, right: str, result: str, stream: int = 0) -> dict[str, Any]:
    operands = {"inputs": [left, right], "outputs": [result]}
    return {"type": "kernel", "stream": stream, "op": "Add"} | operands


def long_list() -> bytes:
    """A chain of additions on each stream, each with a tensor of its own in reused bytes."""
    vector = {"dtype": "float32", "shape": [4]}
    tensors: dict[str, Any] = {"one": vector | {"value": [1] * 4}}
    tasks = []
    for index in range(TASKS):
        tensors[f"t{index}"] = vector | {"offset": index % (2 * STREAMS) * 512}
        source = f"t{index - STREAMS}" if index >= STREAMS else "one"
        tasks.append(add(source, "one", f"t{index}", index % STREAMS))
    return sink_json(tensors, tasks, f"t{TASKS - 1}")


def endless_loop() -> bytes:
    scalar = {"dtype": "int64", "shape": [], "value": 1}
    label = {"stream": 0, "label": 0}
    tasks = [label | {"type": "label_set"}, add("n", "one", "n"), label | {"type": "label_goto"}]
    return sink_json({"n": scalar, "one": scalar}, tasks, "n")


def open_page(browser: Browser, url: str) -> Page:
    """With an empty cache."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(url, wait_until="commit")
    return page


def measure_tasks(api: Api) -> Iterator[Figure]:
    run = api.start(long_list())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        loads, rows = [], []
        for _ in range(5):
            page = open_page(browser, api.url + run)
            loads.append(page.evaluate(_WHEN_USABLE))
            page.wait_for_load_state("networkidle")
            rows.append(page.locator(".task-row").count())
            page.close()
        yield Figure("100,000 tasks: the page is usable", loads, 2000)
        # The window is 720 pixels high, and a row 24.
        yield Figure("100,000 tasks: rows held", rows, STREAMS * 720 / 24, "rows")
        for tab in TABS:
            page = open_page(browser, f"{api.url}{run}?step=50000&tab={tab.lower()}&tensor=t49999")
            page.wait_for_load_state("networkidle")
            steps = []
            for _ in range(SAMPLES):
                steps.append(page.evaluate(_STEP_AND_PAINT))
                page.wait_for_timeout(100)
            yield Figure(f"100,000 tasks, {tab} tab: a step and its task's details", steps, 60)
            page.close()
        browser.close()


def measure_steps(api: Api) -> Iterator[Figure]:
    run, rng = api.start(endless_loop()), random.Random(0)
    seek = partial(api.move, run, "seek")
    yield Figure("A million steps: the first pass", [milliseconds(partial(seek, step=STEPS))])
    targets = [rng.randrange(STEPS) for _ in range(100)]
    seeks = [milliseconds(partial(seek, step=step)) for step in targets]
    yield Figure("A million steps: a seek", seeks, 250)

    time_us = api.get(f"{run}/extent", steps=STEPS)["time_us"]
    timeline = partial(api.get, f"{run}/timeline", steps=STEPS)
    memory = partial(api.get, f"{run}/memory", steps=STEPS, region="static")
    yield Figure("A million steps: the first timeline", [milliseconds(timeline)])
    yield Figure("A million steps: the first memory map", [milliseconds(memory)])
    zooms = [0.7**level for level in range(SAMPLES)]
    windows = [milliseconds(partial(timeline, end_us=time_us * zoom)) for zoom in zooms]
    yield Figure("A million steps: a window of the timeline", windows)
    windows = [milliseconds(partial(memory, end=int(STEPS * zoom))) for zoom in zooms]
    yield Figure("A million steps: a window of the memory map", windows)


def minilm() -> bytes:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes()


def measure_minilm(api: Api) -> Iterator[Figure]:
    run = api.start(minilm(), dims=MINILM_DIMS)
    steps = api.move(run, "continue")["step"]
    backs = [milliseconds(partial(api.move, run, "step", count=-1)) for _ in range(steps)]
    yield Figure("MiniLM: one step back", backs, 250)


def measure_graphs(api: Api) -> Iterator[Figure]:
    cases = [
        ("MiniLM", minilm(), {"dims": MINILM_DIMS}, 1000),
        ("100,000 tasks", long_list(), {}, 3000),
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, model, options, target in cases:
            firsts = []
            for _ in range(3):
                # A new sink each time, since the server keeps what it has folded.
                page = open_page(browser, api.url + api.start(model, **options))
                page.locator("#check").get_by_text(re.compile("proved|for faults")).wait_for()
                page.wait_for_load_state("networkidle", timeout=0)
                firsts.append(page.evaluate(_CLICK_AND_DRAW, "#graph-tab")[0])
            yield Figure(f"{name}: the folded graph is drawn", firsts, target)
            unfolds = [page.evaluate(_CLICK_AND_DRAW, ".box.folded") for _ in range(2 * SAMPLES)]
            times, elements = zip(*unfolds, strict=True)
            yield Figure(f"{name}: an unfold", times, 500)
            yield Figure(f"{name}: elements held while unfolding", elements, 5000, "elements")
        browser.close()


PARTS = {
    "tasks": measure_tasks,
    "steps": measure_steps,
    "minilm": measure_minilm,
    "graph": measure_graphs,
}


def figures_of(parts: Iterable[str]) -> Iterator[Figure]:
    for part in parts:
        with serving() as api:
            yield from PARTS[part](api)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    """Measure PARTS, or else all. The exit status is 1 if a target is missed."""
    columns = "Figure", "Samples", "Median", "Worst", "Target"
    has_missed = print_table(columns, figures_of(parts or PARTS))
    if sys.platform != "win32":
        click.echo(f"\nLoad average over the last minute: {os.getloadavg()[0]:.1f}")
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
