"""`tasksink dump`."""

from pathlib import Path

import click

from app.cli.output import FINE, require_writable, staged, warn
from app.cli.run import run_to_end
from app.cli.source import A_PATH, Source, max_steps_option, seed_option, takes_source
from runtime.errors import InputError, listing, suggest


@click.command("dump")
@takes_source
@click.option(
    "--format",
    "kind",
    default="task-info",
    show_default=True,
    help="task-info, exec-order or exec-log; or trace, which runs the model.",
)
@click.option(
    "-o",
    "--output",
    type=A_PATH,
    help="A file, or a folder in which the dump gets its usual name. [default: standard output]",
)
@seed_option
@max_steps_option
def dump_command(
    source: Source, kind: str, output: Path | None, seed: int, max_steps: int | None
) -> int:
    """Write a debug dump."""
    from runtime.debug.run import Run
    from runtime.formats.dumps import RUN_DUMPS, SINK_DUMPS

    known = [*SINK_DUMPS, *RUN_DUMPS]
    if kind not in known:
        cure = suggest(kind, known, f"Use one of {listing(known)}.")
        raise InputError("Option --format", f"there is no dump {kind!r}", cure)
    if output and not output.is_dir():
        require_writable(output)
    sink = source.sink()
    if kind in SINK_DUMPS:
        name, content = SINK_DUMPS[kind].file_name(sink), SINK_DUMPS[kind].render(sink)
    else:
        with Run(sink, next(iter(source.inputs), None), seed=seed) as run:
            run_to_end(run, max_steps)
            if run.status != "finished":
                warn(
                    f"Notice: The run is {run.status} at step {run.position}, where the dump ends."
                )
            name, content = RUN_DUMPS[kind].file_name(run), RUN_DUMPS[kind].render(run)
    if output is None:
        click.echo(content, nl=False)
    else:
        with staged(output / name if output.is_dir() else output) as stand_in:
            stand_in.write_bytes(content)
    return FINE
