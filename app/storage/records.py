"""What is stored about a sink and a run. `inputs` and `archive` are digests of stored files.

Options and summaries are stored as JSON, so a new field needs a default or a migration.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from msgspec import Struct, field

from runtime.checker.findings import Verdict
from runtime.ops.cost import Profile
from runtime.run.capabilities import CAPABILITIES, Capability, Mode
from runtime.run.state import Breakpoint, Choice, Status
from runtime.views.sink_views import SinkSummary

Kind: TypeAlias = Literal["graph", "sink"]


class CompileOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    streams: int | None = None
    dims: dict[str, int] = {}
    dynamic: list[str] = []
    sink_size: int | None = None
    # Only the last three also apply to an uploaded sink.
    ranks: int | None = None
    profile: Profile | None = None
    # Patterns of the tasks that get the dump flag.
    dump: list[str] = []


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """The sink that another was made from, which may since have been deleted."""

    parent_id: str
    """The id of that sink."""
    change: str
    """What was changed, in words."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Witnessed:
    """The finding that a run was made to show. At `step` its fault is about to happen."""

    finding: int
    """The finding's index in the report."""
    order: int
    """For a race: which of its two tasks goes first, 0 or 1."""
    step: int
    """The position just before the fault."""
    kind: str
    """The finding's kind."""
    message: str
    """The finding's message."""
    tasks: list[int]
    """The indices of the finding's tasks."""


class RunOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The part of a run's recipe beyond its sink, inputs and seed."""

    mode: Mode = "sink"
    host_interval_us: float | None = None
    choices: list[Choice] = []
    witness: Witnessed | None = None
    breakpoints: list[Breakpoint] = []


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class SinkRecord(Struct, frozen=True, kw_only=True):
    id: str
    created: str = field(default_factory=_now)
    kind: Kind
    # Empty unless it differs from the model's name.
    title: str = ""
    file_name: str
    options: CompileOptions
    inputs: str | None
    archive: str
    summary: SinkSummary
    origin: Origin | None = None
    # None until the sink has been checked.
    verdict: Verdict | None = None

    @property
    def shown_title(self) -> str:
        return self.title or self.summary.name

    @property
    def archive_name(self) -> str:
        return f"{self.summary.name or 'model'}.sink.zip"


class RunRecord(Struct, frozen=True, kw_only=True):
    id: str
    sink_id: str
    created: str = field(default_factory=_now)
    inputs: str | None
    seed: int
    options: RunOptions = RunOptions()
    step: int = 0
    status: Status = "paused"

    @property
    def capabilities(self) -> tuple[Capability, ...]:
        return CAPABILITIES[self.options.mode]
