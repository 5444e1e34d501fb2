import { fill, h } from "../../lib/dom.js";
import { oncePerFrame } from "../../lib/pacing.js";
import { Brush, onThemeChange } from "./brush.js";
import { clamp } from "./range.js";

const KEY_ZOOM = 1.5;
const KEY_PAN = 0.15;
const WHEEL_PIXELS_TO_DOUBLE = 200;
const DRAG_PIXELS = 4;
const REACH_PIXELS = 2;

/**
 * A canvas that zooms and pans along the ranges `x` and `y`.
 *
 * `paint(brush)` draws it, and gives what can be pointed at: `{box, describe, act}`, the topmost
 * last. `onView()` is called when other things have come into view.
 */
export class Plot {
  #canvas;
  #tip = h("div", { class: "plot-tip", role: "status", hidden: "" });
  #halo = h("div", { class: "plot-halo", hidden: "" });
  #options;
  #targets = [];
  #chosen = -1;
  #pointer = null;
  #drag = null;

  constructor(options) {
    this.#options = options;
    const label = `${options.label}. W and S zoom, A and D pan, up and down choose, Enter opens.`;
    this.#canvas = h("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": label,
      onpointerdown: (event) => this.#press(event),
      onpointermove: (event) => this.#move(event),
      onpointerup: (event) => this.#release(event),
      onpointercancel: () => (this.#drag = null),
      onpointerleave: () => this.#leave(),
      onblur: () => this.#leave(),
      onwheel: (event) => this.#wheel(event),
      onkeydown: (event) => this.#choose(event),
    });
    this.element = h("div", { class: "plot" }, this.#canvas, this.#halo, this.#tip);
    new ResizeObserver(() => this.isShown && this.viewChanged()).observe(this.#canvas);
    addEventListener("keydown", (event) => this.#navigate(event));
    onThemeChange(() => this.redraw());
  }

  get isShown() {
    return this.#canvas.clientWidth > 0;
  }

  get size() {
    return { width: this.#canvas.clientWidth, height: this.#canvas.clientHeight };
  }

  redraw = oncePerFrame(() => {
    if (!this.isShown) return;
    this.#targets = this.#options.paint(new Brush(this.#canvas));
    this.#describe(this.#pointer ? this.#targetAt(this.#pointer) : null);
  });

  viewChanged() {
    this.#chosen = -1;
    this.redraw();
    this.#options.onView();
  }

  /** Buttons for what the keys and the wheel do. */
  controls() {
    const button = (text, title, onclick) =>
      h("button", { type: "button", title, "aria-label": title, onclick }, text);
    return h(
      "div",
      { class: "button-group", role: "group", "aria-label": "Zoom" },
      button("−", "Zoom out (S)", () => this.#zoom(1 / KEY_ZOOM)),
      button("+", "Zoom in (W)", () => this.#zoom(KEY_ZOOM)),
      button("Fit", "Fit the whole run", () => this.#fit()),
    );
  }

  #fit() {
    const { x, y, zoomsY } = this.#options;
    for (const range of zoomsY ? [x, y] : [x]) range.show(0, range.whole);
    this.viewChanged();
  }

  /** Around the pointer if it is here, and else around the run's position. */
  #zoom(factor, vertically = false) {
    const { x, y, zoomsY, position } = this.#options;
    if (vertically && zoomsY) y.zoom(factor, y.fraction(this.#pointer?.y ?? y.from));
    else x.zoom(factor, x.fraction(this.#pointer?.x ?? x.pixel(position())));
    this.viewChanged();
  }

  #pan(right, down) {
    const { x, y } = this.#options;
    x.pan(right / (x.to - x.from));
    y.pan(down / (y.to - y.from));
    this.viewChanged();
  }

  #navigate(event) {
    const isTyping = event.target.matches("input:not([type=range]), select, textarea");
    if (!this.isShown || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const stride = KEY_PAN * this.size.width;
    const act = {
      W: () => this.#zoom(KEY_ZOOM, event.shiftKey),
      S: () => this.#zoom(1 / KEY_ZOOM, event.shiftKey),
      A: () => this.#pan(-stride, 0),
      D: () => this.#pan(stride, 0),
    }[event.key.toUpperCase()];
    if (!act) return;
    event.preventDefault();
    act();
  }

  #choose(event) {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter") this.#targets[this.#chosen]?.act();
    if (!direction) return;
    event.preventDefault();
    this.#chosen = clamp(this.#chosen + direction, 0, this.#targets.length - 1);
    this.#describe(this.#targets[this.#chosen]);
  }

  #wheel(event) {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) {
      // Some systems turn a wheel with Shift held into a sideways one.
      this.#zoom(2 ** (-(event.deltaY || event.deltaX) / WHEEL_PIXELS_TO_DOUBLE), event.shiftKey);
    } else this.#pan(event.deltaX, event.deltaY);
  }

  #press(event) {
    if (event.button !== 0) return;
    this.#canvas.setPointerCapture(event.pointerId);
    this.#drag = { x: event.offsetX, y: event.offsetY, hasMoved: false };
  }

  #move({ offsetX: x, offsetY: y }) {
    const drag = this.#drag;
    this.#pointer = { x, y };
    if (drag && (drag.hasMoved || Math.hypot(x - drag.x, y - drag.y) > DRAG_PIXELS)) {
      this.#drag = { x, y, hasMoved: true };
      this.#pan(drag.x - x, drag.y - y);
    } else this.#describe(this.#targetAt(this.#pointer));
  }

  #release({ offsetX: x, offsetY: y }) {
    const isClick = this.#drag?.hasMoved === false;
    this.#drag = null;
    if (!isClick) return;
    const target = this.#targetAt({ x, y });
    const range = this.#options.x;
    if (target) target.act();
    else if (x >= range.from) this.#options.goTo(range.start + range.fraction(x) * range.span);
  }

  #leave() {
    this.#pointer = null;
    this.#describe(null);
  }

  #targetAt({ x, y }) {
    const near = (reach) =>
      this.#targets.findLast(
        ({ box }) =>
          Math.abs(x - box.x - box.width / 2) <= box.width / 2 + reach &&
          Math.abs(y - box.y - box.height / 2) <= box.height / 2 + reach,
      );
    return near(0) ?? near(REACH_PIXELS);
  }

  #describe(target) {
    this.#tip.hidden = this.#halo.hidden = !target || Boolean(this.#drag?.hasMoved);
    this.#canvas.style.cursor = target ? "pointer" : "";
    if (this.#tip.hidden) return;
    const { box } = target;
    const { width, height } = this.size;
    place(this.#halo, { left: box.x, top: box.y, width: box.width, height: box.height });
    fill(this.#tip, target.describe());
    const { x, y } = this.#pointer ?? { x: box.x, y: box.y + box.height };
    const beside = (at, size, room) =>
      Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14);
    place(this.#tip, {
      left: beside(x, this.#tip.offsetWidth, width),
      top: beside(y, this.#tip.offsetHeight, height),
    });
  }
}

function place(element, pixels) {
  for (const [name, value] of Object.entries(pixels)) element.style[name] = `${value}px`;
}

export const legend = (entries) =>
  h(
    "ul",
    { class: "plot-legend", "aria-label": "Legend" },
    Object.entries(entries).map(([look, text]) => h("li", { "data-look": look }, text)),
  );
