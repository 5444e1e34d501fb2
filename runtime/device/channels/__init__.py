"""The kinds of channel, and the tasks that wait on them and signal them."""
