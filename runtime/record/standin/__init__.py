"""A stand-in `torch.cuda` that runs a program on the CPU.

It reports through PyTorch's own trace hooks, so the recorder hears it as it would a GPU. Like
`torch.cuda`, it keeps its streams and its allocator for as long as the process lives.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..device import Memory
from ..patches import Patches
from ..schemas import Schema
from ..writer import Writer
from . import api, batch_norm, kernels, memory, methods, streams, tensors


class StandIn:
    name = ""
    reports_gradients = True

    def __init__(self, patches: Patches, writer: Writer, broker: Any) -> None:
        if not hasattr(torch.overrides, "redispatch_function"):
            raise ImportError(
                f"The stand-in device needs PyTorch 2.13, and this is {torch.__version__}. "
                "Upgrade it, or record on a GPU."
            )
        self._nccl = None
        if torch.distributed.is_available():
            from .nccl import Nccl
            from .values import Exchange

            self._nccl = Nccl(Exchange(writer, broker))
            self._nccl.install(patches)
        api.install(patches, self._nccl.settle if self._nccl else lambda: None)
        methods.install(patches)
        batch_norm.install(patches)
        memory.empty_cache()
        patches.callback(streams.captures.clear)
        patches.callback(streams.thread.switch, {})
        patches.callback(streams.exchange_device, 0)

    def memory(self, tensor: Tensor) -> Memory | None:
        return getattr(tensor.untyped_storage(), "allocation", None)

    def owners(self) -> dict[int, int]:
        return {address: own.stream for address, own in list(memory.live.items()) if own.chunk}

    def run(self, schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._nccl and schema.namespace == "c10d":
            return self._nccl.run(schema, args, kwargs)
        return kernels.run(schema, args, kwargs)

    def enter_thread(self) -> Callable[[], object]:
        torch._C._push_on_torch_function_stack(tensors.Tensors())
        return torch._C._pop_torch_function_stack
