import { h } from "../../lib/dom.js";
import { duration, number, sentence } from "../../lib/format.js";
import { inWords } from "../../shared/diagnostics.js";
import { rankOf, streamPlace } from "../../shared/ranks.js";
import { facts } from "../../shared/widgets.js";
import { AXIS_HEIGHT, boxBetween, drawAxis, drawPosition } from "../plot/axis.js";
import { decimalStrides } from "../plot/range.js";

export const gutter = (sink) => 112 + (sink.ranks > 1 ? 56 : 0) + (sink.is_capture ? 72 : 0);

// As in tasks.css.
const COLOURS = {
  record: "event",
  wait: "event",
  clear: "event",
  queue: "event",
  label: "flow",
  jump: "flow",
  activate: "activation",
  call: "flow",
  clean: "good",
  end: "muted",
};
// More arrows than this hide the tasks, so then only the selected task keeps its own.
const MOST_ARROWS = 40;

export const laneHeight = (room, streams) => Math.min(76, Math.max(26, room / streams));

/** Draw the tracks, and give the slices as targets. `open(slice)` goes to one. */
export function paintTimeline(brush, view, extent, state, open) {
  const { time, lanes, tracks, firstLane } = view;
  const height = lanes.pixel(1) - lanes.pixel(0);
  const places = new Map(state.run.streams.map(({ id }, lane) => [id, lane]));
  const middleOf = (stream) => lanes.pixel(places.get(stream) + 0.5);
  const faults = new Map(
    (state.findings ?? [])
      // A job's hang is tagged where it happens, and not on each earlier pass of its calls.
      .filter(({ severity, rank_states }) => severity === "error" && rank_states.length === 0)
      .flatMap((finding) => finding.tasks.map((task) => [task, finding])),
  );
  const targets = [];
  drawAxis(brush, time, "Simulated time", timeTicks(time), state.run.time_us);

  brush.within({ x: 0, y: AXIS_HEIGHT, width: brush.width, height: brush.height }, () => {
    drawCalls(brush, view, middleOf, height * 0.3);
    tracks.forEach((track, place) => {
      const top = lanes.pixel(firstLane + place);
      const band = { y: Math.round(top + height * 0.2), height: Math.round(height * 0.6) };
      drawHeading(brush, track, extent, top, height, state.sink);
      drawRule(brush, state, firstLane + place, top + height);
      for (const slice of track.slices) {
        if (slice.end_us < time.start || slice.reached_us > time.end) continue;
        const fault = slice.count === 1 && faults.get(slice.task);
        const box = drawSlice(brush, time, slice, band, state, fault);
        targets.push({
          box,
          describe: () => describe(slice, fault, state.sink),
          act: () => open(slice),
        });
      }
      if (extent.status === "deadlocked") drawHang(brush, time, track.stream, band);
    });
    const area = { x: time.from, y: 0, width: brush.width, height: brush.height };
    brush.within(area, () => drawArrows(brush, view, middleOf, height * 0.3, state.selection));
  });
  drawPosition(brush, time, state.run.time_us, `step ${number(state.run.step)}`);
  return targets;
}

function timeTicks(time) {
  const { values, stride } = time.ticks(90, decimalStrides);
  const [unit, size] = stride >= 1e5 ? ["s", 1e6] : stride >= 100 ? ["ms", 1e3] : ["µs", 1];
  const digits = { maximumFractionDigits: Math.max(0, -Math.floor(Math.log10(stride / size))) };
  return values.map((at) => [at, `${(at / size).toLocaleString("en-US", digits)} ${unit}`]);
}

function drawHeading(brush, { stream, busy_us }, extent, top, height, sink) {
  const [middle, isTall] = [top + height / 2, height >= 36];
  const busy = `${Math.round((100 * busy_us) / (extent.time_us || 1))}% busy`;
  const name = sentence(streamPlace(sink, stream.id));
  brush.within({ x: 0, y: top, width: gutter(sink) - 4, height }, () =>
    brush.text(name, 12, isTall ? middle - 7 : middle, { bold: true }),
  );
  if (isTall) brush.text(busy, 12, middle + 8, { colour: "muted" });
}

/** The line below a lane, which is darker where a rank ends. */
function drawRule(brush, { sink, run }, lane, y) {
  const ranks = run.streams.slice(lane, lane + 2).map(({ id }) => rankOf(sink, id));
  const colour = ranks[0] === ranks.at(-1) ? "line" : "muted";
  brush.fill({ x: 0, y: Math.round(y) - 1, width: brush.width, height: 1 }, colour);
}

/** A band behind each call, from its first member in view to its last. */
function drawCalls(brush, { time, tracks }, middleOf, reach) {
  const parts = tracks.flatMap(({ stream, slices }) =>
    slices
      .filter(
        ({ call, start_us, end_us }) => call !== null && end_us > time.start && start_us < time.end,
      )
      .map((slice) => ({ slice, y: middleOf(stream.id) })),
  );
  for (const members of Map.groupBy(parts, ({ slice }) => slice.call).values()) {
    const [{ slice, y }, last] = [members[0], members.at(-1)];
    const box = boxBetween(time, slice.start_us, slice.end_us, y - reach, last.y - y + 2 * reach);
    brush.fill(box, "flow", 0.1);
    brush.fill({ ...box, width: 1 }, "flow", 0.6);
  }
}

