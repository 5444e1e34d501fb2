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
from app.cli.source import A_PATH, Source, json_option, max_steps_option, seed_option, takes_source
from runtime.errors import InputError

if TYPE_CHECKING:
    from runtime.debug.run import Run


@click.command("run")
@takes_source
@click.option(
    "--output", "outputs", multiple=True, type=A_PATH, help="Write the outputs to this .npz."
)
@seed_option
@max_steps_option
@json_option
def run_command(
    source: Source, outputs: Sequence[Path], seed: int, max_steps: int | None, as_json: bool
) -> int:
    """Run a model to its end.

    --inputs and --output may repeat: one execution each, on the same loaded model.
    """
    from app.cli.outcome import outcome_of, show_outcome
    from runtime.debug.run import Run

    _check_outputs(outputs, len(source.input_files))
    sink = source.sink()
    executions = list(zip_longest(source.inputs, outputs)) or [(None, None)]
    outcomes = []
    with Run(sink, executions[0][0], seed=seed) as loaded:
        for number, (inputs, output) in enumerate(executions):
            if number:
                loaded.restart(inputs)
            run_to_end(loaded, max_steps)
            outcomes.append(outcome_of(loaded))
            if not as_json:
                show_outcome(outcomes[-1])
            if output:
                _write_outputs(loaded, output)
            if loaded.status != "finished":
                break
    if as_json:
        steps = sum(outcome["steps"] for outcome in outcomes)
        print_json({**outcomes[-1], "steps": steps, "executions": outcomes})
    return FINE if outcomes[-1]["status"] == "finished" else FAULT


def run_to_end(loaded: "Run", max_steps: int | None) -> None:
    from runtime.debug.run import DEFAULT_MAX_STEPS

    give_notices(loaded.notices[len(loaded.sink.notices) :])
    with progress_bar("steps") as progress:
        loaded.resume(
            max_steps=DEFAULT_MAX_STEPS if max_steps is None else max_steps, progress=progress
        )


def _check_outputs(outputs: Sequence[Path], input_count: int) -> None:
    if outputs and input_count and len(outputs) != input_count:
        problem = f"it is given {len(outputs)} times, and --inputs {input_count}"
        raise InputError("Option --output", problem, "Give one for each --inputs.")
    for path in outputs:
        require_writable(path)


def _write_outputs(loaded: "Run", path: Path) -> None:
    from runtime.formats.arrays import write_arrays

    if loaded.status != "finished":
        warn(f"{path} is not written, since the run did not finish.")
        return
    with staged(path) as stand_in:
        write_arrays(loaded.outputs(), stand_in)
