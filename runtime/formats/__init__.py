"""One module for each file that is read or written."""
