"""Optimizers. Each assigns its weight and its state, which are its first inputs.

Where MindSpore's CPU kernel departs from its documentation, the rule follows the kernel.
"""

from typing import Any

from runtime.readers.mindir.emitter import Call, Emitter, dtype_of, primitive
from runtime.readers.mindir.formulas import Term, widened


def _terms(emit: Emitter, call: Call, count: int) -> list[Term]:
    dtype = widened(dtype_of(call.inputs[0]))
    return [Term.of(emit, operand, dtype) for operand in call.inputs[:count]]


def _store(call: Call, position: int, value: Term) -> Term:
    return value.like(value.emit.assign("Assign", call.inputs[position], value.tensor))


def _result(call: Call) -> Any:
    return call.inputs[: len(call.result)] if isinstance(call.result, tuple) else call.inputs[0]


def _descend(call: Call, step: Term) -> Any:
    step.emit.assign("AssignSub", call.inputs[0], step.tensor)
    return _result(call)


def _assign(call: Call, *values: Term) -> Any:
    """Writes `values` into the first inputs."""
    for position, value in enumerate(values):
        _store(call, position, value)
    return _result(call)


def _average(old: Term, new: Term, decay: Term) -> Term:
    """One step of an exponential moving average."""
    return old * decay + new * (1 - decay)


@primitive("ApplyGradientDescent")
def descent(emit: Emitter, call: Call) -> Any:
    _, rate, gradient = _terms(emit, call, 3)
    return _descend(call, rate * gradient)


@primitive("ApplyMomentum")
def momentum(emit: Emitter, call: Call) -> Any:
    """The kernel ignores `use_nesterov` and `gradient_scale`."""
    _, velocity, rate, gradient, decay = _terms(emit, call, 5)
    return _descend(call, rate * _store(call, 1, velocity * decay + gradient))


@primitive("SGD")
def stochastic_descent(emit: Emitter, call: Call) -> Any:
    """`stat` is positive until the first step, which takes the gradient as the velocity."""
    weight, gradient, rate, velocity, decay, stat = _terms(emit, call, 6)
    gradient += weight * call.attrs.get("weight_decay", 0.0)
    damped = gradient * (1 - call.attrs.get("dampening", 0.0))
    moved = stat.is_positive().where(gradient, velocity * decay + damped)
    step = gradient + moved * decay if call.attrs.get("nesterov") else moved
    has_momentum = decay.is_positive()
    _store(call, 3, has_momentum.where(moved, velocity))
    _store(call, 5, has_momentum.where(0, stat))
    return _descend(call, rate * has_momentum.where(step, gradient))


def _bias_correction(power1: Term, power2: Term) -> Term:
    return (1 - power2).sqrt() / (1 - power1)


@primitive("Adam", "AdamNoUpdateParam")
def adam(emit: Emitter, call: Call) -> Any:
    """The second has no weight among its inputs, and gives what is to be added to one."""
    first = int(call.op == "Adam")
    m, v, power1, power2, rate, beta1, beta2, epsilon, gradient = _terms(emit, call, first + 9)[-9:]
    m = _store(call, first, _average(m, gradient, beta1))
    v = _store(call, first + 1, _average(v, gradient * gradient, beta2))
    direction = _average(m, gradient, beta1) if call.attrs.get("use_nesterov") else m
    correction = _bias_correction(power1, power2)
    scaled = direction / (v.sqrt() + epsilon)
    step = rate * correction * scaled
    return _descend(call, step) if first else step.op("Neg").tensor


@primitive("AdamWeightDecay")
def adam_with_decay(emit: Emitter, call: Call) -> Any:
    weight, m, v, rate, beta1, beta2, epsilon, decay, gradient = _terms(emit, call, 9)
    m, v = _average(m, gradient, beta1), _average(v, gradient * gradient, beta2)
    return _assign(call, weight - rate * (m / (v.sqrt() + epsilon) + decay * weight), m, v)


@primitive("ApplyAdamWithAmsgrad", "ApplyAdamWithAmsgradV2")
def amsgrad(emit: Emitter, call: Call) -> Any:
    weight, m, v, peak, power1, power2, rate, *options, gradient = _terms(emit, call, 11)
    beta1, beta2, epsilon = options or (
        weight.like(call.attrs[name]) for name in ("beta1", "beta2", "epsilon")
    )
    m, v = _average(m, gradient, beta1), _average(v, gradient * gradient, beta2)
    peak = peak.op("Max", v)
    step = rate * _bias_correction(power1, power2) * m / (peak.sqrt() + epsilon)
    return _assign(call, weight - step, m, v, peak)


