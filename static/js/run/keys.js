import { fill, h } from "../lib/dom.js";
import { facts } from "../shared/widgets.js";

const STRIDE = 10;
const KEY_CAPS = { ArrowRight: "→", ArrowLeft: "←", Escape: "Esc" };

function shortcuts(store, moves, help) {
  const stepField = document.querySelector("#seek input");
  const escape = () => (store.state.moving ? moves.cancel() : store.set({ selection: "next" }));
  return [
    { keys: ["ArrowRight", "N"], does: "Step", repeats: true, act: () => moves.step() },
    { keys: ["ArrowLeft", "B"], does: "Step back", repeats: true, act: () => moves.back() },
    { keys: ["]"], does: `${STRIDE} steps`, repeats: true, act: () => moves.step(STRIDE) },
    { keys: ["["], does: `${STRIDE} steps back`, repeats: true, act: () => moves.back(STRIDE) },
    { keys: ["C"], does: "Continue to the end", act: () => moves.resume() },
    { keys: ["R"], does: "Reset to step 0", act: () => moves.reset() },
    { keys: ["G"], does: "Go to a step by number", act: () => stepField.select() },
    { keys: ["Escape"], does: "Cancel the move, or follow the next task", act: escape },
    { keys: ["?"], does: "Show or hide this list", act: () => help.togglePopover() },
  ];
}

function isForBrowser(event) {
  const hasModifier = event.metaKey || event.ctrlKey || event.altKey;
  // Many layouts need AltGr or Option for the brackets.
  const isBracket = "[]".includes(event.key) && event.altKey;
  const closesMenu = event.key === "Escape" && document.querySelector(":popover-open");
  return (
    (hasModifier && !isBracket) || closesMenu || event.target.matches("input, select, textarea")
  );
}

export function mountKeys(store, moves) {
  const help = document.getElementById("keys");
  const table = shortcuts(store, moves, help);
  const caps = (keys) => keys.map((key) => h("kbd", {}, KEY_CAPS[key] ?? key));
  fill(help, facts(table.map(({ keys, does }) => [caps(keys), does])));

  addEventListener("keydown", (event) => {
    if (isForBrowser(event)) return;
    const pressed = event.key.length === 1 ? event.key.toUpperCase() : event.key;
    const shortcut = table.find(({ keys }) => keys.includes(pressed));
    if (!shortcut) return;
    event.preventDefault();
    if (shortcut.repeats || !event.repeat) shortcut.act();
  });
}