function drawHang(brush, time, stream, { y, height }) {
  if (stream.status !== "blocked" || stream.time_us > time.end) return;
  const box = boxBetween(time, stream.time_us, time.whole, y, height);
  brush.hatch(box, "bad", 0.45);
  // A call's own words would cover the steps before it.
  const words = `stuck on ${stream.posted ? stream.waits_for.split(/ in | on /)[0] : stream.waits_for}`;
  brush.tag(words, time.to - brush.measure(words, true) / 2 - 8, y + height / 2, "bad");
}

function drawSlice(brush, time, slice, { y, height }, { sink, run, selection }, fault) {
  const isAhead = slice.step > run.step;
  const colour = COLOURS[slice.kind] ?? "accent";
  const whole = boxBetween(time, slice.reached_us, slice.end_us, y, height);
  if (
    time.pixel(slice.start_us) - time.pixel(slice.reached_us) >= 2 &&
    slice.start_us > time.start
  ) {
    const inset = Math.round(height / 4);
    const wait = boxBetween(time, slice.reached_us, slice.start_us, y + inset, height - 2 * inset);
    brush.hatch(wait, "warn", isAhead ? 0.4 : 0.8);
    const words =
      slice.call !== null && slice.cause && `for rank ${rankOf(sink, slice.cause.stream)}`;
    if (words && brush.measure(words, true) + 16 < wait.width)
      brush.tag(words, wait.x + wait.width / 2, y + height / 2, "surface", "warn");
  }
  if (slice.start_us > time.end) return whole;

  const box = boxBetween(time, slice.start_us, slice.end_us, y, height);
  const isWide = box.width > 5 && slice.count === 1;
  if (slice.critical) brush.fill({ ...box, y: y + height + 1, height: 3 }, "text", 0.85);
  if (isWide) box.width -= 1;
  else
    Object.assign(box, {
      x: Math.floor(box.x),
      width: Math.ceil(box.x + box.width) - Math.floor(box.x),
    });
  const tint = slice.count > 1 ? "accent" : colour;
  brush.fill(box, "surface");
  brush.fill(box, tint, isAhead ? (isWide ? 0.12 : 0.3) : 0.9);
  if (isAhead && isWide) brush.outline(box, tint, { opacity: 0.5 });
  if (isWide && box.width >= 28) {
    const style = { colour: isAhead ? "text" : "surface" };
    brush.within({ ...box, width: box.width - 2 }, () =>
      brush.text(slice.op.replace(/^TensorsQueue/, ""), box.x + 3, y + height / 2, style),
    );
  }
  if (fault) {
    brush.outline(box, "bad", { weight: 2 });
    brush.tag("!", box.x + box.width / 2, y - 7, "bad");
  }
  if (slice.count === 1 && slice.task === selection) {
    const around = { x: box.x - 2, y: y - 2, width: box.width + 4, height: height + 3 };
    brush.outline(around, "text", { weight: 1.5 });
  }
  return whole;
}

/** From each record, put, pop, activation or late post to the step elsewhere that followed it. */
function drawArrows(brush, { time, tracks }, middleOf, reach, selection) {
  const links = tracks.flatMap(({ stream, slices }) =>
    slices
      .filter(({ cause }) => cause && cause.stream !== stream.id)
      .filter((slice) => slice.call === null || slice.start_us > slice.reached_us)
      .map((slice) => ({ slice, stream: stream.id })),
  );
  for (const { slice, stream } of links) {
    const isSelected = slice.task === selection;
    if (links.length > MOST_ARROWS && !isSelected) continue;
    const [source, target] = [middleOf(slice.cause.stream), middleOf(stream)];
    const down = Math.sign(target - source);
    const from = [time.pixel(slice.cause.end_us), source + down * reach];
    const [x, y] = [time.pixel(slice.start_us), target - down * reach];
    const [colour, opacity] = isSelected ? ["text", 1] : ["event", 0.7];
    brush.line([from, [x, y - down * 5]], colour, { opacity });
    brush.shape(
      [
        [x, y],
        [x - 3, y - down * 6],
        [x + 3, y - down * 6],
      ],
      colour,
      opacity,
    );
  }
}

function describe(slice, fault, sink) {
  const isOne = slice.count === 1;
  const waited = slice.start_us - slice.reached_us;
  const { cause } = slice;
  return [
    h("strong", {}, isOne ? `${slice.op}, task ${slice.task}` : `${number(slice.count)} steps`),
    facts([
      ["Name", isOne && !sink.is_capture ? slice.name : null],
      [isOne ? "Step" : "From step", number(slice.step)],
      ["Posted", slice.posted && `at step ${number(slice.posted)}`],
      ["Starts", `${duration(slice.start_us)} simulated`],
      ["Takes", `${duration(slice.busy_us)} simulated`],
      ["Waited", waited > 0 ? `${duration(waited)} simulated` : null],
      ["Follows", cause && `step ${number(cause.step)} on ${streamPlace(sink, cause.stream)}`],
      ["Critical chain", slice.critical ? "yes" : "no"],
      ["Finding", fault ? inWords(fault.kind) : null],
    ]),
  ];
}
