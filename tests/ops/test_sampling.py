import numpy as np
import pytest

from runtime.ops.dispatch import evaluate, is_random

COUNT = 20_000
ONES = np.ones(COUNT, np.float32)
# The operator, its inputs and attributes, and the mean and deviation that it must have.
CASES = [
    ("RandomNormal", [], {"shape": [COUNT], "mean": 2.0, "scale": 3.0}, 2, 3),
    ("RandomNormalLike", [ONES], {}, 0, 1),
    ("RandomUniform", [], {"shape": [COUNT], "low": 1.0, "high": 4.0}, 2.5, 0.75**0.5),
    ("RandomUniformLike", [ONES], {"dtype": 10}, 0.5, 12**-0.5),
    ("Bernoulli", [ONES / 5], {}, 0.2, 0.4),
    ("Multinomial", [np.log(np.float32([[1, 1, 2]]))], {"sample_size": COUNT}, 1.25, 0.829),
    ("Dropout", [ONES, np.array(0.2, np.float32), np.array(True)], {}, 1, 0.5),
]


@pytest.mark.parametrize(("op", "inputs", "attrs", "mean", "deviation"), CASES)
def test_draws_follow_the_law_and_the_generator(op, inputs, attrs, mean, deviation, call_of):
    def sample(seed):
        (values,) = evaluate(
            call_of(op, *inputs, **attrs), inputs, lambda: np.random.default_rng(seed)
        )
        return values.astype(np.float64)

    assert is_random(op, len(inputs))
    assert np.array_equal(sample(1), sample(1))
    assert not np.array_equal(sample(1), sample(2))
    assert sample(1).mean() == pytest.approx(mean, abs=0.03 * deviation)
    assert sample(1).std() == pytest.approx(deviation, rel=0.03)


def test_the_dropout_mask_marks_what_is_kept(run):
    kept, mask = run("Dropout", ONES, None, np.array(True), outputs=2)
    assert np.array_equal(kept, 2 * mask)
    assert not is_random("Dropout", 2)
