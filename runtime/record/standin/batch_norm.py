"""CPU kernels for the operators of SyncBatchNorm, which PyTorch has only for CUDA."""

import torch
from torch import Tensor

from ..patches import Patches


def install(patches: Patches) -> None:
    library = patches.enter_context(torch.library._scoped_library("aten", "IMPL"))
    for kernel in (stats, gather_stats_with_counts, elemt, backward_reduce, backward_elemt):
        library.impl(f"batch_norm_{kernel.__name__}", kernel, "CPU")


def _by_channel(x: Tensor) -> Tensor:
    return x.transpose(0, 1).flatten(1).to(torch.promote_types(x.dtype, torch.float32))


def _spread(values: Tensor, x: Tensor) -> Tensor:
    return values.view(-1, *[1] * (x.dim() - 2))


def stats(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_by_channel(x), 1, correction=0)
    return mean, (variance + eps).rsqrt()


def gather_stats_with_counts(
    x: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = counts.sum()
    shares = (counts / total).view(-1, 1)
    mean = (shares * means).sum(0)
    variance = (shares * (invstds**-2 - eps + (means - mean) ** 2)).sum(0)
    for running, new in ((running_mean, mean), (running_var, variance * total / (total - 1))):
        if running is not None:
            running.lerp_(new.to(running.dtype), momentum)
    return mean, (variance + eps).rsqrt()


def elemt(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, eps: float
) -> Tensor:
    y = (x - _spread(mean, x)) * _spread(invstd if weight is None else invstd * weight, x)
    return (y if bias is None else y + _spread(bias, x)).to(x.dtype)


def backward_reduce(
    dy: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, *_: object
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    sum_dy = _by_channel(dy).sum(1)
    sum_dy_xmu = _by_channel(dy * (x - _spread(mean, x))).sum(1)
    return sum_dy, sum_dy_xmu, sum_dy_xmu * invstd, sum_dy.clone()


def backward_elemt(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    counts: Tensor,
) -> Tensor:
    total = counts.sum()
    slope = _spread(invstd**2 * sum_dy_xmu / total, x)
    dx = dy - _spread(sum_dy / total, x) - (x - _spread(mean, x)) * slope
    return (dx * _spread(invstd if weight is None else invstd * weight, x)).to(x.dtype)
