"""Fused activations, normalisations, embeddings and products."""

from typing import Literal

import numpy as np

from runtime.errors import OperandError, UnsupportedFormError, listing
from runtime.graph.types import Array
from runtime.ops.contrib.definition import Flag, composite, dims_of, require
from runtime.ops.contrib.tracing import Tensor, Trace
from runtime.ops.operands import FLOAT32, INT64, axis_in
from runtime.ops.registry import ANY_KIND, FLOATS, INTEGERS

# The activations that can follow a product, each with its parameters in FusedConv's order.
_ACTIVATIONS = {
    **dict.fromkeys(("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
    "Clip": ("min", "max"),
}


@composite("Gelu")
def gelu(trace: Trace, x: Tensor) -> Tensor:
    return trace.op("Gelu", x)


@composite("BiasGelu")
def bias_gelu(trace: Trace, x: Tensor, bias: Tensor) -> Tensor:
    return trace.op("Gelu", x + bias)


@composite("FastGelu")
def fast_gelu(trace: Trace, x: Tensor, bias: Tensor | None) -> Tensor:
    return trace.op("Gelu", x + bias, approximate="tanh")


@composite("QuickGelu")
def quick_gelu(trace: Trace, x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return trace.op("Sigmoid", x * alpha) * x


@composite("SimplifiedLayerNormalization", domain="", only={"stash_type": 1})
def simplified_layer_norm(
    trace: Trace, x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5
) -> list[Tensor]:
    out = trace.op("RMSNormalization", x.astype(scale.dtype), scale, axis=axis, epsilon=epsilon)
    if x.type.shape is None:
        return [out, trace.tensor(FLOAT32, None)]
    axes = trace.constant(range(axis_in(axis, len(x.dims)), len(x.dims)), INT64)
    wide = x.astype(FLOAT32)
    power = trace.op("ReduceMean", wide * wide, axes) + trace.constant(epsilon, FLOAT32)
    return [out, trace.op("Reciprocal", trace.op("Sqrt", power))]


@composite("SkipLayerNormalization")
def skip_layer_norm(
    trace: Trace,
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None,
    bias: Tensor | None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = x + skip + bias
    return [*trace.ops("LayerNormalization", 3, total, gamma, beta, epsilon=epsilon), total]


@composite("SkipSimplifiedLayerNormalization")
def skip_simplified_layer_norm(
    trace: Trace,
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    bias: Tensor | None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = x + skip + bias
    out, inverse = simplified_layer_norm(trace, total, gamma, epsilon=epsilon)
    # Nothing is centred, so the mean that it reports is 0.
    return [out, inverse * 0, inverse, total]


def _count_ones(out: Array, mask: Array | None) -> None:
    out[...] = 0 if mask is None else (mask == 1).sum(1)


# ANY_KIND, since widening a half-precision table would cost far more than reading its rows.
@composite("EmbedLayerNormalization", kinds=ANY_KIND)
def embed_layer_norm(
    trace: Trace,
    ids: Tensor,
    segment_ids: Tensor | None,
    words: Tensor,
    positions: Tensor,
    segments: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mask: Tensor | None,
    position_ids: Tensor | None,
    *,
    epsilon: float = 1e-12,
    # Tells only whether the node lists its second output.
    mask_index_type: Literal[0, 1] = 1,
) -> list[Tensor]:
    int32 = np.dtype(np.int32)
    if not trace.is_concrete:
        out = trace.tensor(words.dtype, (ids.dim(0), ids.dim(1), words.dim(1)))
        return [out, trace.tensor(int32, (ids.dim(0),)), out]
    (batch, tokens), hidden = dims_of(ids, "input_ids", 2), dims_of(words, "word_embedding", 2)[1]
    require(segment_ids, "segment_ids", ids.dims)
    require(mask, "mask", ids.dims, kinds=INTEGERS)
    require(position_ids, "position_ids", ids.dims, (1, tokens))
    if (segment_ids is None) != (segments is None):
        problem = "it has only one of segment_ids and segment_embedding"
        raise OperandError(problem, "Give both or neither.")

    def rows(table: Tensor, role: str, indices: Tensor | None) -> Tensor:
        require(table, role, (dims_of(table, role, 2)[0], hidden), kinds=FLOATS)
        return trace.op("Gather", table, indices).astype(FLOAT32)

    places = position_ids or trace.fill(
        lambda out: np.copyto(out, np.arange(tokens)), INT64, (tokens,)
    )
    total = rows(words, "word_embedding", ids) + rows(positions, "position_embedding", places)
    total += segments and rows(segments, "segment_embedding", segment_ids)
    affine = gamma.astype(FLOAT32), beta.astype(FLOAT32)
    out = trace.op("LayerNormalization", total, *affine, epsilon=epsilon).astype(words.dtype)
    trace.bytes_moved = (4 if segments else 3) * out.type.nbytes
    return [out, trace.fill(_count_ones, int32, (batch,), mask), total.astype(words.dtype)]


def _as_multiplied(matrix: Tensor, is_transposed: int, is_batch_transposed: int) -> Tensor:
    if not (is_transposed or is_batch_transposed) or matrix.type.shape is None:
        return matrix
    perm = list(range(len(matrix.dims)))
    if is_batch_transposed:
        if len(perm) < 3:
            problem = f"{matrix.type} has no batch axis to transpose"
            raise OperandError(problem, "Leave transBatchA and transBatchB out.")
        perm = [*perm[1:-1], 0, perm[-1]]
    return matrix.transpose(*perm[:-2], *perm[-2:][:: -1 if is_transposed else 1])


@composite("FusedMatMul")
def fused_matmul(
    trace: Trace,
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
    transBatchA: Flag = 0,
    transBatchB: Flag = 0,
) -> Tensor:
    a, b = _as_multiplied(a, transA, transBatchA), _as_multiplied(b, transB, transBatchB)
    return trace.op("MatMul", a, b) * alpha


def _parameters_of(activation: str) -> tuple[str, ...]:
    if activation and activation not in _ACTIVATIONS:
        cure = f"Use one of {listing(_ACTIVATIONS, len(_ACTIVATIONS))}."
        raise UnsupportedFormError(f"the activation {activation!r} is not supported", cure)
    return _ACTIVATIONS.get(activation, ())


def _activated(x: Tensor, activation: str, parameters: dict[str, float]) -> Tensor:
    if activation == "Clip":
        return x.trace.op("Clip", x, *(x.trace.constant(v, x.dtype) for v in parameters.values()))
    return x.trace.op(activation, x, **parameters) if activation else x


@composite("FusedGemm")
def fused_gemm(
    trace: Trace,
    a: Tensor,
    b: Tensor,
    c: Tensor | None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
) -> Tensor:
    given = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    parameters = {name: value for name, value in given.items() if value is not None}
    if extra := sorted(parameters.keys() - _parameters_of(activation)):
        problem = f"the activation {activation!r} takes no activation_{extra[0]}"
        raise OperandError(problem, "Leave it out.")
    product = trace.op("Gemm", a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    return _activated(product, activation, parameters)


@composite("FusedConv")
def fused_conv(
    trace: Trace,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    *,
    activation: str = "",
    activation_params: tuple[float, ...] = (),
    auto_pad: str | None = None,
    dilations: list[int] | None = None,
    group: int | None = None,
    kernel_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Tensor:
    names = _parameters_of(activation)
    if len(activation_params) != len(names):
        problem = f"activation_params is {list(activation_params)}"
        raise OperandError(problem, f"Give {len(names)} for the activation {activation!r}.")
    window = {"kernel_shape": kernel_shape, "pads": pads, "strides": strides}
    features = trace.op(
        "Conv", x, weights, bias, auto_pad=auto_pad, dilations=dilations, group=group, **window
    )
    parameters = dict(zip(names, activation_params, strict=True))
    return _activated(features + residual, activation, parameters)
