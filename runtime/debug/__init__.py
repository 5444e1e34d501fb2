"""A run: its position, its checkpoints, and what can be seen at each step."""
