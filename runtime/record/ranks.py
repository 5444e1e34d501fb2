"""Runs a job's ranks as torchrun would, and passes the values of their calls between them."""

import os
import signal
import sys
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

_POLL_SECONDS = 0.1


def run_ranks(
    count: int, folder: Path, timeout: int, parent: int, record: Callable[[Connection], int]
) -> int:
    """Like `fork`, it returns in each rank too, with the status that `record` gave."""
    folder.mkdir(exist_ok=True)
    for stale in folder.glob("rank_*.jsonl"):
        stale.unlink()
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Once for all ranks.
    import_module("torch")
    broker = Broker(folder, timeout)
    for rank in range(count):
        ours, theirs = Pipe()
        process = os.fork()
        if not process:
            for connection in (ours, *broker.connections):
                connection.close()
            os.environ.update(_environment(rank, count))
            return record(theirs)
        theirs.close()
        broker.connections[ours] = broker.running[process] = rank
    try:
        while broker.running and (not parent or os.getppid() == parent):
            broker.serve()
    except KeyboardInterrupt:
        broker.statuses.append(128 + signal.SIGINT)
    finally:
        broker.kill(set(broker.running.values()))
    return next(filter(None, broker.statuses), 0)


def _environment(rank: int, count: int) -> dict[str, str]:
    return {
        **dict.fromkeys(("RANK", "LOCAL_RANK", "ROLE_RANK"), str(rank)),
        **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"), str(count)),
        **dict.fromkeys(("GROUP_RANK", "TORCHELASTIC_RESTART_COUNT"), "0"),
        # Scripts read these, but nothing listens there.
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29500",
        "GROUP_WORLD_SIZE": "1",
        "TORCHELASTIC_RUN_ID": "none",
    }


class Broker:
    """A rank sends `("put", key, value, readers)`, or `("get", keys)` and waits for a list.

    When no rank can go on, each that waits gets None.
    """

    def __init__(self, folder: Path, timeout: int) -> None:
        self.connections: dict[Connection, int] = {}
        # By process id.
        self.running: dict[int, int] = {}
        self.statuses: list[int] = []
        self._folder = folder
        self._timeout = timeout
        self._values: dict[Hashable, tuple[Any, int]] = {}
        self._waiting: dict[Connection, list[Hashable]] = {}
        self._written = 0
        self._active_at = time.monotonic()

    def serve(self) -> None:
        ready = wait(list(self.connections), _POLL_SECONDS)
        for connection in [c for c in self.connections if c in ready]:
            self._receive(connection)
        for connection, keys in list(self._waiting.items()):
            if all(key in self._values for key in keys):
                self._answer(connection, [self._take(key) for key in keys])
        if len(self._waiting) == len(self.connections):
            for connection in list(self._waiting):
                self._answer(connection, None)
        if not ready:
            self._reap()
            self._end_idle_ranks()

    def _receive(self, connection: Connection) -> None:
        self._active_at = time.monotonic()
        try:
            verb, key, *rest = connection.recv()
        except (EOFError, OSError):
            self._forget(connection)
            return
        if verb == "put":
            self._values[key] = rest[0], rest[1]
        else:
            self._waiting[connection] = key

    def _take(self, key: Hashable) -> Any:
        value, readers = self._values.pop(key)
        if readers > 1:
            self._values[key] = value, readers - 1
        return value

    def _answer(self, connection: Connection, values: list[Any] | None) -> None:
        del self._waiting[connection]
        with suppress(OSError):
            connection.send(values)

    def _forget(self, connection: Connection) -> None:
        del self.connections[connection]
        self._waiting.pop(connection, None)

    def _reap(self) -> None:
        for process in list(self.running):
            ended, status = os.waitpid(process, os.WNOHANG)
            if ended:
                self._note_end(process, status)

    def _note_end(self, process: int, status: int) -> None:
        rank, code = self.running.pop(process), os.waitstatus_to_exitcode(status)
        self.statuses.append(code if code >= 0 else 128 - code)
        # A process that the rank forked may hold its end open.
        for connection in [c for c, own in self.connections.items() if own == rank]:
            if not connection.poll():
                self._forget(connection)

    def _end_idle_ranks(self) -> None:
        """Those that record nothing for too long, while others wait or have ended."""
        written = sum(file.stat().st_size for file in self._folder.glob("rank_*.jsonl"))
        if written != self._written or not (self._waiting or self.statuses):
            self._written, self._active_at = written, time.monotonic()
        if time.monotonic() - self._active_at > self._timeout:
            idle = set(self.running.values()) - {self.connections[c] for c in self._waiting}
            for rank in sorted(idle):
                print(
                    f"Notice: Rank {rank} recorded nothing for {self._timeout} s and was ended. "
                    "If it was only slow, raise --timeout.",
                    file=sys.stderr,
                )
            self.kill(idle)

    def kill(self, ranks: set[int]) -> None:
        for process in [process for process, rank in self.running.items() if rank in ranks]:
            os.kill(process, signal.SIGKILL)
            self._note_end(process, os.waitpid(process, 0)[1])
