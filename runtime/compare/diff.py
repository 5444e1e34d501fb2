"""Finds the first task whose output differs between two runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from runtime.compare.pairing import (
    OutputPairs,
    Pair,
    ResultPairs,
    output_names,
    paired_outputs,
    paired_results,
)
from runtime.compare.parting import Parting, parting
from runtime.compare.setups import differing_inputs, forced_steps, setup_notices
from runtime.compare.table import Place, TensorRow, Tolerance, compared
from runtime.errors import InputError, listing
from runtime.graph.types import Array, is_float
from runtime.run.execution import MOST_STUDIED_STEPS, Execution, Progress
from runtime.run.run import Run
from runtime.run.state import Status
from runtime.run.statistics import json_numbers
from runtime.text import counted

DEFAULT_RTOL, DEFAULT_ATOL = 1e-3, 1e-5
_MOST_ROWS = 5000
_SIDES = ("first", "second")


@dataclass(frozen=True, slots=True, kw_only=True)
class Write:
    """One side of a difference. `task` is null for an output that no matching task wrote."""

    task: int | None
    """The index of the task that wrote it."""
    name: str
    """That task's name."""
    step: int
    """The position just after the write."""
    shape: list[int]
    """The shape of what was written."""
    value: bool | int | float | str | None
    """The first element that differs; null if the shapes do."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    tensor: str
    """The tensor's name."""
    write: int
    """Which write of that tensor it is, from 1."""
    first: Write
    """The write in the first run."""
    second: Write
    """The write in the second run."""
    index: list[int] | None
    """The index of the first element that differs; null if the shapes do."""
    differing: int
    """How many elements differ."""
    largest_gap: float | None
    """The largest absolute difference between elements that are finite on both sides."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Diff:
    same: bool
    """Both runs finish, every output has a counterpart and is not all NaN, and none differs."""
    summary: str
    """The outcome, in words."""
    statuses: list[Status]
    """How the first and the second run ended."""
    ends: list[int]
    """For each run: the step at which it ended, hung or reached the step limit."""
    parting: Parting | None
    """For two runs of one task list: where they stop running the same tasks."""
    nan_outputs: list[str]
    """The outputs that hold a NaN at the same place in both runs, where agreement says nothing."""
    compared: int
    """How many results of tasks were paired between the runs."""
    difference: Difference | None
    """The first difference, if there is one."""
    tensors: list[TensorRow]
    """A row for each of the first 5,000 pairs. The second run is the reference."""
    differing_outputs: list[str]
    """The names of the outputs that differ."""
    unpaired_outputs: list[list[str]]
    """For each run: the outputs that the other lacks, which were not compared."""
    uncompared: list[int]
    """For each run: how many of its results have no counterpart, or no value."""
    complete: bool
    """False if a limit on steps or bytes ended the comparison of results early."""
    ignored_arrays: list[bool]
    """For each run: its model came in a zip with unread arrays, such as a tensor dump."""
    differing_inputs: list[str]
    """The inputs whose values differ, or that only one run has."""
    forced_steps: list[int]
    """For each run: the steps that are chosen by hand or by a witness, and not by its seed."""
    notices: list[str]
    """What else was left out, and how the runs' setups differ, in words."""


