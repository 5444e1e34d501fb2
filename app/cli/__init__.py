"""The `tasksink` command. Each subcommand imports what it needs late, to keep start-up short."""

import io
import sys
from collections.abc import Sequence

import click

from app.cli.check import check_command
from app.cli.compare import compare_command
from app.cli.diff import diff_command
from app.cli.dump import dump_command
from app.cli.explain import explain_command
from app.cli.explore import explore_command
from app.cli.files import compile_command, inspect_command
from app.cli.output import BAD_INPUT, print_error, warn
from app.cli.plan import plan_command
from app.cli.record import record_command
from app.cli.run import run_command
from app.cli.serve import serve_command
from app.cli.why import why_command
from runtime.errors import InputError

INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tasksink")
def tasksink() -> None:
    """Compile a graph into an accelerator task list, and debug it on a simulated device.

    FILE is an ONNX, MindIR or Ascend .om model, graph JSON, sink JSON, a capture of a PyTorch
    script, or a dump of a flight recorder, an ACL graph or MindSpore's tasks. Where a model is
    several files, give them all, their folder or a zip. A job is given in the same ways, with a
    file for each rank: the last number in its name, or else in its folder's.

    Exit status: 0 fine; 1 a deadlock, a failed or unfinished run, an error finding or a difference;
    2 bad input; 3 an inconclusive check, or an exploration that lost its workers.
    """


for command in (
    serve_command,
    run_command,
    check_command,
    explain_command,
    why_command,
    record_command,
    explore_command,
    diff_command,
    compare_command,
    compile_command,
    plan_command,
    inspect_command,
    dump_command,
):
    tasksink.add_command(command)


def main(args: Sequence[str] | None = None) -> int:
    args = sys.argv[1:] if args is None else args
    for stream in (sys.stdout, sys.stderr):
        # A name in any script must not crash a console with a narrow encoding.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return tasksink.main(args, "tasksink", standalone_mode=False) or 0
    except click.Abort:
        return INTERRUPTED
    except click.ClickException as error:
        error.show()
        refusal = InputError("The command line", error.format_message().rstrip("."), "See --help.")
    except InputError as error:
        warn(f"Error: {error}")
        refusal = error
    if "--json" in args:
        print_error(refusal)
    return BAD_INPUT
