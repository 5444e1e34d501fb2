"""`tasksink explore`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from app.cli.output import (
    FAULT,
    FINE,
    INCONCLUSIVE,
    print_error,
    print_json,
    progress_bar,
    say,
    warn,
)
from app.cli.source import Source, json_option, max_steps_option, takes_source
from runtime.text import counted

if TYPE_CHECKING:
    from runtime import Graph, Job, Sink


@click.command("explore")
@takes_source
@click.option(
    "--seeds",
    type=click.IntRange(1, 10**7),
    default=100,
    show_default=True,
    help="How many, from 0 up.",
)
@click.option(
    "--workers", type=click.IntRange(1, 61), help="Processes to use. [default: one for each core]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster instead.")
@max_steps_option
@json_option
def explore_command(
    source: Source,
    seeds: int,
    workers: int | None,
    scheduler: str | None,
    max_steps: int,
    as_json: bool,
) -> int:
    """Run each FILE under many seeds, and group the outcomes.

    Here every FILE is a model or a job's folder. Files that communicate are the ranks of one job.
    """
    from app.cli.exploring import WorkerError, Workload, explore, open_workers
    from runtime.sink.wording import numbered

    sources = {str(path): replace(source, files=[path]) for path in source.files}
    if len(sources) > 1 and any(_is_one_rank(one.model) for one in sources.values()):
        sources = {f"The job of {len(sources):,} files": source}
    workloads = [
        Workload.of(name, one.sink(), one.only_inputs(), max_steps) for name, one in sources.items()
    ]
    try:
        with (
            open_workers(scheduler, workers) as pool,
            progress_bar("runs", seeds * len(workloads)) as progress,
        ):
            results = explore(workloads, range(seeds), pool, progress)
    except WorkerError as error:
        warn(f"Error: {error}")
        if as_json:
            print_error(error)
        return INCONCLUSIVE
    is_steady = [[outcome.status for outcome in outcomes] == ["finished"] for outcomes in results]
    files = list(zip(workloads, is_steady, results, strict=True))
    if as_json:
        listed = [
            {"file": w.name, "steady": steady, "outcomes": found} for w, steady, found in files
        ]
        print_json({"seeds": seeds, "files": listed})
    else:
        for workload, _, outcomes in files:
            say(f"{workload.name}: {counted(len(outcomes), 'outcome')} in {counted(seeds, 'seed')}")
            for outcome in outcomes:
                examples = numbered("seed", outcome.seeds, 4)
                say(f"  {len(outcome.seeds):>6,} {outcome.status} ({examples})")
                say(f"         {outcome.detail}")
    return FINE if all(is_steady) else FAULT


def _is_one_rank(model: "Graph | Sink | Job") -> bool:
    """Whether it communicates, and so cannot run without the files of other ranks."""
    from runtime import Graph, Sink
    from runtime.graph.op_traits import COMMUNICATION_OPS

    if not isinstance(model, Graph):
        return isinstance(model, Sink) and not model.ranks and any(t.is_call for t in model.tasks)
    graphs = [model, *model.functions.values()]
    for graph in graphs:
        graphs += (inner for node in graph.nodes for inner in node.subgraphs())
    return any(node.op in COMMUNICATION_OPS for graph in graphs for node in graph.nodes)
