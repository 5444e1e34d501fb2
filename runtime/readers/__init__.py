"""Reads files into a `Graph` or a `Sink`. `detect` picks the reader."""
