// When a function gets to run.

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/**
 * Wrap a function that draws plain data, so that it skips data like the last. Drawing again would
 * lose a click that is under way, the focus, and whatever the reader has opened.
 */
export function changedOnly(draw) {
  let drawn = null;
  return (...data) => {
    if (isSame(data, drawn)) return;
    drawn = data;
    draw(...data);
  };
}

/** Wrap a function so that it runs before the next paint, once however often it is called. */
export function oncePerFrame(draw) {
  let frame = null;
  return () => {
    frame ??= requestAnimationFrame(() => {
      frame = null;
      draw();
    });
  };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Wrap an async function so that its calls never overlap. Of the calls that come while it is busy
 * only the last is made, so a slow answer cannot land on top of a newer one.
 */
export function newestOnly(work) {
  let busy = false;
  let waiting = null;
  return async (...args) => {
    waiting = args;
    if (busy) return;
    busy = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await work(...next);
      }
    } finally {
      busy = false;
    }
  };
}
