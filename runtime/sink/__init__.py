"""Immutable task descriptions and the `Sink`: pure data."""
