import { fill, h, icon } from "../lib/dom.js";
import { count, duration, number, sentence } from "../lib/format.js";
import { isSame } from "../lib/pacing.js";
import { FoldingList } from "../shared/folding-list.js";
import { streamName } from "../shared/ranks.js";
import { actionOf, sourceLine } from "../shared/sources.js";
import { markers, markSelection, summaryOf, tail, taskRow } from "../shared/tasks.js";
import { meter, statusBadge } from "../shared/widgets.js";
import { findingsOf, toneOf } from "./findings.js";
import { stopAt, stopOf } from "./stops.js";

const FITS_ANY_LANE = 18;

/** A name such as "/layer.0/dense/MatMul_1", without the last part that only repeats the op. */
function scopeOf({ name, op }) {
  const cut = name.lastIndexOf("/");
  return name.startsWith(op, cut + 1) ? name.slice(0, Math.max(cut, 0)) : name;
}

function gutter(task, moves) {
  const toggle = (event) => {
    event.stopPropagation();
    const onLabel = task.kind === "label" ? { kind: "label", target: task.label } : undefined;
    stopAt(task, onLabel).toggle(moves);
  };
  const title = "Set or clear a breakpoint";
  return h("span", { class: "gutter", title, onclick: toggle }, h("span", { class: "stop" }));
}

/** Even the same text, if set again, would have its row laid out anew. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function markFindings(flag, findings) {
  const kinds = [...new Set(findings.map(({ kind }) => kind))].join(", ");
  if (flag.title === kinds) return;
  flag.title = kinds;
  flag.className = `flag ${toneOf(findings)}`;
  fill(flag, findings.length > 0 && icon("alert"));
}

function description(task) {
  // A narrow lane has room only for the op, and the end of a kernel's name or a call's group.
  const brief =
    (task.type === "kernel" || task.kind === "call") &&
    task.summary.length > FITS_ANY_LANE &&
    h("span", { class: "brief" }, h("strong", {}, task.op), tail(task.group ?? scopeOf(task)));
  return [brief, h("span", { class: "summary" }, summaryOf(task))];
}

function row(task, store, moves) {
  return taskRow(
    task,
    store,
    gutter(task, moves),
    store.state.sink.is_capture
      ? [h("strong", { class: "action" }, actionOf(task)), sourceLine(task)]
      : description(task),
    markers(task),
    h("span", { class: "flag" }),
    h("span", { class: "hits" }),
    h("span", { class: "mark" }),
  );
}

function whereabouts({ status, position, tasks, waits_for, posted }) {
  if (status === "blocked") return `waits for ${waits_for}`;
  if (status === "dormant") return "waits to be activated";
  if (position === null) return count(tasks, "task");
  return `${number(position + 1)}/${number(tasks)}${posted ? ", in flight" : ""}`;
}

function markOf(index, stream, run) {
  if (index === run.failure?.task) return "failed";
  if (index === stream.task) {
    if (run.status === "deadlocked") return "stuck";
    if (stream.status === "blocked" && !stream.posted) return "blocked";
    if (index === run.next_task) return "next";
    return stream.posted ? "in flight" : "ready";
  }
  return index === run.last_task ? "ran" : "";
}

/** One stream: where it stands, and its tasks in order. */
export class Lane {
  header = h("header");
  #store;
  #moves;
  #name;
  #onRender;
  #state = h("div", { class: "lane-state" });
  #stepButton;
  #stream;
  #list = null;
  #viewport = h("div", { class: "lane-tasks" });

