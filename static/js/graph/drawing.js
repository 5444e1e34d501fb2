// A picture from the server, as elements of the page.

export const darkness = matchMedia("(prefers-color-scheme: dark)");

export const theme = () => (darkness.matches ? "dark" : "light");

/** The SVG, and its boxes by id, each with its `element`. Boxes and frames' titles are buttons. */
export function drawing(picture) {
  const root = new DOMParser().parseFromString(picture.svg, "image/svg+xml").documentElement;
  root.setAttribute("role", "group");
  const boxes = new Map(picture.boxes.map((box) => [box.id, { ...box }]));
  for (const element of root.querySelectorAll("[data-id]")) {
    const box = boxes.get(element.dataset.id);
    element.setAttribute("role", "button");
    element.setAttribute("tabindex", -1);
    if (box) box.element = element;
    if (!box) element.ariaLabel = `Fold ${element.textContent.slice(2)}`;
    else if (box.task === null) element.ariaLabel = `Unfold ${box.title}`;
    else element.ariaLabel = `Task ${box.task}, ${box.title}`;
  }
  return { root, boxes };
}
