"""The simulated device, and the host code that loads a sink onto it."""
