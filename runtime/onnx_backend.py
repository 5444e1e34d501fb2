"""ONNX's standard backend interface, served by compiling and running a sink."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
from onnx.backend.base import BackendRep, namedtupledict

from runtime.compiler.pipeline import DEFAULT_STREAMS, compile_graph
from runtime.errors import InputError
from runtime.graph.inputs import by_name
from runtime.graph.model import Graph
from runtime.graph.tensor_sequence import TensorSequence
from runtime.readers.bundle import Bundle, File
from runtime.readers.onnx_files.model import graph_of
from runtime.run.run import Run

__all__ = ["PreparedModel", "prepare", "run_model", "supports_device"]


class PreparedModel(BackendRep):
    """Compiles at its first run, and again whenever the shapes of the inputs change."""

    def __init__(self, graph: Graph, streams: int, seed: int) -> None:
        self._graph = graph
        self._streams = streams
        self._seed = seed
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._run: Run | None = None

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a mapping by name, a list in the graph's order, or a single array."""
        graph = self._graph
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, Sequence) else [inputs]
            inputs = dict(zip(graph.inputs + graph.overridable, listed, strict=False))
        arrays = by_name(inputs, graph.inputs + graph.overridable, {})
        for name in graph.inputs:
            if name not in arrays:
                raise InputError(f"Input {name!r}", "it is missing", "Give an array for it.")
        shapes = {name: np.shape(array) for name, array in arrays.items()}
        if self._run is not None and shapes == self._shapes:
            self._run.restart(arrays)
        else:
            sink = compile_graph(graph, inputs=arrays, streams=self._streams)
            self._run, self._shapes = Run(sink, arrays, seed=self._seed), shapes
        self._run.resume()
        if self._run.status != "finished":
            failure = self._run.failure
            raise RuntimeError(failure.message if failure else f"The run is {self._run.status}.")
        values = map(self._run.value, graph.outputs)
        named: Any = namedtupledict("Outputs", graph.outputs)
        outputs = (list(map(np.array, v)) if isinstance(v, TensorSequence) else v for v in values)
        return cast(tuple[Any, ...], named(*outputs))


def prepare(
    model: onnx.ModelProto,
    device: str = "CPU",
    *,
    streams: int = DEFAULT_STREAMS,
    seed: int = 0,
    **_: Any,
) -> PreparedModel:
    """External weights that are not loaded yet are looked for in the working folder."""
    if not supports_device(device):
        raise InputError(f"Device {device!r}", "the simulated device runs on the CPU", "Use 'CPU'.")
    anchor = Path("model.onnx")
    bundle = Bundle([], anchor)
    graph = graph_of(model, lambda location: bundle.weights(location, File.at(anchor)))
    return PreparedModel(graph, streams, seed)


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs)


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"
