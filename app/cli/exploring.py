"""Runs many seeds on any `concurrent.futures` executor, and groups the outcomes."""

import io
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    ProcessPoolExecutor,
    wait,
)
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from multiprocessing import get_context
from time import monotonic
from typing import Any, cast

from runtime.checker.rules.deadlocks import explain_hang
from runtime.dumps.arrays import write_arrays
from runtime.dumps.sink_json import write_sink_archive
from runtime.errors import InputError
from runtime.graph.types import Array
from runtime.readers.arrays import arrays_in
from runtime.readers.bundle import File
from runtime.readers.detect import read_files
from runtime.run.execution import require_array
from runtime.run.run import Run
from runtime.sink.sink import Sink

_MOST_BATCHES = 32
_MOST_OUTPUTS_OF_JOB = 4
_CONNECT_SECONDS = 10
# How long a cluster may be without workers, and how often that is looked at.
_WORKERLESS_SECONDS = 10.0
_POLL_SECONDS = 1.0


class WorkerError(InputError):
    """Some runs could not be made, which says nothing about the model."""


@dataclass(frozen=True, slots=True)
class Workers:
    executor: Executor
    # Raises an error if the runs that are pending will never be made.
    require_alive: Callable[[], None] = lambda: None


@dataclass(frozen=True, slots=True)
class Workload:
    """A sink and its inputs as bytes, so that a worker needs no access to our files."""

    name: str
    sink: bytes
    inputs: bytes
    max_steps: int

    @classmethod
    def of(cls, name: str, sink: Sink, inputs: Mapping[str, Array], max_steps: int) -> "Workload":
        archive, arrays = io.BytesIO(), io.BytesIO()
        write_sink_archive(sink, archive)
        write_arrays(inputs, arrays)
        return cls(name, archive.getvalue(), arrays.getvalue(), max_steps)


@dataclass(slots=True)
class Outcome:
    """The seeds that end in the same way: with the same outputs, blocked tasks or failure."""

    status: str
    detail: str
    seeds: list[int]


@contextmanager
def open_workers(scheduler: str | None, workers: int | None) -> Iterator[Workers]:
    """A pool of processes, or the Dask cluster whose scheduler is at that address."""
    if scheduler is None:
        pool = ProcessPoolExecutor(workers, get_context("spawn"))
        try:
            yield Workers(pool)
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        cure = 'Install it with pip install ".[dask]", in the folder of tasksink.'
        raise InputError("Option --scheduler", "Dask is not installed", cure) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        problem = f"no Dask scheduler answers at {scheduler!r} ({error})"
        raise InputError(
            "Option --scheduler", problem, "Give its address, as tcp://HOST:PORT."
        ) from None
    # Dask logs a traceback when it loses the scheduler, which we report ourselves.
    with silence_logging_cmgr(logging.CRITICAL), client:
        yield Workers(client.get_executor(), _cluster_watch(client, scheduler))  # type: ignore[no-untyped-call]


def _cluster_watch(client: Any, address: str) -> Callable[[], None]:
    """A check that fails once the cluster has long had no workers. Dask would wait for ever."""
    last_seen = monotonic()

    def require_workers() -> None:
        nonlocal last_seen
        if client.nthreads():
            last_seen = monotonic()
        elif monotonic() - last_seen >= _WORKERLESS_SECONDS:
            raise WorkerError(
                "Option --scheduler",
                f"the Dask cluster at {address!r} has had no workers "
                f"for {_WORKERLESS_SECONDS:g} seconds",
                f"Start one with: dask worker {address}",
            )

    return require_workers


def explore(
    workloads: Sequence[Workload], seeds: range, workers: Workers, progress: Callable[[int], None]
) -> list[list[Outcome]]:
    """For each workload, its outcomes in order of their first seed."""
    groups: list[dict[str, Outcome]] = [{} for _ in workloads]
    done = 0
    try:
        for number, outcomes in _run_batches(workloads, seeds, workers):
            for key, outcome in outcomes.items():
                known = groups[number].setdefault(key, Outcome(outcome.status, outcome.detail, []))
                if not known.seeds or outcome.seeds[0] < known.seeds[0]:
                    known.detail = outcome.detail
                known.seeds = sorted(known.seeds + outcome.seeds)
                progress(done := done + len(outcome.seeds))
    except InputError:
        raise
    # A worker can fail with any exception at all, and Dask has many of its own.
    except Exception as error:
        place = f"After {done:,} of {len(seeds) * len(workloads):,} runs"
        raise WorkerError(place, *_diagnosis(error)) from error
    return [sorted(group.values(), key=lambda outcome: outcome.seeds) for group in groups]


def _run_batches(
    workloads: Sequence[Workload], seeds: range, workers: Workers
) -> Iterator[tuple[int, dict[str, Outcome]]]:
    """The outcomes of each batch of seeds as it ends, with the number of its workload."""
    batches = [seeds[first::_MOST_BATCHES] for first in range(min(len(seeds), _MOST_BATCHES))]
    pending = {
        workers.executor.submit(run_seeds, workload, batch): number
        for number, workload in enumerate(workloads)
        for batch in batches
    }
    while pending:
        ended, _ = wait(pending, _POLL_SECONDS, FIRST_COMPLETED)
        for future in ended:
            yield pending.pop(future), future.result()
        if pending:
            workers.require_alive()


def _diagnosis(error: Exception) -> tuple[str, str]:
    """The problem and the cure."""
    if isinstance(error, BrokenExecutor | MemoryError):
        return "a worker died or ran out of memory", "Try again with fewer --workers."
    if isinstance(error, CancelledError):
        return (
            "the Dask scheduler went away or cancelled the rest",
            "See that it is up, and try again.",
        )
    return (
        f"the workers failed with {error!r}",
        "On a cluster, give every machine this version of tasksink, and enough memory.",
    )


def run_seeds(workload: Workload, seeds: range) -> dict[str, Outcome]:
    sink = cast(Sink, read_files([File.of(workload.name, workload.sink)]))
    inputs = arrays_in(File.of("inputs", workload.inputs))
    outcomes: dict[str, Outcome] = {}
    for seed in seeds:
        with Run(sink, inputs, seed=seed) as run:
            run.resume(max_steps=workload.max_steps)
            if (key := _key(run)) not in outcomes:
                outcomes[key] = Outcome(run.status, _detail(run), [])
            outcomes[key].seeds.append(seed)
    return outcomes


def _key(run: Run) -> str:
    if run.status != "finished":
        blocked = run.device.cursors if run.status == "deadlocked" else ()
        return (
            f"{run.status} {run.failure and run.failure.task} {[max(task, -1) for task in blocked]}"
        )
    digest = blake2b()
    for state in run.output_states():
        if state.shape is not None and state.content != "unknown":
            digest.update(
                str(state.shape).encode()
                + require_array(state.name, run.value(state.name)).tobytes()
            )
    return digest.hexdigest()


def _detail(run: Run) -> str:
    if run.failure:
        return run.failure.message
    if hang := explain_hang(run):
        return hang.message
    if run.pending_branch:
        return f"Task {run.pending_branch.task} switches on an unknown value; check takes each way."
    if run.status == "paused":
        return "It had not ended at the step limit."
    outputs = [f"{state.name}: {state.summary}" for state in run.output_states()]
    if run.sink.ranks and len(outputs) > _MOST_OUTPUTS_OF_JOB:
        outputs[_MOST_OUTPUTS_OF_JOB:] = [f"and {len(outputs) - _MOST_OUTPUTS_OF_JOB:,} more"]
    return "; ".join(outputs)
