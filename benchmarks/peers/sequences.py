"""How a loop that builds a sequence grows with its passes."""

from collections.abc import Iterator
from time import process_time

import numpy as np
import onnx.parser
import onnxruntime

from benchmarks.peers.ratios import Ratio
from runtime import Run, Sink, check, compile_graph, read_model

_PASSES = 10_000
_LOOP = """
<ir_version: 9, opset_import: ["" : 18]>
collect (int64 passes, float[8] x) => (float[?, 8] y) {
  empty = SequenceEmpty <dtype = 1> ()
  all, last = Loop (passes, , empty, x) <body = append (
    int64 i, bool go, seq(float[8]) items, float[8] item
  ) => (bool go_on, seq(float[8]) longer, float[8] next) {
    go_on = Identity (go)
    longer = SequenceInsert (items, item)
    length = SequenceLength (longer)
    count = Cast <to = 1> (length)
    latest = SequenceAt (longer, i)
    next = Add (latest, count)
  }>
  y = ConcatFromSequence <axis = 0, new_axis = 1> (all)
}
"""


def _run_and_check_ms(passes: int) -> tuple[float, float]:
    model = onnx.parser.parse_model(_LOOP)
    inputs = {"passes": np.array(passes), "x": np.arange(8, dtype=np.float32)}
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    graph = read_model(model)
    sink = graph if isinstance(graph, Sink) else compile_graph(graph, streams=2)
    began = process_time()
    run = Run(sink, inputs)
    run.resume()
    ran = process_time()
    verdict = check(sink, inputs).verdict
    checked = process_time()
    if verdict != "proved" or not np.array_equal(run.outputs()["y"], expected):
        raise RuntimeError("The loop is not proved, or its result is not onnxruntime's.")
    return 1000 * (ran - began), 1000 * (checked - ran)


def measure_sequences() -> Iterator[Ratio]:
    # The first only warms up.
    _, few, many = map(_run_and_check_ms, (10, _PASSES // 10, _PASSES))
    for action, ours, peer in zip(("A run", "A check"), many, few, strict=True):
        yield Ratio(f"{action} of {_PASSES:,} SequenceInserts", ours, peer, "ms", 14)
