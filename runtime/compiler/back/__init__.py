"""The back end: from basic blocks to tasks on streams, with a memory plan."""
