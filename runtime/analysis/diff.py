"""Finds the first task whose output differs between two runs."""

from dataclasses import dataclass

import numpy as np

from runtime.analysis.pairing import Pair, paired_outputs, paired_results
from runtime.debug.execution import Execution, Progress
from runtime.debug.run import Run
from runtime.debug.statistics import json_numbers
from runtime.debug.views import Status
from runtime.errors import InputError, listing
from runtime.graph.inputs import feed_names
from runtime.graph.model import Graph
from runtime.graph.types import Array, is_float
from runtime.tasks.sink import Sink
from runtime.text import counted

DEFAULT_RTOL, DEFAULT_ATOL = 1e-3, 1e-5


@dataclass(frozen=True, slots=True, kw_only=True)
class Write:
    """One side of a difference. `task` is null for an output that no matching task wrote."""

    task: int | None
    name: str
    step: int
    shape: list[int]
    # The first element that differs; null if the shapes do.
    value: bool | int | float | str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    tensor: str
    # Which write of that tensor it is, from 1.
    write: int
    first: Write
    second: Write
    index: list[int] | None
    differing: int
    # Over the elements that are finite on both sides.
    largest_gap: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Diff:
    same: bool
    summary: str
    statuses: list[Status]
    compared: int
    difference: Difference | None
    differing_outputs: list[str]


def diff_runs(
    first: Execution,
    second: Execution,
    *,
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
    progress: Progress | None = None,
) -> Diff:
    """Runs both from the start. Results are paired by tensor name, in the first run's order."""
    if any(isinstance(run, Run) and run.sink.is_valueless for run in (first, second)):
        problem = "its kernels are opaque, so there are no values to compare"
        raise InputError(
            "The model", problem, "Check it instead, to find what an order can change."
        )
    pairs, is_whole = paired_results(first, second, progress)
    statuses = [first.status, second.status]
    have_finished = statuses == ["finished"] * 2
    output_pairs, valueless = paired_outputs(first, second) if have_finished else ([], [])
    outputs = [found for pair in output_pairs if (found := _difference(pair, rtol, atol))]
    results = filter(None, (_difference(pair, rtol, atol) for pair in pairs))
    difference = next(results, outputs[0] if outputs else None)
    if difference:
        summary = _summary(difference)
    elif not have_finished:
        summary = f"No result differs, but the runs are {statuses[0]} and {statuses[1]}."
    elif valueless:
        summary = f"No result differs, but the output {listing(valueless)} has no value to compare."
    else:
        compared = f"{'All' if is_whole else 'The first'} {counted(len(pairs), 'result')}"
        summary = f"{compared} that both runs name agree, and so do the outputs."
    return Diff(
        same=difference is None and have_finished and not valueless,
        summary=summary,
        statuses=statuses,
        compared=len(pairs),
        difference=difference,
        differing_outputs=[output.tensor for output in outputs],
    )


def _difference(pair: Pair, rtol: float, atol: float) -> Difference | None:
    one, other = pair.first, pair.second
    index, gap, count = None, None, max(one.value.size, other.value.size)
    values: list[bool | int | float | str | None] = [None, None]
    if one.value.shape == other.value.shape:
        differs, gaps = _compare(one.value, other.value, rtol, atol)
        if not (count := int(np.count_nonzero(differs))):
            return None
        flat = int(np.argmax(differs))
        index = [int(position) for position in np.unravel_index(flat, one.value.shape)]
        gap = float(gaps.max()) if gaps.size else None
        values = [json_numbers(side.value.reshape(-1)[flat : flat + 1])[0] for side in (one, other)]
    first, second = (
        Write(
            task=side.task,
            name=side.name,
            step=side.step,
            shape=list(side.value.shape),
            value=value,
        )
        for side, value in zip((one, other), values, strict=True)
    )
    return Difference(
        tensor=one.tensor,
        write=pair.write,
        first=first,
        second=second,
        index=index,
        differing=count,
        largest_gap=gap,
    )


def _compare(one: Array, other: Array, rtol: float, atol: float) -> tuple[Array, Array]:
    """Which elements differ, and the finite distances. Only integers must be equal."""
    is_complex = "c" in (one.dtype.kind, other.dtype.kind)
    is_inexact = is_complex or is_float(one.dtype) or is_float(other.dtype)
    with np.errstate(all="ignore"):
        a, b = (side.astype(complex if is_complex else float) for side in (one, other))
        differs = ~np.isclose(a, b, rtol, atol, equal_nan=True) if is_inexact else one != other
        gaps = np.abs(a - b)
    return differs, np.extract(np.isfinite(gaps), gaps)


def _summary(found: Difference) -> str:
    first, second = found.first, found.second
    subject = f"The output {found.tensor!r} differs"
    if first.task is not None:
        again = f", at its write {found.write}" if found.write > 1 else ""
        subject = (
            f"The first result that differs is {found.tensor!r} from task {first.task} "
            f"({first.name}){again}"
        )
    if found.index is None:
        return f"{subject}: its shape is {first.shape} against {second.shape}."
    example = f"{found.index or 'it'} is {first.value} against {second.value}"
    return f"{subject}, in {counted(found.differing, 'element')}: {example}."


def inputs_for(model: Graph | Sink, run: Run) -> dict[str, Array]:
    """The inputs of `run` for another model: by name, or by position if no name is shared."""
    values = {name: run.inputs.get(name, run.sink.tensors[name].value) for name in run.sink.inputs}
    if not values.keys() & set(model.inputs):
        values = dict(zip(model.inputs, values.values(), strict=False))
    feeds = [feed for item in model.queues.items() for feed in feed_names(*item)]
    # A hand-written sink often holds as a constant what its graph takes as an input.
    constants = {name: tensor.value for name, tensor in run.sink.tensors.items()}
    known = constants | run.inputs | values
    return {
        name: value for name in (*model.inputs, *feeds) if (value := known.get(name)) is not None
    }
