import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { tail } from "./tasks.js";

export const lengthOf = (shape) => shape.reduce((product, size) => product * size, 1);

function placeOf({ address, size, region, alias_of }) {
  const parts = [
    address === null ? region !== "host" && "no address now" : format.address(address),
    size !== null && format.bytes(size),
    region,
    alias_of && `alias of ${alias_of}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** A capture's operand, which has no value, and no address of the program's. */
export const operandCard = (tensor, content) =>
  h(
    "div",
    { class: "tensor" },
    h("p", { class: "tensor-line" }, tail(tensor.name), h("code", {}, format.tensorType(tensor))),
    tensor.alias_of && h("p", { class: "tensor-place" }, `a view of ${tensor.alias_of}`),
    content,
  );

/**
 * A tensor's name, type and place, with `link` beside the place and `content` below it. With
 * `onSelect`, the name is a button.
 */
export function tensorCard(tensor, { link, content, onSelect } = {}) {
  const place = placeOf(tensor);
  const name = onSelect
    ? h("button", { type: "button", class: "link", onclick: onSelect }, tail(tensor.name))
    : tail(tensor.name);
  return h(
    "div",
    { class: "tensor" },
    h("p", { class: "tensor-line" }, name, h("code", {}, format.tensorType(tensor))),
    h(
      "p",
      { class: "tensor-line" },
      h("span", { class: "tensor-place", title: place }, place),
      link,
    ),
    content,
  );
}
