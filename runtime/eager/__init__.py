"""Eager mode: the same graph op by op, with control flow on the host and no memory plan."""
