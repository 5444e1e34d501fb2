// Builds elements. Strings become text nodes, so a name from a user's file is never markup.

import { keepingFocus } from "./focus.js";

const SVG = "http://www.w3.org/2000/svg";

const isAbsent = (value) => value === null || value === undefined || value === false;

/** Replace an element's children. Lists are flattened; null, undefined and false are left out. */
export function fill(element, ...children) {
  const given = children.flat(Infinity).filter((child) => !isAbsent(child));
  keepingFocus(element, () => element.replaceChildren(...given));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (!isAbsent(value)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** An HTML element. An attribute such as `onclick` that holds a function adds a listener. */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS(SVG, tag), attributes, children);
}

/** A symbol of templates/parts/icons.html. */
export function icon(name) {
  return svg(
    "svg",
    { class: "icon", "aria-hidden": "true" },
    svg("use", { href: `#icon-${name}` }),
  );
}

/** The parts of a pane of templates/parts/widgets.html. */
export function pane(id) {
  const root = document.getElementById(id);
  return { root, note: root.querySelector(".pane-note"), body: root.querySelector(".pane-body") };
}
