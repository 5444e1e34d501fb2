"""NaNs are planted in random graphs. NumPy says which reach an element, by trying each alone."""

import numpy as np
import pytest

from runtime import EagerRun, Run, compile_graph, trace_nan
from tests.support.documents import constant, graph_json, node, read, tensor

MASK = np.arange(16).reshape(4, 4) % 3 == 0
CONSTANTS = {
    "mask": constant(MASK, "bool"),
    "rows": constant([2, 2, 0, 1], "int64"),
    "zero": constant([0], "int64"),
    "one": constant([1], "int64"),
    "two": constant([2], "int64"),
    "six": constant([6], "int64"),
    "at": constant(1, "int64"),
}


def softmax(a):
    return np.exp(a) / np.exp(a).sum(1, keepdims=True)


# Each makes `o` from `a` and `b`, with `t` to spare: its nodes, and the same in NumPy.
BLOCKS = [
    ([("Add", "a b", "o", {})], np.add),
    ([("Max", "a b", "o", {})], np.maximum),
    ([("Tanh", "a", "o", {})], lambda a, b: np.tanh(a)),
    ([("Transpose", "a", "o", {})], lambda a, b: a.T),
    ([("Softmax", "a", "o", {})], lambda a, b: softmax(a)),
    ([("Where", "mask a b", "o", {})], lambda a, b: np.where(MASK, a, b)),
    ([("Gather", "a rows", "o", {})], lambda a, b: a[[2, 2, 0, 1]]),
    ([("CumSum", "a at", "o", {})], lambda a, b: a.cumsum(1)),
    ([("MatMul", "a b", "t", {}), ("Tanh", "t", "o", {})], lambda a, b: np.tanh(a @ b)),
    (
        [("Concat", "a b", "t", {"axis": 0}), ("Slice", "t two six zero", "o", {})],
        lambda a, b: np.concatenate([a, b])[2:6],
    ),
    (
        [("ReduceSum", "a one", "t", {}), ("Sub", "b t", "o", {})],
        lambda a, b: b - a.sum(1, keepdims=True),
    ),
    ([("SequenceConstruct", "a b", "t", {}), ("SequenceAt", "t at", "o", {})], lambda a, b: b),
]
FAULTS = 3


def planted(rng):
    """A graph, and a function from its inputs to its output."""
    names = [f"root{k}" for k in range(FAULTS)]
    nodes = [node("Sqrt", f"x{k}", name, name=f"fault{k}") for k, name in enumerate(names)]
    program = []
    for number in range(7):
        steps, function = BLOCKS[rng.integers(len(BLOCKS))]
        a, b = rng.choice(names[-3:]), rng.choice(names)
        local = {"a": a, "b": b, "t": f"t{number}", "o": f"o{number}"}
        for op, reads, writes, attrs in steps:
            operands = " ".join(local.get(name, name) for name in reads.split())
            nodes.append(node(op, operands, local[writes], **attrs))
        program.append((local["o"], function, a, b))
        names.append(local["o"])

    def compute(inputs):
        with np.errstate(invalid="ignore"):
            values = {f"root{k}": np.sqrt(inputs[f"x{k}"]) for k in range(FAULTS)}
            for name, function, a, b in program:
                values[name] = function(values[a], values[b])
        return values["o6"]

    tensors = {f"x{k}": tensor(("n", 4)) for k in range(FAULTS)}
    return read(graph_json(tensors | CONSTANTS, " ".join(tensors), "o6", *nodes)), compute


@pytest.mark.parametrize("seed", range(30))
def test_the_origin_is_the_earliest_fault_that_reaches_the_element(seed):
    rng = np.random.default_rng(seed)
    graph, compute = planted(rng)
    sound = {f"x{k}": rng.uniform(0.1, 1, (4, 4)).astype("float32") for k in range(FAULTS)}
    faulty = {name: array.copy() for name, array in sound.items()}
    for array in faulty.values():
        array.flat[rng.integers(16)] = -1
    reached = {
        f"fault{k}": np.isnan(compute(sound | {f"x{k}": faulty[f"x{k}"]})) for k in range(FAULTS)
    }
    if seed % 3:
        sink = compile_graph(graph, inputs=faulty, dynamic=["n"] * (seed % 3 - 1))
        run = Run(sink, faulty, seed=seed)
    else:
        run = EagerRun(graph, faulty)
    order = []
    while run.status == "paused":
        run.step()
        order.append(run.task_name(run.last_task))

    for element in None, *rng.choice(16, 5, replace=False).tolist():
        where = slice(None) if element is None else element
        causes = [name for name in order if name in reached and reached[name].flat[where].any()]
        trace = trace_nan(run, "o6", element)
        assert trace.exhaustive
        if not causes:
            assert trace.origin is None
            continue
        assert trace.origin.link.name == causes[0]
        assert reached[causes[0]][tuple(trace.index)]
        (operand,) = trace.origin.operands
        assert faulty[operand.tensor][tuple(operand.index)] == operand.value == -1
        assert [order[link.step - 1] for link in trace.chain] == [link.name for link in trace.chain]
    assert run.position == len(order)
