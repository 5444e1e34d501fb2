"""What is stored about a sink and a run. `inputs` and `archive` are digests of stored files.

Options and summaries are stored as JSON, so a new field needs a default or a migration.
"""

from datetime import UTC, datetime
from typing import Literal, TypeAlias

from msgspec import Struct, field

from runtime.debug.views import Mode, SinkSummary, Status

Kind: TypeAlias = Literal["graph", "sink"]


class CompileOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    streams: int | None = None
    dims: dict[str, int] = {}
    dynamic: list[str] = []
    sink_size: int | None = None
    # Patterns of the tasks that get the dump flag. Only these also apply to an uploaded sink.
    dump: list[str] = []


class RunOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The part of a run's recipe beyond its sink, inputs and seed."""

    mode: Mode = "sink"
    host_interval_us: float | None = None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class SinkRecord(Struct, frozen=True, kw_only=True):
    id: str
    created: str = field(default_factory=_now)
    kind: Kind
    file_name: str
    options: CompileOptions
    inputs: str | None
    archive: str
    summary: SinkSummary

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
