"""`tasksink plan`."""

from dataclasses import asdict, replace
from pathlib import Path

import click

from app.cli.check import EXIT_STATUS
from app.cli.output import FINE, give_notices, print_json, require_writable, say, staged
from app.cli.source import A_PATH, Source, json_option, takes_source
from runtime.errors import InputError
from runtime.text import counted


@click.command("plan")
@takes_source
@click.option("--buffers", type=A_PATH, help="Only write the buffers here, as minimalloc's CSV.")
@json_option
def plan_command(source: Source, buffers: Path | None, as_json: bool) -> int:
    """Set your own streams and offsets beside the compiler's and the bounds."""
    from runtime.plan_report import plan_column, plan_table

    if buffers:
        count = _write_buffers(source, buffers)
        if as_json:
            print_json({"buffers": count})
        else:
            say(f"{buffers}: {counted(count, 'buffer')}")
        return FINE
    inputs = source.only_inputs()
    first = plan_column(source.sink(), inputs)
    columns = {"plan": first}
    if source.offsets or source.assignment:
        default = replace(source, offsets=None, assignment=None).sink(announce=False)
        columns = {"yours": first, "ours": plan_column(default, inputs)}
    if as_json:
        print_json({title: asdict(column) for title, column in columns.items()})
    else:
        for line in plan_table(columns).splitlines():
            say(line)
        if first.verdict != "proved":
            say("`tasksink check` with the same options says why.")
    return EXIT_STATUS[first.verdict]


def _write_buffers(source: Source, path: Path) -> int:
    from runtime.compiler.pipeline import plan_graph
    from runtime.dumps.buffers import write_buffers
    from runtime.graph.model import Graph

    require_writable(path, source.paths)
    if not isinstance(graph := source.model, Graph):
        problem = "it lists the buffers of one graph, and this is a task list or a job"
        raise InputError("Option --buffers", problem, "Give a graph, such as one rank's.")
    options = source.compile_options() | source.own_plan
    plan = plan_graph(graph, inputs=source.inputs, profile=source.device_profile(), **options)
    give_notices(plan.notices)
    with staged(path) as temporary:
        write_buffers(plan, temporary)
    return len(plan.buffers)
