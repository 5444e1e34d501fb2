"""Printing, progress bars, and atomic writing of files."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

import click

from runtime.errors import InputError
from runtime.text import one_line

FINE, FAULT, BAD_INPUT, INCONCLUSIVE = 0, 1, 2, 3
_QUIET_SECONDS = 0.5


def say(line: str = "") -> None:
    click.echo(one_line(line))


def warn(line: str) -> None:
    click.echo(one_line(line), err=True)


def say_some(lines: Sequence[str], most: int | None) -> None:
    """A list that grows with a job's ranks, cut short."""
    for line in lines[:most]:
        say(line)
    if most is not None and len(lines) > most:
        say(f"  and {len(lines) - most:,} more; --json lists them all")


def give_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        warn(f"Notice: {notice}")


def print_json(document: Any) -> None:
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(document), indent=2))


def print_error(error: InputError) -> None:
    fields = {"place": error.place, "problem": error.problem, "cure": error.cure}
    print_json({"error": str(error), **fields})


def require_writable(path: Path, sources: Iterable[Path] = ()) -> None:
    """Refuse a target before the work for it is done."""
    if path.resolve() in map(Path.resolve, sources):
        raise InputError(f"Output {str(path)!r}", "it is also being read", "Name another file.")
    if path.is_dir() or not path.parent.is_dir():
        problem = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise InputError(f"Output {str(path)!r}", problem, "Name a file in a folder that exists.")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A temporary path. On success, it and any file written beside it are moved into place."""
    require_writable(path)
    try:
        # A pipe or a device must be written to, not replaced.
        is_special = path.exists() and not path.is_file()
        with tempfile.TemporaryDirectory(
            dir=None if is_special else path.parent, prefix=".tasksink-"
        ) as folder:
            yield Path(folder, path.name)
            if is_special:
                path.write_bytes(Path(folder, path.name).read_bytes())
                return
            for written in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
                written.replace(path.parent / written.name)
    except OSError as error:
        problem = f"it cannot be written ({os.strerror(error.errno or 0)})"
        raise InputError(f"Output {str(path)!r}", problem, "Choose another place.") from None


@contextmanager
def progress_bar(unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to report a count to. The bar shows on a terminal, once work has lasted."""
    began = monotonic()
    show: Callable[[int], None] | None = None

    def report(count: int) -> None:
        nonlocal show
        if show is None and sys.stderr.isatty() and monotonic() - began > _QUIET_SECONDS:
            show = _start_bar(stack, unit, total)
        if show:
            show(count)

    with ExitStack() as stack:
        yield report


def _start_bar(stack: ExitStack, unit: str, total: int | None) -> Callable[[int], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), f"{{task.completed:,.0f}} {unit}", TimeElapsedColumn())
    bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
    task = bar.add_task(unit, total=total)
    return lambda count: bar.update(task, completed=count)
