"""Optimizers. Each assigns its weight and its state, which are its first inputs.

Where MindSpore's CPU kernel departs from its documentation, the rule follows the kernel.
"""

from typing import Any

from runtime.formats.mindir.emitter import Emitter, Use, dtype_of, primitive
from runtime.formats.mindir.formulas import Term, widened


def _terms(emit: Emitter, use: Use, count: int) -> list[Term]:
    dtype = widened(dtype_of(use.inputs[0]))
    return [Term.of(emit, operand, dtype) for operand in use.inputs[:count]]


def _assign(emit: Emitter, use: Use, *values: Term) -> Any:
    """Writes `values` into the first inputs, which are also the primitive's result."""
    for target, value in zip(use.inputs, values, strict=False):
        emit.assign("Assign", target, value.tensor)
    return use.inputs[: len(use.result)] if isinstance(use.result, tuple) else use.inputs[0]


def _average(old: Term, new: Term, decay: Term) -> Term:
    """One step of an exponential moving average."""
    return old * decay + new * (1 - decay)


@primitive("ApplyGradientDescent")
def descent(emit: Emitter, use: Use) -> Any:
    weight, rate, gradient = _terms(emit, use, 3)
    return _assign(emit, use, weight - rate * gradient)


@primitive("ApplyMomentum")
def momentum(emit: Emitter, use: Use) -> Any:
    """The kernel ignores `use_nesterov` and `gradient_scale`."""
    weight, velocity, rate, gradient, decay = _terms(emit, use, 5)
    velocity = velocity * decay + gradient
    return _assign(emit, use, weight - rate * velocity, velocity)


@primitive("SGD")
def stochastic_descent(emit: Emitter, use: Use) -> Any:
    """`stat` is positive until the first step, which takes the gradient as the velocity."""
    weight, gradient, rate, velocity, decay, stat = _terms(emit, use, 6)
    if weight_decay := use.attrs.get("weight_decay"):
        gradient += weight * weight_decay
    damped = gradient * (1 - use.attrs.get("dampening", 0.0))
    moved = stat.if_positive(gradient, velocity * decay + damped)
    step = decay.if_positive(
        gradient + moved * decay if use.attrs.get("nesterov") else moved, gradient
    )
    emit.assign("Assign", use.inputs[3], decay.if_positive(moved, velocity).tensor)
    emit.assign("Assign", use.inputs[5], decay.if_positive(0, stat).tensor)
    return _assign(emit, use, weight - rate * step)


def _corrected(rate: Term, power1: Term, power2: Term) -> Term:
    """The learning rate with Adam's bias correction."""
    return rate * (1 - power2).sqrt() / (1 - power1)


def _adam_step(use: Use, *terms: Term) -> tuple[Term, Term, Term]:
    m, v, power1, power2, rate, beta1, beta2, epsilon, gradient = terms
    m, v = _average(m, gradient, beta1), _average(v, gradient * gradient, beta2)
    direction = _average(m, gradient, beta1) if use.attrs.get("use_nesterov") else m
    return _corrected(rate, power1, power2) * direction / (v.sqrt() + epsilon), m, v


@primitive("Adam")
def adam(emit: Emitter, use: Use) -> Any:
    weight, *others = _terms(emit, use, 10)
    step, m, v = _adam_step(use, *others)
    return _assign(emit, use, weight - step, m, v)


@primitive("AdamNoUpdateParam")
def adam_without_weight(emit: Emitter, use: Use) -> Any:
    """It gives what is to be added to the weight."""
    step, m, v = _adam_step(use, *_terms(emit, use, 9))
    _assign(emit, use, m, v)
    return step.op("Neg").tensor


@primitive("AdamWeightDecay")
def adam_with_decay(emit: Emitter, use: Use) -> Any:
    weight, m, v, rate, beta1, beta2, epsilon, decay, gradient = _terms(emit, use, 9)
    m, v = _average(m, gradient, beta1), _average(v, gradient * gradient, beta2)
    return _assign(emit, use, weight - rate * (m / (v.sqrt() + epsilon) + decay * weight), m, v)


@primitive("ApplyAdamWithAmsgrad", "ApplyAdamWithAmsgradV2")
def amsgrad(emit: Emitter, use: Use) -> Any:
    weight, m, v, peak, power1, power2, rate, *options, gradient = _terms(emit, use, 11)
    beta1, beta2, epsilon = options or (
        weight.like(use.attrs[name]) for name in ("beta1", "beta2", "epsilon")
    )
    m, v = _average(m, gradient, beta1), _average(v, gradient * gradient, beta2)
    peak = peak.op("Max", v)
    step = _corrected(rate, power1, power2) * m / (peak.sqrt() + epsilon)
    return _assign(emit, use, weight - step, m, v, peak)


