"""Worker processes: all parsing, compiling and running happens in them."""
