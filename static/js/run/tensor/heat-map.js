import { fill, h } from "../../lib/dom.js";
import { element, number } from "../../lib/format.js";
import { muted } from "../../shared/widgets.js";
import { Brush, onThemeChange } from "../plot/brush.js";
import { coordinates } from "./values.js";

/** One plane of a tensor's last two axes: blue above zero, amber below, and crossed if not finite. */
export class HeatMap {
  #canvas = h("canvas", { role: "img", "aria-label": "Heat map" });
  #reading = muted();
  #scale = h("p", { class: "scale" });
  #plane = h("input", { type: "number", min: 0, value: 0, "aria-label": "Plane" });
  #planes = h("label", {}, "plane ", this.#plane);
  #plot = null;
  title = ["Heat map", this.#reading, this.#planes];
  element = [h("div", { class: "heat-cells" }, this.#canvas), this.#scale];

  /** `onPick(index)` gets the row-major index of the first element of a cell that is clicked. */
  constructor({ onPlane, onPick }) {
    this.#plane.addEventListener("input", onPlane);
    this.#canvas.addEventListener("pointermove", (event) => this.#read(this.#cellAt(event)));
    this.#canvas.addEventListener("pointerleave", () => this.#read(null));
    this.#canvas.addEventListener("click", (event) => {
      const cell = this.#cellAt(event);
      if (cell) onPick(cell.index);
    });
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
    onThemeChange(() => this.#draw());
  }

  planeOf(name) {
    if (name !== this.#plot?.state.name) this.#plane.value = 0;
    return Math.max(0, Math.trunc(this.#plane.valueAsNumber) || 0);
  }

  show(plot) {
    const { planes } = plot.heat_map;
    const { min, max, nans, infinities } = plot.state;
    const key = (look, text) => h("span", { "data-look": look }, text);
    this.#plot = plot;
    this.#planes.hidden = planes === 1;
    this.#plane.max = planes - 1;
    fill(
      this.#scale,
      min < 0 && key("negative", `down to ${element(min)}`),
      max > 0 && key("positive", `up to ${element(max)}`),
      nans + infinities > 0 && key("not-finite", "NaN or infinite"),
    );
    this.#read(null);
    this.#draw();
  }

  get #cellSize() {
    const { cells } = this.#plot.heat_map;
    const { clientWidth, clientHeight } = this.#canvas;
    return [clientWidth / cells[0].length, clientHeight / cells.length];
  }

  #cellAt({ offsetX, offsetY }) {
    const { state, heat_map: map } = this.#plot;
    const [width, height] = this.#cellSize;
    const [row, column] = [Math.floor(offsetY / height), Math.floor(offsetX / width)];
    const [rows, columns] = [1, 1, ...state.shape].slice(-2);
    const index = (map.plane * rows + row * map.cell_rows) * columns + column * map.cell_columns;
    const value = map.cells[row]?.[column];
    return value === undefined ? null : { index, value };
  }

  #read(cell) {
    const { state, heat_map: map } = this.#plot;
    const isCoarse = map.cell_rows * map.cell_columns > 1;
    const grain = `each cell is the extreme of ${number(map.cell_rows)} × ${number(map.cell_columns)}`;
    const reading =
      cell &&
      `${isCoarse ? "near " : ""}${coordinates(state.shape, cell.index)}: ${cell.value}`;
    this.#reading.textContent = reading ?? (isCoarse ? grain : "");
  }

  #draw() {
    if (!this.#plot || !this.#canvas.clientWidth) return;
    const { state, heat_map: map } = this.#plot;
    const brush = new Brush(this.#canvas);
    const [width, height] = this.#cellSize;
    const largest = Math.max(-state.min, state.max) || 1;
    const gap = Math.min(width, height) >= 10 ? 1 : 0;
    const side = (place, size) => [
      Math.round(place * size),
      Math.round((place + 1) * size) - Math.round(place * size) - gap,
    ];
    map.cells.forEach((cells, row) => {
      const [y, tall] = side(row, height);
      cells.forEach((value, column) => {
        const [x, wide] = side(column, width);
        drawCell(brush, { x, y, width: wide, height: tall }, value, largest);
      });
    });
  }
}

function drawCell(brush, box, value, largest) {
  const { x, y, width, height } = box;
  const hasText = width >= 56 && height >= 16;
  const isFinite = typeof value !== "string";
  // The root keeps ordinary values visible beside an outlier.
  const strength = isFinite ? Math.sqrt(Math.abs(value) / largest) : 1;
  if (isFinite)
    brush.fill(box, value < 0 ? "warn" : "accent", 0.04 + strength * (hasText ? 0.46 : 0.96));
  else brush.fill(box, "bad");
  if (hasText) {
    const colour = isFinite ? "text" : "surface";
    const text = element(value);
    if (brush.measure(text) <= width)
      brush.text(text, x + width / 2, y + height / 2, { align: "center", colour });
  } else if (!isFinite) {
    brush.line(
      [
        [x, y],
        [x + width, y + height],
      ],
      "surface",
    );
    brush.line(
      [
        [x + width, y],
        [x, y + height],
      ],
      "surface",
    );
  }
}
