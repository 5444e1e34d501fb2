"""The tasks that use no channel."""
