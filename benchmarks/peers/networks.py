"""Real networks: their speed beside onnxruntime's, and their plans beside the lower bounds."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import onnxruntime
from threadpoolctl import threadpool_limits

from benchmarks.peers.models import networks
from benchmarks.peers.ratios import Ratio, race
from runtime import check, compile_graph, onnx_backend
from runtime.ops.cost import Profile
from runtime.readers.bundle import File
from runtime.readers.onnx_files.model import graph_of
from runtime.views.plan import plan_figures

_STREAMS = 4


def measure_speed() -> Iterator[Ratio]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    for name, (model, inputs) in networks():
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        prepared = onnx_backend.prepare(model)
        with threadpool_limits(1):
            times = race(partial(prepared.run, inputs), partial(session.run, None, inputs), 7)
        yield Ratio(f"{name}: one run", *times, "ms", 2 if name in ("minilm", "resnet50") else 4)


def measure_plans() -> Iterator[Ratio]:
    for name, (model, inputs) in networks():
        graph = graph_of(model, lambda location: File.at(Path(location)))
        single = plan_figures(compile_graph(graph, inputs=inputs, streams=1), inputs)
        sizes = single.planned_bytes / 1024, single.live_bytes / 1024
        yield Ratio(f"{name}: dynamic memory", *sizes, "KiB", 1.05)
        free_events = Profile(control_us=0.0)
        sink = compile_graph(graph, inputs=inputs, streams=_STREAMS, profile=free_events)
        if findings := check(sink, inputs).findings:
            raise RuntimeError(f"{name}: {findings[0].message}")
        spread = plan_figures(sink, inputs)
        bound = max(spread.critical_path_us, spread.work_us / _STREAMS)
        yield Ratio(f"{name}: simulated time", spread.time_us, bound, "µs", 1.15)
