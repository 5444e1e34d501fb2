"""Hangs in an ACL graph, which is replayed with its events as the last replay left them."""
