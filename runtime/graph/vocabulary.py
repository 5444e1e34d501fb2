"""The operators that the compiler treats specially."""

# Each writes its first input in place, and its output names that same variable.
ASSIGN_OPS = frozenset({"Assign", "AssignAdd", "AssignSub"})
QUEUE_OPS = frozenset(
    {"GetNext", "TensorsQueueClear", "TensorsQueueGet", "TensorsQueuePut", "TensorsQueueSize"}
)
# They do more than make their outputs.
EFFECT_OPS = ASSIGN_OPS | QUEUE_OPS | {"Fail"}
CLEAN_OPS = frozenset({"AtomicAddrClean", "MemSet"})
# Positions of the outputs and the workspaces that a kernel adds to, in the original's spelling.
CLEAN_ATTRS = ("atomic_output_clean_indexs", "atomic_workspace_clean_indexs")
CONTROL_OPS = frozenset({"Call", "If", "Loop", "Scan"})
# They only give their first input's bytes another shape.
NOP_OPS = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
# Those that never become a kernel, and so are not in the operator library.
STRUCTURAL_OPS = CONTROL_OPS | QUEUE_OPS | CLEAN_OPS | {"Constant", "Depend"}