  constructor(id, store, moves, onRender) {
    this.id = id;
    this.#store = store;
    this.#moves = moves;
    this.#onRender = onRender;
    this.#name = streamName(store.state.sink, id);
    const label = `Step ${this.#name}`;
    const onclick = () => this.#stream.status === "ready" && moves.stepStream(id);
    this.#stepButton = h(
      "button",
      { type: "button", class: "lane-step", "aria-label": label, title: label, onclick },
      icon("step"),
    );
    fill(this.header, this.#state, this.#stepButton);
    this.element = h(
      "section",
      { class: "lane", "aria-label": sentence(this.#name) },
      this.header,
      this.#viewport,
    );
  }

  /** The rows in the document, as `{item, element}`. */
  get rows() {
    return this.#list?.rows ?? [];
  }

  /** Begin to fetch tasks. A lane that is never scrolled into view costs no request. */
  wake() {
    this.#list ??= new FoldingList(this.#viewport, this.#store.state.sink, {
      total: this.#stream.tasks,
      filter: () => ({ stream: this.id }),
      renderRow: (task) => row(task, this.#store, this.#moves),
      onRender: () => this.markRows(),
    });
    this.follow();
  }

  update(stream) {
    if (isSame(stream, this.#stream)) return;
    this.#stream = stream;
    const place = whereabouts(stream);
    const passed = stream.position ?? (stream.status === "finished" ? stream.tasks : 0);
    this.element.dataset.status = stream.status;
    // Such as the stream on which a graph was captured, whose work shows in its replays.
    this.element.hidden = this.#store.state.sink.is_capture && stream.tasks === 0;
    this.#stepButton.setAttribute("aria-disabled", stream.status !== "ready");
    fill(
      this.#state,
      h("h3", { title: this.#name }, sentence(this.#name)),
      statusBadge(stream.status),
      h("span", { class: "whereabouts", title: place }, place),
      h("span", { class: "lane-time" }, `${duration(stream.time_us)} simulated`),
      meter(passed / Math.max(1, stream.tasks)),
    );
  }

  /** Bring the cursor into view. A replay unfolds once it is next, or has begun. */
  follow() {
    const { status, position, task, tasks } = this.#stream;
    const unfold = task !== null && task === this.#store.state.run.next_task;
    const target = position ?? { dormant: 0, finished: tasks - 1 }[status];
    if (target === undefined) this.#list?.render();
    else this.#list?.reveal(target, { unfold });
  }

  /** Scroll the lanes sideways to this one. Unlike `scrollIntoView`, that leaves the page alone. */
  bringIntoView() {
    const viewport = this.element.closest(".pane-body");
    const [own, room] = [this.element, viewport].map((box) => box.getBoundingClientRect());
    viewport.scrollLeft += Math.min(own.left - room.left, Math.max(0, own.right - room.right));
  }

  reveal(position) {
    this.bringIntoView();
    this.wake();
    this.#list.reveal(position);
  }

  markRows() {
    if (!this.#list) return;
    const { run, selection, findings } = this.#store.state;
    markSelection(this.#list, selection);
    for (const { item, element } of this.rows) {
      const mark = markOf(item.index, this.#stream, run);
      const label = item.kind === "label" && run.labels.find(({ id }) => id === item.label);
      element.dataset.mark = mark;
      element.dataset.stop = stopOf(run, item);
      markFindings(element.querySelector(".flag"), findingsOf(findings, item.index));
      setText(element.querySelector(".mark"), mark);
      setText(element.querySelector(".hits"), label?.hits ? `×${number(label.hits)}` : "");
    }
    for (const row of this.#list.groupRows) this.#markGroup(row);
    this.#onRender();
  }

  /** A folded replay bears the marks of its tasks. */
  #markGroup({ group, isOpen, element }) {
    const { run, findings } = this.#store.state;
    const { task } = this.#stream;
    const hides = (index) =>
      !isOpen && index !== null && group.first <= index && index <= group.last;
    element.dataset.mark = hides(task) ? markOf(task, this.#stream, run) : "";
    setText(element.querySelector(".mark"), element.dataset.mark);
    const inside = (findings ?? []).filter(({ tasks }) => tasks.some(hides));
    markFindings(element.querySelector(".flag"), inside);
  }
}
