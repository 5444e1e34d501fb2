"""From a graph to a sink, one pass a file. `pipeline` lists them in order."""
