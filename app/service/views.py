"""The bodies of the API's answers, where they add to the runtime's views."""

from dataclasses import dataclass, fields
from typing import Any, Self

from app.errors import Problem
from app.storage.records import Kind, Origin, RunRecord, SinkRecord, Witnessed
from app.workers.jobs import Job, JobStatus, Progress
from runtime.checker.findings import Finding, Verdict
from runtime.eager.state import LaunchView
from runtime.run.capabilities import Capability, Mode
from runtime.run.state import RunState, Status, TensorState
from runtime.views.sink_views import SinkSummary
from runtime.views.task_state import Details


def _values(view: SinkSummary | RunState) -> dict[str, Any]:
    return {field.name: getattr(view, field.name) for field in fields(view)}


@dataclass(frozen=True, slots=True, kw_only=True)
class SinkView(SinkSummary):
    id: str
    """The sink's id."""
    title: str
    """What the dashboard calls it: its name or its example's title, numbered if it is derived."""
    file_name: str
    """The name of the first uploaded file that holds a model."""
    created: str
    """When it was stored, in ISO 8601 and UTC."""
    kind: Kind
    """Whether it was compiled from a graph, or came as a sink."""
    verdict: Verdict | None
    """The checker's verdict; null until its findings have been asked for."""
    origin: Origin | None
    """Where it came from, if a fix or an edit made it."""

    @classmethod
    def of(cls, sink: SinkRecord) -> Self:
        return cls(
            id=sink.id,
            title=sink.shown_title,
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
    """The run's id."""
    sink_id: str
    """The id of its sink."""
    witness: Witnessed | None
    """The finding that the run was made to show, if any."""
    job_id: str | None
    """While it is `running`: the id of the job that moves it."""
    details: Details | None = None
    """Given only by a step that asks for them."""

    @classmethod
    def of(
        cls,
        run: RunRecord,
        state: RunState,
        job_id: str | None = None,
        details: Details | None = None,
    ) -> Self:
        witness = run.options.witness
        return cls(
            id=run.id,
            sink_id=run.sink_id,
            witness=witness,
            job_id=job_id,
            details=details,
            **_values(state),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class RunListing:
    id: str
    """The run's id."""
    mode: Mode
    """Whether it runs the sink, or the graph op by op."""
    capabilities: tuple[Capability, ...]
    """What it can do beyond moving and reading tensors."""
    seed: int
    """The seed that picks its order."""
    step: int
    """Its position: the number of completed tasks."""
    status: Status
    """Whether it can go on, or how it ended."""
    created: str
    """When it was stored, in ISO 8601 and UTC."""
    witness: Witnessed | None
    """The finding that the run was made to show, if any."""


@dataclass(frozen=True, slots=True, kw_only=True)
class HangView:
    finding: Finding | None
    """The deadlock; null unless the run is deadlocked at its step."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorList:
    items: list[TensorState]
    """The tensors at the run's step."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LaunchList:
    items: list[LaunchView]
    """The launches, oldest first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ExampleView:
    name: str
    """The name to upload it by."""
    group: str
    """The heading that it is listed under."""
    title: str
    """Its title."""
    description: str
    """What it shows."""
    mode: Mode
    """The mode in which it shows best."""


@dataclass(frozen=True, slots=True, kw_only=True)
class JobView:
    """Work that is under way, or has ended."""

    id: str
    """The job's id."""
    status: JobStatus
    """Whether it is under way, or how it ended."""
    about: list[str]
    """The ids of the sinks and runs that it works on."""
    progress: Progress
    """How far it has got."""
    result: Any
    """The body that the call would have given."""
    problem: Problem | None
    """The error of a failed job."""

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
