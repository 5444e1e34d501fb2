import { h } from "../../lib/dom.js";
import { address, bytes, number } from "../../lib/format.js";
import { inWords } from "../../shared/diagnostics.js";
import { facts } from "../../shared/widgets.js";
import { AXIS_HEIGHT, boxBetween, drawAxis, drawPosition } from "../plot/axis.js";
import { decimalStrides } from "../plot/range.js";

export const GUTTER = 84;
const LEVELS_HEIGHT = 46;
export const BLOCKS_TOP = AXIS_HEIGHT + LEVELS_HEIGHT;

const THINNEST_PIXELS = 3;

const wholeStrides = (least) => [1, ...decimalStrides(least).filter((stride) => stride > 1)];
const binaryStrides = (least) => [2 ** Math.max(0, Math.ceil(Math.log2(least)))];

/** Draw the map, and give its blocks and findings as targets. `select(name)` takes a tensor. */
export function paintMemory(brush, view, state, select) {
  const { steps, offsets, map } = view;
  const ticks = steps.ticks(70, wholeStrides).values;
  drawAxis(
    brush,
    steps,
    "Step",
    ticks.map((step) => [step, number(step)]),
    state.run.step,
  );
  drawLevels(brush, view);
  drawOffsets(brush, view);

  const blocks = map.blocks.filter(({ born, died }) => died > steps.start && born < steps.end);
  const findings = (state.findings ?? []).filter((finding) => finding.bytes?.region === map.region);
  const area = {
    x: steps.from,
    y: offsets.to,
    width: brush.width,
    height: offsets.from - offsets.to,
  };
  const targets = [];
  brush.within(area, () => {
    // The small ones come last, so that they are never hidden.
    for (const block of blocks.toSorted((one, other) => other.size - one.size)) {
      const box = drawBlock(brush, view, block, state);
      const describe = () => describeBlock(block, findings);
      if (box) targets.push({ box, describe, act: () => select(block.name) });
    }
    drawLimit(brush, view, map.lower_bound_bytes, "lower bound", "good", 0.45);
    drawLimit(brush, view, map.peak_bytes, "peak", "muted", 0.2);
    for (const finding of findings) {
      const box = drawFinding(brush, view, finding);
      if (box)
        targets.unshift({
          box,
          describe: () => finding.message,
          act: () => select(finding.tensors[0]),
        });
    }
  });
  if (!map.blocks.length) {
    const words = `No tensor of the ${map.region} region is live here.`;
    brush.text(words, brush.width / 2, brush.height / 2 + 30, { colour: "muted", align: "center" });
  }
  drawPosition(brush, steps, state.run.step, `step ${number(state.run.step)}`);
  return targets;
}

/** The box of some bytes between two positions, or null if they are out of view. */
function boxOf({ steps, offsets }, born, died, offset, size) {
  if (offset > offsets.end || offset + size < offsets.start) return null;
  const bottom = Math.min(offsets.from, offsets.pixel(offset));
  const height = Math.max(
    THINNEST_PIXELS,
    bottom - Math.max(offsets.to, offsets.pixel(offset + size)),
  );
  return boxBetween(steps, born, died, bottom - height, height);
}

function drawLevels(brush, { steps, map }) {
  const floor = BLOCKS_TOP - 1;
  const scale = (LEVELS_HEIGHT - 8) / (map.lower_bound_bytes || 1);
  const outline = map.levels.flatMap(({ start, end, live_bytes }) =>
    [start, end].map((step) => [steps.pixel(step), floor - live_bytes * scale]),
  );
  brush.text("Live bytes", 12, AXIS_HEIGHT + LEVELS_HEIGHT / 2, { colour: "muted" });
  brush.fill({ x: 0, y: floor, width: brush.width, height: 1 }, "line-strong");
  if (!outline.length) return;
  brush.within({ x: steps.from, y: 0, width: steps.to - steps.from, height: floor }, () => {
    brush.shape([[outline[0][0], floor], ...outline, [outline.at(-1)[0], floor]], "good", 0.16);
    brush.line(outline, "good");
  });
}

function drawOffsets(brush, { steps, offsets }) {
  for (const offset of offsets.ticks(34, binaryStrides).values) {
    const y = Math.round(offsets.pixel(offset));
    if (y < offsets.to + 6) continue;
    brush.fill({ x: steps.from - 3, y, width: steps.to - steps.from + 3, height: 1 }, "line");
    brush.text(`+${bytes(offset)}`, steps.from - 6, y, { colour: "muted", align: "right" });
  }
}

