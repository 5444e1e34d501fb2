"""A comparison claims no more agreement than it has seen."""

import numpy as np
import pytest

from runtime import InputError, compare_reference
from tests.support.onnx_text import graph_of, parsed

X = np.linspace(1, 2, 4, dtype=np.float32).reshape(2, 2)
SQUARE = "g (float[2,2] x) => (float[2,2] y) { a = MatMul(x, x)  y = Neg(a) }"


def against(text, reference, **options):
    return compare_reference(graph_of(parsed(text)), reference, **options)


def test_inputs_alone_are_no_comparison():
    with pytest.raises(InputError, match=r"inputs alone.*'golden'"):
        against(SQUARE, {"x": X, "golden": X})
    assert "lacks 'y'" in against(SQUARE, {"x": X, "a": X @ X}).summary


def test_only_a_quantisers_array_allows_for_quantisation():
    off, small = {"x": X, "a": X @ X * 1.1}, np.zeros(3, np.uint8)
    assert against(SQUARE, off | {"image": small}).first.tensor == "a"
    found = against(SQUARE, off | {"x_quantized": small})
    assert found.agrees
    assert "uint8, the dtype of 'x_quantized'" in found.notices[0]


def test_a_cast_at_the_end_loosens_nothing_before_it():
    text = "g (float[2,2] x) => (float16[2,2] y) { a = Neg(x)  y = Cast<to=10>(a) }"
    a = -X * 1.01
    assert against(text, {"x": X, "a": a, "y": a.astype(np.float16)}).first.tensor == "a"


def test_large_negative_doubles_are_no_mask():
    text = "g (double[1] x) => (double[1] y) { y = Neg(x) }"
    assert not against(text, {"x": [1e5], "y": [-2e4]}).agrees


@pytest.mark.parametrize(("atol", "agrees"), [(None, False), (1.9, False), (2, True)])
def test_atol_holds_for_integers(atol, agrees):
    text = "g (int64[1] x) => (int64[1] y) { y = Neg(x) }"
    assert against(text, {"x": [1], "y": [-3]}, atol=atol).agrees == agrees


def test_the_passes_that_only_the_reference_has_are_unpaired():
    text = """g (float[2,2] x) => (float[2,2] y) <int64 n = {2}, bool go = {1}> {
      y = Loop(n, go, x) <body = b (int64 i, bool c, float[2,2] v) => (bool d, float[2,2] w) {
        d = Identity(c)  t = Neg(v)  w = Abs(t) }> }"""
    assert against(text, {"x": X, "t": [-X] * 2}).unpaired == []
    assert against(text, {"x": X, "t": [-X] * 3}).unpaired == ["t#2"]


def test_what_is_no_array_is_named():
    with pytest.raises(InputError, match="'ragged': it is not an array"):
        against(SQUARE, {"ragged": [[1], [1, 2]]})
