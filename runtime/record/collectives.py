"""The meaning of the arguments of PyTorch's `c10d` operators."""

from dataclasses import dataclass
from typing import Any

import torch.distributed as dist
from torch import Tensor

from .schemas import tensors_in

# Each operator's kind, and the arguments that are its inputs and its outputs.
_OPERATORS = {
    "allreduce_": ("all_reduce", "tensors", "tensors"),
    "allreduce_coalesced_": ("all_reduce", "tensors", "tensors"),
    "broadcast_": ("broadcast", "tensors", "tensors"),
    "reduce_": ("reduce", "tensors", "tensors"),
    "allgather_": ("all_gather", "input_tensors", "output_tensors"),
    "_allgather_base_": ("all_gather", "input_tensor", "output_tensor"),
    "allgather_into_tensor_coalesced_": ("all_gather", "inputs", "outputs"),
    "reduce_scatter_": ("reduce_scatter", "input_tensors", "output_tensors"),
    "_reduce_scatter_base_": ("reduce_scatter", "input_tensor", "output_tensor"),
    "reduce_scatter_tensor_coalesced_": ("reduce_scatter", "inputs", "outputs"),
    "gather_": ("gather", "input_tensors", "output_tensors"),
    "scatter_": ("scatter", "input_tensors", "output_tensors"),
    "alltoall_": ("all_to_all", "input_tensors", "output_tensors"),
    "alltoall_base_": ("all_to_all", "input", "output"),
    "barrier": ("barrier", "", ""),
    "monitored_barrier_": ("barrier", "", ""),
    "send": ("send", "tensors", ""),
    "recv_": ("recv", "", "tensors"),
}
# In the order of `ReduceOp`.
_REDUCTIONS = ("sum", "avg", "prod", "min", "max", "band", "bor", "bxor", "premul_sum")


@dataclass(frozen=True, slots=True)
class Call:
    op: str
    group: Any
    inputs: list[Tensor]
    outputs: list[Tensor]
    # What its members must agree on.
    count: int
    dtype: str
    reduction: str
    root: int
    peer: int
    is_async: bool
    # The rows for each rank, in an all-to-all of one tensor.
    input_splits: list[int] | None

    @property
    def is_transfer(self) -> bool:
        return self.op in ("send", "recv")

    @property
    def is_on_host(self) -> bool:
        """Whether gloo or the like serves it, rather than NCCL."""
        return "nccl" not in dist.get_backend_config(self.group)


def parse_call(name: str, values: dict[str, Any]) -> Call | None:
    if name not in _OPERATORS:
        return None
    op, source, target = _OPERATORS[name]
    group = dist.ProcessGroup.unbox(values["process_group"])
    inputs, outputs = tensors_in([values.get(source)]), tensors_in([values.get(target)])
    root = values.get("root_rank", 0)
    counted = outputs if op in ("reduce_scatter", "scatter", "recv") else inputs
    count = sum(tensor.numel() for tensor in counted)
    pieces = {"allgather_": outputs, "reduce_scatter_": inputs}.get(name, [])
    has_splits = values.get("input_split_sizes") or values.get("output_split_sizes")
    if name == "alltoall_" or has_splits or len({piece.numel() for piece in pieces}) > 1:
        count = 0
    if op == "broadcast":
        inputs, outputs = (inputs, []) if group.rank() == root else ([], outputs)
    if op == "reduce" and group.rank() != root:
        outputs = []
    return Call(
        op=op,
        group=group,
        inputs=inputs,
        outputs=outputs,
        count=count,
        dtype=str(counted[0].dtype).removeprefix("torch.") if counted else "",
        reduction=_REDUCTIONS[values["reduce_op"].op()] if "reduce_op" in values else "sum",
        root=root,
        peer=values.get("dst", values.get("src", 0)),
        is_async=values.get("async_op", op != "barrier"),
        input_splits=values.get("input_split_sizes"),
    )
