"""Explains uploaded logs, in a worker."""

from pathlib import Path

from app.workers.messages import SinkRef
from app.workers.workspace import Workspace
from runtime.errors import InputError
from runtime.readers.bundle import File
from runtime.readers.given_logs import log_beside, read_logs
from runtime.views.explanation import Matches, explain


def explain_upload(workspace: Workspace, paths: dict[str, str], ref: SinkRef | None) -> Matches:
    workspace.report("reading")
    return explain(read_logs(_files(paths)), workspace.sink(ref) if ref else None)


def explain_sources(workspace: Workspace, paths: dict[str, str], ref: SinkRef) -> Matches:
    """The logs among the files that a sink was made from."""
    workspace.report("reading")
    if log := log_beside(_files(paths)):
        return explain(log, workspace.sink(ref))
    raise InputError("Field 'file'", "it is missing, and the sink came with no log", "Send a log.")


def _files(paths: dict[str, str]) -> list[File]:
    return [File.at(Path(path), name) for name, path in paths.items()]
