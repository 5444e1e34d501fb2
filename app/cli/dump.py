"""`tasksink dump`."""

import sys
from pathlib import Path

import click

from app.cli.output import FAULT, FINE, require_writable, staged, warn
from app.cli.run import run_to_end
from app.cli.source import A_PATH, Source, run_options, takes_source
from runtime.errors import InputError, listing, suggest


@click.command("dump")
@takes_source
@click.option(
    "--format",
    "kind",
    default="task-info",
    show_default=True,
    help="task-info, exec-order or exec-log; svg for the folded graph, dot for every task; "
    "or trace, tensors or failure, which run the model.",
)
@click.option(
    "-o",
    "--output",
    type=A_PATH,
    help="A file, or a folder in which the dump gets its usual name. [default: standard output]",
)
@click.option("--no-weights", is_flag=True, help="Leave the constants out of a dump of tensors.")
@run_options
def dump_command(
    source: Source,
    kind: str,
    output: Path | None,
    no_weights: bool,
    branches: tuple[int, ...],
    max_steps: int,
) -> int:
    """Write a debug dump.

    With several --inputs it is of the last execution, or of the first that does not finish.
    """
    from runtime.dumps.reproduction import ending
    from runtime.dumps.run_dumps import RUN_DUMPS
    from runtime.dumps.sink_dumps import SINK_DUMPS

    known = [*SINK_DUMPS, *RUN_DUMPS]
    if kind not in known:
        cure = suggest(kind, known, f"Use one of {listing(known)}.")
        raise InputError("Option --format", f"there is no dump {kind!r}", cure)
    if output and not output.is_dir():
        require_writable(output, source.paths)
    status = FINE
    if kind in SINK_DUMPS:
        sink = source.sink()
        name, content = SINK_DUMPS[kind].file_name(sink), SINK_DUMPS[kind].render(sink)
    else:
        with source.run() as run:
            run_to_end(run, max_steps, branches)
            for inputs in source.inputs[1:]:
                if run.status == "finished":
                    run.restart(inputs)
                    run_to_end(run, max_steps, branches)
            if run.pending_branch:
                warn("Notice: A switch on an unknown value is next. Pick its way with --branch.")
            if run.status != "finished":
                status = FAULT
                warn(f"Notice: The run {ending(run)} at step {run.position}, where the dump ends.")
            name = RUN_DUMPS[kind].file_name(run)
            content = RUN_DUMPS[kind].render(run, weights=not no_weights)
            if notice := RUN_DUMPS[kind].notice(run, content):
                warn(f"Notice: {notice}")
    if output is None and name.endswith(".zip") and sys.stdout.isatty():
        output = Path()
        warn(f"Writing {name}")
    if output is None:
        click.echo(content, nl=False)
    else:
        with staged(output / name if output.is_dir() else output) as temporary:
            temporary.write_bytes(content)
    return status
