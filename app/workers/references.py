"""Compares a run with uploaded arrays, in a worker."""

from pathlib import Path
from typing import cast

from app.workers.messages import GraphRef, RunRef
from app.workers.workspace import Workspace, read_graph
from runtime.compare.reference import ReferenceComparison, compare_run
from runtime.compare.reference_files import open_reference
from runtime.compare.table import Tolerance
from runtime.readers.bundle import File
from runtime.run.run import Run


def compare(
    workspace: Workspace,
    ref: RunRef,
    graph: GraphRef | None,
    paths: dict[str, str],
    tolerance: Tolerance,
    names: dict[str, str],
    isolate: bool,
) -> ReferenceComparison:
    """`graph` is what the run's sink was compiled from, if it was."""
    files = [File.at(Path(path), name) for name, path in paths.items()]
    with open_reference(files) as entries, cast(Run, workspace.fresh_run(ref)) as run:
        model = read_graph(graph) if graph else run.sink
        return compare_run(
            run, model, entries, tolerance, names, isolate=isolate, progress=workspace.report_step
        )
