"""`tasksink explain`."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.output import FINE, print_json, say, say_some
from app.cli.source import A_PATH, Source, json_option, may_take_source

if TYPE_CHECKING:
    from runtime.readers.bundle import File
    from runtime.sink.sink import Sink
    from runtime.views.explanation import Matches

_MOST_TASKS = 12
_ERROR_CODE = re.compile(r"\d{6}|E[A-Z\d]\d{4}")


@click.command("explain")
@click.argument("log", type=A_PATH)
@may_take_source
@json_option
def explain_command(source: Source, log: Path, as_json: bool) -> int:
    """Say what an error log shows, and which task of the model in FILE it is about.

    LOG is a file, a folder or a zip of the ranks' logs, - for standard input, or an error code.
    """
    from runtime.readers.bundle import files_at
    from runtime.readers.given_logs import are_logs, holds_model, read_logs
    from runtime.views.explanation import explain

    given, beside = _files_of(log), files_at([p for p in source.files if not p.is_fifo()])
    parsed = read_logs(given, beside)
    sink = None
    if source.files and not are_logs(beside):
        sink = replace(source, notes_logs=False).sink(announce=False)
    elif holds_model(given):
        sink = replace(source, files=[log], notes_logs=False).sink(announce=False)
    matches = explain(parsed, sink)
    if as_json:
        print_json(matches)
    else:
        _show(matches, sink)
    return FINE


def _files_of(log: Path) -> "list[File]":
    from runtime.readers.bundle import File, files_at

    if str(log) == "-":
        return [File.of("standard input", sys.stdin.buffer.read())]
    if _ERROR_CODE.fullmatch(str(log)) and not log.exists():
        return [File.of(str(log), f"error code {log}".encode())]
    return files_at([log])


def _show(matches: "Matches", sink: "Sink | None") -> None:
    from runtime.sink.wording import numbered

    blamed = {"culprit": matches.culprit_ranks, "suspect": matches.suspect_ranks}
    heading = [f"{role}: {numbered('rank', ranks)}" for role, ranks in blamed.items() if ranks]
    found = [matches.note] if matches.note else []
    steps = [f"next: {step}" for step in matches.next_steps]
    sections = [section for section in (heading, found, matches.evidence, steps) if section]
    for section in sections:
        if section is not sections[0]:
            say()
        say_some(section, None)
        if section is found and sink:
            say_some([f"  {sink.task_place(task.index)}" for task in matches.tasks], _MOST_TASKS)
