"""What the checker reports. A finding is data; its words are written when it is made."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from runtime.debug.views import Choice, Status, TensorState
from runtime.tasks.edits import Edit

Severity: TypeAlias = Literal["error", "warning", "info"]
Verdict: TypeAlias = Literal["proved", "faulty", "inconclusive"]
Conflict: TypeAlias = Literal["write/read", "write/write", "reuse"]
Method: TypeAlias = Literal["one_pass", "search", "partial"]
Cause: TypeAlias = Literal[
    "wait_cycle",
    "missing_record",
    "skipped_record",
    "lost_record",
    "taken_record",
    "lost_activation",
    "starved_queue",
    "full_queue",
]
# A finding's kind and tasks.
Key: TypeAlias = tuple[str, tuple[int, ...]]
# The kinds of error that stop a run from ending well.
HANG_KINDS = frozenset({"deadlock", "lost_record", "lost_activation", "incomplete"})


@dataclass(frozen=True, slots=True)
class Note:
    """One line of an explanation. `step` is the position of the witness just after it."""

    task: int | None
    text: str
    step: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    region: str
    address: int
    size: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Witness:
    """A run with seed 0 and these choices is, at `step`, just before the fault."""

    step: int
    # Null in a report if there are too many to print.
    choices: list[Choice] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Fix:
    """Edits that were tried: the sink that they give lacks this finding, and hangs no more."""

    summary: str
    edits: list[Edit]
    # The verdict on that sink, and the errors that it still has.
    verdict: Verdict
    errors_left: int


@dataclass(frozen=True, slots=True, kw_only=True)
class RaceOrder:
    first: int
    status: Status
    outputs: list[TensorState]


@dataclass(frozen=True, slots=True, kw_only=True)
class RaceEffect:
    """Both orders of a race, each run to its end."""

    summary: str
    differs: bool
    orders: list[RaceOrder]


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    kind: str
    severity: Severity = "error"
    tasks: list[int]
    message: str
    notes: list[Note] = field(default_factory=list)
    tensors: list[str] = field(default_factory=list)
    bytes: Span | None = None
    # For a race.
    conflict: Conflict | None = None
    effect: RaceEffect | None = None
    # For a deadlock: why, the blocked tasks that are to blame, and those that only wait for them.
    cause: Cause | None = None
    culprits: list[int] = field(default_factory=list)
    victims: list[int] = field(default_factory=list)
    # One for most faults; for a race, one for each of `tasks` going first.
    witnesses: list[Witness] = field(default_factory=list)
    fix: Fix | None = None

    @property
    def key(self) -> Key:
        """Findings with the same key are one fault, seen in several schedules."""
        return self.kind, tuple(self.tasks)


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    verdict: Verdict
    findings: list[Finding]
    # The tasks that no schedule reached with these inputs.
    unreached: list[int]
    # `one_pass` and `search` covered every schedule; `partial` did not.
    method: Method
    coverage: str
    steps: int
    states: int
    notices: list[str]
