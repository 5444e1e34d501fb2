"""The graph, free of any file format."""
