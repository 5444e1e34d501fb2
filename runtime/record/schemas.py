"""What an operator reads and writes, by its schema and by what schemas leave out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey

COPIES = {"copy_", "_to_copy", "_foreach_copy_"}
# They return a Python number, for which the host waits.
READ_BACKS = {"_local_scalar_dense", "equal", "allclose"}

_TOUCH_NOTHING = {
    *("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "record_stream", "is_pinned"),
    *("is_same_size", "is_set_to", "_has_same_storage_numel", "_nnz", "is_coalesced"),
    *("dense_dim", "sparse_dim", "_sparse_coo_tensor_with_dims_and_tensors", "_coalesced_"),
}
_OVERWRITE = {
    *("copy_", "fill_", "zero_", "_foreach_copy_", "_foreach_zero_", "normal_", "uniform_"),
    *("random_", "bernoulli_", "exponential_", "geometric_", "cauchy_", "log_normal_"),
}
_UPDATE_STATISTICS = {
    *("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm", "batch_norm_update_stats"),
    *("batch_norm_gather_stats", "batch_norm_gather_stats_with_counts"),
}


@dataclass(frozen=True, slots=True)
class Schema:
    function: Any
    namespace: str
    name: str
    arguments: tuple[str, ...]
    defaults: dict[str, Any]
    read: tuple[str, ...]
    written: tuple[str, ...]
    # For each result, whether it is a new tensor.
    is_new: tuple[bool, ...]
    leaves_results_empty: bool
    touches_nothing: bool
    # Set where it is made of other operators, which are recorded in its place.
    composite_key: DispatchKey | None

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return {**self.defaults, **dict(zip(self.arguments, args, strict=False)), **kwargs}

    def reads(self, values: dict[str, Any]) -> list[Tensor]:
        return tensors_in([values.get(name) for name in self.read])

    def writes(self, values: dict[str, Any]) -> list[Tensor]:
        names = self.written
        if self.name in _UPDATE_STATISTICS and values.get("training", True):
            names += ("running_mean", "running_var")
        return tensors_in([values.get(name) for name in names])

    def new_tensors(self, result: Any) -> list[Tensor]:
        results = result if len(self.is_new) > 1 else (result,)
        return tensors_in([r for r, is_new in zip(results, self.is_new, strict=False) if is_new])


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += tensors_in(value)
    return found


def dense_parts(tensor: Tensor) -> tuple[Tensor, ...]:
    """The strided tensors in which its data lie."""
    if tensor.layout is torch.strided:
        return (tensor.values(),) if tensor.is_nested else (tensor,)
    if tensor.layout is torch.sparse_coo:
        return tensor._values(), tensor._indices()
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return tensor.values(), tensor.crow_indices(), tensor.col_indices()
    if tensor.layout in (torch.sparse_csc, torch.sparse_bsc):
        return tensor.values(), tensor.ccol_indices(), tensor.row_indices()
    return ()


@cache
def schema_of(function: Any) -> Schema:
    schema = function._schema
    namespace, _, name = schema.name.partition("::")
    is_aten = namespace == "aten"
    reads_a_shape = is_aten and (name.endswith("_like") or name.startswith("new_"))
    is_view = is_aten and (function.is_view or torch.Tag.inplace_view in function.tags)
    read, written = [], []
    for position, argument in enumerate(schema.arguments):
        if "Tensor" not in str(argument.type):
            continue
        is_written = argument.alias_info is not None and argument.alias_info.is_write
        if is_written and not is_view:
            written.append(argument.name)
        is_unread = position == 0 and (reads_a_shape or name in _OVERWRITE)
        if not (is_unread or is_view or argument.is_out):
            read.append(argument.name)
    return Schema(
        function=function,
        namespace=namespace,
        name=name,
        arguments=tuple(argument.name for argument in schema.arguments),
        defaults={a.name: a.default_value for a in schema.arguments if a.has_default_value()},
        read=tuple(read),
        written=tuple(written),
        is_new=tuple(result.alias_info is None for result in schema.returns),
        leaves_results_empty=is_aten and name.startswith(("empty", "new_empty")),
        touches_nothing=namespace in ("prim", "profiler")
        or (is_aten and (name in _TOUCH_NOTHING or name.startswith("sym_")))
        or (is_view and not name.startswith("resize")),
        composite_key=_composite_key(function, namespace),
    )


def _composite_key(function: Any, namespace: str) -> DispatchKey | None:
    def has(key: DispatchKey) -> bool:
        return torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), key)

    if not torch._C._dispatch_has_kernel(function.name()):
        return None
    if namespace == "_c10d_functional" and has(DispatchKey.CompositeExplicitAutograd):
        return DispatchKey.CompositeExplicitAutograd
    if namespace == "fsdp" and has(DispatchKey.CPU):
        # One Python function serves all devices, and its schema hides what it writes.
        return DispatchKey.CPU
    # These arrive whole only in inference mode.
    own = (DispatchKey.CPU, DispatchKey.CUDA, DispatchKey.CompositeExplicitAutograd)
    if has(DispatchKey.CompositeImplicitAutograd) and not any(map(has, own)):
        return DispatchKey.CompositeImplicitAutograd
    return None
