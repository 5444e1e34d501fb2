"""Reads what the PyTorch recorder writes."""
