"""The analyses that rules build on: traces, happens-before, shadow memory and state search."""
