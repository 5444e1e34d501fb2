"""Follows a NaN back to the task that made it."""