@primitive("ApplyAdaMax")
def adamax(emit: Emitter, use: Use) -> Any:
    weight, m, v, power1, rate, beta1, beta2, epsilon, gradient = _terms(emit, use, 9)
    m, v = _average(m, gradient, beta1), (v * beta2).op("Max", gradient.op("Abs"))
    return _assign(emit, use, weight - rate / (1 - power1) * m / (v + epsilon), m, v)


@primitive("ApplyRMSProp")
def rms_prop(emit: Emitter, use: Use) -> Any:
    weight, square, velocity, rate, gradient, decay, inertia, epsilon = _terms(emit, use, 8)
    square = _average(square, gradient * gradient, decay)
    velocity = velocity * inertia + rate * gradient / (square + epsilon).sqrt()
    return _assign(emit, use, weight - velocity, square, velocity)


@primitive("ApplyCenteredRMSProp")
def centred_rms_prop(emit: Emitter, use: Use) -> Any:
    """An element whose variance is not positive stays where it is."""
    weight, mean, square, velocity, gradient, rate, decay, inertia, epsilon = _terms(emit, use, 9)
    mean, square = _average(mean, gradient, decay), _average(square, gradient * gradient, decay)
    variance = square - mean * mean + epsilon
    moved = velocity * inertia + rate * gradient / variance.if_positive(variance, 1).sqrt()
    weight = variance.if_positive(weight - moved, weight)
    return _assign(emit, use, weight, mean, square, variance.if_positive(moved, velocity))


@primitive("ApplyAdagrad")
def adagrad(emit: Emitter, use: Use) -> Any:
    """The kernel ignores `update_slots`, and has an epsilon of its own."""
    weight, total, rate, gradient = _terms(emit, use, 4)
    total += gradient * gradient
    return _assign(emit, use, weight - rate * gradient / (total + 1e-8).sqrt(), total)


@primitive("ApplyAdagradV2")
def adagrad_with_epsilon(emit: Emitter, use: Use) -> Any:
    weight, total, rate, gradient = _terms(emit, use, 4)
    if use.attrs.get("update_slots", True):
        total += gradient * gradient
    step = gradient / (total.sqrt() + use.attrs["epsilon"])
    return _assign(emit, use, weight - rate * step, total)


@primitive("ApplyAdadelta")
def adadelta(emit: Emitter, use: Use) -> Any:
    weight, square, step_square, rate, decay, epsilon, gradient = _terms(emit, use, 7)
    square = _average(square, gradient * gradient, decay)
    step = (step_square + epsilon).sqrt() / (square + epsilon).sqrt() * gradient
    step_square = _average(step_square, step * step, decay)
    return _assign(emit, use, weight - rate * step, square, step_square)


def _proximal(weight: Term, rate: Term, l1: Term, l2: Term, gradient: Term) -> Term:
    moved = weight - rate * gradient
    size = (moved.op("Abs") - rate * l1.op("Max", 0)).op("Max", 0)
    return moved.op("Sign") * size / (rate * l2 + 1)


@primitive("ApplyProximalGradientDescent")
def proximal_descent(emit: Emitter, use: Use) -> Any:
    return _assign(emit, use, _proximal(*_terms(emit, use, 5)))


@primitive("ApplyProximalAdagrad")
def proximal_adagrad(emit: Emitter, use: Use) -> Any:
    weight, total, rate, l1, l2, gradient = _terms(emit, use, 6)
    total += gradient * gradient
    return _assign(emit, use, _proximal(weight, rate / total.sqrt(), l1, l2, gradient), total)


@primitive("ApplyFtrl")
def ftrl(emit: Emitter, use: Use) -> Any:
    weight, total, linear, gradient, rate, l1, l2, power = _terms(emit, use, 8)
    grown = total + gradient * gradient
    before, after = (part ** power.op("Neg") / rate for part in (total, grown))
    linear += gradient - (after - before) * weight
    # The kernel adds `l1` whatever the sign of `linear`.
    weight = (linear.op("Abs") - l1).if_positive((l1 - linear) / (after + l2 * 2), 0)
    return _assign(emit, use, weight, grown, linear)


@primitive("ApplyAddSign", "ApplyPowerSign")
def by_sign(emit: Emitter, use: Use) -> Any:
    weight, m, rate, base, sign_decay, beta, gradient = _terms(emit, use, 7)
    m = _average(m, gradient, beta)
    agreement = sign_decay * gradient.op("Sign") * m.op("Sign")
    scale = base + agreement if use.op == "ApplyAddSign" else (base * agreement).op("Exp")
    return _assign(emit, use, weight - rate * scale * gradient, m)
