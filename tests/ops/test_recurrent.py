import numpy as np
import pytest

# The number of gates, of states, and some activations that are not the default.
KINDS = {
    "RNN": (1, 1, ["Relu"]),
    "GRU": (3, 1, ["Sigmoid", "Softsign"]),
    "LSTM": (4, 2, ["Sigmoid", "Softsign", "Relu"]),
}


@pytest.mark.parametrize("op", KINDS)
def test_recurrent_layers(op, draws, compare):
    gates, states, activations = KINDS[op]
    for draw in draws:
        length, batch, features, size = draw.ints(4, 1, 4)
        direction = draw.pick("forward", "reverse", "bidirectional")
        sides, width = 1 + (direction == "bidirectional"), gates * size
        required = [(length, batch, features), (sides, width, features), (sides, width, size)]
        optional = [(sides, 2 * width), *[(sides, batch, size)] * states]
        optional += [(sides, 3 * size)] * (op == "LSTM")
        inputs = [draw.tensor(shape, low=-1, high=1) for shape in required]
        inputs += [draw.pick(None, draw.tensor(shape, low=-1, high=1)) for shape in optional]
        inputs.insert(4, draw.pick(None, draw.tensor(batch, "int32", 1, length)))
        attrs = draw.pick({}, {"clip": 0.4}, {"activations": activations * sides})
        if op != "RNN":
            attrs["input_forget" if op == "LSTM" else "linear_before_reset"] = draw.int(0, 1)
        outputs = draw.pick(1, 1 + states, (False, True))
        compare(op, *inputs, hidden_size=size, direction=direction, outputs=outputs, **attrs)


def test_the_batch_may_come_first(draws, run):
    x, *weights = (draws[0].tensor(shape) for shape in ((4, 3, 5), (2, 8, 5), (2, 8, 2)))
    attrs = {"hidden_size": 2, "direction": "bidirectional", "outputs": 2}
    history, last = run("LSTM", x, *weights, **attrs)
    batch_history, batch_last = run("LSTM", x.swapaxes(0, 1), *weights, layout=1, **attrs)
    np.testing.assert_allclose(batch_history, history.transpose(2, 0, 1, 3), atol=1e-5)
    np.testing.assert_allclose(batch_last, last.swapaxes(0, 1), atol=1e-5)
