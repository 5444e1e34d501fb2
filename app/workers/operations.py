"""The work behind uploads, moves and comparisons. It runs in a worker, and stores nothing."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any, cast

from msgspec import Struct, structs

from app.storage.records import CompileOptions, Kind, RunOptions
from app.workers.calls import Call
from app.workers.jobs import CancelledError
from app.workers.messages import RunRef
from app.workers.workspace import Workspace, read_inputs
from runtime.compiler.pipeline import DEFAULT_STREAMS, compile_graph
from runtime.dumps.arrays import write_arrays
from runtime.dumps.sink_json import write_sink_archive
from runtime.eager.comparison import compare_modes
from runtime.eager.state import Comparison
from runtime.limits import max_device_bytes
from runtime.readers.arrays import read_arrays
from runtime.readers.bundle import File
from runtime.readers.detect import main_file, read_files
from runtime.readers.given_logs import log_beside, log_notice
from runtime.run.execution import Execution
from runtime.run.inputs import checked_inputs
from runtime.run.run import Run
from runtime.run.state import RunState
from runtime.sink.dump_flags import with_dump_flags
from runtime.sink.sink import Sink
from runtime.views.describe import summarize
from runtime.views.sink_views import SinkSummary
from runtime.views.task_state import Details, Selection, details_of

_SNAPSHOT_SECONDS = 0.1
# The share of a move's time that may go into snapshots of a large state.
_SNAPSHOT_SHARE = 0.05


class Compiled(Struct, frozen=True):
    kind: Kind
    summary: SinkSummary
    # Its position among the sources.
    main_file: int


class Moved(Struct, frozen=True):
    state: RunState
    options: RunOptions
    details: Details | None


def convert_inputs(workspace: Workspace, given: str, target: str) -> None:
    """Inputs are stored as .npz, whichever format they came in."""
    workspace.report("reading")
    write_arrays(read_arrays(Path(given)), Path(target))


def compile_upload(
    workspace: Workspace,
    *,
    sink_id: str,
    sources: dict[str, str],
    inputs: str | None,
    options: CompileOptions,
    archive: str,
) -> Compiled:
    workspace.report("reading")
    files = [File.at(Path(path), name) for name, path in sources.items()]
    model = read_files(files, ranks=options.ranks)
    arrays = read_inputs(inputs)
    if isinstance(model, Sink):
        sink = replace(model, profile=options.profile or model.profile)
    else:
        workspace.report("compiling")
        sink = compile_graph(
            model,
            inputs=arrays,
            dims=options.dims,
            dynamic=options.dynamic,
            streams=options.streams or DEFAULT_STREAMS,
            sink_size=options.sink_size or 1,
            profile=options.profile,
        )
    sink = with_dump_flags(sink, options.dump)
    if arrays is not None:
        checked_inputs(sink, arrays)
    summary = summarize(sink)
    if log := log_beside(files):
        summary = replace(summary, notices=[log_notice(log, sink), *summary.notices], has_log=True)
    if isinstance(model, Sink) and options != CompileOptions(
        dump=options.dump, profile=options.profile, ranks=options.ranks
    ):
        unused = (
            "This file is a sink, taken as written, "
            "so streams, dims, dynamic and sink_size do not apply to it."
        )
        summary = replace(summary, notices=[*summary.notices, unused])
    if (
        "values" not in sink.omits
        and (planned := sum(sink.layout.sizes.values())) > max_device_bytes()
    ):
        too_large = (
            f"It plans {planned:,} bytes, so it can be inspected, "
            "but not run or checked until TASKSINK_MAX_DEVICE_BYTES is raised."
        )
        summary = replace(summary, notices=[*summary.notices, too_large])
    workspace.report("storing")
    write_sink_archive(sink, Path(archive))
    workspace.keep_sink(sink_id, sink)
    return Compiled(
        "sink" if isinstance(model, Sink) else "graph", summary, files.index(main_file(files))
    )


def move_run(
    workspace: Workspace,
    ref: RunRef,
    move: Call[Any, None],
    most: int | None,
    selection: Selection | None,
) -> Moved:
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

    workspace.report_step(run.position)
    with suppress(CancelledError):
        move.make(run, progress)
    details = None if selection is None else details_of(cast(Run, run), selection)
    return Moved(run.state(most), _options_after(run, ref), details)


def _options_after(run: Execution, ref: RunRef) -> RunOptions:
    witness = ref.options.witness
    # Another order on the way to a fault need not lead to it.
    if witness and run.choices != ref.options.choices and ref.step < witness.step:
        witness = None
    return structs.replace(
        ref.options, choices=run.choices, breakpoints=run.breakpoints, witness=witness
    )


def compare(workspace: Workspace, as_sink: RunRef, eagerly: RunRef) -> Comparison:
    # The eager run comes first, since it is the one that may be refused.
    with workspace.fresh_run(eagerly) as eager_run, workspace.fresh_run(as_sink) as sink_run:
        return compare_modes(sink_run, eager_run, workspace.report_step)
