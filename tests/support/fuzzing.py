"""Takes a mutant through every layer. Only a result or an InputError may come of it."""

import json
import random
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx

from runtime import EagerRun, Graph, InputError, Run, compile_graph, read_model, write_sink
from tests.support.documents import DATA, EXAMPLES, read_bytes
from tests.support.mutants import JsonMutator, OnnxMutator
from tests.support.random_graphs import RandomModel, onnxruntime_outputs
from tests.support.random_programs import RandomProgram

# Low enough that a mutant which is let through stays cheap.
LIMITS = {"TASKSINK_MAX_DEVICE_BYTES": str(2**24), "TASKSINK_MAX_FOLDED_BYTES": str(2**22)}
MOST_STEPS = 600


def written(sink):
    with tempfile.TemporaryDirectory() as folder:
        write_sink(sink, Path(folder, "sink.json"))
        return Path(folder, "sink.json").read_bytes(), read_model(Path(folder, "sink.json"))


@cache
def _documents(kind):
    paths = sorted([*EXAMPLES.rglob("*.json"), *(DATA / "sinks").glob("*.json")])
    texts = [path.read_bytes() for path in paths]
    graphs = [text for text in texts if b'"tasksink.graph"' in text]
    graphs += [path.read_bytes() for path in sorted((DATA / "graphs").glob("*.json"))]
    graphs += [json.dumps(RandomProgram(seed).document).encode() for seed in range(4)]
    if kind == "graph":
        return graphs
    models = [*map(read_bytes, graphs), read_model(EXAMPLES / "mask_select.onnx")]
    models += [RandomModel(seed, dynamic=True, size=4).graph() for seed in range(6)]
    compiled = [written(compile_graph(model))[0] for model in models]
    sinks = [text for text in texts if b'"tasksink.sink"' in text]
    return sinks + [text for text in compiled if b'"stored"' not in text] * 2


def mutant(kind, seed):
    """The content of a file of that kind: "graph", "sink" or "onnx"."""
    rng = random.Random(f"{kind} {seed}")
    changes = range(rng.choice([1, 1, 1, 2, 3]))
    if kind != "onnx":
        document = json.loads(rng.choice(_documents(kind)))
        for _ in changes:
            JsonMutator(rng, document).mutate()
        return json.dumps(document).encode()
    if rng.random() < 0.25:
        model = onnx.load(rng.choice(sorted(EXAMPLES.glob("*.onnx"))))
    else:
        model = RandomModel(seed, dynamic=bool(seed % 2), size=rng.randint(1, 5)).proto
    for _ in changes:
        OnnxMutator(rng, model).mutate()
    return model.SerializeToString()


def exercise(content, seed):
    """How far the file got: "unread", "read", "ran", "finished" or "compared"."""
    reached = "unread"
    try:
        model = read_bytes(content)
        reached, rng = "read", random.Random(seed)
        is_graph = isinstance(model, Graph)
        size = rng.choice([1, 1, 2]) if is_graph else 1
        sink = (
            compile_graph(model, streams=rng.randint(1, 4), sink_size=size) if is_graph else model
        )
        run = Run(sink, _feeds(sink), seed=seed % 3)
        outputs = _outcome(run)
    except InputError as error:
        assert error.place and error.problem and error.cure, error  # noqa: PT017, PT018
        return reached
    # From here on nothing may be refused: it is the same model.
    _assert_same(_outcome(Run(written(sink)[1], run.inputs, seed=seed % 3)), outputs)
    if is_graph and "communicator" not in sink.channel_users:
        with EagerRun(model, run.inputs, sink_size=size) as eager:
            eager_outputs = _outcome(eager)
        if outputs is not None and eager.status != "paused":
            assert eager_outputs is not None, eager.failure
            _assert_same(eager_outputs, outputs)
    if outputs is None:
        return "ran"
    if content.startswith(b"{") or (expected := _oracle(content, run.inputs)) is None:
        return "finished"
    _assert_same(outputs, expected)
    return "compared"


def _feeds(sink):
    return {
        f"{name}.{slot}": np.ones((3, *shape), queue.dtype)
        for name, queue in sink.queues.items()
        if not queue.drain and all(max(shape, default=0) <= 64 for shape in queue.shapes)
        for slot, shape in enumerate(queue.shapes)
    }


def _outcome(run):
    """The outputs, if the run finishes and has them."""
    run.resume(max_steps=MOST_STEPS)
    run.state()
    run.output_states()
    if run.failure:
        assert "Error: " not in run.failure.message, run.failure.message
    try:
        return run.outputs() if run.status == "finished" else None
    except InputError:
        return None


def _oracle(content, inputs):
    """One known difference: ONNX gives NonZero of a scalar no rows, and onnxruntime one."""
    try:
        outputs = onnxruntime_outputs(content, inputs)
    except Exception:  # It refuses more than we do, such as unsorted nodes and shadowed names.
        return None
    return outputs if all(isinstance(value, np.ndarray) for value in outputs.values()) else None


def _assert_same(outputs, expected):
    assert list(outputs or ()) == list(expected or ())
    for name, value in (expected or {}).items():
        assert (outputs[name].dtype, outputs[name].shape) == (value.dtype, value.shape), name
        if value.size:
            ours, theirs = outputs[name].astype(float), value.astype(float)
            np.testing.assert_allclose(ours, theirs, 1e-2, 1e-3, err_msg=name)
