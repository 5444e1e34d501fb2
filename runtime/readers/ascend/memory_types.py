"""The memory space of each operand, by the rules of the loader in Ascend's graph engine."""

from enum import Enum, auto
from typing import Any

from runtime.readers.ascend.model import Op, listed


class Memory(Enum):
    FEATURE_MAP = auto()
    VARIABLES = auto()
    # L1 and the unified buffer, of which each core has its own.
    ON_CHIP = auto()
    PEER_TO_PEER = auto()
    TASK_SCHEDULER = auto()
    HOST = auto()
    SESSION = auto()
    AI_CPU = auto()
    UNKNOWN = auto()


# By the runtime's RT_MEMORY_* numbers. A tensor in the L2 cache has its feature-map bytes too.
_MEMORIES = {
    0x0: Memory.FEATURE_MAP,
    0x2: Memory.FEATURE_MAP,
    0x11: Memory.PEER_TO_PEER,
    0x40: Memory.TASK_SCHEDULER,
    0x80: Memory.TASK_SCHEDULER,
    0x81: Memory.HOST,
    0x90: Memory.HOST,
    1 << 15: Memory.ON_CHIP,
    1 << 16: Memory.ON_CHIP,
    1 << 17: Memory.FEATURE_MAP,
    (1 << 32) | 0x2: Memory.SESSION,
}


def output_memory(op: Op, slot: int) -> Memory:
    """The tensor's own attribute overrides its op's list."""
    listed_type = _entry(op, "_output_memory_type", slot, 0)
    number = op.output_descriptors[slot].attrs.get("_tensor_memory_type", listed_type)
    return _memory(number)


def workspace_memory(op: Op, slot: int) -> Memory:
    if not _entry(op, "workspace_reuse_flag", slot, True):
        return Memory.AI_CPU
    if (memory := _memory(_entry(op, "_workspace_type", slot, 0))) is not Memory.FEATURE_MAP:
        return memory
    if _memory(_entry(op, "tvm_workspace_type", slot, 0)) is Memory.ON_CHIP:
        return Memory.ON_CHIP
    if _entry(op, "_workspace_memory_no_reuse_scope", slot, 0) == 1:
        return Memory.SESSION
    return Memory.FEATURE_MAP


def _memory(number: Any) -> Memory:
    return _MEMORIES.get(number, Memory.UNKNOWN) if isinstance(number, int) else Memory.UNKNOWN


def _entry(op: Op, attr: str, slot: int, default: Any) -> Any:
    entries = listed(op.attrs, attr)
    return entries[slot] if slot < len(entries) else default
