"""Compares two runs' setups: their inputs, forced steps and host intervals."""

from collections.abc import Iterator

import numpy as np

from runtime.errors import InputError, listing
from runtime.graph.groups import on_rank
from runtime.graph.inputs import feed_names
from runtime.graph.model import Graph
from runtime.graph.types import Array
from runtime.run.execution import Execution
from runtime.run.inputs import renamed_inputs
from runtime.run.run import Run
from runtime.sink.jobs import Job
from runtime.sink.sink import Sink


def differing_inputs(first: Execution, second: Execution) -> list[str]:
    """Of runs at step 0: the inputs whose values differ, or that only one run has."""
    mine, theirs = (list(dict.fromkeys([*run.input_names, *run.inputs])) for run in (first, second))
    # One list may hold as a constant what the other takes as an input.
    pairs = [(name, name) for name in dict.fromkeys(mine + theirs)]
    if len(mine) == len(theirs) and set(mine).isdisjoint(theirs):
        pairs = list(zip(mine, theirs, strict=True))
    elif isinstance(first, Run) and isinstance(second, Run):
        renamed = renamed_inputs(first.sink, second.sink)
        renamed = {old: new for old, new in renamed.items() if new not in first.sink.tensors}
        pairs = [(one, renamed.get(one, one)) for one, _ in pairs if one not in renamed.values()]
    return [one for one, other in pairs if not _is_equal(_given(first, one), _given(second, other))]


def forced_steps(run: Execution) -> int:
    return sum(choice.count for choice in run.choices)


def setup_notices(first: Execution, second: Execution, inputs: list[str]) -> Iterator[str]:
    """`inputs` are the `differing_inputs`."""
    if inputs:
        yield f"The runs have different inputs: {listing(inputs)}."
    if first.choices != second.choices:
        yield (
            "The runs differ in their forced steps, which are chosen by hand or by a witness: "
            f"the first has {forced_steps(first):,} and the second {forced_steps(second):,}."
        )
    paced = [
        name
        for name, queue in first.queues.items()
        if name in second.queues
        and queue.spec.host_interval_us != second.queues[name].spec.host_interval_us
    ]
    if paced:
        yield f"The runs have different host intervals, for the queue {listing(paced)}."


def _given(run: Execution, name: str) -> Array | None:
    if name in run.inputs:
        return run.inputs[name]
    try:
        value = run.value(name)
    except InputError:
        return None
    return value if isinstance(value, np.ndarray) and run.content(name)[0] == "valid" else None


def _is_equal(one: Array | None, other: Array | None) -> bool:
    if one is None or other is None:
        return one is other
    return np.array_equal(one, other, equal_nan=True)


def inputs_for(model: Graph | Sink | Job, run: Run) -> dict[str, Array]:
    """The inputs of `run` for another model: by name, or by position if no name is shared."""
    if isinstance(model, Job):
        ranks = model.ranks.items()
        inputs = [on_rank(rank, name) for rank, own in ranks for name in own.inputs]
        queues = {on_rank(rank, name): q for rank, own in ranks for name, q in own.queues.items()}
    else:
        inputs, queues = list(model.inputs), dict(model.queues)
    values = {name: run.inputs.get(name, run.sink.tensors[name].value) for name in run.sink.inputs}
    if not values.keys() & set(inputs):
        values = dict(zip(inputs, values.values(), strict=False))
    elif isinstance(model, Sink):
        renamed = renamed_inputs(run.sink, model).items()
        values |= {new: values[old] for old, new in renamed if new not in run.sink.tensors}
    feeds = [feed for item in queues.items() for feed in feed_names(*item)]
    # A hand-written sink often holds as a constant what its graph takes as an input.
    constants = {name: tensor.value for name, tensor in run.sink.tensors.items()}
    known = constants | run.inputs | values
    return {name: value for name in (*inputs, *feeds) if (value := known.get(name)) is not None}
