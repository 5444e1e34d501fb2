"""Data for the panes: task lists, the timeline, the memory map, tensor plots and search."""
