"""Proposes edits that cure findings, and verifies them."""
