"""Answers questions about the order of tasks, events and shared bytes."""
