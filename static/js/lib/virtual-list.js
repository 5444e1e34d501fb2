import { h } from "./dom.js";
import { newestOnly } from "./pacing.js";

export const ROW_HEIGHT = 24;
const SPARE_ROWS = 4;
const PAGE_SIZE = 100;
const PAGES_KEPT = 20;

/** A scrolling list that fetches, and keeps in the document, only the rows in view. */
export class VirtualList {
  /** The rows in the document: position to `{item, element}`. */
  rows = new Map();
  total = 0;
  #pages = new Map();
  #canvas = h("div", { class: "virtual-rows" });
  #options;

  /**
   * `fetchPage(offset, limit)` gives `{total, items}`, `renderRow(item)` gives an element, and
   * `onRender()` is called whenever the rows may have changed or moved.
   */
  constructor(viewport, options) {
    this.viewport = viewport;
    this.#options = options;
    this.#setTotal(options.total);
    viewport.append(this.#canvas);
    viewport.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => this.render()).observe(viewport);
  }

  /** Forget every row and fetch again from the top, as after a change of filter. */
  reload() {
    this.viewport.scrollTop = 0;
    return this.refetch();
  }

  /** Fetch the rows again, and stay at this place in the list. */
  refetch() {
    this.#pages = new Map();
    return this.#fetch(Math.floor(this.viewport.scrollTop / ROW_HEIGHT / PAGE_SIZE));
  }

  /** Scroll as little as keeps a row in view with some of its neighbours. */
  reveal(position) {
    const { scrollTop, clientHeight } = this.viewport;
    const margin = Math.floor(clientHeight / ROW_HEIGHT / 3) * ROW_HEIGHT;
    const latest = position * ROW_HEIGHT - margin;
    const earliest = (position + 1) * ROW_HEIGHT + margin - clientHeight;
    const wholeRows = Math.ceil(earliest / ROW_HEIGHT) * ROW_HEIGHT;
    this.viewport.scrollTop = Math.min(Math.max(scrollTop, wholeRows), latest);
    this.render();
  }

  render() {
    const { scrollTop, clientHeight } = this.viewport;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(
      this.total,
      Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS,
    );
    for (const [position, { item, element }] of this.rows) {
      if (position >= first && position < end && item === this.#itemAt(position)) continue;
      element.remove();
      this.rows.delete(position);
    }
    // Rows that stay are not touched, so they keep the focus; new ones go in tab order.
    let following = null;
    for (let position = end - 1; position >= first; position -= 1) {
      const item = this.#itemAt(position);
      if (!item) this.#load(Math.floor(position / PAGE_SIZE));
      else if (!this.rows.has(position)) this.#insert(position, item, following);
      following = this.rows.get(position)?.element ?? following;
    }
    this.#options.onRender();
  }

  #itemAt(position) {
    return this.#pages.get(Math.floor(position / PAGE_SIZE))?.[position % PAGE_SIZE];
  }

  #insert(position, item, following) {
    const element = this.#options.renderRow(item);
    element.style.top = `${position * ROW_HEIGHT}px`;
    element.style.height = `${ROW_HEIGHT}px`;
    this.#canvas.insertBefore(element, following);
    this.rows.set(position, { item, element });
  }

  #setTotal(total) {
    this.total = total;
    this.#canvas.style.height = `${total * ROW_HEIGHT}px`;
  }

  #load = newestOnly((page) => this.#fetch(page));

  async #fetch(page) {
    const pages = this.#pages;
    if (pages.has(page)) return;
    const { total, items } = await this.#options.fetchPage(page * PAGE_SIZE, PAGE_SIZE);
    if (pages !== this.#pages) return;
    pages.set(page, items);
    if (pages.size > PAGES_KEPT) pages.delete(pages.keys().next().value);
    this.#setTotal(total);
    this.render();
  }
}
