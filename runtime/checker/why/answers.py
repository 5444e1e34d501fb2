"""The answers of `why`, as data."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from runtime.checker.findings import Finding, Span, Verdict, Witness

Order: TypeAlias = Literal["before", "after", "unordered", "unreached", "inconclusive"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    """One happens-before edge."""

    kind: str
    """`stream`, `event`, `start`, `queue` or `collective`."""
    source: int
    """The index of the earlier task."""
    target: int
    """The index of the later task."""
    text: str
    """The edge, in words."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Contact:
    """Bytes that two tasks both touch."""

    tensors: list[str]
    """The operand of each task."""
    is_written: bool
    """At least one of the tasks writes them."""
    bytes: Span | None
    """Null for a pooled tensor."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Ordering:
    """What orders two tasks, under every schedule."""

    tasks: list[int]
    """The two that were asked about."""
    order: Order
    """`before`: the first ends before the second begins. `unordered`: either may go first."""
    summary: str
    """The answer, in words."""
    passes: list[int] = field(default_factory=lambda: [1, 1])
    """The pass of each task that the answer is about."""
    chain: list[Link] = field(default_factory=list)
    """From the earlier task to the later, with the fewest edges between streams."""
    contacts: list[Contact] = field(default_factory=list)
    """The bytes that both touch."""
    ancestor: int | None = None
    """For unordered tasks: the latest task that happens before both."""
    schedules: list[Witness] = field(default_factory=list)
    """For unordered tasks: one in which the first goes first, and one in which the second does."""


@dataclass(frozen=True, slots=True, kw_only=True)
class EventRole:
    """What would break without an event."""

    event: int
    """Its id."""
    tasks: list[int]
    """Its records, waits and resets."""
    summary: str
    """The answer, in words."""
    verdict: Verdict
    """The verdict on the sink without them."""
    errors: list[Finding]
    """The errors that it would gain. Task indices are those of this sink."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sharer:
    """Another tensor on the same bytes."""

    tensor: str
    """Its name."""
    bytes: Span | None
    """The bytes that they share."""
    status: Literal["alias", "safe", "unsafe", "unknown"]
    """`alias`: they are parts of one tensor, by design."""
    summary: str
    """What makes that safe, or what goes wrong."""
    chain: list[Link] = field(default_factory=list)
    """From the last use of one to the first use of the other."""
    findings: list[int] = field(default_factory=list)
    """The indices of the errors that concern both."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sharing:
    tensor: str
    """The tensor that was asked about."""
    summary: str
    """The answer, in words."""
    sharers: list[Sharer]
    """The first of them, those with errors leading."""
    total: int
    """How many tensors share its bytes."""
