"""What is kept of a log."""

from array import array
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple


class Severity(IntEnum):
    """How plainly a line reports a failed task."""

    MENTION = 0
    ERROR = 1
    KERNEL_FAULT = 2


@dataclass(slots=True, kw_only=True)
class Failure:
    """A task that a log reports, by the device's ids, by its names, or by both."""

    place: str
    time: datetime | None = None
    severity: Severity = Severity.MENTION
    stream: int | None = None
    task: int | None = None
    # Of its operator and its binary, as the log spells them.
    names: list[str] = field(default_factory=list)
    # The operators of the source model that were fused into it.
    origins: list[str] = field(default_factory=list)
    # It is the task that starts a whole model, and fails whenever one of the model's tasks does.
    is_launch: bool = False
    # Its names come from an earlier line with the same ids, which a device reuses.
    is_named_by_id: bool = False

    @property
    def ids(self) -> str:
        given = {"stream": self.stream, "task": self.task}
        return ", ".join(f"{noun} {number}" for noun, number in given.items() if number is not None)


class Call(NamedTuple):
    """What the ranks of a collective must agree on. A field that the log lacks is empty."""

    op: str = ""
    elements: str = ""
    dtype: str = ""
    reduction: str = ""
    root: str = ""

    def __str__(self) -> str:
        labels = ("count ", "", "", "root ")
        details = [label + value for label, value in zip(labels, self[1:], strict=True) if value]
        return (self.op or "a call") + (f" ({', '.join(details)})" if details else "")


@dataclass(slots=True, kw_only=True)
class Wait:
    """An HCCL call that timed out. Ranks count within its group."""

    place: str
    time: datetime | None = None
    call: Call = field(default_factory=Call)
    group: str = ""
    rank: int | None = None
    peer: int | None = None
    # Its position among the calls on its group.
    index: int | None = None


@dataclass(slots=True, kw_only=True)
class Membership:
    """A process in one group."""

    rank: int | None = None
    size: int | None = None
    # The log has the line that made the group, so `calls` starts at the first.
    has_start: bool = False
    # The collectives that it issued, as positions in `Log.calls`.
    calls: "array[int]" = field(default_factory=lambda: array("I"))


@dataclass(slots=True, kw_only=True, eq=False)
class Process:
    file: str
    pid: int | None = None
    # In the job.
    rank: int | None = None
    failures: list[Failure] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    groups: dict[str, Membership] = field(default_factory=dict)
    codes: dict[str, None] = field(default_factory=dict)
    # The first Python exception that another rank cannot have caused.
    exception: str = ""
    # Its line has a rank or a pid, and does not merely follow one that has.
    is_exception_signed: bool = False
    # The lines of `file` that have the exception and the last call.
    exception_line: int = 0
    last_call_line: int = 0
    # Several processes had its rank, as in a folder with the logs of several runs.
    is_mixed: bool = False
    # The ranks that its error lines speak of.
    named_ranks: set[int] = field(default_factory=set)

    @property
    def label(self) -> str:
        if self.rank is not None:
            return f"rank {self.rank}"
        return f"process {self.pid}" if self.pid else f"the process of {self.file!r}"


@dataclass(slots=True, kw_only=True)
class Log:
    """One file or several, of one process or of a job."""

    files: list[str] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    # Other things that it states, in words.
    remarks: dict[str, None] = field(default_factory=dict)
    # The devices that HCCL's heartbeat reports, each with what it says of it.
    abnormal_devices: dict[str, str] = field(default_factory=dict)
    # Its first error lines, in which a model's names may stand with no key.
    error_lines: list[str] = field(default_factory=list)
    # A few lines that were picked by hand, so all of them count.
    is_excerpt: bool = True
    timeout_s: int | None = None

    @property
    def failures(self) -> list[tuple[Process, Failure]]:
        """The most plainly reported ones, the earliest first."""
        found = [(p, f) for p in self.processes for f in p.failures if not f.is_launch]
        worst = max((failure.severity for _, failure in found), default=None)
        found = [pair for pair in found if pair[1].severity == worst]
        is_timed = all(failure.time for _, failure in found)
        return sorted(found, key=lambda pair: (is_timed and pair[1].time) or datetime.min)

    @property
    def launch(self) -> Failure | None:
        return next((f for p in self.processes for f in p.failures if f.is_launch), None)

    @property
    def waits(self) -> list[tuple[Process, Wait]]:
        return [(process, wait) for process in self.processes for wait in process.waits]

    @property
    def codes(self) -> list[str]:
        return list({code: None for process in self.processes for code in process.codes})

    @property
    def has_errors(self) -> bool:
        stated = self.codes or self.remarks or self.abnormal_devices
        return bool(stated or self.failures or self.launch or self.waits)
