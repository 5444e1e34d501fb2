"""A million small tasks, beside SimPy models that make the same NumPy calls."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any

import numpy as np
import simpy

from benchmarks.peers.ratios import Ratio, race
from runtime import Run, Sink
from runtime.graph.types import ValueType
from runtime.sink import info
from runtime.sink.tensor import Tensor

TASKS = 1_000_000
Process = Generator[simpy.Event, Any, None]


def _passes(streams: int) -> int:
    """A pass has five tasks, and two more for the events of a ring of several streams."""
    return TASKS // (5 if streams == 1 else 7 * streams)


def _state(streams: int) -> dict[str, Any]:
    return {
        "y": np.zeros(4, np.float32),
        "x": np.array([1, -2, 3, -4], np.float32),
        "i": np.array(0, np.int32),
        "one": np.array(1, np.int32),
        "n": np.array(_passes(streams), np.int32),
        "more": np.array(False),
    }


def loops(streams: int) -> Sink:
    """The `label_loop` example on each stream. Several pass a token around after each addition."""
    tensors: dict[str, Tensor] = {}
    tasks: list[info.TaskInfo] = []
    for stream in range(streams):
        own = {name: f"{name}{stream}" for name in _state(streams)}
        for name, value in _state(streams).items():
            tensors[own[name]] = Tensor(type=ValueType(value.dtype, value.shape), value=value)
        kernels = [
            info.KernelTaskInfo(stream=stream, op=op, inputs=(own[a], own[b]), outputs=(own[c],))
            for op, a, b, c in (
                ("Add", "y", "x", "y"),
                ("Add", "i", "one", "i"),
                ("Less", "i", "n", "more"),
            )
        ]
        record = info.EventRecordTaskInfo(stream=stream, event=(stream + 1) % streams)
        wait = info.EventWaitTaskInfo(stream=stream, event=stream)
        ring = [] if streams == 1 else [wait, record] if stream else [record, wait]
        top, end = 2 * stream, 2 * stream + 1
        tasks += [
            info.LabelSetTaskInfo(stream=stream, label=top),
            *kernels,
            *ring,
            info.LabelSwitchTaskInfo(stream=stream, index=own["more"], labels=(end, top)),
            info.LabelSetTaskInfo(stream=stream, label=end),
        ]
    return Sink(tensors=tensors, tasks=tuple(tasks), outputs=("y0",))


def _with_tasksink(sink: Sink) -> Any:
    with Run(sink) as run:
        run.resume()
        return run.outputs()["y0"]


def _with_simpy(streams: int) -> Any:
    environment = simpy.Environment()
    events = [simpy.Store(environment) for _ in range(streams)]
    states = [_state(streams) for _ in range(streams)]

    def process(stream: int) -> Process:
        y, x, i, one, n, more = states[stream].values()
        record: Callable[[], simpy.Event] = partial(events[(stream + 1) % streams].put, None)
        wait: Callable[[], simpy.Event] = events[stream].get
        ring = [] if streams == 1 else [wait, record] if stream else [record, wait]
        while True:
            yield environment.timeout(0.25)
            np.add(y, x, out=y)
            yield environment.timeout(2)
            np.add(i, one, out=i)
            yield environment.timeout(2)
            np.less(i, n, out=more)
            yield environment.timeout(2)
            for signal in ring:
                yield signal()
            yield environment.timeout(0.25)
            if not more:
                return

    for stream in range(streams):
        environment.process(process(stream))
    environment.run()
    return states[0]["y"]


def measure_small_tasks() -> Iterator[Ratio]:
    for streams, name in (1, "one stream"), (8, "eight streams with events"):
        ours, peer = partial(_with_tasksink, loops(streams)), partial(_with_simpy, streams)
        np.testing.assert_array_equal(ours(), peer())
        yield Ratio(f"A million tasks, {name}", *race(ours, peer, 3), "ms", 1)
