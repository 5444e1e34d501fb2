export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The part of an axis from 0 to `whole` that is in view, and where it lies in pixels. */
export class Range {
  start = 0;
  end = 0;
  whole = 0;
  /** The pixels of `start` and of `end`. */
  from = 0;
  to = 1;
  #narrowest;

  constructor(narrowest) {
    this.#narrowest = narrowest;
  }

  get span() {
    return this.end - this.start;
  }

  get isWhole() {
    return this.start === 0 && this.end === this.whole;
  }

  pixel(value) {
    return this.from + ((value - this.start) / this.span) * (this.to - this.from);
  }

  /** How far along the range a pixel is, from 0 to 1. */
  fraction(pixel) {
    return clamp((pixel - this.from) / (this.to - this.from), 0, 1);
  }

  /** A view of the whole axis grows with it. */
  setWhole(whole) {
    const wasWhole = this.isWhole;
    this.whole = Math.max(whole, this.#narrowest);
    this.show(this.start, wasWhole ? this.whole : this.span);
  }

  show(start, span) {
    const kept = clamp(span, this.#narrowest, this.whole);
    this.start = clamp(start, 0, this.whole - kept);
    this.end = this.start + kept;
  }

  /** The value at `anchor`, a fraction of the range, stays in its place. */
  zoom(factor, anchor = 0.5) {
    const span = clamp(this.span / factor, this.#narrowest, this.whole);
    this.show(this.start + anchor * (this.span - span), span);
  }

  pan(fraction) {
    this.show(this.start + fraction * this.span, this.span);
  }

  reveal(value) {
    if (value < this.start || value > this.end) this.show(value - this.span / 2, this.span);
  }

  /** Round values in view, at least `pixels` apart. `strides` lists the spacings to choose from. */
  ticks(pixels, strides) {
    const least = (this.span * pixels) / Math.max(1, Math.abs(this.to - this.from));
    const stride = strides(least).find((candidate) => candidate >= least);
    const values = [];
    for (let tick = Math.ceil(this.start / stride); tick * stride <= this.end; tick += 1) {
      values.push(tick * stride);
    }
    return { values, stride };
  }
}

export const decimalStrides = (least) =>
  [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least)));
