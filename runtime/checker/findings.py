"""What the checker reports. A finding is data; its words are written when it is made."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from runtime.run.state import Choice, Status, TensorState
from runtime.sink.edits import Edit
from runtime.sink.layout import Placement
from runtime.sink.wording import Note

Severity: TypeAlias = Literal["error", "warning", "info"]
Verdict: TypeAlias = Literal["proved", "faulty", "inconclusive"]
Check: TypeAlias = Literal["races", "hangs", "memory", "collectives"]
Conflict: TypeAlias = Literal["write/read", "write/write", "reuse"]
Method: TypeAlias = Literal["one_pass", "search", "partial"]
# A finding's kind and tasks.
Key: TypeAlias = tuple[str, tuple[int, ...]]
MOST_OF_A_KIND = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    region: str
    """The memory region."""
    address: int
    """The device address of the first byte."""
    size: int
    """The number of bytes."""


def shared_bytes(first: Placement | None, second: Placement | None) -> Span | None:
    if first is None or second is None:
        return None
    start = max(first.address, second.address)
    size = min(first.address + first.size, second.address + second.size) - start
    return Span(region=first.region.value, address=start, size=size)


def bytes_text(span: Span | None) -> str:
    return f"{span.size:,} bytes at {span.address:#x}" if span else "a pooled tensor"


@dataclass(frozen=True, slots=True, kw_only=True)
class Witness:
    """A run with seed 0 and these choices is, at `step`, just before the fault."""

    step: int
    """The position just before the fault."""
    choices: list[Choice] | None
    """The forced steps; null in a report if there are too many to print."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Fix:
    """Edits that were tried: the sink that they give lacks this finding, and has no new error."""

    summary: str
    """The edits, in words."""
    edits: list[Edit]
    """The changes to the task list."""
    verdict: Verdict
    """The verdict on the edited sink."""
    errors_left: int
    """The errors that the edited sink still has."""
    cures: list[int] = field(default_factory=list)
    """The indices of the findings that it removes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RaceOrder:
    first: int
    """The index of the task that goes first."""
    status: Status
    """How the run ends."""
    outputs: list[TensorState]
    """The outputs at its end."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RaceEffect:
    """Both orders of a race, each run to its end."""

    summary: str
    """What the order changes, in words."""
    differs: bool
    """The two orders end differently."""
    orders: list[RaceOrder]
    """The outcome of each order."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RankState:
    """Where some ranks of a hung job stand. Those that are alike are folded into one."""

    ranks: list[int]
    """The ranks, in order."""
    status: Literal["finished", "waiting", "stalled", "absent"]
    """`waiting`: blocked in a task or a call. `stalled`: stopped outside one. `absent`: no file."""
    is_culprit: bool
    """They are to blame, and do not merely wait."""
    group: str | None = None
    """The group of the call that they are in."""
    text: str
    """What they are doing, in words."""
    waits_for: list[int] = field(default_factory=list)
    """The ranks that they wait for."""


def folded(states: Iterable[RankState]) -> list[RankState]:
    """`states` with those that differ only in their ranks merged, the culprits first."""
    merged: dict[object, RankState] = {}
    for state in states:
        key = state.status, state.is_culprit, state.group, state.text, *state.waits_for
        merged.setdefault(key, replace(state, ranks=[])).ranks.extend(state.ranks)
    return sorted(merged.values(), key=lambda state: (not state.is_culprit, state.ranks))


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    kind: str
    """The kind of fault, such as `race` or `deadlock`."""
    severity: Severity = "error"
    """Only an error makes a sink `faulty`."""
    tasks: list[int]
    """The indices of the tasks concerned."""
    message: str
    """The fault, in words."""
    notes: list[Note] = field(default_factory=list)
    """The explanation, line by line."""
    tensors: list[str] = field(default_factory=list)
    """The names of the tensors concerned."""
    bytes: Span | None = None
    """The bytes concerned."""
    conflict: Conflict | None = None
    """For a race: how the two tasks conflict."""
    effect: RaceEffect | None = None
    """For a race: what its order changes."""
    cause: str | None = None
    """For a deadlock: why it happens."""
    culprits: list[int] = field(default_factory=list)
    """For a deadlock: the blocked tasks that are to blame."""
    victims: list[int] = field(default_factory=list)
    """For a deadlock: the tasks that only wait for the culprits."""
    culprit_ranks: list[int] = field(default_factory=list)
    """In a job: the ranks to blame, never those that only wait for them."""
    rank_states: list[RankState] = field(default_factory=list)
    """For a job's hang: where each rank stands."""
    sources: list[str] = field(default_factory=list)
    """The `file:line` of each of its tasks, where that is known."""
    count: int = 1
    """In a capture: how often these lines have this fault."""
    witnesses: list[Witness] = field(default_factory=list)
    """Schedules that show it: one for most faults; for a race, one for each task going first."""
    fix: Fix | None = None
    """A tested cure, if one was found."""

    @property
    def key(self) -> Key:
        """Findings with the same key are one fault, seen in several schedules."""
        return self.kind, tuple(self.tasks)


@dataclass(frozen=True, slots=True, kw_only=True)
class Group:
    """Errors that have one cause, and the edit that cures them all."""

    message: str
    """The cause, such as the missing edge."""
    tasks: list[int]
    """The tasks at the cause: for a missing edge, the one that must come first, then the other."""
    findings: list[int]
    """The indices of its errors. The fix of the first is this group's."""
    fix: Fix
    """The edit that cures them."""


@dataclass(frozen=True, slots=True)
class NotChecked:
    """A kind of fault about which the report promises nothing."""

    check: Check
    """The kind of fault."""
    reason: str
    """Why it was not checked in full."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    verdict: Verdict
    """`proved` covers only what is in `checked`."""
    headline: str
    """The verdict in words, with what it does not cover."""
    checked: list[Check]
    """The kinds of fault that were looked for in full, under every schedule."""
    not_checked: list[NotChecked]
    """The kinds that were not, or only in part. The findings may still have such a fault."""
    culprit_ranks: list[int] = field(default_factory=list)
    """In a job: the ranks that its errors blame."""
    groups: list[Group] = field(default_factory=list)
    """The causes that explain several errors each, the largest first."""
    findings: list[Finding]
    """The faults and warnings. A finding's index is its place here."""
    unreached: list[int]
    """The tasks that no schedule reached with these inputs."""
    method: Method
    """`one_pass` and `search` covered every schedule; `partial` did not."""
    coverage: str
    """What the verdict covers, in words."""
    steps: int
    """How many steps of one schedule were examined."""
    states: int
    """How many states the search visited."""
    notices: list[str]
    """Things to know about this check."""
