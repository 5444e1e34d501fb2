"""Whatever a file calls things, the pages show the name as text and can still look it up."""

import itertools

import numpy as np
from playwright.sync_api import expect

from tests.support.pages import (
    download,
    expect_step,
    expect_verdict,
    open_tab,
    pane,
    point_at,
    press,
    sink_of,
    start_run,
    upload_json,
)

TAGS = "</title></script></textarea><img src=x onerror=alert(1)>"
# A message quotes a name as Python does, so there only the tags are looked for.
MARKUP = TAGS + "\"'&amp;{{7*7}}"
ADDRESS = " ../a/b?name=c&d=%41+%#e:f "
SCRIPTS = "模型 نموذج 🧪"
ARABIC = "مدخل", "مخرج"
LONG = "W" * 490 + "-long-end-"
MODEL = MARKUP + SCRIPTS + LONG
FILE = "<img src=x>&'#%?模型" + "W" * 150 + ".json"
VECTOR = {"dtype": "float32", "shape": [2]}

# What is injected, what runs out of the window, and what is wider than the box that should hold it.
FLAWS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const shown = (selector) => all(selector).filter((element) => element.checkVisibility());
  const boxes = "html, .masthead, .messages, .pane, .pane-body, .menu, .plot-bar, .tensor-body";
  const mayScroll = "#streams .pane-body, #queues .pane-body";
  const spills = ({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1;
  const flaws = {
    injected: all("img, body script, [onerror]"),
    outside: shown(".pane, .menu, .plot-tip, dialog, .masthead a").filter((element) => {
      const { left, right } = element.getBoundingClientRect();
      return left < 0 || right > innerWidth;
    }),
    spilling: shown(`:is(${boxes}, dialog):not(${mayScroll})`).filter(spills),
    squeezed: shown(".crumbs a:not(.brand) + h1, [type=checkbox]").filter(
      (element) => element.clientWidth < 10 || spills(element),
    ),
  };
  const place = (at) => `${at.localName}.${at.className} in #${at.closest("[id]")?.id}`;
  return Object.entries(flaws).flatMap(([flaw, found]) => found.map((at) => [flaw, place(at)]));
}"""


def expect_shown(part, *names):
    """A console error or a breach of the content security policy fails the `page` fixture."""
    for name in names:
        expect(part).to_contain_text(name.strip())
    assert part.page.evaluate(FLAWS) == []


def open_menu(page, button, *names):
    press(page, button)
    expect_shown(page.locator(":popover-open"), *names)
    page.keyboard.press("Escape")


def test_the_names_of_a_graph(page):
    chain = [MARKUP, ADDRESS, "__proto__", "constructor", SCRIPTS, LONG]
    nodes = [
        {"op": "Neg", "name": result, "inputs": [source], "outputs": [result]}
        for source, result in itertools.pairwise(chain)
    ]
    # A shape that is known only at run time gives the Task pane its phases.
    nodes.append({"op": "NonZero", "name": MODEL, "inputs": [LONG], "outputs": [MODEL]})
    graph = {"format": "tasksink.graph", "version": 1, "name": MODEL, "nodes": nodes}
    ends = {"inputs": [MARKUP], "outputs": [*chain[1:], MODEL]}
    upload_json(page, graph | ends | {"tensors": {MARKUP: VECTOR | {"value": [3, -5]}}}, FILE)

    expect(page).to_have_title(f"{MODEL} · tasksink")
    expect_verdict(page, "Proved")
    expect_shown(pane(page, "Summary"), FILE, *chain)
    page.get_by_label("Search tasks").fill(ADDRESS)
    pane(page, "Tasks").get_by_role("button", name=ADDRESS).click()
    expect_shown(pane(page, "Task"), MARKUP, ADDRESS)
    press(page, "Edit JSON")
    expect_shown(page.get_by_role("dialog"), MODEL)
    press(page, "Close")

    start_run(page)
    expect(page).to_have_title(f"Run of {MODEL} · tasksink")
    outputs = pane(page, "Outputs").locator(".tensor")
    for name in ADDRESS, LONG:
        outputs.nth(chain.index(name) - 1).get_by_role("button", name="watch").click()
        press(page, "Add breakpoint")
        press(page, "Continue")
        expect_step(page, chain.index(name))
        expect_shown(pane(page, "Breakpoints"), name)
    press(page, "Step")
    press(page, "Last")
    expect_shown(pane(page, "Task"), "InferShape", MODEL, "Producers")
    expect_shown(pane(page, "Streams"), *chain)
    for button, *names in ("Options", FILE), ("Diff", "Against"), ("Download",), ("Add",):
        open_menu(page, button, *names)

    panel = page.get_by_role("tabpanel", name="Tensor")
    for place, name in enumerate(chain[1:]):
        outputs.nth(place).get_by_role("button").first.click()
        table = panel.get_by_role("table", name=f"Values of {name}")
        expect(table.get_by_role("cell")).to_have_text(["3", "-5"] if place % 2 else ["-3", "5"])
    expect_shown(panel, "Who wrote this?")

    press(page, "Search")
    page.get_by_label("A name, or a device error log").fill("?name=c&d=%41")
    expect_shown(pane(page, "Search"), ADDRESS)
    pane(page, "Search").locator("[data-kind=tensor]").click()
    page.wait_for_url("**tensor=+..%2F*")
    page.reload()
    expect(panel.get_by_label("Tensor name")).to_have_value(ADDRESS)
    saved = download(page, panel.get_by_role("link", name="Download .npy"))
    assert np.load(saved.path()).tolist() == [-3, 5]

    for tab in "Timeline", "Memory":
        expect_shown(point_at(page, open_tab(page, tab), "long-end"), LONG)
    page.keyboard.press("Enter")
    expect_shown(page.locator(".memory-figures"), LONG)

    press(page, "Diff")
    press(page, "Against eager")
    expect_shown(page.locator("#result"), "The runs agree", MODEL)
    page.get_by_role("link", name="Open this run").last.click()
    press(page, "Continue")
    expect_shown(pane(page, "Launch queue"), *chain[1:])
    expect_shown(pane(page, "Task"), MODEL)
    page.goto("/")
    expect_shown(pane(page, "Earlier uploads"), MODEL, FILE)


def test_the_names_of_a_faulty_sink(page):
    tensors = {"__proto__": VECTOR | {"value": [3, -5]}, MODEL: VECTOR, "constructor": VECTOR}
    queues = {name: {"size": 1, "dtype": "float32", "shapes": [[2]]} for name in (ADDRESS, MODEL)}
    negate = {"type": "kernel", "op": "Neg", "inputs": [MODEL], "outputs": ["constructor"]}
    tasks = [
        {"type": "memcpy", "stream": 1, "name": MARKUP, "src": "__proto__", "dst": MODEL},
        negate | {"stream": 0, "name": LONG},
        {"type": "queue_put", "stream": 0, "queue": ADDRESS, "inputs": ["__proto__"]},
        {"type": "queue_put", "stream": 0, "queue": MODEL, "inputs": ["__proto__"]},
        {"type": "queue_put", "stream": 0, "queue": MODEL, "inputs": ["__proto__"]},
        {"type": "memcpy", "stream": 1, "src": ARABIC[0], "dst": ARABIC[1]},
    ]
    tensors |= dict.fromkeys(ARABIC, VECTOR | {"value": 0})
    ends = {"inputs": [], "outputs": [MODEL, "constructor"]}
    sink = sink_of(tasks, name="__proto__", tensors=tensors, queues=queues, **ends)

    upload_json(page, sink | {"outputs": [MODEL + "x"]}, FILE)
    expect_shown(page.get_by_role("alert"), TAGS)
    upload_json(page, sink, FILE)
    race = page.locator(".finding", has_text="nothing orders them")
    expect_shown(race, TAGS)
    race.evaluate("finding => finding.open = true")
    expect_shown(race, "constructor = [")
    press(page, "Diff the two orders")
    expect_shown(page.locator("#result"), "The runs differ", LONG)

    pane(page, "Result of the first run").get_by_role("link", name="Open this run at step").click()
    expect_shown(page.locator("#witness"), TAGS)
    press(page, "Continue")
    expect_shown(page.locator("#banner"), "Deadlocked", TAGS)
    source, copy = (pane(page, "Stream 1").get_by_text(name).bounding_box() for name in ARABIC)
    assert source["x"] < copy["x"]
    for name in ADDRESS, MODEL:
        press(page, f"History of queue {name}")
        expect_shown(pane(page, "Queues"), f"queue {name}: 1 so far")
        press(page, "All queues")
    expect_shown(point_at(page, open_tab(page, "Timeline"), "long-end"), LONG)
    memory = open_tab(page, "Memory")
    expect_shown(point_at(page, memory, "nothing orders them"), TAGS)
