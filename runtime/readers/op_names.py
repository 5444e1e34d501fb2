"""Case-insensitive look-up of operator names."""

from functools import cache

from runtime.graph.op_traits import STRUCTURAL_OPS
from runtime.ops import dispatch
from runtime.ops.registry import operators


def proper_op(name: str) -> str:
    """`name` as its operator spells it, or as it is if there is no such operator."""
    # The whole list needs the `onnx` package, which is slow to import.
    if name in operators() or name in STRUCTURAL_OPS:
        return name
    return _ops_by_folded_name().get(name.casefold(), name)


@cache
def _ops_by_folded_name() -> dict[str, str]:
    return {op.casefold(): op for op in (*dispatch.known_operators(), *STRUCTURAL_OPS)}
