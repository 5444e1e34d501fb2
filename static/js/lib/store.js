/** A page's state. Panes read it and subscribe to it; they never call one another. */
export class Store {
  #subscribers = [];

  constructor(state) {
    this.state = state;
  }

  set(changes) {
    const changed = Object.keys(changes).filter((key) => changes[key] !== this.state[key]);
    this.state = { ...this.state, ...changes };
    for (const { keys, notify } of this.#subscribers) {
      if (keys.some((key) => changed.includes(key))) notify(this.state);
    }
  }

  /** Call `notify` with the state now, and again whenever one of `keys` changes. */
  subscribe(keys, notify) {
    this.#subscribers.push({ keys, notify });
    notify(this.state);
  }
}
