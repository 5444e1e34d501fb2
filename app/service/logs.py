"""The jobs that explain logs. They store nothing."""

from app.service.service import Service
from app.storage.records import SinkRecord
from app.storage.staging import Stage, safe_path
from app.workers import logs
from app.workers.calls import bind
from app.workers.jobs import Job
from runtime.views.explanation import Matches


def explain(service: Service, stage: Stage, sink: SinkRecord | None) -> Job[Matches]:
    """The staged logs, or else those that `sink` was uploaded with."""

    def work(job: Job[Matches]) -> Matches:
        ref = service.sink_ref(sink) if sink else None
        paths = {safe_path(source.name): str(source.path) for source in stage.sources}
        call = bind(logs.explain_upload, paths, ref)
        if sink and ref and not paths:
            call = bind(logs.explain_sources, service.source_paths(sink), ref)
        with service.lease(job, ref.id if ref else None, ref.keys if ref else []) as worker:
            return worker.call(job, call)

    return service.start_staged(stage, work, *([sink.id] if sink else []))
