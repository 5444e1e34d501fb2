"""The checker. It derives the order from the tasks, and shares none of the compiler's reasoning."""
