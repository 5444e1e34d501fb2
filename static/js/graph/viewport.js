// Pans and zooms an SVG by its viewBox.

import { h } from "../lib/dom.js";

const ZOOMS = { least: 0.02, legible: 0.7, fitting: 1.15, most: 4 };
const DRAG_PIXELS = 4;
const PAN_PIXELS = 80;
const MARGIN = 28;
const PANS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
export const ZOOM_STEP = 1.3;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewport {
  element = h("div", { class: "graph-canvas", tabindex: 0, role: "group", "aria-label": "Graph" });
  #root = null;
  #size = null;
  // The point in the middle, and the zoom. It is null until the reader moves the picture.
  #at;
  #onMove;

  constructor(at, onMove) {
    this.#at = at;
    this.#onMove = onMove;
    new ResizeObserver(() => this.#apply()).observe(this.element);
    this.element.addEventListener("pointerdown", (event) => this.#drag(event));
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.element.addEventListener("keydown", (event) => this.#key(event));
  }

  /** The box or frame `id` stays where it was on the screen, as far as that shows all of it. */
  show(root, id) {
    const find = (picture) => picture.querySelector(`[data-frame="${id}"], [data-id="${id}"]`);
    const before = this.#root && find(this.#root)?.getBoundingClientRect();
    const shown = this.#root && this.#view();
    this.#root = root;
    this.#size = [root.viewBox.baseVal.width, root.viewBox.baseVal.height];
    this.element.replaceChildren(root);
    this.#apply();
    const anchor = find(root);
    if (!before || !anchor || (!this.#at && this.#fitting() >= ZOOMS.legible)) return;
    const zoom = Math.max(this.#fitting(anchor.getBBox()), ZOOMS.legible);
    this.#move([shown[0], shown[1], Math.min(shown[2], zoom)]);
    const after = anchor.getBoundingClientRect();
    this.pan(after.x - before.x + (after.width - before.width) / 2, after.y - before.y);
    this.reveal(anchor);
  }

  /** Let the next picture fit itself. */
  forget() {
    this.#at = null;
  }

  fit() {
    const zoom = this.#fitting();
    this.#move(zoom < ZOOMS.legible ? [this.#size[0] / 2, this.#size[1] / 2, zoom] : null);
  }

  pan(right, down) {
    const [x, y, zoom] = this.#view();
    this.#move([x + right / zoom, y + down / zoom, zoom]);
  }

  /** The point that lies `right` and `down` of the middle stays where it is. */
  zoom(factor, right = 0, down = 0) {
    const [x, y, old] = this.#view();
    const zoom = clamp(old * factor, ZOOMS.least, ZOOMS.most);
    const shift = 1 / old - 1 / zoom;
    this.#move([x + right * shift, y + down * shift, zoom]);
  }

  /** Bring an element to the middle, unless it is in view. Of a tall one, show the top. */
  reveal(element) {
    const [own, pane] = [element, this.element].map((one) => one.getBoundingClientRect());
    const beyond = (start, end) =>
      own[start] < pane[start] || own[end] > pane[end]
        ? (own[start] + own[end] - pane[start] - pane[end]) / 2
        : 0;
    const right = beyond("left", "right");
    const down = own.height > pane.height ? own.top - pane.top - MARGIN : beyond("top", "bottom");
    if (pane.width > 0 && (right || down)) this.pan(right, down);
  }

  #fitting({ width, height } = { width: this.#size[0], height: this.#size[1] }) {
    const { clientWidth, clientHeight } = this.element;
    const zoom = Math.min(clientWidth / width, (clientHeight - MARGIN) / height);
    return clamp(zoom, ZOOMS.least, ZOOMS.fitting);
  }

  /** A picture that would be too small to read shows its top. */
  #view() {
    if (this.#at) return this.#at;
    const zoom = Math.max(this.#fitting(), ZOOMS.legible);
    const [width, height] = this.#size;
    return [width / 2, Math.min(height, this.element.clientHeight / zoom) / 2, zoom];
  }

  #move(at) {
    const [width, height] = this.#size;
    this.#at = at && [clamp(at[0], 0, width), clamp(at[1], 0, height), at[2]];
    this.#apply();
    this.#onMove(this.#at);
  }

  #apply() {
    if (!this.#root) return;
    const [x, y, zoom] = this.#view();
    const [width, height] = [this.element.clientWidth / zoom, this.element.clientHeight / zoom];
    this.#root.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
  }

  #drag(down) {
    if (down.button !== 0 || !this.#root) return;
    const listening = new AbortController();
    const { signal } = listening;
    let last = null;
    const follow = (event) => {
      if (!last && Math.hypot(event.x - down.x, event.y - down.y) < DRAG_PIXELS) return;
      // The capture also keeps the click that ends a drag from reaching a box.
      this.element.setPointerCapture(down.pointerId);
      this.pan((last ?? down).x - event.x, (last ?? down).y - event.y);
      last = event;
    };
    addEventListener("pointermove", follow, { signal });
    for (const end of ["pointerup", "pointercancel"])
      addEventListener(end, () => listening.abort(), { signal });
  }

  #wheel(event) {
    if (!this.#root) return;
    event.preventDefault();
    const { x, y, width, height } = this.element.getBoundingClientRect();
    const factor = Math.exp(-clamp(event.deltaY, -25, 25) / 100);
    if (!event.ctrlKey && !event.metaKey) this.pan(event.deltaX, event.deltaY);
    else this.zoom(factor, event.x - x - width / 2, event.y - y - height / 2);
  }

  #key(event) {
    const { key, shiftKey, ctrlKey, metaKey, altKey } = event;
    if (!this.#root || ctrlKey || metaKey || altKey) return;
    if (shiftKey && key in PANS) this.pan(...PANS[key].map((way) => way * PAN_PIXELS));
    else if (key === "+" || key === "=") this.zoom(ZOOM_STEP);
    else if (key === "-") this.zoom(1 / ZOOM_STEP);
    else if (key.toLowerCase() === "f") this.fit();
    else return;
    event.preventDefault();
  }
}
