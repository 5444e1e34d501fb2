"""Questions about a sink or a run whose answers the runtime does not give in a form to send."""

from dataclasses import dataclass
from io import BytesIO

from runtime.debug.run import Run
from runtime.debug.views import TensorState
from runtime.formats.arrays import npy_bytes, write_arrays
from runtime.formats.run_dumps import RUN_DUMPS
from runtime.formats.sink_dumps import SINK_DUMPS
from runtime.tasks.sink import Sink

BINARY = "application/octet-stream"


@dataclass(frozen=True, slots=True)
class Download:
    file_name: str
    media_type: str
    content: bytes


def sink_dump(sink: Sink, kind: str) -> Download:
    dump = SINK_DUMPS[kind]
    return Download(dump.file_name(sink), dump.media_type, dump.render(sink))


def run_dump(run: Run, kind: str) -> Download:
    dump = RUN_DUMPS[kind]
    return Download(dump.file_name(run), dump.media_type, dump.render(run))


def tensor_states(run: Run, names: list[str]) -> list[TensorState]:
    return list(map(run.tensor_state, names)) or run.output_states()


def tensor_file(run: Run, name: str) -> Download:
    return Download(f"{name}.npy", BINARY, npy_bytes(run.tensor(name)))


def outputs_file(run: Run) -> Download:
    file = BytesIO()
    write_arrays(run.outputs(), file)
    return Download("outputs.npz", BINARY, file.getvalue())
