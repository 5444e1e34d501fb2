"""The work behind checks, edits and diffs. It runs in a worker, and stores nothing."""

from pathlib import Path
from typing import cast

from msgspec import Struct

from app.errors import NotFoundError
from app.storage.records import RunOptions, Witnessed
from app.workers.messages import CheckRef, RunRef, SinkRef
from app.workers.workspace import Workspace, read_inputs
from runtime.checker.checker import Checker
from runtime.checker.findings import Finding
from runtime.checker.rank_grid import RankGrid, rank_grid
from runtime.compare.diff import Diff, diff_runs
from runtime.compare.seeds import SeedSearch, search_seeds
from runtime.compare.setups import inputs_for
from runtime.dumps.arrays import write_arrays
from runtime.dumps.sink_json import write_sink_archive
from runtime.errors import InputError, listing
from runtime.readers.json_files.sink import archived_text, read_edited_sink
from runtime.run.inputs import carried_inputs
from runtime.run.run import Run
from runtime.sink.edits import Edit, apply_edits
from runtime.sink.sink import Sink
from runtime.text import counted
from runtime.views.describe import summarize, task_summary
from runtime.views.plan import PlanFigures, plan_figures
from runtime.views.sink_views import SinkSummary

# A browser's text area is slow beyond this.
MOST_TEXT_BYTES = 2**21
_MOST_DESCRIBED = 4
_EDIT_WORDS = {
    "drop": "Drop {task}.",
    "move": "Move {task} to stream {edit.stream}.",
    "record": "Record event {edit.event} after {task}.",
    "wait": "Wait for event {edit.event} before {task}.",
    "await": "Wait for event {edit.event} after {task}.",
    "clean": "Add a clean before {task}.",
    "record_stream": "Hold blocks back until {task} is done.",
    "separate": "Give blocks memory of their own.",
}


class FixOf(Struct, frozen=True, tag=True):
    finding: int


class Edits(Struct, frozen=True, tag=True):
    edits: list[Edit]


class Rewrite(Struct, frozen=True, tag=True):
    text: bytes


Change = FixOf | Edits | Rewrite


class Derived(Struct, frozen=True):
    change: str
    summary: SinkSummary


class Start(Struct, frozen=True):
    """A run whose order is forced, and the position at which it opens."""

    options: RunOptions
    step: int


def plan(workspace: Workspace, ref: CheckRef) -> PlanFigures:
    return plan_figures(workspace.sink(ref.sink), read_inputs(ref.inputs), workspace.report_step)


def grid(workspace: Workspace, ref: CheckRef) -> RankGrid:
    return rank_grid(workspace.sink(ref.sink), workspace.checker(ref).plain)


def finding(workspace: Workspace, ref: CheckRef, index: int) -> Finding:
    return _checker_with(workspace, ref, index).finding(index)


def witness_start(workspace: Workspace, ref: CheckRef, index: int, order: int) -> Start:
    checker = _checker_with(workspace, ref, index)
    witness, found = checker.witness(index, order), checker.plain.findings[index]
    shown = Witnessed(
        finding=index,
        order=order,
        step=witness.step,
        kind=found.kind,
        message=found.message,
        tasks=found.tasks,
    )
    choices = sorted(witness.choices or (), key=lambda choice: choice.step)
    return Start(RunOptions(choices=choices, witness=shown), witness.step)


def sink_text(workspace: Workspace, ref: SinkRef) -> bytes:
    text = archived_text(Path(ref.archive), MOST_TEXT_BYTES + 1)
    if len(text) > MOST_TEXT_BYTES:
        cure = "Download the sink, edit its sink.json, and upload the zip."
        raise InputError("The sink", f"its JSON is over {MOST_TEXT_BYTES:,} bytes", cure)
    return text


def derive(
    workspace: Workspace,
    parent: CheckRef,
    change: Change,
    *,
    sink_id: str,
    archive: str,
    inputs: str,
) -> Derived:
    """Writes the sink that `change` makes of `parent`, and `inputs` if the parent's do not fit."""
    before = workspace.sink(parent.sink)
    if isinstance(change, Rewrite):
        workspace.report("reading")
        sink, words = read_edited_sink(Path(parent.sink.archive), change.text), "Edit the JSON."
        if given := read_inputs(parent.inputs):
            kept, unfit = carried_inputs(before, sink, given)
            if kept.keys() != given.keys():
                write_arrays(kept, Path(inputs))
            if unfit:
                words += f" The given values of {listing(unfit)} no longer fit, and are left out."
    else:
        if isinstance(change, FixOf):
            edits, words = _fix(workspace, parent, change.finding)
        else:
            edits, words = change.edits, _described(before, change.edits)
        sink, _ = apply_edits(before, edits)
    summary = summarize(sink)
    workspace.report("storing")
    write_sink_archive(sink, Path(archive))
    workspace.keep_sink(sink_id, sink)
    return Derived(words, summary)


def carry_inputs(workspace: Workspace, source: RunRef, target: SinkRef, path: str) -> None:
    """Writes the inputs of `source` as `target` names them."""
    with Run(workspace.sink(source.sink), read_inputs(source.inputs)) as run:
        write_arrays(inputs_for(workspace.sink(target), run), Path(path))


def diff(workspace: Workspace, first: RunRef, second: RunRef, rtol: float, atol: float) -> Diff:
    with workspace.fresh_run(first) as one, workspace.fresh_run(second) as other:
        return diff_runs(one, other, rtol=rtol, atol=atol, progress=workspace.report_step)


def seeds(workspace: Workspace, ref: RunRef, rtol: float, atol: float) -> SeedSearch:
    with workspace.fresh_run(ref) as run:
        return search_seeds(cast(Run, run), rtol=rtol, atol=atol, progress=workspace.report_step)


def _checker_with(workspace: Workspace, ref: CheckRef, index: int) -> Checker:
    checker = workspace.checker(ref)
    if index >= (total := len(checker.plain.findings)):
        cure = f"The report has {counted(total, 'finding')}, counted from 0."
        raise NotFoundError("finding", str(index), cure)
    return checker


def _fix(workspace: Workspace, ref: CheckRef, index: int) -> tuple[list[Edit], str]:
    fix = _checker_with(workspace, ref, index).fix(index)
    if fix is None:
        raise InputError(f"Finding {index}", "no safe fix is known", "Edit the sink yourself.")
    return fix.edits, fix.summary


def _described(sink: Sink, edits: list[Edit]) -> str:
    if len(edits) > _MOST_DESCRIBED:
        return f"Make {counted(len(edits), 'edit')}."
    sentences = []
    for edit in edits:
        task = f"task {edit.task} ({task_summary(sink.tasks[edit.checked(sink).task])})"
        sentences.append(_EDIT_WORDS[edit.action].format(task=task, edit=edit))
    return " ".join(sentences)
