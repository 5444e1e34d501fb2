"""The bodies of the API's answers, where they add to the runtime's views."""

from dataclasses import dataclass, fields
from typing import Any, Self

from app.errors import Problem
from app.jobs import Job, JobStatus, Progress
from app.storage.records import Kind, Origin, RunRecord, SinkRecord, Witnessed
from runtime.analysis.findings import Finding, Verdict
from runtime.debug.eager_views import LaunchView
from runtime.debug.sink_views import SinkSummary
from runtime.debug.views import Mode, RunState, Status, TensorState


def _values(view: SinkSummary | RunState) -> dict[str, Any]:
    return {field.name: getattr(view, field.name) for field in fields(view)}


@dataclass(frozen=True, slots=True, kw_only=True)
class SinkView(SinkSummary):
    id: str
    file_name: str
    created: str
    kind: Kind
    # Null until its findings have been asked for.
    verdict: Verdict | None
    origin: Origin | None

    @classmethod
    def of(cls, sink: SinkRecord) -> Self:
        return cls(
            id=sink.id,
            file_name=sink.file_name,
            created=sink.created,
            kind=sink.kind,
            verdict=sink.verdict,
            origin=sink.origin,
            **_values(sink.summary),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class RunView(RunState):
    id: str
    sink_id: str
    witness: Witnessed | None
    # While it is `running`: the job that moves it.
    job_id: str | None

    @classmethod
    def of(cls, run: RunRecord, state: RunState, job_id: str | None = None) -> Self:
        witness = run.options.witness
        return cls(id=run.id, sink_id=run.sink_id, witness=witness, job_id=job_id, **_values(state))


@dataclass(frozen=True, slots=True, kw_only=True)
class RunListing:
    id: str
    mode: Mode
    seed: int
    step: int
    status: Status
    created: str
    witness: Witnessed | None


@dataclass(frozen=True, slots=True, kw_only=True)
class HangView:
    # Null unless the run is deadlocked at its step.
    finding: Finding | None


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorList:
    items: list[TensorState]


@dataclass(frozen=True, slots=True, kw_only=True)
class LaunchList:
    items: list[LaunchView]


@dataclass(frozen=True, slots=True, kw_only=True)
class ExampleView:
    name: str
    group: str
    title: str
    description: str
    # The mode in which it shows best.
    mode: Mode


@dataclass(frozen=True, slots=True, kw_only=True)
class JobView:
    """`result` is the body that the call would have given, and `problem` its error."""

    id: str
    status: JobStatus
    # The ids of the sinks and runs that it works on.
    about: list[str]
    progress: Progress
    result: Any
    problem: Problem | None

    @classmethod
    def of(cls, job: Job[Any]) -> Self:
        # A job sets its status last, so it is read first.
        return cls(
            id=job.id,
            status=job.status,
            about=list(job.about),
            progress=job.progress,
            result=job.result if job.is_published else None,
            problem=job.problem,
        )


# Not generic, since a client's generator names its classes after these.
@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    total: int
    """How many items there are, on all pages."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SinkPage(Page):
    items: list[SinkView]
    """The sinks on this page."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RunPage(Page):
    items: list[RunListing]
    """The runs on this page."""


@dataclass(frozen=True, slots=True, kw_only=True)
class JobPage(Page):
    items: list[JobView]
    """The jobs."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ExamplePage(Page):
    items: list[ExampleView]
    """The examples."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ProfilePage(Page):
    items: list[dict[str, str | int | float]]
    """The device profiles, each with all its fields."""
