// A job's ranks against its groups: who is stuck where, and who waits for whom.

import { fill, h, icon, pane, svg } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { inWords } from "../shared/diagnostics.js";
import { paneJob } from "../shared/pane-job.js";
import { badge, muted } from "../shared/widgets.js";

const NAMES_IN_TIP = 40;
// Each mark has a shape of its own, so that colour is never needed.
const MARKS = {
  awaited: { symbol: "cross", words: "awaited here, and has not come" },
  waiting: { symbol: "wait", words: "in a call here" },
  members: { symbol: "idle", words: "member" },
};

const ranksInWords = (label) => `${/^\d+$/.test(label) ? "rank" : "ranks"} ${label}`;

const mark = (name, text) =>
  h("span", { class: "grid-mark", "data-mark": name }, icon(MARKS[name].symbol), text);

function cell(counts, row) {
  const names = ["awaited", "waiting"].filter((name) => counts[name] > 0);
  if (names.length === 0 && counts.members > 0) names.push("members");
  const title = names.map((name) => `${count(counts[name], "rank")}: ${MARKS[name].words}`);
  const tally = (name) => row.ranks.length > 1 && number(counts[name]);
  return h(
    "td",
    {},
    names.length > 0 &&
      h(
        "span",
        { class: "grid-marks", role: "img", "aria-label": title, title },
        names.map((name) => mark(name, tally(name))),
      ),
  );
}

function rowHeading({ ranks, label, faults, text, waits_for, is_uniform }) {
  const doing = text && [
    !is_uniform && muted(`Such as rank ${ranks[0]}: `),
    text,
    waits_for && [" ", h("b", {}, `→ ${ranksInWords(waits_for)}`)],
  ];
  return h(
    "th",
    { scope: "row" },
    h(
      "p",
      {},
      h("strong", { title: ranks.join(", ") }, ranksInWords(label)),
      ranks.length > 1 && muted(count(ranks.length, "rank")),
      faults.length > 0 && [
        badge("bad culprit", icon("alert"), "culprit"),
        muted(faults.map(inWords).join(", ")),
      ],
    ),
    doing && h("div", {}, doing),
  );
}

function columnHeading({ groups, members }) {
  const others = groups.length - 1;
  const names = groups.slice(0, NAMES_IN_TIP).join(", ");
  return h(
    "th",
    { scope: "col", title: groups.length > NAMES_IN_TIP ? `${names}, …` : names },
    // PyTorch's groups have only numbers, which would pass for ranks.
    h("strong", {}, /^\d+$/.test(groups[0]) ? `group ${groups[0]}` : groups[0]),
    h("span", {}, members),
    others > 0 && h("b", {}, `+ ${number(others)} alike`),
  );
}

/** An arc beside a column, from those that wait to those that they wait for. */
function arc(from, to) {
  const side = to.y < from.y ? -1 : 1;
  const [start, end] = [from, to].map(({ x, reach }) => x + side * reach);
  const bend = side * Math.min(30, 12 + Math.abs(to.y - from.y) / 12);
  const far = (side < 0 ? Math.min(start, end) : Math.max(start, end)) + bend;
  const head = `m${side * 6} -3.5L${end} ${to.y}l${side * 6} 4.5`;
  return svg("path", {
    d: `M${start} ${from.y}C${far} ${from.y} ${far} ${to.y} ${end} ${to.y}${head}`,
  });
}

function drawArcs(overlay, table, rows) {
  const origin = overlay.getBoundingClientRect();
  const place = (row, column) => {
    const marks = table.tBodies[0].rows[row].cells[column + 1];
    const box = (marks.firstChild ?? marks).getBoundingClientRect();
    const [x, y] = [box.x + box.width / 2 - origin.x, box.y + box.height / 2 - origin.y];
    return { x, y, reach: box.width / 2 + 2 };
  };
  const arcsOf = ({ cells }, row) =>
    cells.map(({ waits_for }, column) =>
      waits_for.filter((to) => to !== row).map((to) => arc(place(row, column), place(to, column))),
    );
  fill(overlay, rows.map(arcsOf));
}

function picture({ rows, columns }) {
  const line = (row) =>
    h(
      "tr",
      { class: row.faults.length > 0 ? "blamed" : null },
      rowHeading(row),
      row.cells.map((counts) => cell(counts, row)),
    );
  const corner = h("th", { scope: "col" }, "Ranks ↓  Groups →");
  const table = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, corner, columns.map(columnHeading))),
    h("tbody", {}, rows.map(line)),
  );
  const overlay = svg("svg", { class: "grid-arcs", "aria-hidden": "true" });
  new ResizeObserver(() => drawArcs(overlay, table, rows)).observe(table);
  return h("div", { class: "grid" }, table, overlay);
}

function legend({ rows }) {
  const isUsed = (name) => rows.some(({ cells }) => cells.some((counts) => counts[name] > 0));
  return h(
    "ul",
    { class: "grid-legend", "aria-label": "Legend" },
    Object.keys(MARKS)
      .filter(isUsed)
      .map((name) => h("li", {}, mark(name), MARKS[name].words)),
    isUsed("awaited") && h("li", {}, h("b", {}, "→"), "waits for"),
  );
}

export function mountRankGrid(store) {
  const { sink } = store.state;
  if (sink.ranks === 1) return;
  const { body, note } = pane("ranks");

  async function draw() {
    const path = `/sinks/${sink.id}/rank-grid`;
    const grid = await paneJob(body, { title: "Folding the ranks", path, retry: draw });
    if (!grid) return;
    const ranks = grid.rows.flatMap((row) => row.ranks);
    const groups = grid.columns.flatMap((column) => column.groups);
    note.textContent = `${count(ranks.length, "rank")}, ${count(groups.length, "group")}`;
    fill(body, picture(grid), legend(grid));
  }
  store.subscribe(["report"], ({ report }) => report && draw());
}
