import { get, limits } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { AXIS_HEIGHT } from "../plot/axis.js";
import { LookAhead } from "../plot/look-ahead.js";
import { legend, Plot } from "../plot/plot.js";
import { Range } from "../plot/range.js";
import { communicationTable } from "./communication.js";
import { opTable } from "./op-table.js";
import { gutter, laneHeight, paintTimeline } from "./paint.js";

const NARROWEST_US = 0.01;
const COLUMN_PIXELS = 3;
// A hang gets this share of the run's time after its end, to show who is left waiting.
const HANG_SHARE = 0.18;

export function mount(element, context) {
  const { store, moves, runPath } = context;
  const isJob = store.state.sink.ranks > 1;
  // `lanes` counts streams from the top, and only scrolls.
  const view = { time: new Range(NARROWEST_US), lanes: new Range(1), tracks: [], firstLane: 0 };
  const ops = h("div", {
    class: "op-times",
    tabindex: 0,
    role: "group",
    "aria-label": "Time by op type",
  });

  const plot = new Plot({
    label: "Simulated time by stream",
    x: view.time,
    y: view.lanes,
    position: () => store.state.run.time_us,
    paint(brush) {
      arrange();
      return ahead.extent ? paintTimeline(brush, view, ahead.extent, store.state, open) : [];
    },
    onView: () => loadWindow(),
    async goTo(time_us) {
      if (!ahead.extent) return;
      const { step } = await get(`${runPath}/position`, { time_us, steps: ahead.extent.steps });
      moves.seek(step);
    },
  });

  const ahead = new LookAhead(context, plot, () => {
    const { time_us, status } = ahead.extent;
    view.time.setWhole(time_us * (status === "deadlocked" ? 1 + HANG_SHARE : 1) || 1);
    loadOps();
  });

  function open({ step, task }) {
    store.set({ selection: task });
    moves.seek(step);
  }

  function arrange() {
    const { width, height } = plot.size;
    const streams = store.state.run.streams.length;
    const room = Math.max(1, height - AXIS_HEIGHT);
    const fitting = room / laneHeight(room, streams);
    Object.assign(view.time, { from: gutter(store.state.sink), to: width - 12 });
    Object.assign(view.lanes, { from: AXIS_HEIGHT, to: height, whole: Math.max(streams, fitting) });
    view.lanes.show(view.lanes.start, fitting);
  }

  const loadWindow = ahead.loader(async (steps) => {
    arrange();
    const { time, lanes } = view;
    const offset = Math.floor(lanes.start);
    const columns = Math.ceil((time.to - time.from) / COLUMN_PIXELS);
    const { tracks } = await get(`${runPath}/timeline`, {
      steps,
      start_us: time.start,
      end_us: time.end,
      columns: Math.min(limits.columns, Math.max(1, columns)),
      offset,
      limit: Math.ceil(lanes.end) - offset,
    });
    Object.assign(view, { tracks, firstLane: offset });
    plot.redraw();
  });

  const loadOps = ahead.loader(async (steps) => {
    const [{ items }, times] = await Promise.all([
      get(`${runPath}/op-times`, { steps }),
      isJob && get(`${runPath}/communication`, { steps }),
    ]);
    fill(ops, isJob && communicationTable(times), opTable(items));
  });

  const looks = {
    task: "task",
    ...(isJob && { call: "call" }),
    critical: "critical chain",
    wait: "waiting",
    ahead: "not yet run",
  };
  const bar = h("div", { class: "plot-bar" }, ahead.note, legend(looks), plot.controls());
  fill(element, h("div", { class: "plot-pane timeline" }, bar, plot.element, ops));

  store.subscribe(["selection", "findings"], () => plot.redraw());
  store.subscribe(["run"], ({ run }) => {
    const { start } = view.time;
    if (ahead.extent) view.time.reveal(run.time_us);
    if (start === view.time.start) plot.redraw();
    else plot.viewChanged();
  });
}
