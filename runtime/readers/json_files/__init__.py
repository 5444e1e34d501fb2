"""Reads tasksink's own JSON: graphs, sinks, profiles and replay files."""
