"""`tasksink run`."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.output import (
    FAULT,
    FINE,
    give_notices,
    print_json,
    progress_bar,
    require_writable,
    staged,
    warn,
)
from app.cli.source import A_PATH, Source, json_option, run_options, takes_source
from runtime.errors import InputError

if TYPE_CHECKING:
    from runtime.nan_trace.result import NanTrace
    from runtime.run.execution import Execution


@click.command("run")
@takes_source
@click.option(
    "--output", "outputs", multiple=True, type=A_PATH, help="Write the outputs to this .npz."
)
@click.option(
    "--mode",
    type=click.Choice(["sink", "eager"]),
    default="sink",
    help="eager runs a graph op by op, with control flow on the host.",
)
@click.option(
    "--break",
    "breaks",
    multiple=True,
    metavar="KIND[:THRESHOLD][@PASS][=TARGET]",
    help="Stop at a breakpoint, such as op=MatMul, task@3=12, non_finite or above:100=loss.",
)
@click.option(
    "--trace-nan",
    "traced",
    is_flag=False,
    flag_value="",
    metavar="[TENSOR]",
    help="At the end, follow a NaN in this tensor or queue, or else in an output, to its origin.",
)
@run_options
@json_option
def run_command(
    source: Source,
    outputs: Sequence[Path],
    mode: str,
    breaks: Sequence[str],
    traced: str | None,
    branches: Sequence[int],
    max_steps: int,
    as_json: bool,
) -> int:
    """Run a model to its end.

    --inputs and --output may repeat: one execution each, on the same loaded model.
    """
    from app.cli.debugging import parse_breakpoint, show_trace
    from app.cli.outcome import outcome_of, show_outcome

    points = list(map(parse_breakpoint, breaks))
    _check_outputs(outputs, source)
    has_order = source.seed or source.witness or source.replay
    if mode == "eager" and (has_order or source.dump_patterns or source.streams is not None):
        warn("Notice: Eager mode has one stream, one order and no dumps; those options do nothing.")
    loaded = source.eager_run() if mode == "eager" else source.run()
    executions = list(zip_longest(source.inputs, outputs)) or [(None, None)]
    outcomes = []
    trace = None
    with loaded:
        loaded.set_breakpoints(points)
        for number, (inputs, output) in enumerate(executions):
            if number:
                loaded.restart(inputs)
            run_to_end(loaded, max_steps, branches)
            outcomes.append(outcome_of(loaded))
            if not as_json:
                show_outcome(loaded, outcomes[-1])
            if output:
                _write_outputs(loaded, output)
            if loaded.status != "finished":
                break
        if traced is not None:
            trace = _trace(loaded, traced)
            if not as_json:
                show_trace(loaded, trace, len(outcomes))
    if as_json:
        steps = sum(outcome["steps"] for outcome in outcomes)
        print_json({**outcomes[-1], "steps": steps, "executions": outcomes, "nan_trace": trace})
    return FINE if outcomes[-1]["status"] == "finished" else FAULT


def run_to_end(loaded: "Execution", max_steps: int, branches: Sequence[int] = ()) -> None:
    from runtime.run.run import Run

    give_notices(loaded.notices)
    with progress_bar("steps") as progress:
        if not (loaded.breakpoints and loaded.state(most=0).hits):
            loaded.run_to_stop(max_steps=max_steps, progress=progress)
        for taken, branch in enumerate(branches):
            if not isinstance(loaded, Run) or not loaded.pending_branch:
                warn(f"Notice: The run needs only {taken} of the {len(branches)} --branch values.")
                break
            loaded.take_branch(branch)
            loaded.run_to_stop(max_steps=max(max_steps - loaded.position, 0), progress=progress)


def _trace(loaded: "Execution", name: str) -> "NanTrace":
    from runtime.nan_trace.trace import trace_nan

    # A watchpoint has stopped it just after the write that is of interest.
    written = loaded.last_writes() if loaded.state(most=0).hits and loaded.position else ()
    with progress_bar("steps") as progress:
        traces = (trace_nan(loaded, tensor, progress=progress) for tensor in written if not name)
        found = next((trace for trace in traces if trace.index is not None), None)
        return found or trace_nan(loaded, name or None, progress=progress)


def _check_outputs(outputs: Sequence[Path], source: Source) -> None:
    input_count = len(source.inputs)
    if outputs and input_count and len(outputs) != input_count:
        problem = f"it is given {len(outputs)} times, and --inputs {input_count}"
        raise InputError("Option --output", problem, "Give one for each --inputs.")
    for path in outputs:
        require_writable(path, source.paths)


def _write_outputs(loaded: "Execution", path: Path) -> None:
    from runtime.dumps.arrays import write_arrays

    if loaded.status != "finished":
        warn(f"{path} is not written, since the run did not finish.")
        return
    with staged(path) as temporary:
        write_arrays(loaded.outputs(), temporary)
