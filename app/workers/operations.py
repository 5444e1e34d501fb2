"""The work behind uploads and moves. It runs in a worker, and stores nothing itself."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic

from msgspec import Struct

from app.jobs import CancelledError
from app.storage.records import CompileOptions, Kind
from app.workers.calls import Call
from app.workers.messages import RunRef
from app.workers.workspace import Workspace
from runtime.compiler.pipeline import DEFAULT_STREAMS, compile_graph
from runtime.debug.describe import summarize
from runtime.debug.feed import checked_inputs
from runtime.debug.run import Run
from runtime.debug.views import RunState, SinkSummary
from runtime.formats.arrays import read_arrays, write_arrays
from runtime.formats.model import read_model
from runtime.formats.sink_json import write_sink_archive
from runtime.tasks.sink import Sink

_SNAPSHOT_SECONDS = 0.1
# The share of a move's time that may go into snapshots of a large state.
_SNAPSHOT_SHARE = 0.05


class Compiled(Struct, frozen=True):
    kind: Kind
    summary: SinkSummary


def convert_inputs(workspace: Workspace, given: str, target: str) -> None:
    """Inputs are stored as .npz, whichever format they came in."""
    workspace.report("reading")
    write_arrays(read_arrays(Path(given)), Path(target))


def compile_upload(
    workspace: Workspace,
    *,
    sink_id: str,
    sources: list[str],
    inputs: str | None,
    options: CompileOptions,
    archive: str,
) -> Compiled:
    workspace.report("reading")
    model = read_model(*map(Path, sources))
    arrays = None if inputs is None else read_arrays(Path(inputs))
    if isinstance(model, Sink):
        sink = model
    else:
        workspace.report("compiling")
        streams = DEFAULT_STREAMS if options.streams is None else options.streams
        sink = compile_graph(model, inputs=arrays, dims=options.dims, streams=streams)
    if arrays is not None:
        checked_inputs(sink, arrays)
    summary = summarize(sink)
    if sink is model and options != CompileOptions():
        unused = "This file is a sink, taken as written, so streams and dims do not apply to it."
        summary = replace(summary, notices=[*summary.notices, unused])
    workspace.report("storing")
    write_sink_archive(sink, Path(archive))
    workspace.keep_sink(sink_id, sink)
    return Compiled("sink" if sink is model else "graph", summary)


def move_run(
    workspace: Workspace, ref: RunRef, move: Call[Run, None], most: int | None
) -> RunState:
    """The state that `move` reaches, or has reached when it is cancelled."""
    run = workspace.run(ref)
    snapshot_due = monotonic()

    def progress(step: int) -> None:
        nonlocal snapshot_due
        snapshot = None
        if (now := monotonic()) >= snapshot_due:
            snapshot = run.state()
            snapshot_due = now + max(_SNAPSHOT_SECONDS, (monotonic() - now) / _SNAPSHOT_SHARE)
        workspace.report("running", step, snapshot)

    workspace.report("running", run.position)
    with suppress(CancelledError):
        move.make(run, progress)
    return run.state(most)
