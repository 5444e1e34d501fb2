"""Decides which worker does a job, and how many workers there are."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

import msgspec

from app.settings import Settings
from app.workers.jobs import POLL_SECONDS, Job, Progress
from app.workers.messages import Limits
from app.workers.worker import Worker, WorkerFaultError

# Work that lasts longer than this is not worth waiting behind.
PATIENCE_SECONDS = 0.1
# Unless it holds something that took longer to load, up to this.
_MOST_PATIENCE_SECONDS = 2.0
# Waiting among short calls is cheaper than loading a large sink in a second worker.
_QUEUE_SECONDS = 2.0
# One to work, and one to answer meanwhile.
WARM_WORKERS = 2


class Pool:
    """It grows when all its workers are on long work; a burst of short calls only queues."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._limits = msgspec.convert(settings, Limits, from_attributes=True)
        self._changed = threading.Condition()
        # When each worker was last taken or given back.
        self._since: dict[Worker, float] = {}
        self._busy: set[Worker] = set()
        # For each sink or run that a worker holds: how long the call that loaded it took.
        self._load_seconds: dict[str, float] = {}
        self._failed_starts = 0
        self._closed = False
        self._adjust()

    @contextmanager
    def lease(self, job: Job[Any], keys: Sequence[str] = ()) -> Iterator[Worker]:
        """A worker for `job` alone: if possible, one that holds the earliest of `keys`."""
        worker = self._take(job, keys)
        held_before = set(worker.holds)
        try:
            yield worker
        finally:
            with self._changed:
                self._note_loads(worker, held_before)
                self._busy.remove(worker)
                self._since[worker] = monotonic()
                self._adjust()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            workers = list(self._since)
        for worker in workers:
            worker.kill()

    def _note_loads(self, worker: Worker, held_before: set[str]) -> None:
        seconds = monotonic() - self._since[worker]
        known = self._load_seconds | dict.fromkeys(set(worker.holds) - held_before, seconds)
        held = {key for holder in self._since for key in holder.holds}
        self._load_seconds = {key: known[key] for key in held & known.keys()}

    def _take(self, job: Job[Any], keys: Sequence[str]) -> Worker:
        patient_until = monotonic() + _QUEUE_SECONDS
        with self._changed:
            self._failed_starts = 0
            self._adjust()
            while (worker := self._choose(keys, monotonic() < patient_until)) is None:
                job.raise_if_cancelled()
                if not self._since:
                    raise WorkerFaultError("No worker process could start.")
                self._changed.wait(POLL_SECONDS)
            self._busy.add(worker)
            self._since[worker] = monotonic()
        job.progress = Progress(phase="working")
        return worker

    def _choose(self, keys: Sequence[str], patient: bool) -> Worker | None:
        """The best worker, or None if the best is to wait."""

        def cost(worker: Worker) -> tuple[int, bool, int]:
            held = next((rank for rank, key in enumerate(keys) if key in worker.holds), len(keys))
            # New work goes where it gets in the way of the fewest sinks and runs.
            return held, worker in self._busy, len(worker.holds)

        candidates = [
            worker
            for worker in self._since
            if worker.ready and worker.alive
            if worker not in self._busy or (patient and self._is_worth_waiting(worker, keys))
        ]
        best = min(candidates, key=cost, default=None)
        return None if best in self._busy else best

    def _is_worth_waiting(self, worker: Worker, keys: Sequence[str]) -> bool:
        saved = sum(self._load_seconds.get(key, 0.0) for key in keys if key in worker.holds)
        patience = min(max(saved, PATIENCE_SECONDS), _MOST_PATIENCE_SECONDS)
        return monotonic() - self._since[worker] <= patience

    def _on_long_work(self, worker: Worker) -> bool:
        return worker in self._busy and monotonic() - self._since[worker] > PATIENCE_SECONDS

    def _adjust(self) -> None:
        with self._changed:
            if not self._closed:
                self._retire()
                if self._needs_another():
                    self._since[Worker(self._limits, self._adjust)] = monotonic()
            self._changed.notify_all()

    def _retire(self) -> None:
        for worker, since in list(self._since.items()):
            if worker in self._busy:
                continue
            if not worker.alive:
                self._failed_starts += not worker.ready
                del self._since[worker]
            elif self._has_spares() and monotonic() - since > self._settings.idle_seconds:
                del self._since[worker]
                worker.kill()

    def _has_spares(self) -> bool:
        return len(self._since) - len(self._busy) > WARM_WORKERS

    def _needs_another(self) -> bool:
        workers = self._since
        starting = any(not worker.ready for worker in workers)
        # After a failed start, the next job tries again. Trying at once would never end.
        if starting or self._failed_starts or len(workers) >= self._settings.max_workers:
            return False
        return len(workers) < WARM_WORKERS or all(map(self._on_long_work, workers))
