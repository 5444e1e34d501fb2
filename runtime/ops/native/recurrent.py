"""RNN, GRU and LSTM. ONNX's reference ignores their sequence lengths, clip and activations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from runtime.errors import OperandError, listing
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import check_shape, choice, input_of_kind, input_of_rank, shared_dtype
from runtime.ops.registry import FLOATS, INTEGERS, operator
from runtime.ops.steps import Steps, copy, stepped

Activation: TypeAlias = Callable[[Array], Any]

# Each function, with the defaults of the alpha and beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "relu": (lambda x: np.maximum(x, 0), ()),
    "tanh": (np.tanh, ()),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), ()),
    "affine": (lambda alpha, beta, x: alpha * x + beta, (1.0, 0.0)),
    "leakyrelu": (lambda alpha, x: np.where(x < 0, alpha * x, x), (0.01,)),
    "thresholdedrelu": (lambda alpha, x: np.where(x > alpha, x, 0), (1.0,)),
    "scaledtanh": (lambda alpha, beta, x: alpha * np.tanh(beta * x), (1.0, 1.0)),
    "hardsigmoid": (lambda alpha, beta, x: np.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "elu": (lambda alpha, x: np.where(x < 0, alpha * np.expm1(x), x), (1.0,)),
    "softsign": (lambda x: x / (1 + np.abs(x)), ()),
    "softplus": (lambda x: np.logaddexp(x, 0), ()),
}


class _Cell(NamedTuple):
    """One direction's recurrence. A step maps the projected input and the state to a new state."""

    call: OpCall
    weights: Array
    bias: Array
    peepholes: Array | None
    activations: Sequence[Activation]
    # What an LSTM's recurrence reads of the hidden state.
    recalled: Activation

    def _activate(self, which: int, x: Array) -> Any:
        limit = self.call.attrs.get("clip")
        return self.activations[which](x if limit is None else x.clip(-limit, limit))

    def rnn(self, x: Array, hidden: Array) -> tuple[Array, ...]:
        return (self._activate(0, x + hidden @ self.weights.T + self.bias),)

    def gru(self, x: Array, hidden: Array) -> tuple[Array, ...]:
        size = hidden.shape[1]
        gated, new = slice(2 * size), slice(2 * size, None)
        gates = self._activate(0, x[:, gated] + hidden @ self.weights[gated].T + self.bias[gated])
        update, reset = gates[:, :size], gates[:, size:]
        if self.call.attrs.get("linear_before_reset"):
            recalled = reset * (hidden @ self.weights[new].T + self.bias[new])
        else:
            recalled = (reset * hidden) @ self.weights[new].T + self.bias[new]
        return ((1 - update) * self._activate(1, x[:, new] + recalled) + update * hidden,)

    def lstm(self, x: Array, hidden: Array, memory: Array) -> tuple[Array, ...]:
        gates = (x + self.recalled(hidden) @ self.weights.T + self.bias).reshape(len(x), 4, -1)
        admit, emit, keep, candidate = gates.swapaxes(0, 1)
        peep = (0, 0, 0) if self.peepholes is None else self.peepholes.reshape(3, -1)
        admit = self._activate(0, admit + peep[0] * memory)
        is_coupled = self.call.attrs.get("input_forget")
        keep = 1 - admit if is_coupled else self._activate(0, keep + peep[2] * memory)
        memory = keep * memory + admit * self._activate(1, candidate)
        return self._activate(0, emit + peep[1] * memory) * self.activations[2](memory), memory


# The number of gates, the default activations, and the step.
_KINDS: dict[str, tuple[int, list[str], Callable[..., tuple[Array, ...]]]] = {
    "RNN": (1, ["Tanh"], _Cell.rnn),
    "GRU": (3, ["Sigmoid", "Tanh"], _Cell.gru),
    "LSTM": (4, ["Sigmoid", "Tanh", "Tanh"], _Cell.lstm),
}


