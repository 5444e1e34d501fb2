"""Compiled Ascend models: `.om` files, and the JSON that `atc --mode=1` makes of them."""
