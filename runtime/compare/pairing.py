"""Collects what two runs compute, and pairs the results that should agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from runtime.errors import InputError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value
from runtime.limits import max_dump_bytes, max_steps
from runtime.run.execution import MOST_STUDIED_STEPS, Execution, Progress, named_arrays

_PROGRESS_STEPS = 64


@dataclass(frozen=True, slots=True)
class Result:
    tensor: str
    task: int | None
    name: str
    step: int
    value: Array


@dataclass(frozen=True, slots=True)
class Pair:
    # Which write of the tensor `first` is, from 1.
    write: int
    first: Result
    second: Result


@dataclass(frozen=True, slots=True)
class ResultPairs:
    pairs: list[Pair]
    # The pairs cover both runs to their ends.
    is_whole: bool
    # For each run: the results that are in no pair.
    left_out: list[int]


@dataclass(frozen=True, slots=True)
class OutputPairs:
    pairs: list[Pair]
    # Paired outputs that are unknown, or not wholly written, in either run.
    valueless: list[str]


def paired_results(first: Execution, second: Execution, progress: Progress | None) -> ResultPairs:
    """Runs both from the start."""
    mine, my_count, has_all_mine = _results(first, progress)
    theirs, their_count, has_all_theirs = _results(second, progress)
    is_whole = has_all_mine and has_all_theirs
    pairs = list(_paired(mine, theirs, is_whole))
    return ResultPairs(pairs, is_whole, [my_count - len(pairs), their_count - len(pairs)])


def output_names(
    first: Execution, second: Execution
) -> tuple[list[tuple[str, str]], list[list[str]]]:
    """The outputs paired by name, or by position if no name is shared, and each run's others."""
    mine, theirs = ([*run.output_names, *run.drained()] for run in (first, second))
    by_name = [(name, name) for name in mine if name in theirs]
    pairs = by_name or list(zip(mine, theirs, strict=False))
    paired = [{pair[side] for pair in pairs} for side in (0, 1)]
    return pairs, [
        [name for name in names if name not in taken]
        for names, taken in zip((mine, theirs), paired, strict=True)
    ]


def paired_outputs(
    first: Execution, second: Execution, names: list[tuple[str, str]]
) -> OutputPairs:
    found = OutputPairs([], [])
    for one, other in names:
        value, counterpart = _value(first, one), _value(second, other)
        if value is None or counterpart is None:
            found.valueless.append(one)
            continue
        # Uninitialised bytes may compare equal, which proves nothing.
        if _is_unwritten(first, one) or _is_unwritten(second, other):
            found.valueless.append(one)
        parts = _parts(first, one, value), _parts(second, other, counterpart)
        found.pairs.extend(Pair(1, *sides) for sides in zip(*parts, strict=False))
    return found


def _is_unwritten(run: Execution, name: str) -> bool:
    content, unwritten_bytes = run.content(name)
    return content == "unwritten" or unwritten_bytes > 0


def _results(run: Execution, progress: Progress | None) -> tuple[list[Result], int, bool]:
    """What each step wrote, up to a limit on steps and bytes. Then the run goes on to its end.

    Also counts the writes, with those that give no array, and says whether it saw them all.
    """
    run.seek(0)
    results, count, bytes_left, limit = [], 0, max_dump_bytes(), max_steps()
    for step in range(1, min(limit, MOST_STUDIED_STEPS) + 1):
        run.step()
        if progress and not step % _PROGRESS_STEPS:
            progress(step)
        if (task := run.last_task) is None or run.failure or run.position < step:
            break
        for tensor in run.last_writes():
            count += 1
            if isinstance(value := _value(run, tensor), np.ndarray):
                results.append(Result(tensor, task, run.task_name(task), step, value))
                bytes_left -= value.nbytes
        if bytes_left <= 0:
            break
    has_all = run.status != "paused"
    run.resume(max_steps=limit - run.position, progress=progress)
    return results, count, has_all


def _value(run: Execution, tensor: str) -> Value | None:
    try:
        return run.value(tensor)
    except InputError:  # An unknown value, or a result that nothing keeps.
        return None


def _parts(run: Execution, name: str, value: Value) -> list[Result]:
    """The arrays to compare. A sequence gives one whose shape is its length, then its items."""
    arrays = {name: np.zeros(len(value))} if isinstance(value, TensorSequence) else {}
    arrays |= named_arrays(name, value)
    return [Result(part, None, part, run.position, array) for part, array in arrays.items()]


def _paired(first: list[Result], second: list[Result], is_whole: bool) -> Iterator[Pair]:
    """Pairs the k-th writes of a tensor, or only the last if the runs write it differently."""
    groups: defaultdict[str, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
    for side, results in enumerate((first, second)):
        for result in results:
            groups[result.tensor][side].append(result)
    in_step = {tensor: _is_in_step(*sides, is_whole) for tensor, sides in groups.items()}
    seen = Counter[str]()
    for result in first:
        mine, theirs = groups[result.tensor]
        seen[result.tensor] += 1
        number = seen[result.tensor]
        if in_step[result.tensor]:
            if number <= len(theirs):
                yield Pair(number, result, theirs[number - 1])
        elif is_whole and theirs and number == len(mine):
            yield Pair(number, result, theirs[-1])


def _is_in_step(mine: list[Result], theirs: list[Result], is_whole: bool) -> bool:
    """Whether the writes correspond one to one. Equal counts show that only for whole runs."""
    my_writers, their_writers = ({result.name for result in side} for side in (mine, theirs))
    return (
        (is_whole and len(mine) == len(theirs))
        or len(my_writers) == len(their_writers) == 1
        or my_writers == their_writers
    )
