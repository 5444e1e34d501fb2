"""Checking beside loading, and the same tasks on few streams and on many."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import onnx
import onnxruntime
from onnx import TensorProto, helper

from benchmarks.peers.ratios import Ratio
from runtime import Run, Sink, check, compile_graph, read_model
from runtime.sink.info import EventRecordTaskInfo, EventWaitTaskInfo

_NODES, _RING_TASKS = 100_000, 49_152


def _ms(action: Callable[[], object]) -> float:
    began = process_time()
    action()
    return 1000 * (process_time() - began)


def _prove(sink: Sink) -> None:
    if (verdict := check(sink).verdict) != "proved":
        raise RuntimeError(f"{sink} is {verdict}.")


def _save_mesh(path: Path) -> None:
    """Each node reads the fourth before it, and one of the last twelve."""
    rng, names, nodes = random.Random(0), [f"x{number}" for number in range(12)], []
    for number in range(_NODES):
        reads = [names[-4], rng.choice(names[-12:])]
        names.append(f"t{number}")
        nodes.append(helper.make_node("Max" if number % 2 else "Min", reads, names[-1:]))
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [8]) for name in ends]
        for ends in (names[:12], names[-4:])
    )
    graph, opsets = helper.make_graph(nodes, "mesh", inputs, outputs), [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=opsets), path)


def _read_compile_check(path: Path) -> None:
    model = read_model(path)
    _prove(model if isinstance(model, Sink) else compile_graph(model, streams=4))


def measure_loading() -> Iterator[Ratio]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    with TemporaryDirectory() as folder:
        _save_mesh(path := Path(folder, "mesh.onnx"))
        peer = _ms(partial(onnxruntime.InferenceSession, path, options))
        ours = _ms(partial(_read_compile_check, path))
    yield Ratio(f"Read, compile and check {_NODES:,} nodes", ours, peer, "ms", 2.5)


def _ring(streams: int) -> Sink:
    tasks = (
        task
        for event in range(_RING_TASKS // 2)
        for task in (
            EventRecordTaskInfo(stream=event % streams, event=event),
            EventWaitTaskInfo(stream=(event + 1) % streams, event=event),
        )
    )
    return Sink(tensors={}, tasks=tuple(tasks))


def measure_streams() -> Iterator[Ratio]:
    for name, action in ("A seeded run", lambda s: Run(s, seed=1).resume()), ("A check", _prove):
        many, few = (_ms(partial(action, _ring(streams))) for streams in (4096, 8))
        yield Ratio(f"{name} of a ring of 4,096 streams, against 8", many, few, "ms", 3)
