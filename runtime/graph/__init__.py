"""The graph IR and its analyses, independent of any file format."""
