"""The front end: from a graph to typed basic blocks."""
