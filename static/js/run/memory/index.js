import { get, limits } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { bytes, number } from "../../lib/format.js";
import { badge, linkButton, muted } from "../../shared/widgets.js";
import { stepLink } from "../links.js";
import { LookAhead } from "../plot/look-ahead.js";
import { legend, Plot } from "../plot/plot.js";
import { Range } from "../plot/range.js";
import { BLOCKS_TOP, GUTTER, paintMemory } from "./paint.js";

const COLUMN_PIXELS = 2;
const NARROWEST_BYTES = 16;
// Room above the peak for its label.
const HEADROOM = 1.08;
const REGIONS = {
  dynamic: "Tensors that may share bytes",
  static: "Tensors with a block of their own",
};

export function mount(element, context) {
  const { store, moves, runPath } = context;
  const view = { steps: new Range(1), offsets: new Range(NARROWEST_BYTES), map: null };
  let region = store.state.sink.memory.dynamic > 0 ? "dynamic" : "static";
  const figures = h("p", { class: "memory-figures" });
  const switches = h("div", { class: "button-group", role: "group", "aria-label": "Region" });
  const select = (tensor) => store.set({ tensor });

  const plot = new Plot({
    label: "Addresses against steps",
    x: view.steps,
    y: view.offsets,
    zoomsY: true,
    position: () => store.state.run.step,
    paint(brush) {
      Object.assign(view.steps, { from: GUTTER, to: brush.width - 12 });
      Object.assign(view.offsets, { from: brush.height - 8, to: BLOCKS_TOP });
      return view.map ? paintMemory(brush, view, store.state, select) : [];
    },
    onView: () => loadWindow(),
    goTo: (step) => moves.seek(Math.round(step)),
  });
  const ahead = new LookAhead(context, plot, () => view.steps.setWhole(ahead.extent.steps));

  const loadWindow = ahead.loader(async (steps) => {
    const map = await get(`${runPath}/memory`, {
      region,
      steps,
      start: Math.floor(view.steps.start),
      end: Math.ceil(view.steps.end),
      columns: Math.min(limits.columns, Math.ceil(plot.size.width / COLUMN_PIXELS)),
    });
    if (map.region !== view.map?.region) view.offsets.show(0, view.offsets.whole);
    view.offsets.setWhole(HEADROOM * Math.max(map.peak_bytes, map.lower_bound_bytes));
    view.map = map;
    showFigures();
    plot.redraw();
  });

  function showFigures() {
    if (!view.map) return;
    const { peak_bytes, lower_bound_bytes, lower_bound_step, omitted } = view.map;
    const { tensor, run } = store.state;
    const figure = (name, value, title) =>
      h("span", { title }, muted(`${name} `), h("strong", {}, value));
    const bound = "The most padded bytes that are live at once, in this order of steps";
    fill(
      figures,
      figure("Peak", bytes(peak_bytes), "What the plan takes"),
      h(
        "span",
        {},
        figure("Lower bound", bytes(lower_bound_bytes), bound),
        lower_bound_bytes > 0 && [muted(" at "), stepLink(moves, lower_bound_step)],
      ),
      lower_bound_bytes > peak_bytes
        ? badge("bad", "More is live than the plan holds")
        : lower_bound_bytes > 0 && figure("Ratio", (peak_bytes / lower_bound_bytes).toFixed(2)),
      store.state.sink.dynamic_tasks > 0 &&
        figure("Pool, not drawn", bytes(run.usage.pool_peak_bytes), "Its peak so far"),
      omitted > 0 && muted(`Zoom in for ${number(omitted)} smaller blocks`),
      tensor && linkButton(`Open ${tensor}`, () => store.set({ tab: "tensor" })),
    );
  }

  const buttons = Object.entries(REGIONS).map(([name, title]) => {
    function onclick() {
      region = name;
      showSwitches();
      loadWindow();
    }
    return [name, h("button", { type: "button", title, onclick })];
  });

  function showSwitches() {
    for (const [name, button] of buttons) {
      const found = (store.state.findings ?? []).filter(
        (finding) => finding.bytes?.region === name,
      );
      button.setAttribute("aria-pressed", name === region);
      fill(button, name, found.length > 0 && badge("bad", `! ${found.length}`));
    }
  }

  fill(
    switches,
    buttons.map(([, button]) => button),
  );
  const looks = { block: "tensor", reuse: "reuses bytes", alias: "alias", finding: "finding" };
  const bar = h(
    "div",
    { class: "plot-bar" },
    switches,
    ahead.note,
    legend(looks),
    plot.controls(),
  );
  fill(element, h("div", { class: "plot-pane memory" }, bar, plot.element, figures));

  store.subscribe(["findings"], showSwitches);
  store.subscribe(["tensor", "findings", "run"], () => {
    showFigures();
    plot.redraw();
  });
  store.subscribe(["run"], ({ run }) => {
    const { start } = view.steps;
    if (ahead.extent) view.steps.reveal(run.step);
    if (start !== view.steps.start) plot.viewChanged();
  });
}
