"""Looks for a seed under which a sink does something else."""

from dataclasses import dataclass
from itertools import count, islice
from time import monotonic

from runtime.compare.diff import DEFAULT_ATOL, DEFAULT_RTOL, diff_runs
from runtime.run.execution import Progress
from runtime.run.run import Run
from runtime.text import counted

_MOST_SEEDS = 100
_SECONDS = 10.0


@dataclass(frozen=True, slots=True, kw_only=True)
class SeedSearch:
    seed: int
    """A seed that differs, or else the first that was tried."""
    differs: bool
    """Under it a result differs, the run ends otherwise, or it runs other tasks."""
    tried: int
    """How many seeds were tried."""
    summary: str
    """The outcome, in words."""


def search_seeds(
    run: Run,
    *,
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
    progress: Progress | None = None,
) -> SeedSearch:
    """Moves `run`. A seed that only runs other tasks is taken if none changes the outcome."""
    others = (seed for seed in count(1) if seed != run.seed)
    seeds = list(islice(others, _MOST_SEEDS if len(run.sink.stream_tasks) > 1 else 1))
    deadline, tried, parted = monotonic() + _SECONDS, 0, None
    for seed in seeds:
        tried += 1
        with Run(run.sink, run.inputs, seed=seed) as other:
            diff = diff_runs(run, other, rtol=rtol, atol=atol, progress=progress, most_rows=0)
        if diff.difference or len(set(diff.statuses)) > 1:
            return _found(seed, tried)
        parted = parted or (seed if diff.parting else None)
        if monotonic() > deadline:
            break
    if parted:
        return _found(parted, tried)
    summary = f"No seed differs, of {counted(tried, 'seed')} tried. Only the check covers them all."
    return SeedSearch(seed=seeds[0], differs=False, tried=tried, summary=summary)


def _found(seed: int, tried: int) -> SeedSearch:
    return SeedSearch(seed=seed, differs=True, tried=tried, summary=f"Seed {seed} differs.")
