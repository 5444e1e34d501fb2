"""The jobs that check a sink, make another from it, and diff two runs."""

from typing import Any, TypeVar

from msgspec.structs import astuple

from app.service.service import Service
from app.service.views import RunView, SinkView
from app.storage.files import seal
from app.storage.records import CompileOptions, Origin, RunOptions, RunRecord, SinkRecord
from app.storage.staging import Stage, safe_path
from app.workers import analyses, references
from app.workers.calls import Call, bind
from app.workers.jobs import Job, new_id
from app.workers.messages import GraphRef, check_key
from app.workers.workspace import Workspace
from runtime.checker.findings import Finding, Report
from runtime.checker.rank_grid import RankGrid
from runtime.compare.diff import Diff
from runtime.compare.reference import ReferenceComparison
from runtime.compare.seeds import SeedSearch
from runtime.compare.table import Tolerance
from runtime.run.capabilities import Mode
from runtime.views.plan import PlanFigures

R = TypeVar("R")


def report(service: Service, sink: SinkRecord) -> Job[Report]:
    """Also remembers the verdict with the sink."""

    def work(job: Job[Report]) -> Report:
        found = _call(service, job, sink, bind(Workspace.check_report, service.check_ref(sink)))
        if found.verdict != sink.verdict:
            service.store.set_verdict(sink.id, found.verdict)
        return found

    # Another tab or client waits for the check under way, and does not start a second.
    return service.jobs.start(work, about=(sink.id,), moves=check_key(sink.id))


def plan(service: Service, sink: SinkRecord) -> Job[PlanFigures]:
    return ask(service, sink, bind(analyses.plan, service.check_ref(sink)))


def grid(service: Service, sink: SinkRecord) -> Job[RankGrid]:
    return ask(service, sink, bind(analyses.grid, service.check_ref(sink)))


def finding(service: Service, sink: SinkRecord, index: int) -> Job[Finding]:
    return ask(service, sink, bind(analyses.finding, service.check_ref(sink), index))


def sink_text(service: Service, sink: SinkRecord) -> Job[bytes]:
    return ask(service, sink, bind(analyses.sink_text, service.sink_ref(sink)))


def create_witness(
    service: Service, sink: SinkRecord, index: int, order: int, most: int | None
) -> Job[RunView]:
    """Stores a run that stands just before the finding's fault."""
    call = bind(analyses.witness_start, service.check_ref(sink), index, order)
    return create_forced_run(service, sink, call, most)


def create_forced_run(
    service: Service, sink: SinkRecord, start: Call[Workspace, analyses.Start], most: int | None
) -> Job[RunView]:
    def work(job: Job[RunView]) -> RunView:
        with service.lease(job, sink.id, service.check_ref(sink).keys) as worker:
            options, step = astuple(worker.call(job, start))
            run = RunRecord(
                id=new_id(), sink_id=sink.id, inputs=sink.inputs, seed=0, options=options, step=step
            )
            return service.add_run(job, worker, run, None, most)

    return service.jobs.start(work, about=(sink.id,))


def derive_sink(service: Service, parent: SinkRecord, change: analyses.Change) -> Job[SinkView]:
    """Stores the sink that `change` makes of `parent`, with those of its inputs that fit."""
    stage, sink_id = service.store.staging.new_stage(), new_id()
    ref = service.check_ref(parent)
    call = bind(
        analyses.derive,
        ref,
        change,
        sink_id=sink_id,
        archive=str(stage.archive),
        inputs=str(stage.inputs),
    )

    def work(job: Job[SinkView]) -> SinkView:
        derived = _call(service, job, parent, call)
        archive = seal(stage.archive)
        inputs = seal(stage.inputs) if stage.inputs.exists() else None
        is_renamed = derived.summary.name != parent.summary.name
        sink = SinkRecord(
            id=sink_id,
            kind="sink",
            title="" if is_renamed else service.store.next_title(parent),
            file_name=parent.file_name,
            options=CompileOptions(),
            inputs=inputs.digest if inputs else parent.inputs,
            archive=archive.digest,
            summary=derived.summary,
            origin=Origin(parent_id=parent.id, change=derived.change),
        )
        job.raise_if_cancelled()
        # Its source is its own archive, so eager mode refuses it as it does any other sink.
        service.store.add_sink(sink, [(sink.archive_name, archive)], [inputs] if inputs else [])
        return SinkView.of(sink)

    return service.start_staged(stage, work, parent.id)


def create_counterpart(
    service: Service, run: RunRecord, sink: SinkRecord, seed: int, mode: Mode, most: int | None
) -> Job[RunView]:
    """Stores a run of `sink` that has the inputs and the host's pace of `run`."""
    source = service.run_ref(run, service.sink(run.sink_id))
    stage = service.store.staging.new_stage()
    options = RunOptions(mode=mode, host_interval_us=run.options.host_interval_us)
    other = RunRecord(id=new_id(), sink_id=sink.id, inputs=None, seed=seed, options=options)

    def work(job: Job[RunView]) -> RunView:
        with service.lease(job, sink.id, [sink.id, run.sink_id]) as worker:
            target = service.sink_ref(sink)
            worker.call(job, bind(analyses.carry_inputs, source, target, str(stage.inputs)))
            return service.add_run(job, worker, other, seal(stage.inputs), most)

    return service.start_staged(stage, work, run.id, run.sink_id, sink.id)


def diff(
    service: Service, first: RunRecord, second: RunRecord, rtol: float, atol: float
) -> Job[Diff]:
    """Runs both recipes afresh. The stored runs stay where they are."""
    sinks = [service.sink(run.sink_id) for run in (first, second)]
    one, other = map(service.run_ref, (first, second), sinks)
    call = bind(analyses.diff, one, other, rtol, atol)
    return ask(service, sinks[0], call, first.id, second.id, second.sink_id)


def compare(
    service: Service,
    run: RunRecord,
    stage: Stage,
    tolerance: Tolerance,
    names: dict[str, str],
    *,
    isolate: bool,
) -> Job[ReferenceComparison]:
    """Runs the recipe afresh, against the staged arrays."""

    def work(job: Job[ReferenceComparison]) -> ReferenceComparison:
        sink = service.sink(run.sink_id)
        graph = GraphRef(files=service.source_paths(sink), options=sink.options)
        call = bind(
            references.compare,
            service.run_ref(run, sink),
            graph if sink.kind == "graph" else None,
            {safe_path(source.name): str(source.path) for source in stage.sources},
            tolerance,
            names,
            isolate,
        )
        return _call(service, job, sink, call)

    return service.start_staged(stage, work, run.id, run.sink_id)


def seeds(service: Service, run: RunRecord, rtol: float, atol: float) -> Job[SeedSearch]:
    sink = service.sink(run.sink_id)
    return ask(service, sink, bind(analyses.seeds, service.run_ref(run, sink), rtol, atol), run.id)


def ask(service: Service, sink: SinkRecord, call: Call[Workspace, R], *about: str) -> Job[R]:
    return service.jobs.start(lambda job: _call(service, job, sink, call), about=(sink.id, *about))


def _call(service: Service, job: Job[Any], sink: SinkRecord, call: Call[Workspace, R]) -> R:
    with service.lease(job, sink.id, service.check_ref(sink).keys) as worker:
        return worker.call(job, call)
