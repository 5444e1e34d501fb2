import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { element, number } from "../../lib/format.js";
import { newestOnly } from "../../lib/pacing.js";
import { lengthOf } from "../../shared/tensor.js";
import { muted } from "../../shared/widgets.js";

const COLUMNS = 8;
const ROWS = 6;
// A row with a longer number in it is split, so that all of it is in view.
const LONGEST_NARROW = 11;
const WIDE_COLUMNS = 4;
const NOT_FINITE = ["nan", "inf", "-inf"];

/** The place of the element with a row-major index, like `[0,3,1]`. */
export const coordinates = (shape, index) =>
  `[${shape.map((size, axis) => Math.floor(index / lengthOf(shape.slice(axis + 1))) % size)}]`;

/** A tensor's elements in row-major order, a page at a time. */
export class Values {
  #runPath;
  #state = null;
  #query = null;
  #marked = null;
  #offset = 0;
  #extent = muted();
  #earlier = this.#turner("Previous values", "‹", -1);
  #later = this.#turner("Next values", "›", 1);
  #inFull = h("input", { type: "checkbox", onchange: () => this.#load() });
  title = [
    "Values",
    this.#extent,
    h("label", { class: "tensor-option" }, this.#inFull, "All digits"),
    h("span", { class: "button-group" }, this.#earlier, this.#later),
  ];
  element = h("div", { class: "value-rows", tabindex: 0 });

  constructor(runPath) {
    this.#runPath = runPath;
  }

  /** `query` names the tensor, and says which of its values to read. */
  show(state, query) {
    if (state.name !== this.#state?.name || this.#offset >= lengthOf(state.shape)) {
      this.#offset = 0;
      this.#marked = null;
    }
    this.#state = state;
    this.#query = query;
    return this.#load();
  }

  goTo(index) {
    this.#marked = index;
    this.#offset = index - (index % this.#pageSize);
    this.#load();
  }

  /** A short last axis gives the rows their length. */
  get #columns() {
    return Math.min(COLUMNS, this.#state.shape.at(-1) ?? 1);
  }

  get #pageSize() {
    return this.#columns * ROWS;
  }

  #turner(label, text, direction) {
    const onclick = () => {
      const offset = this.#offset + direction * this.#pageSize;
      if (offset >= 0 && offset < lengthOf(this.#state.shape)) this.#offset = offset;
      this.#load();
    };
    return h("button", { type: "button", "aria-label": label, title: label, onclick }, text);
  }

  #load = newestOnly(async () => {
    const [{ name, shape }, offset, most] = [this.#state, this.#offset, this.#columns];
    const query = { ...this.#query, offset, limit: this.#pageSize };
    const { total, items } = await get(`${this.#runPath}/values`, query);
    const textOf = this.#inFull.checked ? String : element;
    const isWide = items.some((value) => textOf(value).length > LONGEST_NARROW);
    const columns = isWide ? Math.min(most, WIDE_COLUMNS) : most;
    const cell = (value, index) => {
      const look = {
        class: NOT_FINITE.includes(value) && "not-finite",
        "aria-current": index === this.#marked,
      };
      return h("td", { ...look, title: `${coordinates(shape, index)} = ${value}` }, textOf(value));
    };
    const rows = [];
    for (let first = 0; first < items.length; first += columns) {
      const cells = items
        .slice(first, first + columns)
        .map((value, at) => cell(value, offset + first + at));
      rows.push(h("tr", {}, h("th", { scope: "row" }, coordinates(shape, offset + first)), cells));
    }
    fill(this.element, h("table", { "aria-label": `Values of ${name}` }, h("tbody", {}, rows)));
    this.#extent.textContent = `${number(offset)} to ${number(offset + items.length - 1)} of ${number(total)}`;
    this.#earlier.setAttribute("aria-disabled", offset === 0);
    this.#later.setAttribute("aria-disabled", offset + items.length >= total);
  });
}
