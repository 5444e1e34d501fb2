"""The server's operations, without HTTP. Each one that needs the runtime is a worker's `Job`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic
from typing import Any, TypeVar

import msgspec

from app.service.views import RunView, SinkView
from app.settings import Settings
from app.storage.files import SealedFile, seal
from app.storage.records import CompileOptions, RunOptions, RunRecord, SinkRecord
from app.storage.staging import Stage, safe_path
from app.storage.store import Store
from app.workers import operations
from app.workers.calls import Call, bind
from app.workers.jobs import POLL_SECONDS, CancelledError, Job, Jobs, new_id
from app.workers.messages import CheckRef, GraphRef, RunRef, SinkRef
from app.workers.pool import Pool
from app.workers.worker import CANCEL_GRACE_SECONDS, Worker
from runtime.eager.state import Comparison
from runtime.run.execution import Execution
from runtime.sink.sink import Sink
from runtime.views.task_state import Selection

R = TypeVar("R")
# A route that calls for one kind of run has checked its capabilities.
AnyRun = TypeVar("AnyRun", bound=Execution)
_SNAPSHOT_WAIT_SECONDS = 2.0


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.data_dir)
        self.jobs = Jobs()
        self._pool = Pool(settings)

    def close(self) -> None:
        """Moves that are under way stop, and keep the position that they have reached."""
        deadline = monotonic() + 2 * CANCEL_GRACE_SECONDS
        for job in self.jobs.cancel():
            job.wait(max(0, deadline - monotonic()))
        self._pool.close()
        self.store.close()

    def sink(self, sink_id: str) -> SinkRecord:
        return self.store.sink(sink_id)

    def run(self, run_id: str) -> RunRecord:
        return self.store.run(run_id)

    def ask_sink(self, sink: SinkRecord, call: Call[Sink, R]) -> Job[R]:
        """Makes `call` on the sink, in a worker."""
        ref = self.sink_ref(sink)

        def work(job: Job[R]) -> R:
            with self.lease(job, sink.id, ref.keys) as worker:
                return worker.call(job, call, ref)

        return self.jobs.start(work, about=(sink.id,))

    def ask_run(self, run: RunRecord, call: Call[AnyRun, R]) -> Job[R]:
        """Makes `call` on the run at its stored position, in a worker. That position stays."""

        def work(job: Job[R]) -> R:
            with self._lease_for_run(job, run.id) as (worker, _, ref):
                return worker.call(job, call, ref)

        return self.jobs.start(work, about=(run.id, run.sink_id))

    def move_run(
        self,
        run: RunRecord,
        move: Call[AnyRun, None],
        most: int | None,
        *,
        target: int | None = None,
        details: Selection | None = None,
    ) -> Job[RunView]:
        """Makes `move` after the run's earlier moves, and stores the position that it reaches.

        If its `target` is known, a run that has left memory is not replayed beyond that.
        """

        def work(job: Job[RunView]) -> RunView:
            with self._lease_for_run(job, run.id) as (worker, start, ref):
                if target is not None and target < ref.step:
                    ref = msgspec.structs.replace(ref, step=target)
                moved = worker.call(job, bind(operations.move_run, ref, move, most, details))
                self.store.move_run(start, moved.state.step, moved.state.status, moved.options)
            reached = msgspec.structs.replace(start, options=moved.options)
            view = RunView.of(reached, moved.state, details=moved.details)
            if job.cancelled:
                raise CancelledError(view)
            return view

        return self.jobs.start(work, about=(run.id, run.sink_id), moves=run.id)

    async def run_view(self, run: RunRecord, most: int | None) -> RunView:
        """The run's state. During a long move it is a recent one, with the status `running`."""
        move, patient_until = self.jobs.moving(run.id), monotonic() + _SNAPSHOT_WAIT_SECONDS
        # Another worker would have to replay the run, which may take far longer than this wait.
        while (
            move and move.status == "running" and not move.snapshot and monotonic() < patient_until
        ):
            await move.ended(POLL_SECONDS)
        is_moving = move is not None and move.status == "running"
        state = move.snapshot if move and is_moving else None
        if state is None:
            state = await self.ask_run(run, bind(Execution.state, most))
        if move is None or not is_moving:
            # A move that has ended may have changed its witness.
            return RunView.of(self.run(run.id) if move else run, state)
        self.jobs.publish(move)
        labels, events = state.labels[:most], state.events[:most]
        recent = replace(state, status="running", labels=labels, events=events)
        return RunView.of(run, recent, move.id)

    def create_sink(self, stage: Stage, options: CompileOptions, title: str = "") -> Job[SinkView]:
        """Compiles and stores the staged upload."""

        def work(job: Job[SinkView]) -> SinkView:
            sink_id = new_id()
            with self._pool.lease(job) as worker:
                inputs = _staged_inputs(job, worker, stage)
                call = bind(
                    operations.compile_upload,
                    sink_id=sink_id,
                    sources={safe_path(source.name): str(source.path) for source in stage.sources},
                    inputs=str(inputs.path) if inputs else None,
                    options=options,
                    archive=str(stage.archive),
                )
                compiled = worker.call(job, call)
            sources = [(source.name, seal(source.path)) for source in stage.sources]
            archive = seal(stage.archive)
            sink = SinkRecord(
                id=sink_id,
                kind=compiled.kind,
                title=title,
                file_name=stage.sources[compiled.main_file].name,
                options=options,
                inputs=inputs.digest if inputs else None,
                archive=archive.digest,
                summary=compiled.summary,
            )
            job.raise_if_cancelled()
            self.store.add_sink(sink, sources, [archive, inputs] if inputs else [archive])
            return SinkView.of(sink)

        return self.start_staged(stage, work)

    def create_run(
        self, sink: SinkRecord, stage: Stage, seed: int, options: RunOptions, most: int | None
    ) -> Job[RunView]:
        """Loads and stores a run, with the staged inputs or else those of the upload."""

        def work(job: Job[RunView]) -> RunView:
            run = RunRecord(
                id=new_id(), sink_id=sink.id, inputs=sink.inputs, seed=seed, options=options
            )
            with self.lease(job, sink.id, [sink.id]) as worker:
                return self.add_run(job, worker, run, _staged_inputs(job, worker, stage), most)

        return self.start_staged(stage, work, sink.id)

    def add_run(
        self,
        job: Job[Any],
        worker: Worker,
        run: RunRecord,
        inputs: SealedFile | None,
        most: int | None,
    ) -> RunView:
        """Loads `run` at its step, with `inputs` if they are given, and stores it if that works."""
        ref = self.run_ref(run, self.sink(run.sink_id))
        if inputs:
            run = msgspec.structs.replace(run, inputs=inputs.digest)
            ref = msgspec.structs.replace(ref, inputs=str(inputs.path))
        state = worker.call(job, bind(Execution.state, most), ref)
        job.raise_if_cancelled()
        run = msgspec.structs.replace(run, step=state.step, status=state.status)
        self.store.add_run(run, [inputs] if inputs else [])
        return RunView.of(run, state)

    def compare_modes(self, sink: SinkRecord) -> Job[Comparison]:
        """Runs the upload's inputs as a sink and eagerly. Neither run is stored."""

        def recipe(options: RunOptions) -> RunRef:
            run = RunRecord(
                id=new_id(), sink_id=sink.id, inputs=sink.inputs, seed=0, options=options
            )
            return self.run_ref(run, sink)

        def work(job: Job[Comparison]) -> Comparison:
            call = bind(operations.compare, recipe(RunOptions()), recipe(RunOptions(mode="eager")))
            with self.lease(job, sink.id, self.sink_ref(sink).keys) as worker:
                return worker.call(job, call)

        return self.jobs.start(work, about=(sink.id,))

    def delete_sink(self, sink: SinkRecord) -> None:
        self.store.delete_sink(sink.id)
        self.jobs.cancel(sink.id)

    def delete_run(self, run: RunRecord) -> None:
        self.store.delete_run(run.id)
        self.jobs.cancel(run.id)

    def start_staged(self, stage: Stage, work: Callable[[Job[R]], R], *about: str) -> Job[R]:
        """Starts `work`, and discards `stage` however that ends."""

        def then_discard(job: Job[R]) -> R:
            try:
                return work(job)
            finally:
                stage.discard()

        return self.jobs.start(then_discard, about=about)

    @contextmanager
    def lease(self, job: Job[Any], sink_id: str | None, keys: list[str]) -> Iterator[Worker]:
        try:
            with self._pool.lease(job, keys) as worker:
                yield worker
        except Exception:
            # If the sink was deleted meanwhile, that is the error to report, not a missing file.
            if sink_id:
                self.sink(sink_id)
            raise

    @contextmanager
    def _lease_for_run(
        self, job: Job[Any], run_id: str
    ) -> Iterator[tuple[Worker, RunRecord, RunRef]]:
        run = self.run(run_id)
        sink = self.sink(run.sink_id)
        try:
            with self._pool.lease(job, self.run_ref(run, sink).keys) as worker:
                # A move may have ended during the wait, and going back to before it costs a replay.
                run = self.run(run_id)
                yield worker, run, self.run_ref(run, sink)
        except Exception:
            self.run(run_id)  # As in `lease`.
            raise

    def sink_ref(self, sink: SinkRecord) -> SinkRef:
        return SinkRef(id=sink.id, archive=str(self.store.files.path(sink.archive)))

    def check_ref(self, sink: SinkRecord) -> CheckRef:
        inputs = sink.inputs and str(self.store.files.path(sink.inputs))
        return CheckRef(sink=self.sink_ref(sink), inputs=inputs)

    def source_paths(self, sink: SinkRecord) -> dict[str, str]:
        """The sink's uploaded files, by the names under which the compiler read them."""
        sources = self.store.sources(sink.id)
        return {safe_path(name): str(self.store.files.path(digest)) for name, digest in sources}

    def _graph_ref(self, sink: SinkRecord) -> GraphRef:
        return GraphRef(files=self.source_paths(sink), options=sink.options)

    def run_ref(self, run: RunRecord, sink: SinkRecord) -> RunRef:
        return RunRef(
            id=run.id,
            sink=self.sink_ref(sink),
            graph=self._graph_ref(sink) if run.options.mode == "eager" else None,
            inputs=run.inputs and str(self.store.files.path(run.inputs)),
            seed=run.seed,
            options=run.options,
            step=run.step,
        )


def _staged_inputs(job: Job[Any], worker: Worker, stage: Stage) -> SealedFile | None:
    if stage.given_inputs is None:
        return None
    worker.call(job, bind(operations.convert_inputs, str(stage.given_inputs), str(stage.inputs)))
    return seal(stage.inputs)
