"""Reads MindSpore's `task_info_graph_N.ir`, alone or with its execution-order log."""
