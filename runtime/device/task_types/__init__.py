"""One class for each type of task. Importing this package registers them all."""

from runtime.device.task_types import data, events, jumps, queues, streams

__all__ = ["data", "events", "jumps", "queues", "streams"]
