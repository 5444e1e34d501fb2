"""Reads MindSpore's MindIR, with no dependency on MindSpore."""
