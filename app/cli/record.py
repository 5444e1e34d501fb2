"""`tasksink record`."""

import os
import subprocess
import sys
from pathlib import Path

import click

from app.cli.output import FINE, staged
from app.cli.source import A_PATH
from runtime.record import command

_PACKAGE = Path(command.__file__).parent
_SECONDS_TO_END = 3
_COUNT = click.IntRange(min=1)


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.option(
    "-o",
    "--output",
    type=A_PATH,
    help="The capture; for several ranks, a folder. [default: capture.jsonl, or capture]",
)
@click.option(
    "--ranks",
    type=click.IntRange(1, command.MOST_RANKS),
    help="Run this many ranks on the stand-in, as torchrun would.",
)
@click.option("--simulate", is_flag=True, help="Use the stand-in device even if there is a GPU.")
@click.option("--max-operators", type=_COUNT, help="Stop the script after this many.")
@click.option(
    "--timeout",
    type=_COUNT,
    default=command.DEFAULT_TIMEOUT,
    show_default=True,
    help="With --ranks: seconds for which a rank may record nothing while others wait.",
)
@click.option(
    "--standalone",
    type=A_PATH,
    help="Only write the recorder to this one file, for a machine with no tasksink.",
)
@click.argument("script", required=False)
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def record_command(
    script: str | None, args: tuple[str, ...], standalone: Path | None, **options: object
) -> int:
    """Run a PyTorch script, and write a capture of it for `tasksink check`.

    All that follows SCRIPT is the script's own. The exit status is 0 if the capture is whole, 3 if
    the script was stopped, and otherwise the script's.
    """
    if (script is None) == (standalone is None):
        raise click.UsageError("Give either a SCRIPT or --standalone.")
    if standalone:
        _write_standalone(standalone)
        return FINE
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value
    ]
    return _run([*flags, str(script), *args])


def _run(arguments: list[str]) -> int:
    """In a new interpreter, which has none of tasksink's modules loaded."""
    environment = {**os.environ, command.PARENT_VARIABLE: str(os.getpid())}
    with subprocess.Popen([sys.executable, _PACKAGE, *arguments], env=environment) as recorder:
        try:
            status = recorder.wait()
        except KeyboardInterrupt:
            try:
                recorder.wait(_SECONDS_TO_END)
            except subprocess.TimeoutExpired:
                recorder.kill()
                recorder.wait()
            raise
    return status if status >= 0 else 128 - status


def _write_standalone(path: Path) -> None:
    import shutil
    import tempfile
    import zipapp

    with tempfile.TemporaryDirectory() as folder, staged(path) as temporary:
        caches = shutil.ignore_patterns("__pycache__", "__main__.py")
        shutil.copytree(_PACKAGE, Path(folder, "tasksink_record"), ignore=caches)
        main = "tasksink_record.command:run_archive"
        zipapp.create_archive(folder, temporary, "/usr/bin/env python3", main, compressed=True)
