"""`tasksink compare`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.output import FAULT, FINE, give_notices, print_json, progress_bar, say
from app.cli.source import A_PATH, Source, json_option, order_options, takes_source

if TYPE_CHECKING:
    from runtime.compare.table import TensorRow

_MOST_ROWS = 12
_HEADINGS = ("", "task", "op", "shape", "dtype", "abs", "rel", "cosine", "NaNs", "tensor")


@click.command("compare")
@takes_source
@order_options
@click.option(
    "--reference",
    required=True,
    multiple=True,
    type=A_PATH,
    help="An .npz, or a folder or zip of .npy files, named by tensor or as in a tensor dump.",
)
@click.option("--isolate", is_flag=True, help="Feed each operator the reference's own inputs.")
@click.option("--names", type=A_PATH, help="A JSON object, from the reference's names to FILE's.")
@click.option("--rtol", type=float, help="The relative tolerance. [default: by dtype]")
@click.option("--atol", type=float, help="The absolute one. [default: by each tensor's scale]")
@click.option("--precision", metavar="DTYPE", help="The reference's, if its arrays do not show it.")
@click.option("--table", "is_whole", is_flag=True, help="Print every row.")
@json_option
def compare_command(
    source: Source,
    reference: tuple[Path, ...],
    isolate: bool,
    names: Path | None,
    rtol: float | None,
    atol: float | None,
    precision: str | None,
    is_whole: bool,
    as_json: bool,
) -> int:
    """Find the first operator whose output differs from a reference's arrays.

    Without --inputs, the inputs are taken from the reference.
    """
    from runtime.compare.reference import checked_tolerance, compare_run, inputs_in
    from runtime.compare.reference_files import name_map, open_reference, reference_files
    from runtime.readers.bundle import File

    tolerance = checked_tolerance(rtol, atol, precision)
    renamed = name_map(File.at(names).read(), "Option --names") if names else {}
    with open_reference(reference_files(reference)) as entries:
        model = source.model
        if not source.only_inputs() and (arrays := inputs_in(entries, model, renamed)):
            source = replace(source, arrays=arrays)
        with source.run() as run, progress_bar("steps") as progress:
            give_notices(run.notices)
            found = compare_run(
                run, model, entries, tolerance, renamed, isolate=isolate, progress=progress
            )
    if as_json:
        print_json(found)
    else:
        show_table(found.tensors, found.first, is_whole=is_whole)
        for line in found.summary, *found.notices:
            say(line)
    return FINE if found.agrees else FAULT


def show_table(rows: "Sequence[TensorRow]", first: "TensorRow | None", *, is_whole: bool) -> None:
    """All rows, or else those around `first`, or the last."""
    centre = rows.index(first) if first else len(rows)
    start = 0 if is_whole else max(0, min(centre - _MOST_ROWS // 2, len(rows) - _MOST_ROWS))
    shown = rows if is_whole else rows[start : start + _MOST_ROWS]
    lines = [_HEADINGS, *(_cells(row, is_first=row is first) for row in shown)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines if rows else ():
        say("  ".join(map(str.ljust, line, widths)).rstrip())
    if len(shown) < len(rows):
        say(f"Rows {start + 1:,} to {start + len(shown):,} of {len(rows):,}; --table prints all.")


def _cells(row: "TensorRow", *, is_first: bool) -> tuple[str, ...]:
    figures = (row.max_abs_error, ".2e"), (row.max_rel_error, ".2e"), (row.cosine, ".6f")
    return (
        "FIRST" if is_first else "ok" if row.agrees else "differs",
        "-" if row.task is None else str(row.task),
        row.op or "-",
        "/".join(dict.fromkeys(str(s).replace(" ", "") for s in (row.shape, row.reference_shape))),
        "/".join(dict.fromkeys((row.dtype, row.reference_dtype))),
        *("-" if figure is None else format(figure, spec) for figure, spec in figures),
        f"{row.nans}/{row.reference_nans}",
        row.tensor + f"#{row.occurrence}" * bool(row.occurrence),
    )