def diff_runs(
    first: Execution,
    second: Execution,
    *,
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
    progress: Progress | None = None,
    most_rows: int = _MOST_ROWS,
) -> Diff:
    """Runs both from the start. Results are paired by tensor name, in the first run's order."""
    if any(isinstance(run, Run) and "values" in run.sink.omits for run in (first, second)):
        problem = "its kernels are opaque, so there are no values to compare"
        raise InputError(
            "The model", problem, "Check it instead, to find what an order can change."
        )
    first.seek(0)
    second.seek(0)
    inputs = differing_inputs(first, second)
    results = paired_results(first, second, progress)
    statuses = [first.status, second.status]
    have_finished = statuses == ["finished"] * 2
    names, unpaired = output_names(first, second)
    outputs = paired_outputs(first, second, names if have_finished else [])
    differing = [found for pair in outputs.pairs if (found := _difference(pair, rtol, atol))]
    differences = filter(None, (_difference(pair, rtol, atol) for pair in results.pairs))
    difference = next(differences, differing[0] if differing else None)

    parted, nans = parting(first, second), _shared_nans(outputs)
    caveats = list(_caveats(statuses, unpaired, outputs, results))
    if hollow := [name for name, is_all in nans.items() if is_all]:
        caveats.append(f"the output {listing(hollow)} is all NaN in both runs")
    notices = [*setup_notices(first, second, inputs), *_coverage(results)]
    if partly := [name for name, is_all in nans.items() if not is_all]:
        notices.append(f"The output {listing(partly)} holds NaNs in both runs.")
    if parted and (difference or statuses[0] == statuses[1]):
        notices.insert(0, parted.message)
    if difference:
        summary = _summary(difference)
        notices += [f"{text[0].upper()}{text[1:]}." for text in caveats]
    elif parted and statuses[0] != statuses[1]:
        summary = f"{parted.message} The first run is {statuses[0]}, and the second {statuses[1]}."
    elif caveats:
        summary = f"No compared result differs, but {'; and '.join(caveats)}."
    else:
        summary = _agreement(results, outputs)
    ignored = [first.has_unread_arrays, second.has_unread_arrays]
    for side in compress(_SIDES, ignored):
        summary += f" The arrays in the {side} run's zip were ignored: its model was run again."
    return Diff(
        same=difference is None and not caveats,
        summary=summary,
        statuses=statuses,
        ends=[first.position, second.position],
        parting=parted,
        nan_outputs=list(nans),
        compared=len(results.pairs),
        difference=difference,
        tensors=[_row(first, pair, rtol, atol) for pair in results.pairs[:most_rows]],
        differing_outputs=[output.tensor for output in differing],
        unpaired_outputs=unpaired,
        uncompared=results.left_out,
        complete=results.is_whole,
        ignored_arrays=ignored,
        differing_inputs=inputs,
        forced_steps=[forced_steps(first), forced_steps(second)],
        notices=notices,
    )


def _row(run: Execution, pair: Pair, rtol: float, atol: float) -> TensorRow:
    one = pair.first
    op = run.sink.tasks[one.task].op_type if isinstance(run, Run) and one.task is not None else ""
    place = Place(
        tensor=one.tensor,
        occurrence=pair.write - 1,
        task=one.task,
        name=one.name,
        op=op,
        step=one.step,
    )
    row, _ = compared(place, one.value, pair.second.value, Tolerance(rtol, atol))
    return replace(row, agrees=_difference(pair, rtol, atol) is None)


def _shared_nans(outputs: OutputPairs) -> dict[str, bool]:
    """The outputs with a NaN in the same place on both sides, and whether they have no other."""
    found = {}
    for pair in outputs.pairs:
        one, other = pair.first.value, pair.second.value
        if one.shape == other.shape and (both := (one != one) & (other != other)).any():
            found[pair.first.tensor] = bool(both.all())
    return found


def _caveats(
    statuses: list[Status], unpaired: list[list[str]], outputs: OutputPairs, results: ResultPairs
) -> Iterator[str]:
    """What was not compared, so that the runs cannot be called the same."""
    if statuses != ["finished"] * 2:
        yield f"the runs are {statuses[0]} and {statuses[1]}, so no output was compared"
    elif not (results.pairs or outputs.pairs or outputs.valueless):
        yield "the runs have no result or output in common"
    sides = [
        f"{listing(names)} of the {side} run"
        for side, names in zip(_SIDES, unpaired, strict=True)
        if names
    ]
    if sides:
        yield f"outputs with no counterpart were left out: {' and '.join(sides)}"
    if outputs.valueless:
        yield f"the output {listing(outputs.valueless)} has no value to compare"


def _coverage(results: ResultPairs) -> Iterator[str]:
    if not results.is_whole:
        yield (
            f"Results are compared only up to step {MOST_STUDIED_STEPS:,}, or until they fill "
            "TASKSINK_MAX_DUMP_BYTES. The later ones were left out."
        )
    if any(results.left_out):
        mine, theirs = results.left_out
        yield (
            f"Not compared, for want of a counterpart or a value: {counted(mine, 'result')} of the "
            f"first run and {theirs:,} of the second."
        )


def _agreement(results: ResultPairs, outputs: OutputPairs) -> str:
    if results.is_whole and not results.pairs:
        return "The outputs agree. No other result could be paired."
    compared = (
        f"{'All' if results.is_whole else 'The first'} {counted(len(results.pairs), 'result')}"
    )
    ending = ", and so do the outputs." if outputs.pairs else ". There are no outputs."
    return f"{compared} that both runs name agree{ending}"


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
        if one.dtype == other.dtype and one.dtype.kind in "iu":
            # As floats, large integers lose their distance. It always fits a uint64.
            high, low = (pick(one, other).astype(np.uint64) for pick in (np.maximum, np.minimum))
            gaps = high - low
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
