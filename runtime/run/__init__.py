"""A run of a sink: its position, inputs, checkpoints, breakpoints and state."""
