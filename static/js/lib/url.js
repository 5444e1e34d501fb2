// Browsers refuse history changes that come as fast as a held key.
const SETTLE_MS = 120;

export const urlParameter = (name) => new URLSearchParams(location.search).get(name);

/** A parameter that is a whole number, or null if it is absent or anything else. */
export function urlInteger(name) {
  const text = urlParameter(name);
  return /^\d{1,15}$/.test(text ?? "") ? Number(text) : null;
}

/** False if the address was restored, by a reload or the back button. */
export const isFollowedLink = () =>
  performance.getEntriesByType("navigation")[0]?.type === "navigate";

/** A query string. A list repeats its name; null and "" are left out. */
export function queryString(parameters) {
  const pairs = Object.entries(parameters)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value !== null && value !== "");
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Keep the address bar equal to `describe(state)`, so that a link shows the same thing. */
export function mirrorInUrl(store, keys, describe) {
  let timer;
  const write = () => {
    history.replaceState(null, "", location.pathname + queryString(describe(store.state)));
  };
  store.subscribe(keys, () => {
    clearTimeout(timer);
    timer = setTimeout(write, SETTLE_MS);
  });
}
