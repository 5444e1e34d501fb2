"""Short ways to write graph JSON and sink JSON in a test."""

import json
import tempfile
from pathlib import Path

import numpy as np

from runtime import Run, read_model

DATA = Path(__file__).parents[1] / "data"
EXAMPLES = Path(__file__).parents[2] / "examples"


def tensor(shape=(4,), dtype="float32", **fields):
    return {"dtype": dtype, "shape": None if shape is None else list(shape), **fields}


def constant(value, dtype="float32", **fields):
    return tensor(np.shape(value), dtype, value=np.asarray(value).tolist(), **fields)


def node(op, inputs, outputs, /, *, name="", stream=None, **attrs):
    """`inputs` and `outputs` are names with spaces between them."""
    entry = {"op": op, "inputs": inputs.split(), "outputs": outputs.split(), "attrs": attrs}
    return entry | {"name": name} | ({} if stream is None else {"stream": stream})


def body(inputs, outputs, *nodes, **fields):
    return {"inputs": inputs.split(), "outputs": outputs.split(), "nodes": list(nodes), **fields}


def graph_json(tensors, inputs, outputs, *nodes, **fields):
    head = {"format": "tasksink.graph", "version": 1, "tensors": tensors}
    return head | body(inputs, outputs, *nodes, **fields)


def task(kind, stream=0, **fields):
    return {"type": kind, "stream": stream, **fields}


def kernel(op, inputs, outputs, stream=0, **fields):
    return task("kernel", stream, op=op, inputs=inputs.split(), outputs=outputs.split(), **fields)


def sink_json(tensors, *tasks, outputs="", **fields):
    head = {"format": "tasksink.sink", "version": 1, "tensors": tensors}
    return head | {"outputs": outputs.split(), "tasks": list(tasks), **fields}


def read_bytes(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(content)
        return read_model(path)


def read(document):
    return read_bytes(json.dumps(document).encode())


def sample_sink(name):
    return read_model(DATA / "sinks" / f"{name}.json")


def run_to_end(sink, inputs=None, seed=0):
    run = Run(sink, inputs, seed=seed)
    run.resume(max_steps=100_000)
    return run


def outputs_of(sink, inputs=None, seed=0):
    run = run_to_end(sink, inputs, seed)
    assert run.status == "finished", run.failure
    return run.outputs()
