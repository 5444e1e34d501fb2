"""Operators with kernels of our own. Every module here is loaded by the registry."""
