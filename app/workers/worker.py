"""The server's handle on one worker process."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic
from typing import IO, Any, TypeVar, cast

import msgspec

from app.errors import RefusedError
from app.settings import variable
from app.workers import messages
from app.workers.calls import Call
from app.workers.jobs import POLL_SECONDS, CancelledError, Job, Progress
from app.workers.messages import Limits, Receiver, Reply, Report

R = TypeVar("R")

# How long cancelled work has to stop by itself before its worker is killed.
CANCEL_GRACE_SECONDS = 1.0


class WorkerLostError(RefusedError):
    """The worker crashed or stalled. Nearly always the model is the cause, so this is a 4xx."""

    def __init__(self, problem: str, cure: str) -> None:
        super().__init__(422, "The model", problem, cure)


class WorkerFaultError(Exception):
    """A bug showed in a worker. The message is its traceback."""


class Worker:
    """`on_change` is called, from any thread, when it is ready or has ended, and while it works."""

    def __init__(self, limits: Limits, on_change: Callable[[], None]) -> None:
        self._limits = limits
        self._on_change = on_change
        self._inbox: SimpleQueue[Report | Reply | None] = SimpleQueue()
        self.ready = False
        self.alive = True
        self.holds: frozenset[str] = frozenset()
        # The worker imports from the same places as this process, and from nowhere else (-P).
        search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        # BLAS threads spin while they wait, and stall badly when the browser wants their cores.
        threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // 2))}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "app.workers", msgspec.json.encode(limits).decode()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=threads | dict(os.environ) | {"PYTHONPATH": search_path},
        )
        self._pipe = cast(IO[bytes], self._process.stdin)
        threading.Thread(target=self._listen, name="worker", daemon=True).start()

    def call(self, job: Job[Any], call: Call[Any, R], receiver: Receiver = None) -> R:
        """Makes `call` on `receiver`, or on the worker's `Workspace`, and relays its progress."""
        job.raise_if_cancelled()
        self._send(messages.Request(call, receiver))
        reply = self._await_reply(job)
        self.holds = reply.holds
        match reply.outcome:
            case messages.Returned(value):
                return call.decode_result(value)
            case messages.Refused(status, place, problem, cure):
                raise RefusedError(status, place, problem, cure)
            case messages.Raised(traceback):
                raise WorkerFaultError(traceback)
            case messages.Stopped():
                raise CancelledError

    def kill(self) -> None:
        self.alive = False
        self._process.kill()
        self._process.wait()

    def _await_reply(self, job: Job[Any]) -> Reply:
        last_heard = monotonic()
        kill_at: float | None = None
        while True:
            with suppress(Empty):
                message = self._inbox.get(timeout=POLL_SECONDS)
                if isinstance(message, Reply):
                    return message
                if message is None:
                    job.raise_if_cancelled()
                    raise self._crashed(job)
                last_heard = monotonic()
                job.progress = Progress(phase=message.phase, step=message.step)
                job.snapshot = message.snapshot or job.snapshot
            if job.cancelled and kill_at is None:
                kill_at = monotonic() + CANCEL_GRACE_SECONDS
                self._send(messages.Cancel())
            if kill_at is not None and monotonic() > kill_at:
                self.kill()
                raise CancelledError
            if monotonic() - last_heard > self._limits.stall_seconds:
                self.kill()
                raise self._stalled(job)
            self._on_change()

    def _crashed(self, job: Job[Any]) -> WorkerLostError:
        return WorkerLostError(
            f"its worker process died while {job.progress.phase} "
            f"(exit status {self._process.returncode}), and nothing was changed",
            "Check that the file is intact and that the model fits in memory.",
        )

    def _stalled(self, job: Job[Any]) -> WorkerLostError:
        return WorkerLostError(
            f"it made no progress for {self._limits.stall_seconds:g} s while "
            f"{job.progress.phase}, and nothing was changed",
            f"If it needs longer, raise {variable('stall_seconds')}.",
        )

    def _send(self, message: messages.ToWorker) -> None:
        # If the process has ended, `_listen` says so.
        with suppress(OSError, ValueError):
            messages.send(self._pipe, message)

    def _listen(self) -> None:
        try:
            with cast(IO[bytes], self._process.stdout) as replies:
                for message in messages.receive(replies, messages.FromWorker):
                    if isinstance(message, messages.Ready):
                        self.ready = True
                        self._on_change()
                    else:
                        self._inbox.put(message)
        finally:
            self.alive = False
            # A process closes its pipes just before it exits, and its own status says more.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(CANCEL_GRACE_SECONDS)
            self.kill()
            with suppress(OSError):
                self._pipe.close()
            self._inbox.put(None)
            self._on_change()
