"""What the server and a worker say to each other: MessagePack, each message after its length."""

from collections.abc import Iterator
from typing import IO, Any, TypeAlias

import msgspec
from msgspec import Struct

from app.storage.records import CompileOptions, RunOptions
from app.workers.calls import Call
from runtime.run.state import RunState

_LENGTH_BYTES = 8


class SinkRef(Struct, frozen=True, kw_only=True, tag=True):
    id: str
    archive: str

    @property
    def keys(self) -> list[str]:
        return [self.id]


class CheckRef(Struct, frozen=True, kw_only=True):
    """A sink, and the path of the inputs that it is checked with."""

    sink: SinkRef
    inputs: str | None

    @property
    def keys(self) -> list[str]:
        return [check_key(self.sink.id), self.sink.id]


def check_key(sink_id: str) -> str:
    return f"check of {sink_id}"


class GraphRef(Struct, frozen=True, kw_only=True):
    """What a sink was made from: the path of each file by its name, and the options."""

    files: dict[str, str]
    options: CompileOptions


class RunRef(Struct, frozen=True, kw_only=True, tag=True):
    """All that a worker needs to bring a run back. `inputs` is a path, like a sink's `archive`."""

    id: str
    sink: SinkRef
    # Given for an eager run, which runs this in place of the sink.
    graph: GraphRef | None
    inputs: str | None
    seed: int
    options: RunOptions
    step: int

    @property
    def keys(self) -> list[str]:
        """Cache keys, most useful first. A worker that holds one is preferred."""
        return [position_key(self.id, self.step), self.id, self.sink.id]


def position_key(run_id: str, step: int) -> str:
    return f"{run_id}@{step}"


Receiver: TypeAlias = SinkRef | RunRef | None


class Limits(Struct, frozen=True, kw_only=True):
    """A worker's share of the settings, which it gets on its command line."""

    cached_sinks: int
    cached_runs: int
    idle_seconds: float
    stall_seconds: float


class Request(Struct, tag=True):
    """Make `call` on the sink or run that `receiver` names, or else on the worker's `Workspace`."""

    call: Call[Any, Any]
    receiver: Receiver


class Cancel(Struct, tag=True):
    pass


class Ready(Struct, tag=True):
    pass


class Report(Struct, tag=True):
    phase: str
    step: int | None
    snapshot: RunState | None


class Returned(Struct, tag=True):
    value: bytes


class Refused(Struct, tag=True):
    status: int
    place: str
    problem: str
    cure: str


class Raised(Struct, tag=True):
    traceback: str


class Stopped(Struct, tag=True):
    pass


Outcome: TypeAlias = Returned | Refused | Raised | Stopped


class Reply(Struct, tag=True):
    outcome: Outcome
    # The keys of all that the worker has loaded.
    holds: frozenset[str]


ToWorker: TypeAlias = Request | Cancel
FromWorker: TypeAlias = Ready | Report | Reply


def send(pipe: IO[bytes], message: ToWorker | FromWorker) -> None:
    data = msgspec.msgpack.encode(message)
    pipe.write(len(data).to_bytes(_LENGTH_BYTES))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes], kinds: Any) -> Iterator[Any]:
    """Yields messages of the union `kinds`, until the other process ends."""
    decoder = msgspec.msgpack.Decoder(kinds)
    while len(header := pipe.read(_LENGTH_BYTES)) == _LENGTH_BYTES:
        length = int.from_bytes(header)
        data = pipe.read(length)
        if len(data) < length:
            return
        yield decoder.decode(data)
