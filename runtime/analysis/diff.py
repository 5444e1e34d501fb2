"""Finds the first task whose output differs between two runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from runtime.debug.execution import MOST_STUDIED_STEPS, Execution, Progress
from runtime.debug.run import Run
from runtime.debug.statistics import as_reals, json_numbers
from runtime.debug.views import Status
from runtime.errors import InputError
from runtime.graph.inputs import feed_names
from runtime.graph.model import Graph
from runtime.graph.types import Array, is_float
from runtime.limits import max_dump_bytes, max_steps
from runtime.tasks.sink import Sink
from runtime.text import counted

DEFAULT_RTOL, DEFAULT_ATOL = 1e-3, 1e-5
_PROGRESS_STEPS = 64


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


@dataclass(frozen=True, slots=True)
class _Result:
    tensor: str
    task: int | None
    name: str
    step: int
    value: Array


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
    pairs = list(_paired(_results(first, progress), _results(second, progress)))
    found = (_difference(*pair, rtol, atol) for pair in pairs)
    statuses, outputs = [first.status, second.status], []
    if statuses == ["finished"] * 2:
        outputs = [
            d for pair in _outputs(first, second) if (d := _difference(1, *pair, rtol, atol))
        ]
    difference = next(filter(None, found), next(iter(outputs), None))
    if difference:
        summary = _summary(difference)
    elif statuses != ["finished"] * 2:
        summary = f"No result differs, but the runs are {statuses[0]} and {statuses[1]}."
    else:
        summary = (
            f"All {counted(len(pairs), 'result')} that both runs name agree, and so do the outputs."
        )
    return Diff(
        same=difference is None and statuses == ["finished"] * 2,
        summary=summary,
        statuses=statuses,
        compared=len(pairs),
        difference=difference,
        differing_outputs=[output.tensor for output in outputs],
    )


def _results(run: Execution, progress: Progress | None) -> list[_Result]:
    """What each step wrote, up to a limit on steps and bytes. Then the run goes on to its end."""
    run.seek(0)
    results, bytes_left, limit = [], max_dump_bytes(), max_steps()
    while run.position < min(limit, MOST_STUDIED_STEPS) and bytes_left > 0:
        before = run.position
        run.step()
        if progress and not run.position % _PROGRESS_STEPS:
            progress(run.position)
        if (task := run.last_task) is None or run.failure or run.position == before:
            break
        for tensor in run.last_writes():
            if (value := _value(run, tensor)) is not None:
                results.append(_Result(tensor, task, run.task_name(task), run.position, value))
                bytes_left -= value.nbytes
    run.resume(max_steps=limit - run.position, progress=progress)
    return results


def _value(run: Execution, tensor: str) -> Array | None:
    try:
        return run.tensor(tensor)
    except InputError:  # A sequence, an unknown value, or a result that nothing keeps.
        return None


def _paired(first: list[_Result], second: list[_Result]) -> Iterator[tuple[int, _Result, _Result]]:
    """Write k goes with write k, unless the two lists use the tensor differently: then the last."""
    groups: defaultdict[str, tuple[list[_Result], list[_Result]]] = defaultdict(lambda: ([], []))
    for side, results in enumerate((first, second)):
        for result in results:
            groups[result.tensor][side].append(result)
    in_step = {
        tensor: len(mine) == len(theirs)
        or len({r.name for r in mine}) == len({r.name for r in theirs}) == 1
        or {r.name for r in mine} == {r.name for r in theirs}
        for tensor, (mine, theirs) in groups.items()
    }
    seen = Counter[str]()
    for result in first:
        mine, theirs = groups[result.tensor]
        seen[result.tensor] += 1
        number = seen[result.tensor]
        if in_step[result.tensor] and number <= len(theirs):
            yield number, result, theirs[number - 1]
        elif not in_step[result.tensor] and theirs and number == len(mine):
            yield number, result, theirs[-1]


def _outputs(first: Execution, second: Execution) -> Iterator[tuple[_Result, _Result]]:
    """By name, or by position where the two name their outputs differently."""
    mine, theirs = ([*run.output_names, *run.drained()] for run in (first, second))
    if shared := [name for name in mine if name in theirs]:
        mine = theirs = shared
    for one, other in zip(mine, theirs, strict=False):
        value, counterpart = _value(first, one), _value(second, other)
        if value is not None and counterpart is not None:
            yield (
                _Result(one, None, one, first.position, value),
                _Result(other, None, other, second.position, counterpart),
            )


def _difference(
    number: int, one: _Result, other: _Result, rtol: float, atol: float
) -> Difference | None:
    index, gap, count = None, None, max(one.value.size, other.value.size)
    values: list[bool | int | float | str | None] = [None, None]
    if one.value.shape == other.value.shape:
        a, b = as_reals(one.value), as_reals(other.value)
        is_inexact = is_float(one.value.dtype) or is_float(other.value.dtype)
        with np.errstate(all="ignore"):
            differs = (
                ~np.isclose(a, b, rtol, atol, equal_nan=True)
                if is_inexact
                else one.value != other.value
            )
            gaps = np.extract(np.isfinite(a - b), np.abs(a - b))
        if not (count := int(np.count_nonzero(differs))):
            return None
        flat = int(np.argmax(differs))
        index = [int(position) for position in np.unravel_index(flat, a.shape)]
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
        write=number,
        first=first,
        second=second,
        index=index,
        differing=count,
        largest_gap=gap,
    )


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
