// Drawing on a canvas in the page's colours.

import { clamp } from "./range.js";

const COLOURS =
  "surface raised line line-strong text muted accent on-accent good warn bad event flow activation";
const HATCH_PIXELS = 6;

/** The page's colours as a canvas takes them, which `light-dark()` is not. */
function palette(element) {
  const resolved = (name) => {
    element.style.color = `var(--${name})`;
    return [name, getComputedStyle(element).color];
  };
  return Object.fromEntries(COLOURS.split(" ").map(resolved));
}

export function onThemeChange(listener) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", listener);
}

/** Clears a canvas and sizes it to its box. Boxes are `{x, y, width, height}` in CSS pixels. */
export class Brush {
  #context;
  #colours;
  #family;

  constructor(canvas) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.#colours = palette(canvas);
    this.#family = getComputedStyle(canvas).fontFamily;
    this.#context = canvas.getContext("2d");
    this.#context.scale(devicePixelRatio, devicePixelRatio);
    this.#context.textBaseline = "middle";
  }

  fill({ x, y, width, height }, colour, opacity = 1) {
    this.#use(colour, opacity).fillRect(x, y, width, height);
  }

  outline({ x, y, width, height }, colour, { weight = 1, dashes = [], opacity = 1 } = {}) {
    const context = this.#pen(colour, opacity, weight, dashes);
    const inner = [width, height].map((side) => Math.max(0, side - weight));
    context.strokeRect(x + weight / 2, y + weight / 2, ...inner);
  }

  line(points, colour, { weight = 1, dashes = [], opacity = 1 } = {}) {
    this.#trace(points, this.#pen(colour, opacity, weight, dashes)).stroke();
  }

  shape(points, colour, opacity = 1) {
    this.#trace(points, this.#use(colour, opacity)).fill();
  }

  hatch(box, colour, opacity) {
    this.within(box, () => {
      const context = this.#pen(colour, opacity);
      const first = Math.floor((box.x - box.height) / HATCH_PIXELS) * HATCH_PIXELS;
      context.beginPath();
      for (let x = first; x < box.x + box.width; x += HATCH_PIXELS) {
        context.moveTo(x, box.y + box.height);
        context.lineTo(x + box.height, box.y);
      }
      context.stroke();
    });
  }

  /** With `room`, a text that is too wide loses its start, or is left out if little would stay. */
  text(words, x, y, { colour = "text", align = "left", bold = false, room = Infinity } = {}) {
    const context = this.#use(colour, 1);
    context.textAlign = align;
    const width = this.measure(words, bold);
    const letters = [...words];
    const fitting = Math.floor((letters.length * room) / width) - 2;
    if (width <= room) context.fillText(words, x, y);
    else if (fitting >= 6) context.fillText(`…${letters.slice(-fitting).join("")}`, x, y, room);
  }

  measure(words, bold = false) {
    this.#context.font = `${bold ? 600 : 400} 11px ${this.#family}`;
    return this.#context.measureText(words).width;
  }

  /** A text on a solid ground, centred on a point but kept on the canvas. */
  tag(words, x, y, ground, colour = "surface") {
    const width = this.measure(words, true) + 10;
    const left = clamp(x - width / 2, 0, this.width - width);
    const context = this.#use(ground, 1);
    context.beginPath();
    context.roundRect(left, y - 8, width, 16, 4);
    context.fill();
    this.text(words, left + 5, y + 0.5, { colour, bold: true });
  }

  within({ x, y, width, height }, draw) {
    this.#context.save();
    this.#context.beginPath();
    this.#context.rect(x, y, width, height);
    this.#context.clip();
    draw();
    this.#context.restore();
  }

  #use(colour, opacity) {
    this.#context.fillStyle = this.#colours[colour];
    this.#context.globalAlpha = opacity;
    return this.#context;
  }

  #pen(colour, opacity, weight = 1, dashes = []) {
    const context = this.#context;
    context.strokeStyle = this.#colours[colour];
    context.globalAlpha = opacity;
    context.lineWidth = weight;
    context.setLineDash(dashes);
    return context;
  }

  #trace(points, context) {
    context.beginPath();
    for (const [x, y] of points) context.lineTo(x, y);
    return context;
  }
}
