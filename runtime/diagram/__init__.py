"""Pictures of a sink as a graph: typed edges, folding, layout, and SVG or DOT."""
