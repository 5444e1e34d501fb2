import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { tail } from "./tasks.js";

/** A tensor's name, type and place, and then `content`. */
export function tensorCard(tensor, ...content) {
  const place = [
    tensor.address === null ? "no address yet" : format.address(tensor.address),
    tensor.size !== null && format.bytes(tensor.size),
    tensor.region,
    tensor.alias_of && `alias of ${tensor.alias_of}`,
  ];
  return h(
    "div",
    { class: "tensor" },
    h("p", { class: "tensor-name" }, tail(tensor.name), h("code", {}, format.tensorType(tensor))),
    h("p", { class: "tensor-place" }, place.filter(Boolean).join(" · ")),
    content,
  );
}
