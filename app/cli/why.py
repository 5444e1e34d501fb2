"""`tasksink why`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.output import FAULT, FINE, INCONCLUSIVE, print_json, progress_bar, staged
from app.cli.source import Source, json_option, takes_source
from runtime.errors import InputError, listing, suggest
from runtime.text import one_line

if TYPE_CHECKING:
    from runtime.checker.why.answers import EventRole, Link, Ordering, Sharing
    from runtime.sink.sink import Sink

_MOST_STRETCHES = 12


@click.command("why")
@takes_source
@click.option("--event", type=int, help="In place of A and B: what would break without this event?")
@click.option("--tensor", help="In place of A and B: who shares its bytes, and is that safe?")
@click.option(
    "--schedules",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Write each order to this folder, as a file for `run --replay`.",
)
@json_option
def why_command(
    source: Source, event: int | None, tensor: str | None, schedules: Path | None, as_json: bool
) -> int:
    """Say what orders two tasks: `tasksink why FILE A B`, with each task's index or name.

    Exit status 1 if they are unordered and one writes what the other touches.
    """
    from runtime.checker.checker import Checker
    from runtime.checker.why.events import role_of
    from runtime.checker.why.ordering import Orders
    from runtime.checker.why.sharing import sharing_of

    is_pair = event is None and tensor is None
    if (len(source.files) < 3) if is_pair else (event is not None and tensor is not None):
        raise click.UsageError("Give FILE and two tasks, or FILE and one of --event and --tensor.")
    tasks = [str(word) for word in source.files[-2:]]
    source = replace(source, files=source.files[:-2]) if is_pair else source
    sink, inputs = source.sink(), source.only_inputs()
    answer: Ordering | EventRole | Sharing
    with progress_bar("steps") as progress:
        if event is not None:
            answer = role_of(Checker(sink, inputs, progress=progress), event)
            status, lines = (
                FINE,
                [f"  {error.kind}: {error.message}" for error in answer.errors[1:]],
            )
        elif tensor is not None:
            report = Checker(sink, inputs, progress=progress).plain
            answer = sharing_of(Orders(sink, inputs, progress), report, tensor)
            status, lines = _sharing(sink, answer)
        else:
            answer = Orders(sink, inputs, progress).between(*(_task(sink, word) for word in tasks))
            status, lines = _ordering(sink, answer, schedules)
    if as_json:
        print_json(answer)
    else:
        click.echo("\n".join(map(one_line, [answer.summary, *lines])))
    return status


def _task(sink: "Sink", word: str) -> int:
    if word.isascii() and word.isdigit() and len(word) < 12:
        return int(word)
    # The command line has made a path of it.
    names = [str(Path(sink.task_name(index))) for index in range(len(sink.tasks))]
    found = [i for i, name in enumerate(names) if word in (name, sink.tasks[i].source)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"Task {word!r}", f"it names tasks {listing(found)}", "Give an index.")
    cure = suggest(word, names, "Give its index, as `tasksink inspect` lists it.")
    raise InputError(f"Task {word!r}", "no task has that name", cure)


def _chain(sink: "Sink", chain: "list[Link]", indent: str = "  ") -> list[str]:
    from runtime.views.describe import task_summary

    def row(task: int) -> str:
        return f"{indent}task {task}: {task_summary(sink.tasks[task])}"

    lines = [line for link in chain for line in (row(link.source), f"{indent}  | {link.text}")]
    return lines + [row(link.target) for link in chain[-1:]]


def _ordering(sink: "Sink", answer: "Ordering", folder: Path | None) -> tuple[int, list[str]]:
    import msgspec

    lines = _chain(sink, answer.chain)
    if answer.ancestor is not None:
        lines.append(f"  The last task that comes before both is task {answer.ancestor}.")
    for task, witness in zip(answer.tasks, answer.schedules, strict=False):
        forced = [choice for choice in witness.choices or () if choice.count]
        stretches = [f"{c.count} on stream {c.stream}" for c in forced[-_MOST_STRETCHES:]]
        start = f"from step {forced[-_MOST_STRETCHES:][0].step}, " if forced else "as seed 0 does"
        lines.append(f"  task {task} first: {start}{', then '.join(stretches)}")
        if folder:
            with staged(path := folder / f"task_{task}_first.json") as temporary:
                temporary.write_bytes(msgspec.json.encode({"choices": witness.choices}))
            lines.append(f"    see it: tasksink run FILE --replay {path}")
    is_race = answer.order == "unordered" and any(c.is_written for c in answer.contacts)
    return INCONCLUSIVE if answer.order == "inconclusive" else FAULT if is_race else FINE, lines


def _sharing(sink: "Sink", answer: "Sharing") -> tuple[int, list[str]]:
    lines, statuses = [], {sharer.status for sharer in answer.sharers}
    for sharer in answer.sharers:
        lines.append(f"  {sharer.tensor!r}, {sharer.status}: {sharer.summary}")
        lines += _chain(sink, sharer.chain, "      ") if len(sharer.chain) > 1 else []
    lines += [f"  and {answer.total - len(answer.sharers):,} more"] * (
        answer.total > len(answer.sharers)
    )
    return FAULT if "unsafe" in statuses else INCONCLUSIVE if "unknown" in statuses else FINE, lines
