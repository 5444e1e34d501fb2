// Keeps the keyboard's place when the control that has the focus is drawn again.

const nameOf = (control) =>
  control.ariaLabel || control.title || control.labels?.[0]?.textContent || control.textContent;

/** Call `redraw`, and give the focus that it takes to the same control, or else to its pane. */
export function keepingFocus(element, redraw) {
  const focused = document.activeElement;
  if (focused === element || !element.contains(focused)) return redraw();
  const name = nameOf(focused);
  const namesakes = () =>
    [...element.querySelectorAll(focused.localName)].filter((other) => nameOf(other) === name);
  const place = namesakes().indexOf(focused);
  redraw();
  let heir = namesakes()[place] ?? element;
  while (heir && !element.contains(document.activeElement)) {
    heir.focus({ preventScroll: true });
    heir = document.activeElement === heir ? null : heir.parentElement;
  }
}
