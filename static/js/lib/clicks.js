/**
 * A browser drops a click whose control is replaced between the press and the release, and a pane
 * is redrawn whenever an answer arrives. This gives the click to the control that was pressed.
 */
export function keepClicksAcrossRedraws() {
  let pressed = null;
  addEventListener("mousedown", ({ button, target }) => {
    const control = button === 0 && target.closest("button, label");
    pressed = control ? { control, box: control.getBoundingClientRect() } : null;
  });
  addEventListener("mouseup", ({ clientX: x, clientY: y }) => {
    if (!pressed) return;
    const { control, box } = pressed;
    pressed = null;
    const isOver = x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
    if (isOver && !control.isConnected) control.click();
  });
}
