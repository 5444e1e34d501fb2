"""Each operator once: shape rule, kernel and cost. The rest of the runtime uses `dispatch`."""
