"""Work that runs beside the requests, reports progress and can be cancelled.

Jobs are threads rather than asyncio tasks, so that they outlive the event loop of the request that
started them. A job's thread mostly waits for a worker process.
"""

import asyncio
import secrets
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from app.errors import NotFoundError, Problem, RefusedError, logger, problem_of
from runtime.run.state import RunState

R = TypeVar("R")
JobStatus: TypeAlias = Literal["running", "succeeded", "failed", "cancelled"]

KEPT_JOBS = 256
# How often a waiting thread looks whether its job was cancelled.
POLL_SECONDS = 0.02


def new_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    phase: str
    """A word to show, such as `compiling` or `running`."""
    step: int | None = None
    """The step that a run has reached, if the job works on one."""


class CancelledError(RefusedError):
    """Ends a cancelled job. `result` is what it got done, if that is worth keeping."""

    def __init__(self, result: object = None) -> None:
        cure = "A client stopped its job or deleted its sink or run, or the server is stopping."
        super().__init__(409, "The request", "it was cancelled", cure)
        self.result = result


class Job(Generic[R]):
    """Await it for the result, or for its error."""

    def __init__(self, *, about: tuple[str, ...] = (), moves: str | None = None) -> None:
        self.id = new_id()
        # The ids of the sink and run that it needs, and that of the run whose position it changes.
        self.about = about
        self.moves = moves
        self.progress = Progress(phase="waiting")
        # A recent state of the run that it moves.
        self.snapshot: RunState | None = None
        self.status: JobStatus = "running"
        self.result: object = None
        self.problem: Problem | None = None
        self.cancelled = False
        # Only then is its result a JSON body that a client may fetch.
        self.is_published = False
        self._future: Future[R] = Future()
        # A running future ignores the cancellation of a request that awaits it.
        self._future.set_running_or_notify_cancel()

    def __await__(self) -> Generator[Any, None, R]:
        return asyncio.wrap_future(self._future).__await__()

    async def ended(self, seconds: float) -> None:
        """Returns when the job has ended in any way, or after `seconds`."""
        waiter = asyncio.wrap_future(self._future)
        try:
            await asyncio.wait([waiter], timeout=seconds)
        finally:
            # This also keeps asyncio from logging the job's error as one that nobody saw.
            waiter.cancel()

    def wait(self, seconds: float) -> bool:
        """Blocks for at most `seconds`, and tells whether the job has ended."""
        return bool(wait([self._future], seconds).done)

    def cancel(self) -> None:
        self.cancelled = True

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise CancelledError

    def perform(self, work: Callable[["Job[R]"], R]) -> None:
        try:
            result = work(self)
        except CancelledError as error:
            self.result, self.status = error.result, "cancelled"
            self._future.set_exception(error)
        except Exception as error:
            self.problem, self.status = problem_of(error), "failed"
            if self.problem.status == 500:
                logger.exception("Job %s failed", self.id)
            self._future.set_exception(error)
        else:
            self.result, self.status = result, "succeeded"
            self._future.set_result(result)


class Jobs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._active: list[Job[Any]] = []
        self._published: dict[str, Job[Any]] = {}

    def start(
        self, work: Callable[[Job[R]], R], *, about: tuple[str, ...] = (), moves: str | None = None
    ) -> Job[R]:
        """Jobs with the same `moves` take turns, in the order in which they were started."""
        job: Job[R] = Job(about=about, moves=moves)
        with self._lock:
            earlier = [other for other in self._active if moves and other.moves == moves]
            self._active.append(job)

        def in_turn(job: Job[R]) -> R:
            try:
                for other in earlier:
                    while not other.wait(POLL_SECONDS):
                        job.raise_if_cancelled()
                return work(job)
            finally:
                with self._lock:
                    self._active.remove(job)

        threading.Thread(target=job.perform, args=[in_turn], name="job", daemon=True).start()
        return job

    def moving(self, run_id: str) -> Job[Any] | None:
        """The job whose turn it is to move this run."""
        return next((job for job in self.under_way() if job.moves == run_id), None)

    def cancel(self, about: str | None = None) -> list[Job[Any]]:
        """Cancels the jobs that need this sink or run, or else all jobs, and returns them."""
        jobs = [job for job in self.under_way() if about is None or about in job.about]
        for job in jobs:
            job.cancel()
        return jobs

    def under_way(self) -> list[Job[Any]]:
        with self._lock:
            return self._active.copy()

    def publish(self, job: Job[Any]) -> None:
        """Lets `find` find the job after its end too, until many later ones have ended."""
        job.is_published = True
        with self._lock:
            self._published[job.id] = job
            ended = [old.id for old in self._published.values() if old.status != "running"]
            for job_id in ended[:-KEPT_JOBS]:
                del self._published[job_id]

    def find(self, job_id: str) -> Job[Any]:
        under_way = (job for job in self.under_way() if job.id == job_id)
        job = self._published.get(job_id) or next(under_way, None)
        if job is None:
            cure = "Old jobs are forgotten, and all are at a restart. Ask for the sink or run."
            raise NotFoundError("job", job_id, cure)
        return job
