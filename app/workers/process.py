"""A worker's main program. It answers one request at a time, and ends when its input does."""

import faulthandler
import gc
import os
import sys
import threading
import traceback
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

import msgspec

from app.errors import encodable, refusal_of
from app.workers import messages
from app.workers.jobs import CancelledError
from app.workers.messages import Limits, Outcome, Report, Request, RunRef, SinkRef
from app.workers.workspace import Workspace
from runtime.ops.registry import operators

_LARGE_LOAD_BLOCKS = 200_000


class WorkerProcess:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes], limits: Limits) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._limits = limits
        self._requests: SimpleQueue[Request] = SimpleQueue()
        self._cancelled = False
        self._blocks = 0
        self._workspace = Workspace(limits, self._report)

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        operators()  # Imports the kernels now, so that the first request need not.
        self._blocks = sys.getallocatedblocks()
        self._send(messages.Ready())
        while True:
            self._workspace.drop_idle(self._limits.idle_seconds)
            with suppress(Empty):
                self._answer(self._requests.get(timeout=self._limits.idle_seconds / 4))

    def _listen(self) -> None:
        try:
            for message in messages.receive(self._incoming, messages.ToWorker):
                self._cancelled = isinstance(message, messages.Cancel)
                if isinstance(message, Request):
                    self._requests.put(message)
        finally:
            # The server is gone, however it ended, and a worker has nothing to save.
            os._exit(0)

    def _answer(self, request: Request) -> None:
        self._wind_watchdog()
        outcome = self._outcome(request)
        faulthandler.cancel_dump_traceback_later()
        self._freeze_what_was_loaded()
        self._send(messages.Reply(outcome, self._workspace.holds()))

    def _freeze_what_was_loaded(self) -> None:
        """Or else the collector would walk a large sink in the middle of some later step."""
        before, self._blocks = self._blocks, sys.getallocatedblocks()
        if self._blocks - before > _LARGE_LOAD_BLOCKS:
            gc.collect()
            gc.freeze()

    def _outcome(self, request: Request) -> Outcome:
        try:
            receiver = self._load(request.receiver)
            result = request.call.make(receiver, self._workspace.report_step)
            return messages.Returned(msgspec.msgpack.encode(result))
        except CancelledError:
            return messages.Stopped()
        except MemoryError:
            self._workspace = Workspace(self._limits, self._report)
            problem = "it needs more memory than this machine has"
            return messages.Refused(422, "The model", problem, "Use smaller inputs or dimensions.")
        except Exception as error:
            if known := refusal_of(error):
                return messages.Refused(known.status, known.place, known.problem, known.cure)
            # The fault may have left a run between two steps.
            self._workspace = Workspace(self._limits, self._report)
            return messages.Raised(encodable(traceback.format_exc()))

    def _load(self, receiver: messages.Receiver) -> Any:
        if isinstance(receiver, SinkRef):
            return self._workspace.sink(receiver)
        if isinstance(receiver, RunRef):
            return self._workspace.run(receiver)
        return self._workspace

    def _report(self, report: Report) -> None:
        self._wind_watchdog()
        self._send(report)
        if self._cancelled:
            raise CancelledError

    def _wind_watchdog(self) -> None:
        # Stuck native code can hold the GIL, and then `_listen` cannot see the server die.
        # This timer needs no GIL. A living server steps in before it does.
        faulthandler.dump_traceback_later(self._limits.stall_seconds + 10, exit=True)

    def _send(self, message: messages.FromWorker) -> None:
        try:
            messages.send(self._outgoing, message)
        except OSError:
            os._exit(0)


def main() -> None:
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A library that prints or reads must not touch the messages.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    WorkerProcess(incoming, outgoing, msgspec.json.decode(sys.argv[1], type=Limits)).serve()
