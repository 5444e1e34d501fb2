"""What a race does to the outputs: both of its orders, each run to the end."""

from contextlib import suppress

import numpy as np

from runtime.checker.engine.context import CheckContext
from runtime.checker.findings import Finding, RaceEffect, RaceOrder, Witness
from runtime.errors import InputError
from runtime.graph.types import Array
from runtime.run.execution import named_arrays
from runtime.run.run import Run

# A race may make a loop endless, so each order gets about twice the steps of the first pass.
_SPARE_STEPS = 1000


def race_effect(
    context: CheckContext, race: Finding, witnesses: list[Witness], steps: int
) -> RaceEffect:
    orders, results = [], []
    for first, witness in zip(race.tasks, witnesses, strict=True):
        with Run(context.sink, context.inputs, choices=witness.choices or ()) as run:
            run.resume(max_steps=witness.step + 2 * steps + _SPARE_STEPS, progress=context.progress)
            context.charge_for(run)
            orders.append(RaceOrder(first=first, status=run.status, outputs=run.output_states()))
            results.append(_known_outputs(run))
    (one, other), (first, second) = results, race.tasks
    differing = [
        name for name in one if name in other and one[name].tobytes() != other[name].tobytes()
    ]
    ends = [order.status for order in orders]
    if ends[0] != ends[1]:
        summary = (
            f"With task {first} first the run is {ends[0]}; with task {second} first, {ends[1]}."
        )
    elif differing:
        name = differing[0]
        shown = _contrast(name, one[name], other[name])
        summary = f"{shown[0]} with task {first} first, and {shown[1]} with task {second} first."
    elif "values" in context.sink.omits:
        summary = "This task list has no values, so the outputs cannot be compared."
    else:
        summary = "These two orders give the same outputs. Other inputs or schedules may not."
    return RaceEffect(summary=summary, differs=bool(differing) or ends[0] != ends[1], orders=orders)


def _known_outputs(run: Run) -> dict[str, Array]:
    known: dict[str, Array] = {}
    for name in run.output_names:
        with suppress(InputError):  # It is unknown, or not in the pool.
            known |= named_arrays(name, run.value(name))
    return known | run.drained()


def _contrast(name: str, one: Array, other: Array) -> tuple[str, str]:
    if one.shape != other.shape:
        return f"{name!r} has the shape {list(one.shape)}", str(list(other.shape))
    rows = [array.reshape(-1).view(np.uint8).reshape(array.size, -1) for array in (one, other)]
    differing = np.flatnonzero((rows[0] != rows[1]).any(axis=1))
    index = [int(position) for position in np.unravel_index(differing[0], one.shape)]
    lead = f"{name!r} differs in {len(differing):,} of {one.size:,} elements: {index or 'it'} is"
    return f"{lead} {one.flat[differing[0]]!s}", str(other.flat[differing[0]])
