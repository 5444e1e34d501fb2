"""What a run of each mode can do beyond moving and reading tensors. Routes and pages read this."""

from typing import Literal, TypeAlias

from runtime.errors import InputError

Mode: TypeAlias = Literal["sink", "eager"]
Capability: TypeAlias = Literal["tasks", "launches", "history", "breakpoints", "choices", "dumps"]

CAPABILITIES: dict[Mode, tuple[Capability, ...]] = {
    "sink": ("tasks", "history", "breakpoints", "choices", "dumps"),
    "eager": ("launches", "breakpoints"),
}
# The problem and its cure, where a run of this mode lacks a capability.
_REFUSALS: dict[Mode, tuple[str, str]] = {
    "sink": (
        "only an eager run has a queue of them",
        "Start a run with mode=eager, or list the sink's tasks.",
    ),
    "eager": ("it needs a run of the sink, and this run is eager", "Start a run with mode=sink."),
}


def require_capability(mode: Mode, capability: Capability, place: str) -> None:
    if capability not in CAPABILITIES[mode]:
        raise InputError(place, *_REFUSALS[mode])