function drawBlock(brush, view, block, { run, tensor }) {
  const { born, died, offset, size } = block;
  const box = boxOf(view, born, died, offset, block.padded_size);
  if (!box) return null;
  const colour = block.reuses === null ? "accent" : "flow";
  const isLive = born < run.step && run.step <= died;
  const isRoomy = box.width > 5 && box.height > 5;
  const data = boxOf(view, born, died, offset, size);
  brush.fill(box, colour, 0.1);
  if (data) brush.fill(data, colour, isLive ? 0.45 : isRoomy ? 0.16 : 0.4);
  if (isRoomy) brush.outline(box, colour, { opacity: isLive ? 1 : 0.55, weight: isLive ? 1.5 : 1 });
  if (isRoomy && block.reuses !== null) {
    const corner = Math.min(8, box.width, box.height);
    brush.shape(
      [
        [box.x, box.y],
        [box.x + corner, box.y],
        [box.x, box.y + corner],
      ],
      colour,
    );
  }
  for (const alias of isRoomy ? block.aliases : []) {
    const part = boxOf(view, born, died, alias.offset, alias.size);
    if (part) brush.outline(grown(part, -1.5), "text", { dashes: [3, 2], opacity: 0.65 });
  }
  if (box.height >= 13 && box.width >= 14 && block.count === 1) {
    const style = { bold: isLive, room: box.width - 12 };
    brush.text(block.name, box.x + 8, box.y + Math.min(12, box.height / 2), style);
  }
  if ([block, ...block.aliases].some(({ name }) => name === tensor)) {
    brush.outline(grown(box, 1), "text", { weight: 2 });
  }
  return box;
}

const grown = ({ x, y, width, height }, by) => ({
  x: x - by,
  y: y - by,
  width: width + 2 * by,
  height: height + 2 * by,
});

/** A level across the map, with its label `along` the way, so that two that meet can be read. */
function drawLimit(brush, { steps, offsets }, size, name, colour, along) {
  if (!size) return;
  const y = Math.round(offsets.pixel(size)) - 0.5;
  brush.line(
    [
      [steps.from, y],
      [steps.to, y],
    ],
    colour,
    { dashes: [6, 4] },
  );
  brush.tag(`${name} ${bytes(size)}`, steps.to - along * (steps.to - steps.from), y - 8, colour);
}

const concerns = ({ tensors }, block) =>
  [block, ...block.aliases].some(({ name }) => tensors.includes(name));

/** Over the bytes that it concerns, for as long as its tensors are live. */
function drawFinding(brush, view, finding) {
  const blocks = view.map.blocks.filter((block) => concerns(finding, block));
  if (!blocks.length) return null;
  const born = Math.min(...blocks.map((block) => block.born));
  const died = Math.max(...blocks.map((block) => block.died));
  const offset = blocks[0].offset + finding.bytes.address - blocks[0].address;
  const bytesAt = boxOf(view, born, died, offset, finding.bytes.size);
  if (!bytesAt) return null;
  const colour = finding.severity === "error" ? "bad" : "warn";
  const height = Math.max(8, bytesAt.height);
  const box = { ...bytesAt, y: bytesAt.y + bytesAt.height - height, height };
  brush.hatch(box, colour, 0.8);
  brush.outline(box, colour, { weight: 1.5 });
  const title = `! ${inWords(finding.kind)}`;
  brush.tag(title, box.x + brush.measure(title, true) / 2 + 8, box.y - 10, colour);
  return box;
}

function describeBlock(block, findings) {
  const { name, count, born, died, size, reuses, aliases } = block;
  return [
    h("strong", {}, count === 1 ? name : `${name} and ${number(count - 1)} more lifetimes`),
    facts([
      ["Address", address(block.address)],
      ["Size", `${bytes(size)}, padded to ${bytes(block.padded_size)}`],
      ["Live", `steps ${number(born + 1)} to ${number(died)}`],
      ["Reuses", reuses],
      ["Aliases", aliases.map((alias) => alias.name).join(", ")],
      ["Finding", findings.find((finding) => concerns(finding, block))?.message],
    ]),
  ];
}
