import { fill, h, pane } from "../lib/dom.js";
import { bytes, count, number } from "../lib/format.js";
import { actionOf } from "../shared/sources.js";
import { section } from "../shared/task-details.js";
import { tensorCard } from "../shared/tensor.js";
import { bars, facts, linkButton, muted, showNotices } from "../shared/widgets.js";
import { planFigures } from "./plan.js";

const COUNTS = ["tasks", "streams", "events", "labels"];

const tensors = (list) => (list.length ? list.map((tensor) => tensorCard(tensor)) : muted("None"));

export function mountSummary(store) {
  const { sink } = store.state;
  const { body, note } = pane("summary");
  const tile = (name) => h("div", {}, h("dt", {}, name), h("dd", {}, number(sink[name])));
  const searchFor = (op) => {
    const name = sink.is_capture ? actionOf({ op }) : op;
    const search = () => store.set({ query: `op:${op}`, stream: null });
    return linkButton(name, search, `List each ${name}`);
  };
  const stated = Object.entries(sink.facts);
  note.textContent = sink.ranks > 1 ? count(sink.ranks, "rank") : sink.file_name;
  const notices = sink.notices.filter((notice) => !sink.gaps.includes(notice));
  showNotices(notices, { open: !sink.is_runnable });
  if (!sink.is_runnable) {
    fill(body, facts(stated), section("Calls by op", bars(sink.ops, searchFor, number)));
    return;
  }
  if (sink.is_capture) {
    fill(
      body,
      h("dl", { class: "counts" }, COUNTS.filter((name) => name !== "labels").map(tile)),
      section("Recording", facts(stated)),
      section("Tasks by op", bars(sink.ops, searchFor, number)),
    );
    return;
  }
  fill(
    body,
    h("dl", { class: "counts" }, COUNTS.map(tile)),
    sink.dynamic_tasks > 0 &&
      h("p", {}, muted(`The host drives ${count(sink.dynamic_tasks, "dynamic task")}.`)),
    sink.sink_size > 1 &&
      h("p", {}, muted(`One launch runs ${count(sink.sink_size, "iteration")}.`)),
    stated.length > 0 && section("Stated in the file", facts(stated)),
    section(
      "Planned memory",
      bars(sink.memory, (region) => h("span", {}, region), bytes),
    ),
    section("Inputs", tensors(sink.inputs)),
    section("Outputs", tensors(sink.outputs)),
    section("What the plan achieves", planFigures(sink)),
    section("Tasks by op", bars(sink.ops, searchFor, number)),
  );
}
