"""Turns nested graphs and functions into basic blocks."""
