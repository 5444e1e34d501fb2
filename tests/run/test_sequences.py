import random

import numpy as np
import pytest

from runtime import InputError, Run, check, compile_graph
from runtime.graph.tensor_sequence import TensorSequence
from tests.support.documents import constant, graph_json, node, read, tensor
from tests.support.onnx_text import graph_of, onnxruntime_outputs, parsed

# Each pass branches off two sequences from one, and erases from the one that it keeps.
LOOP = """
g (int64 n, float[2] x) => (float[?] y, float[?] z) {
  first = SequenceConstruct (x)
  kept, other, last = Loop (n, , first, first, x) <body = b (
    int64 i, bool go, seq(float[2]) s, seq(float[2]) unused, float[2] v
  ) => (bool go_on, seq(float[2]) s4, seq(float[2]) branch, float[2] next) {
    go_on = Identity (go)
    s1 = SequenceInsert (s, v)
    minus = Neg (v)
    branch = SequenceInsert (s, minus)
    s2 = SequenceInsert (s1, minus)
    s3 = SequenceErase (s2)
    s4 = SequenceInsert (s3, x, i)
    length = SequenceLength (s4)
    count = Cast <to = 1> (length)
    picked = SequenceAt (s1, i)
    next = Add (picked, count)
  }>
  y = ConcatFromSequence <axis = 0> (kept)
  z = ConcatFromSequence <axis = 0> (other)
}
"""


@pytest.mark.parametrize("seed", range(5))
def test_every_sequence_stays_the_list_that_it_was_made_as(seed):
    rng, made = random.Random(seed), [(TensorSequence(), [])]
    for _ in range(200):
        sequence, items = rng.choice(made[-3:] if rng.random() < 0.9 else made)
        is_insert = not items or rng.random() < 0.6
        last = len(items) - (not is_insert)
        at = rng.choice([last, last, rng.randint(0, last)])
        if is_insert:
            item = np.full(rng.choice([(2,)] * 6 + [(1, 2), (0,)]), rng.randrange(2), np.float32)
            made.append((sequence.inserted(at, item), [*items[:at], item, *items[at:]]))
        else:
            made.append((sequence.erased(at), items[:at] + items[at + 1 :]))
        rng.choice(made)[0].digest()
    for sequence, items in made:
        assert list(map(id, sequence)) == list(map(id, items))
        assert [id(sequence[at]) for at in range(-len(sequence), 0)] == list(map(id, items))
        assert sequence.nbytes == sum(item.nbytes for item in items)
        shapes = {item.shape for item in items}
        assert sequence.element_shape == (shapes.pop() if len(shapes) == 1 else None)
    # One digest for each content, and one content for each digest.
    pairs = {(sequence.digest(), str([i.tolist() for i in items])) for sequence, items in made}
    assert len(pairs) == len(dict(pairs)) == len({content for _, content in pairs})


def test_a_loop_of_sequence_operators_gives_onnxruntimes_result_after_any_seek(monkeypatch):
    monkeypatch.setattr("runtime.run.checkpoints._REPLAY_SECONDS", 0)
    monkeypatch.setattr("runtime.run.checkpoints._WORK_RATIO", 0)
    model, inputs = parsed(LOOP), {"n": np.array(12), "x": np.float32([1, 2])}
    expected = onnxruntime_outputs(model, inputs)
    sink = compile_graph(graph_of(model), streams=3)
    assert check(sink, inputs).verdict == "proved"
    run, rng = Run(sink, inputs, seed=1), random.Random(0)
    for _ in range(6):
        run.resume()
        np.testing.assert_equal(run.outputs(), expected)
        run.seek(rng.randrange(run.position))


def test_an_element_past_the_end_is_out_of_range():
    text = "g (float[2] x, int64 n) => (float[2] y) {s = SequenceConstruct(x) y = SequenceAt(s, n)}"
    sink = compile_graph(graph_of(parsed(text)))
    (finding,) = check(sink, {"n": np.array(1)}).findings
    assert "position 1 is out of range for a sequence of 1" in finding.message


@pytest.mark.parametrize(
    ("op", "inputs"), [("SequenceInsert", "s x at"), ("SequenceErase", "s at")]
)
def test_a_position_that_is_no_integer_is_refused(op, inputs):
    tensors = {"x": tensor(value=1), "at": constant(0.5)}
    nodes = node("SequenceConstruct", "x", "s"), node(op, inputs, "y")
    with pytest.raises(InputError, match="Cast"):
        compile_graph(read(graph_json(tensors, "", "y", *nodes)))