@primitive("ApplyAdaMax")
def adamax(emit: Emitter, call: Call) -> Any:
    weight, m, v, power1, rate, beta1, beta2, epsilon, gradient = _terms(emit, call, 9)
    m, v = _average(m, gradient, beta1), (v * beta2).op("Max", gradient.op("Abs"))
    return _assign(call, weight - rate / (1 - power1) * m / (v + epsilon), m, v)


@primitive("ApplyRMSProp")
def rms_prop(emit: Emitter, call: Call) -> Any:
    weight, square, velocity, rate, gradient, decay, inertia, epsilon = _terms(emit, call, 8)
    square = _average(square, gradient * gradient, decay)
    velocity = velocity * inertia + rate * gradient / (square + epsilon).sqrt()
    return _assign(call, weight - velocity, square, velocity)


@primitive("ApplyCenteredRMSProp")
def centred_rms_prop(emit: Emitter, call: Call) -> Any:
    """An element whose variance is not positive stays where it is."""
    weight, mean, square, velocity, gradient, rate, decay, inertia, epsilon = _terms(emit, call, 9)
    mean, square = _average(mean, gradient, decay), _average(square, gradient * gradient, decay)
    variance = square - mean * mean + epsilon
    moves = variance.is_positive()
    moved = velocity * inertia + rate * gradient / moves.where(variance, 1).sqrt()
    weight = moves.where(weight - moved, weight)
    return _assign(call, weight, mean, square, moves.where(moved, velocity))


@primitive("ApplyAdagrad")
def adagrad(emit: Emitter, call: Call) -> Any:
    """The kernel ignores `update_slots`, and has an epsilon of its own."""
    weight, total, rate, gradient = _terms(emit, call, 4)
    total += gradient * gradient
    return _assign(call, weight - rate * gradient / (total + 1e-8).sqrt(), total)


@primitive("ApplyAdagradV2")
def adagrad_with_epsilon(emit: Emitter, call: Call) -> Any:
    weight, total, rate, gradient = _terms(emit, call, 4)
    if call.attrs.get("update_slots", True):
        total += gradient * gradient
    step = gradient / (total.sqrt() + call.attrs["epsilon"])
    return _assign(call, weight - rate * step, total)


@primitive("ApplyAdadelta")
def adadelta(emit: Emitter, call: Call) -> Any:
    weight, square, step_square, rate, decay, epsilon, gradient = _terms(emit, call, 7)
    square = _average(square, gradient * gradient, decay)
    step = (step_square + epsilon).sqrt() / (square + epsilon).sqrt() * gradient
    step_square = _average(step_square, step * step, decay)
    return _assign(call, weight - rate * step, square, step_square)


def _proximal(weight: Term, rate: Term, l1: Term, l2: Term, gradient: Term) -> Term:
    moved = weight - rate * gradient
    size = (moved.op("Abs") - rate * l1.op("Max", 0)).op("Max", 0)
    return moved.op("Sign") * size / (rate * l2 + 1)


@primitive("ApplyProximalGradientDescent")
def proximal_descent(emit: Emitter, call: Call) -> Any:
    return _assign(call, _proximal(*_terms(emit, call, 5)))


@primitive("ApplyProximalAdagrad")
def proximal_adagrad(emit: Emitter, call: Call) -> Any:
    weight, total, rate, l1, l2, gradient = _terms(emit, call, 6)
    total += gradient * gradient
    return _assign(call, _proximal(weight, rate / total.sqrt(), l1, l2, gradient), total)


@primitive("ApplyFtrl")
def ftrl(emit: Emitter, call: Call) -> Any:
    weight, total, linear, gradient, rate, l1, l2, power = _terms(emit, call, 8)
    grown = total + gradient * gradient
    before, after = (part ** power.op("Neg") / rate for part in (total, grown))
    linear += gradient - (after - before) * weight
    # The kernel adds `l1` whatever the sign of `linear`.
    weight = (linear.op("Abs") - l1).is_positive().where((l1 - linear) / (after + l2 * 2), 0)
    return _assign(call, weight, grown, linear)


@primitive("ApplyAddSign", "ApplyPowerSign")
def by_sign(emit: Emitter, call: Call) -> Any:
    weight, m, rate, base, sign_decay, beta, gradient = _terms(emit, call, 7)
    m = _average(m, gradient, beta)
    agreement = sign_decay * gradient.op("Sign") * m.op("Sign")
    scale = base + agreement if call.op == "ApplyAddSign" else (base * agreement).op("Exp")
    return _assign(call, weight - rate * scale * gradient, m)
