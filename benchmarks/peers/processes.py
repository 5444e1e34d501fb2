"""Figures that need a process of their own: growth with size, peak memory, and start-up."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from typing import TypeVar

import numpy as np

from benchmarks.peers.ratios import Ratio, race
from runtime import Graph, Run, Sink, check, compile_graph, read_model
from runtime.graph.model import Node
from runtime.graph.types import ValueType

T = TypeVar("T")
_MIB = 2**20
_TINY_SINK = Path(__file__).parents[2] / "examples" / "label_loop.json"


def _alone(action: Callable[[], T]) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(action).result()


def _peak_mib() -> float:
    """Linux only. `getrusage` would count the parent's peak too."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _lattice(nodes: int, width: int) -> Graph:
    """Layers of `width` additions, each of two neighbours in the layer before."""
    layer, made = ["x"] * width, []
    for start in range(0, nodes, width):
        names = [f"t{start + column}" for column in range(width)]
        made += [
            Node(op="Add", inputs=(layer[column], layer[column - 1]), outputs=(name,))
            for column, name in enumerate(names)
        ]
        layer = names
    types = {"x": ValueType(np.dtype(np.float32), (4,))}
    return Graph(inputs=("x",), outputs=tuple(layer), nodes=tuple(made), types=types)


def _compile_and_check(nodes: int, width: int) -> tuple[float, float]:
    """The processor time and the memory that it adds, once everything is imported."""
    check(compile_graph(_lattice(8, 2)))
    began, before = process_time(), _peak_mib()
    if (verdict := check(compile_graph(_lattice(nodes, width))).verdict) != "proved":
        raise RuntimeError(f"The lattice is {verdict}.")
    return 1000 * (process_time() - began), _peak_mib() - before


def measure_growth() -> Iterator[Ratio]:
    for shape in "deep", "wide":
        medians = []
        for nodes in 100_000, 10_000:
            action = partial(_compile_and_check, nodes, 1 if shape == "deep" else nodes // 10)
            medians.append(list(map(median, zip(*(_alone(action) for _ in range(3)), strict=True))))
        (large_ms, large_mib), (small_ms, small_mib) = medians
        yield Ratio(f"100,000 nodes, {shape}: time", large_ms, small_ms, "ms", 14)
        yield Ratio(f"100,000 nodes, {shape}: memory", large_mib, small_mib, "MiB", 14)


def _run_file(path: Path) -> tuple[float, float]:
    sink = model if isinstance(model := read_model(path), Sink) else compile_graph(model)
    with Run(sink) as run:
        run.resume()
    return _peak_mib(), sum(sink.layout.sizes.values()) / _MIB


def measure_footprint() -> Iterator[Ratio]:
    # Not at the top, or each measured process would import the hub's client too.
    from benchmarks.peers.models import LIGHT, light_network

    model, _ = light_network(next(path for path in LIGHT if "resnet50" in path.name))
    with TemporaryDirectory() as folder:
        path = Path(folder) / "resnet50.onnx"
        path.write_bytes(model.SerializeToString())
        peak, planned = _alone(partial(_run_file, path))
    allowed = 2 * planned + 200e6 / _MIB
    yield Ratio("resnet50: peak process memory", peak, planned, "MiB", round(allowed / planned, 2))

    def launcher(*words: str | Path) -> Callable[[], object]:
        return partial(subprocess.run, words, check=True, capture_output=True)

    ours = launcher(Path(sys.executable).with_name("tasksink"), "run", _TINY_SINK)
    peer = launcher(sys.executable, "-c", "import numpy")
    yield Ratio("`tasksink run` on a tiny sink", *race(ours, peer, 11), "ms", 3)
