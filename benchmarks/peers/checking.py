"""Checking beside loading, and the same tasks on few streams and on many."""

import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper

from benchmarks.peers.ratios import Ratio, processor_ms
from runtime import Run, Sink, check
from runtime.sink.info import EventRecordTaskInfo, EventWaitTaskInfo

_NODES, _RING_TASKS = 100_000, 49_152
_ROOT, _RELEASE = Path(__file__).parents[2], "6fa7039"
_CHECK = """
import sys, time, onnx
from runtime import check, compile_graph, read_model
began = time.process_time()
assert check(compile_graph(read_model(sys.argv[1]), streams=4)).verdict == "proved"
"""
_LOAD = """
import sys, time, onnxruntime
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
began = time.process_time()
session = onnxruntime.InferenceSession(sys.argv[1], options)
"""
_REPORT = """
peak_kib = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(1000 * (time.process_time() - began), int(peak_kib) / 1024)
"""


def prove(sink: Sink) -> None:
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


def _alone(program: str, path: Path, source: Path = _ROOT) -> tuple[float, float]:
    """The processor time and the peak memory of a new process, with `runtime` from `source`."""
    words = sys.executable, "-c", program + _REPORT, path
    ran = subprocess.run(words, cwd=source, check=True, capture_output=True, text=True)
    ms, mib = map(float, ran.stdout.split())
    return ms, mib


def measure_loading() -> Iterator[Ratio]:
    with TemporaryDirectory() as folder:
        _save_mesh(path := Path(folder, "mesh.onnx"))
        turns = [(_alone(_CHECK, path), _alone(_LOAD, path)) for _ in range(3)]
        (ours, mib), (peer, _) = np.median(turns, axis=0).tolist()
        yield Ratio(f"Read, compile and check {_NODES:,} nodes", ours, peer, "ms", 2.5)
        archive = Path(folder, "release.zip")
        subprocess.run(("git", "archive", "-o", archive, _RELEASE), cwd=_ROOT, check=True)
        shutil.unpack_archive(archive, folder)
        _, released_mib = _alone(_CHECK, path, Path(folder))
        yield Ratio(f"Its peak memory, against commit {_RELEASE}", mib, released_mib, "MiB", 0.5)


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
    for name, action in ("A seeded run", lambda s: Run(s, seed=1).resume()), ("A check", prove):
        many, few = (processor_ms(partial(action, _ring(streams))) for streams in (4096, 8))
        yield Ratio(f"{name} of a ring of 4,096 streams, against 8", many, few, "ms", 3)