def _activations(call: OpCall, directions: int) -> list[list[Activation]]:
    defaults = _KINDS[call.op][1]
    names, each = call.attrs.get("activations") or defaults * directions, len(defaults)
    if len(names) < each * directions or any(name.lower() not in _ACTIVATIONS for name in names):
        raise OperandError(
            f"the activations are {names}",
            f"Name {each} for each direction, from {listing(_ACTIVATIONS, len(_ACTIVATIONS))}.",
        )
    supplies = [iter(call.attrs.get(f"activation_{name}", ())) for name in ("alpha", "beta")]
    functions: list[Activation] = [
        partial(function, *map(next, supplies, parameters))
        for function, parameters in (_ACTIVATIONS[name.lower()] for name in names)
    ]
    return [functions[each * side : each * (side + 1)] for side in range(directions)]


def _scan(
    cell: _Cell, x: Array, lengths: Array | None, state: Sequence[Array], y: Array, backward: bool
) -> None:
    """Advances `state` in place. Past its length a sequence keeps its state and gives zeros."""
    if lengths is not None and not ((lengths >= 0) & (lengths <= len(x))).all():
        raise OperandError(
            f"the sequence lengths are {lengths.tolist()}", f"Keep them from 0 to {len(x)}."
        )
    step = _KINDS[cell.call.op][2]
    for time in reversed(range(len(x))) if backward else range(len(x)):
        active = True if lengths is None else (time < lengths)[:, None]
        for held, new in zip(state, step(cell, x[time], *state), strict=True):
            np.copyto(held, new, where=active)
        np.copyto(y[time], state[0], where=active)


@operator("LSTM", inputs=(3, 8), kinds=FLOATS)
@operator("RNN", "GRU", inputs=(3, 6), kinds=FLOATS)
def recurrent(call: OpCall) -> Kernel:
    return recurrent_kernel(call, recalled=np.asarray)


def recurrent_kernel(call: OpCall, recalled: Activation) -> Kernel:
    direction = choice(call, "direction", "forward", "reverse", "bidirectional")
    sides, batch_first = 2 if direction == "bidirectional" else 1, call.attrs.get("layout")
    length, batch, features = input_of_rank(call, 0, 3, 3).dims
    if batch_first:
        length, batch = batch, length
    size = call.attrs.get("hidden_size", input_of_rank(call, 2, 3, 3).dims[2])
    dtype, width = shared_dtype(call, (1, 0, 2, 3, 5, 6, 7)), _KINDS[call.op][0] * size
    state = ValueType(dtype, (batch, sides, size) if batch_first else (sides, batch, size))
    for index, role, shape in (
        (1, "input weight", (sides, width, features)),
        (2, "recurrence weight", (sides, width, size)),
        (3, "bias", (sides, 2 * width)),
        (4, "list of sequence lengths", (batch,)),
        (5, "initial state", state.dims),
        (6, "initial cell", state.dims),
        (7, "peephole weight", (sides, 3 * size)),
    ):
        check_shape(call, index, role, shape)
    if call.optional_input(4):
        input_of_kind(call, 4, INTEGERS)
    activations = _activations(call, sides)

    def steps(*views: Any) -> Steps:
        x, w, r, bias, lengths, *initial, peepholes = views[:8]
        y, *final, projected = views[8:]
        bias = np.zeros((sides, 2 * width), dtype) if bias is None else bias
        for first, last in zip(initial, final, strict=False):
            yield copy(0 if first is None else first, last)
        yield copy(0, y)
        if batch_first:
            x, y, final = x.swapaxes(0, 1), np.moveaxis(y, 0, 2), [f.swapaxes(0, 1) for f in final]
        for side in range(sides):
            yield partial(np.matmul, x, w[side].T, projected)
            yield partial(np.add, projected, bias[side, :width], projected)
            peep = None if peepholes is None else peepholes[side]
            cell = _Cell(call, r[side], bias[side, width:], peep, activations[side], recalled)
            held, backward = [part[side] for part in final], side == 1 or direction == "reverse"
            yield partial(_scan, cell, projected, lengths, held, y[:, side], backward)

    history = (batch, length, sides, size) if batch_first else (length, sides, batch, size)
    return stepped(
        steps,
        ValueType(dtype, history),
        *[state] * (2 if call.op == "LSTM" else 1),
        reads=8,
        scratch=[ValueType(dtype, (length, batch, width))],
        flops=2 * sides * length * batch * width * (features + size),
    )
