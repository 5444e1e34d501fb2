"""Limits that protect the host. The functions read environment variables."""

import os

from runtime.errors import InputError


def max_steps() -> int:
    """The steps after which one move, or one run of a check, pauses."""
    return _setting("TASKSINK_MAX_STEPS", 10_000_000)


def max_history_steps() -> int:
    """The furthest that one execution may go. Its history takes 24 bytes a step."""
    return _setting("TASKSINK_MAX_HISTORY_STEPS", 100_000_000)


def max_nodes() -> int:
    """The most nodes or tasks in a file that is read."""
    return _setting("TASKSINK_MAX_NODES", 1_000_000)


def max_nesting() -> int:
    """The most subgraphs that may lie one inside the other."""
    return _setting("TASKSINK_MAX_NESTING", 64)


def max_device_bytes() -> int:
    """The most memory that one loaded sink may take."""
    return _setting("TASKSINK_MAX_DEVICE_BYTES", 16 * 2**30)


def max_folded_bytes() -> int:
    """The most that constant folding may produce in one compile. The rest is left to tasks."""
    return _setting("TASKSINK_MAX_FOLDED_BYTES", 2**30)


def max_unpacked_bytes() -> int:
    """The most that one zip or .npz may hold."""
    return _setting("TASKSINK_MAX_UNPACKED_BYTES", 16 * 2**30)


def max_checkpoint_bytes() -> int:
    """The memory that one run may spend on checkpoints."""
    return _setting("TASKSINK_MAX_CHECKPOINT_BYTES", 128 * 2**20)


def max_dump_bytes() -> int:
    """The most that one tensor dump may hold."""
    return _setting("TASKSINK_MAX_DUMP_BYTES", 2**30)


def max_search_effort() -> int:
    """What the checker may spend on a search, in counted units of roughly a microsecond."""
    return _setting("TASKSINK_MAX_SEARCH_EFFORT", 5_000_000)


def _setting(variable: str, default: int) -> int:
    text = os.environ.get(variable)
    if text is None:
        return default
    if not text.strip().isdecimal():
        raise InputError(variable, f"{text!r} is not a whole number", f"The default is {default}.")
    return int(text)
