"""The files that tasksink writes."""
