"""`tasksink check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.output import (
    FAULT,
    FINE,
    INCONCLUSIVE,
    give_notices,
    print_json,
    progress_bar,
    require_writable,
    staged,
    warn,
)
from app.cli.source import A_PATH, Source, json_option, max_steps_option, takes_source

if TYPE_CHECKING:
    from runtime.checker.checker import Checker

EXIT_STATUS = {"proved": FINE, "faulty": FAULT, "inconclusive": INCONCLUSIVE}


@click.command("check")
@takes_source
@click.option(
    "--fix",
    "fixed_path",
    type=A_PATH,
    help="Apply the fixes, write that sink here, and report on it.",
)
@max_steps_option
@json_option
def check_command(source: Source, fixed_path: Path | None, max_steps: int, as_json: bool) -> int:
    """Find races, hangs and memory faults under every schedule, or prove that there are none."""
    from app.cli.diagnostics import show_report
    from runtime.checker.checker import Checker

    if fixed_path:
        require_writable(fixed_path, source.paths)
    sink, inputs = source.sink(announce=False), source.only_inputs()
    with progress_bar("steps") as progress:
        checker = Checker(sink, inputs, max_steps=max_steps, progress=progress)
        if fixed_path:
            checker = _fix_all(checker, fixed_path)
        report = checker.report()
    give_notices(report.notices)
    if as_json:
        print_json(report)
    else:
        show_report(checker.sink, report)
    return EXIT_STATUS[report.verdict]


def _fix_all(checker: "Checker", path: Path) -> "Checker":
    from runtime.dumps.sink_json import write_sink

    original = checker
    while fix := checker.best_fix():
        warn(f"Fixed: {fix.summary}")
        checker = checker.after(fix.edits)
    if checker is original:
        warn("Notice: There was no fix to apply, so the sink is written as it was.")
    with staged(path) as temporary:
        write_sink(checker.sink, temporary)
    return checker
