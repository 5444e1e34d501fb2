"""`tasksink diff`."""

from dataclasses import replace
from pathlib import Path

import click

from app.cli.compare import show_table
from app.cli.output import FAULT, FINE, give_notices, print_json, progress_bar, say
from app.cli.source import A_PATH, Source, json_option, order_options, takes_source
from runtime.errors import InputError, listing

_USE_COMPARE = "To compare with arrays, use `tasksink compare FILE --reference ARRAYS`."
_MOST_LOOKED_AT = 1000
_TOLERANCE = click.FloatRange(min=0)


@click.command("diff")
@takes_source
@order_options
@click.option(
    "--against", multiple=True, type=A_PATH, help="The other run's model. [default: FILE]"
)
@click.option(
    "--against-seed", type=click.IntRange(min=0), help="The other run's seed. [default: --seed]"
)
@click.option("--find-seed", is_flag=True, help="Look for a seed whose run differs, and take that.")
@click.option("--against-mode", type=click.Choice(["sink", "eager"]), default="sink")
@click.option("--rtol", type=_TOLERANCE, default=1e-3, show_default=True)
@click.option("--atol", type=_TOLERANCE, default=1e-5, show_default=True)
@click.option("--table", is_flag=True, help="Print the errors of every result.")
@json_option
def diff_command(
    source: Source,
    against: tuple[Path, ...],
    against_seed: int | None,
    find_seed: bool,
    against_mode: str,
    rtol: float,
    atol: float,
    table: bool,
    as_json: bool,
) -> int:
    """Find the first task whose output differs between two runs.

    The other run may have another seed, run op by op, or come from another file, such as the
    graph that a sink was made from. --witness and --replay force the first run's order.
    """
    from runtime.compare.diff import diff_runs
    from runtime.compare.seeds import search_seeds
    from runtime.compare.setups import inputs_for

    seed = source.seed if against_seed is None else against_seed
    is_forced = source.witness or source.replay
    if find_seed and (against or against_seed is not None or against_mode != "sink"):
        problem = "it chooses the other run itself"
        raise InputError("Option --find-seed", problem, "Leave out the --against options.")
    if not (against or is_forced or find_seed) and against_mode == "sink" and seed == source.seed:
        cure = "Give --against FILE, --against-seed S, --find-seed or --against-mode eager."
        raise InputError("The other run", "it would be the same as the first", cure)
    _refuse_arrays(against)
    source.only_inputs()
    first = source.run()
    give_notices(first.notices)
    if find_seed:
        search = search_seeds(first, rtol=rtol, atol=atol)
        give_notices([search.summary])
        seed = search.seed
    other = replace(source, files=against or source.files, dump_patterns=())
    if against:
        other = replace(other, assignment=None, offsets=None)
    arrays = inputs_for(other.model, first)
    other = replace(other, arrays=arrays, seed=seed, witness=None, replay=None)
    second = other.eager_run() if against_mode == "eager" else other.run()
    give_notices(
        f"In the second run: {text}" for text in second.notices if text not in first.notices
    )
    with first, second, progress_bar("steps") as progress:
        found = diff_runs(first, second, rtol=rtol, atol=atol, progress=progress)
    if as_json:
        print_json(found)
    else:
        if table:
            differing = (row for row in found.tensors if not row.agrees)
            show_table(found.tensors, next(differing, None), is_whole=True)
        say(found.summary)
        if any(found.ignored_arrays):
            say(_USE_COMPARE)
        if found.differing_outputs:
            say(f"Outputs that differ: {listing(found.differing_outputs)}.")
        for notice in found.notices:
            say(notice)
    return FINE if found.same else FAULT


def _refuse_arrays(paths: tuple[Path, ...]) -> None:
    from runtime.readers.bundle import files_at, open_bundle

    with open_bundle(files_at([path for path in paths if not path.is_fifo()]), None) as bundle:
        heads = [(file.name, file.head()) for file in bundle.files[:_MOST_LOOKED_AT]]
        names = {file.name.rpartition("/")[2] for file in bundle.files}
    others = [n for n, head in heads if not n.endswith((".npy", ".csv")) and not _holds_npy(head)]
    is_bare_dump = "names.json" in names and "sink.json" not in names
    if is_bare_dump or (not others and any(not n.endswith(".csv") for n, _ in heads)):
        raise InputError("Option --against", "it holds arrays, and no model to run", _USE_COMPARE)


def _holds_npy(head: bytes) -> bool:
    return head.startswith(b"PK") and b".npy" in head
