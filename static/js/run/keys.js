import { fill, h } from "../lib/dom.js";
import { can } from "../shared/capabilities.js";
import { isWorking } from "../shared/progress.js";
import { fetchTask } from "../shared/tasks.js";
import { facts } from "../shared/widgets.js";
import { shownTask } from "./selection.js";
import { stopAt } from "./stops.js";
import { tabNames } from "./tabs.js";

const STRIDE = 10;
const KEY_CAPS = { ArrowRight: "→", ArrowLeft: "←", Escape: "Esc" };
const DIGITS = [..."0123456789"];
const TEXT_FIELDS = "input:not([type=range], [type=checkbox]), select, textarea";

const open = (id) => () => document.getElementById(id).showPopover();

function taskShortcuts(store, moves) {
  const onTask = (act) => () => {
    const [task] = shownTask(store.state);
    if (task !== null) act(task);
  };
  const stepStream = (key) => {
    const stream = store.state.run.streams.find(({ id }) => id === Number(key));
    if (stream?.status === "ready") moves.stepStream(stream.id);
  };
  return [
    { keys: DIGITS, caps: ["0–9"], does: "Step that stream, if it is ready", act: stepStream },
    { keys: ["U"], does: "Run until the task is next", act: onTask((task) => moves.runTo(task)) },
    { keys: ["Shift+U"], does: "Go back to it", act: onTask((task) => moves.runTo(task, true)) },
    {
      keys: ["X"],
      does: "Set or clear a breakpoint on it",
      act: onTask(async (task) => stopAt(await fetchTask(store.state.sink, task)).toggle(moves)),
    },
    // The timeline listens for these itself.
    { keys: [], caps: ["W", "S"], does: "Timeline: zoom in, out" },
    { keys: [], caps: ["A", "D"], does: "Timeline: pan left, right" },
    { keys: ["/"], does: "Search, or paste an error log", act: open("search") },
  ];
}

function shortcuts(store, moves, help) {
  const stepField = document.querySelector("#seek input");
  const escape = () =>
    store.state.moving || isWorking() ? moves.cancel() : store.set({ selection: "next" });
  const nextTab = () =>
    store.set({ tab: tabNames[(tabNames.indexOf(store.state.tab) + 1) % tabNames.length] });
  return [
    { keys: ["ArrowRight", "N"], does: "Step", repeats: true, act: () => moves.step() },
    { keys: ["ArrowLeft", "B"], does: "Step back", repeats: true, act: () => moves.back() },
    { keys: ["]"], does: `${STRIDE} steps`, repeats: true, act: () => moves.step(STRIDE) },
    { keys: ["["], does: `${STRIDE} steps back`, repeats: true, act: () => moves.back(STRIDE) },
    { keys: ["C"], does: "Continue to a breakpoint", act: () => moves.resume() },
    { keys: ["Shift+C"], does: "Continue backwards", act: () => moves.reverse() },
    { keys: ["R"], does: "Reset to step 0", act: () => moves.reset() },
    { keys: ["E"], does: "Go to the end, past any breakpoint", act: () => moves.end() },
    { keys: ["G"], does: "Go to a step by number", act: () => stepField.select() },
    ...(can(store.state.run, "tasks") ? taskShortcuts(store, moves) : []),
    { keys: ["Shift+X"], does: "Add a breakpoint or watchpoint", act: open("add-breakpoint") },
    { keys: ["T"], does: "Next tab", act: nextTab },
    { keys: ["O"], does: "Options for another run", act: open("options") },
    { keys: ["Escape"], does: "Cancel the move, or follow the next task", act: escape },
    { keys: ["?"], does: "Show or hide this list", act: () => help.togglePopover() },
  ];
}

function isForBrowser(event) {
  const hasModifier = event.metaKey || event.ctrlKey || event.altKey;
  // Many layouts need AltGr or Option for the brackets.
  const isBracket = "[]".includes(event.key) && event.altKey;
  const closesMenu = event.key === "Escape" && document.querySelector(":popover-open");
  const isTyped = event.target.matches(TEXT_FIELDS) || event.target.closest(".sheet");
  return (hasModifier && !isBracket) || closesMenu || isTyped || event.defaultPrevented;
}

export function mountKeys(store, moves) {
  const help = document.getElementById("keys");
  const table = shortcuts(store, moves, help);
  const drawn = (keys) => keys.map((key) => h("kbd", {}, KEY_CAPS[key] ?? key));
  fill(help, facts(table.map(({ keys, caps, does }) => [drawn(caps ?? keys), does])));

  addEventListener("keydown", (event) => {
    if (isForBrowser(event)) return;
    const pressed = event.key.length === 1 ? event.key.toUpperCase() : event.key;
    const find = (key) => table.find(({ keys }) => keys.includes(key));
    const shortcut = (event.shiftKey && find(`Shift+${pressed}`)) || find(pressed);
    if (!shortcut) return;
    event.preventDefault();
    if (shortcut.repeats || !event.repeat) shortcut.act(pressed);
  });
}
