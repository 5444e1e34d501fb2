"""The sinks and runs that one worker has loaded. It can drop any of them at any time."""

import gc
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Generic, TypeVar

from app.workers.messages import (
    CheckRef,
    GraphRef,
    Limits,
    Report,
    RunRef,
    SinkRef,
    check_key,
    position_key,
)
from runtime.checker import findings
from runtime.checker.checker import Checker
from runtime.eager.interface import require_graph
from runtime.eager.run import EagerRun
from runtime.graph.model import Graph
from runtime.graph.types import Array
from runtime.readers.arrays import read_arrays
from runtime.readers.bundle import File
from runtime.readers.detect import read_files
from runtime.readers.json_files.sink import read_sink_archive
from runtime.run.execution import Execution
from runtime.run.run import Run
from runtime.run.state import RunState
from runtime.sink.jobs import Job
from runtime.sink.sink import Sink

K = TypeVar("K")
V = TypeVar("V")


class Cache(Generic[K, V]):
    """Drops what was used least recently, and closes it."""

    def __init__(self, size: int, close: Callable[[V], None] = lambda value: None) -> None:
        self._size = size
        self._close = close
        self._last_use: dict[K, float] = {}
        self.values: dict[K, V] = {}

    def get(self, key: K, load: Callable[[], V]) -> V:
        if key not in self.values:
            # Make room first, so that the limit holds during the load too.
            if len(self.values) >= self._size:
                self.drop(next(iter(self._last_use)))
            self.values[key] = load()
        self._last_use.pop(key, None)
        self._last_use[key] = monotonic()
        return self.values[key]

    def drop_idle(self, seconds: float) -> int:
        """Gives how many it dropped."""
        idle = [key for key, used in self._last_use.items() if monotonic() - used >= seconds]
        for key in idle:
            self.drop(key)
        return len(idle)

    def drop(self, key: K) -> None:
        del self._last_use[key]
        self._close(self.values.pop(key))
        # The worker may have frozen it, which hides its cycles from the collector.
        gc.unfreeze()


class Workspace:
    def __init__(self, limits: Limits, send_report: Callable[[Report], None]) -> None:
        self._send_report = send_report
        self._sinks: Cache[str, Sink] = Cache(limits.cached_sinks)
        self._runs: Cache[str, Execution] = Cache(limits.cached_runs, lambda run: run.close())
        self._checkers: Cache[str, Checker] = Cache(limits.cached_sinks)
        self._reports: Cache[str, findings.Report] = Cache(limits.cached_sinks)

    def report(self, phase: str, step: int | None = None, snapshot: RunState | None = None) -> None:
        """Tells the server how far the work is. Raises `CancelledError` if it should stop."""
        self._send_report(Report(phase, step, snapshot))

    def report_step(self, step: int) -> None:
        self.report("running", step)

    def sink(self, ref: SinkRef) -> Sink:
        return self._sinks.get(ref.id, lambda: self._load_sink(ref))

    def keep_sink(self, sink_id: str, sink: Sink) -> None:
        self._sinks.get(sink_id, lambda: sink)

    def checker(self, ref: CheckRef) -> Checker:
        return self._checkers.get(ref.sink.id, lambda: self._check(ref))

    def check_report(self, ref: CheckRef) -> findings.Report:
        return self._reports.get(ref.sink.id, self.checker(ref).report)

    def run(self, ref: RunRef) -> Execution:
        """The run at `ref.step`, by replay if it is not there already."""
        held = self._runs.values.get(ref.id)
        # Only choices that differ from the stored ones cost a reload.
        if held and held.choices != ref.options.choices:
            self._runs.drop(ref.id)
        run = self._runs.get(ref.id, lambda: self.fresh_run(ref))
        if run.breakpoints != ref.options.breakpoints:
            run.set_breakpoints(ref.options.breakpoints)
        # One seek takes a limited number of new steps, and a run may have gone further.
        while (start := run.position) != ref.step:
            run.seek(ref.step, progress=lambda step: self.report("replaying", step))
            if run.position == start:
                break
        return run

    def fresh_run(self, ref: RunRef) -> Execution:
        """The run at step 0, outside the cache, for the caller to close."""
        self.report("loading")
        inputs = read_inputs(ref.inputs)
        interval = ref.options.host_interval_us
        if ref.graph:
            return _eager_run(ref.graph, inputs, interval)
        return Run(
            self.sink(ref.sink),
            inputs,
            seed=ref.seed,
            host_interval_us=interval,
            choices=ref.options.choices,
        )

    def holds(self) -> frozenset[str]:
        keys = {*self._sinks.values, *map(check_key, self._checkers.values)}
        for run_id, run in self._runs.values.items():
            keys |= {run_id, position_key(run_id, run.position)}
        return frozenset(keys)

    def drop_idle(self, seconds: float) -> None:
        caches = self._runs, self._reports, self._checkers, self._sinks
        # Sinks and runs have reference cycles, and an idle process never collects by itself.
        if sum(cache.drop_idle(seconds) for cache in caches):
            gc.collect()

    def _check(self, ref: CheckRef) -> Checker:
        sink = self.sink(ref.sink)
        self.report("checking")
        # The checker keeps this callback, which reports to whichever job is being served.
        return Checker(
            sink, read_inputs(ref.inputs), progress=lambda step: self.report("checking", step)
        )

    def _load_sink(self, ref: SinkRef) -> Sink:
        self.report("loading")
        return read_sink_archive(Path(ref.archive))


def read_inputs(path: str | None) -> dict[str, Array] | None:
    return None if path is None else read_arrays(Path(path))


def read_graph(ref: GraphRef) -> Graph | Sink | Job:
    files = [File.at(Path(path), name) for name, path in ref.files.items()]
    return read_files(files, ranks=ref.options.ranks)


def _eager_run(
    ref: GraphRef, inputs: dict[str, Array] | None, host_interval_us: float | None
) -> EagerRun:
    return EagerRun(
        require_graph(read_graph(ref)),
        inputs,
        dims=ref.options.dims,
        dynamic=ref.options.dynamic,
        sink_size=ref.options.sink_size or 1,
        host_interval_us=host_interval_us,
        profile=ref.options.profile,
    )
