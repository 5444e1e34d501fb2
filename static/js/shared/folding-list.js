// A list of a sink's tasks, in which each graph replay of a capture is folded into one row.

import { get } from "../lib/api.js";
import { h, icon } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { isSame } from "../lib/pacing.js";
import { VirtualList } from "../lib/virtual-list.js";
import { sourceLine } from "./sources.js";
import { fetchTask, fetchTasks } from "./tasks.js";

export class FoldingList {
  /** How many tasks pass the filter, folded or not. */
  total;
  #sink;
  #options;
  #list;
  #groups = [];
  #loading;
  // The group whose tasks are listed below its row, if any.
  #open = null;

  /**
   * `filter()` gives the query that chooses the tasks, and `pick(query)` may give tasks to list
   * instead. The other options are a VirtualList's.
   */
  constructor(viewport, sink, options) {
    this.#sink = sink;
    this.#options = options;
    this.total = options.total;
    this.#loading = this.#loadGroups();
    this.#list = new VirtualList(viewport, {
      ...options,
      fetchPage: (offset, limit) => this.#fetchPage(offset, limit),
      renderRow: (item) =>
        item.replayGroup ? this.#groupRow(item.replayGroup) : options.renderRow(item),
    });
  }

  /** The rows of tasks that are in the document, as `{item, element}`. */
  get rows() {
    return [...this.#list.rows.values()].filter(({ item }) => !item.replayGroup);
  }

  /** The rows of groups that are in the document, as `{group, isOpen, element}`. */
  get groupRows() {
    return [...this.#list.rows.values()].flatMap(({ item: { replayGroup: group }, element }) =>
      group ? { group, isOpen: group === this.#open, element } : [],
    );
  }

  render() {
    this.#list.render();
  }

  /** Fetch again from the top, as after a change of filter. */
  reload() {
    this.#open = null;
    this.#loading = this.#loadGroups();
    return this.#list.reload();
  }

  /** Scroll to the task at `position`. Without `unfold`, a group's row stands for its first. */
  async reveal(position, { unfold = true } = {}) {
    await this.#loading;
    const group = this.#groups.findLast((group) => group.position <= position);
    const isInside = group && position < group.position + group.tasks;
    const isWanted = isInside && (unfold || position > group.position);
    if (isWanted && group !== this.#open) await this.#show(group);
    const isFolded = isInside && group !== this.#open;
    this.#list.reveal(isFolded ? this.#rowOf(group.position - 1) + 1 : this.#rowOf(position));
  }

  async #loadGroups() {
    const filter = this.#options.filter();
    const { stream, ...others } = filter;
    // A search shows every task that it finds.
    const folds = this.#sink.is_capture && !Object.values(others).some(Boolean);
    const found = folds && (await get(`/sinks/${this.#sink.id}/replays`, { stream }));
    if (isSame(filter, this.#options.filter())) this.#groups = found ? found.items : [];
  }

  #hidden(group) {
    return group === this.#open ? 0 : group.tasks;
  }

  /** The row of a listed task, or of the folded group that it ends. */
  #rowOf(position) {
    return this.#groups
      .filter((group) => group.position <= position)
      .reduce((row, group) => row + 1 - this.#hidden(group), position);
  }

  #show(group) {
    this.#open = group;
    return this.#list.refetch();
  }

  async #fetchPage(offset, limit) {
    const picked = await this.#options.pick?.(this.#options.filter());
    if (picked) {
      this.total = picked.length;
      return { total: picked.length, items: picked.slice(offset, offset + limit) };
    }
    await this.#loading;
    let hidden = 0;
    const rows = this.#groups.map((group, earlier) => {
      const row = group.position + earlier - hidden;
      hidden += this.#hidden(group);
      return { group, row };
    });
    const { total, items } = await fetchTasks(this.#sink, {
      ...this.#options.filter(),
      ...(rows.length > 0 && { fold: true, unfold: this.#open?.first ?? null }),
      offset: offset - rows.filter(({ row }) => row < offset).length,
      limit,
    });
    for (const { group, row } of rows)
      if (row >= offset && row < offset + limit)
        items.splice(row - offset, 0, { replayGroup: group });
    this.total = total + hidden;
    return { total: total + rows.length, items: items.slice(0, limit) };
  }

  #groupRow(group) {
    const isOpen = group === this.#open;
    const source = h("span", { class: "source-line" });
    const row = h(
      "button",
      {
        type: "button",
        class: "replay-row",
        "aria-label": `Replay ${group.replay}, tasks ${group.first} to ${group.last}`,
        "aria-expanded": String(isOpen),
        onclick: () => this.#show(isOpen ? null : group),
      },
      icon("step"),
      h("strong", {}, `Replay ${group.replay}`),
      h("span", { class: "muted" }, count(group.tasks, "task")),
      source,
      h("span", { class: "flag" }),
      h("span", { class: "mark" }),
    );
    if (group.launch !== null)
      fetchTask(this.#sink, group.launch).then((task) => source.replaceWith(sourceLine(task)));
    return row;
  }
}
