"""Read-only calls on a sink or a run, which turn its arrays and dumps into replies."""

from dataclasses import dataclass
from io import BytesIO

from app.errors import NotFoundError
from runtime.dumps.arrays import npy_bytes, write_arrays
from runtime.dumps.run_dumps import RUN_DUMPS
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.graph.types import Array
from runtime.run.dynamic import DynamicKernelState
from runtime.run.execution import Execution, Progress, require_array, require_recovered
from runtime.run.run import Run
from runtime.run.state import Content, TensorState
from runtime.run.statistics import json_numbers
from runtime.sink.sink import Sink

BINARY = "application/octet-stream"


@dataclass(frozen=True, slots=True)
class Download:
    file_name: str
    media_type: str
    content: bytes
    notice: str = ""


@dataclass(frozen=True, slots=True)
class ValuePage:
    """NaN and the infinities are strings, which JSON has no numbers for."""

    total: int
    """The number of elements in the tensor."""
    items: list[bool | int | float | str]
    """The elements on this page, in row-major order."""
    content: Content = "valid"
    """Given only if the items are not the tensor's value. Then ask for `last_written`."""
    unwritten_bytes: int = 0
    """Given only for a tensor that is partly written: the bytes that no task has written yet."""


@dataclass(frozen=True, slots=True)
class TensorFile:
    file: Download
    content: Content
    unwritten_bytes: int


def sink_dump(sink: Sink, kind: str) -> Download:
    dump = SINK_DUMPS[kind]
    return Download(dump.file_name(sink), dump.media_type, dump.render(sink))


def run_dump(
    run: Run, kind: str, patterns: list[str], weights: bool, progress: Progress | None = None
) -> Download:
    dump = RUN_DUMPS[kind]
    content = dump.render(run, patterns, progress, weights=weights)
    return Download(dump.file_name(run), dump.media_type, content, dump.notice(run, content))


def dynamic_kernel(run: Run, task: int) -> DynamicKernelState:
    state = run.dynamic_kernel(task)
    if state is None:
        cure = "Give the index of a task of type 'kernel' whose 'dynamic' is true."
        raise NotFoundError("dynamic kernel", str(task), cure)
    return state


def tensor_states(
    run: Execution, names: list[str], last_written: bool, progress: Progress | None = None
) -> list[TensorState]:
    if not last_written:
        return list(map(run.tensor_state, names)) or run.output_states()
    return [run.recover(name, progress)[0] for name in names or (*run.output_names, *run.drained())]


def tensor_values(
    run: Execution,
    name: str,
    offset: int,
    limit: int,
    last_written: bool,
    progress: Progress | None = None,
) -> ValuePage:
    array, content, unwritten_bytes = _read(run, name, last_written, progress)
    items = json_numbers(array.reshape(-1)[offset : offset + limit])
    return ValuePage(array.size, items, content, unwritten_bytes)


def tensor_file(
    run: Execution, name: str, last_written: bool, progress: Progress | None = None
) -> TensorFile:
    array, content, unwritten_bytes = _read(run, name, last_written, progress)
    return TensorFile(Download(f"{name}.npy", BINARY, npy_bytes(array)), content, unwritten_bytes)


def _read(
    run: Execution, name: str, last_written: bool, progress: Progress | None
) -> tuple[Array, Content, int]:
    if not last_written:
        return require_array(name, run.value(name)), *run.content(name)
    state, value = run.recover(name, progress)
    return require_recovered(state, value), state.content, state.unwritten_bytes


def outputs_file(run: Execution) -> Download:
    file = BytesIO()
    write_arrays(run.outputs(), file)
    return Download("outputs.npz", BINARY, file.getvalue())
