"""One module for each kind of channel, with the tasks that wait on it and signal it."""
