"""The rest of `torch.cuda` and `torch.accelerator`, mostly as the C functions under them."""

import os
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from itertools import repeat
from types import SimpleNamespace
from typing import Any

import torch
from torch.cuda import _gpu_trace

from ..patches import Patches
from . import autograd, graphs, memory, streams
from .errors import refuse, refusing
from .streams import Event, Stream, current_device, current_stream, exchange_device
from .tensors import as_device

_CUDA = torch.device("cuda")
_MOST_DEVICES = 64
_PROPERTIES = SimpleNamespace(
    name="tasksink stand-in",
    major=8,
    minor=0,
    total_memory=80 << 30,
    multi_processor_count=108,
    max_threads_per_multi_processor=2048,
    regs_per_multiprocessor=65536,
    warp_size=32,
    L2_cache_size=40 << 20,
    is_integrated=0,
    is_multi_gpu_board=0,
    gcnArchName="",
    uuid="00000000-0000-0000-0000-000000000000",
)
_REFUSED = ("cudart", "current_blas_handle", "caching_allocator_alloc", "use_mem_pool")
_OLD_TYPES = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")


def _nothing(*args: Any, **kwargs: Any) -> None:
    """For a call that only tunes or annotates a GPU."""


def device_count() -> int:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").count(",") + 1
    return max(visible, int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def install(patches: Patches, settle: Callable[[], None]) -> None:
    """`settle` brings in the values of the collectives that are under way."""

    def synchronize(device: Any = None) -> None:
        streams.block_host("a synchronisation", bool(streams.captures))
        with streams.on_device(streams.device_index(device)):
            _gpu_trace.DeviceSynchronizationCallbacks.fire_callbacks()
        settle()

    _install_cuda(patches, synchronize)
    _install_accelerator(patches, synchronize)
    _install_memory(patches)
    patches.set(torch, Generator=Generator)
    patches.set(torch.backends.cuda, is_built=lambda: True)
    patches.set(torch.backends.cudnn, is_acceptable=lambda tensor: False)
    for name in ("set_autocast_enabled", "set_autocast_dtype"):
        patches.wrap(torch, name, _also_on_cpu)
    # The attention kernel that a script picks may be CUDA's alone.
    patches.wrap(torch._C, "_set_sdp_use_math", lambda allow, _: allow(True))
    patches.set(torch._C, _scatter=_scatter)
    patches.wrap(torch._C, "_group_tensors_by_device_and_dtype", _group_tensors)
    patches.wrap(torch.autograd, "_engine_run_backward", autograd.run_backward)
    patches.wrap(torch.autograd.profiler.profile, "__init__", _profile_host)
    if find_spec("triton"):
        kernel = import_module("triton.runtime.jit").JITFunction
        patches.set(kernel, run=lambda self, *_, **__: refuse(f"the Triton kernel {self.__name__}"))


def _install_cuda(patches: Patches, synchronize: Callable[..., None]) -> None:
    cuda = torch.cuda
    for owner in (torch, cuda, cuda.streams):
        patches.set(owner, Stream=Stream, Event=Event)
    for owner in (cuda, cuda.graphs):
        patches.set(
            owner,
            CUDAGraph=graphs.CUDAGraph,
            graph_pool_handle=graphs.graph_pool_handle,
            is_current_stream_capturing=graphs.is_current_stream_capturing,
        )
    patches.set(cuda.graph, default_capture_stream=None)
    patches.set(cuda.random, device_count=device_count)
    patches.set(
        cuda,
        _initialized=True,
        _is_in_bad_fork=lambda: False,
        is_available=lambda: True,
        device_count=device_count,
        _exchange_device=exchange_device,
        _maybe_exchange_device=exchange_device,
        current_stream=current_stream,
        default_stream=streams.default_stream,
        set_stream=streams.set_stream,
        synchronize=synchronize,
        # One generator serves the host and every device.
        default_generators=(torch.default_generator,) * _MOST_DEVICES,
        get_device_properties=lambda device=None: _PROPERTIES,
        can_device_access_peer=lambda device, peer_device: True,
        get_arch_list=lambda: ["sm_80"],
        get_sync_debug_mode=lambda: 0,
        **dict.fromkeys(("_sleep", "ipc_collect", "set_sync_debug_mode"), _nothing),
        **{name: refusing(f"torch.cuda.{name}") for name in _REFUSED},
        **{f"{name}Tensor": _old_type(f"{name}Tensor") for name in _OLD_TYPES},
    )
    patches.set(torch._C, _cuda_getDevice=current_device, _cuda_setDevice=exchange_device)
    markers = ("range_push", "range_pop", "range_start", "range_end", "mark")
    patches.set(cuda.nvtx, **dict.fromkeys(markers, _nothing))
    patches.set(cuda.profiler, start=_nothing, stop=_nothing)


def _install_accelerator(patches: Patches, synchronize: Callable[..., None]) -> None:
    patches.set(
        torch._C,
        _get_accelerator=lambda check=False: _CUDA,
        _accelerator_getAccelerator=lambda: _CUDA,
        _accelerator_getDeviceIndex=current_device,
        _accelerator_setDeviceIndex=exchange_device,
        _accelerator_exchangeDevice=exchange_device,
        _accelerator_maybeExchangeDevice=exchange_device,
        _accelerator_getStream=current_stream,
        _accelerator_setStream=streams.set_stream,
        _accelerator_synchronizeDevice=synchronize,
        _accelerator_isAllocatorInitialized=lambda: True,
    )
    torch.get_device_module.cache_clear()
    patches.callback(torch.get_device_module.cache_clear)


def _install_memory(patches: Patches) -> None:
    def gauges(index: int) -> dict[str, Any]:
        memory.collect()
        allocator = memory.allocators[index]
        used = allocator.allocated
        return {"allocated_bytes": used, "active_bytes": used, "reserved_bytes": allocator.reserved}

    def statistics(index: int) -> dict[str, Any]:
        return {
            name: {"all": {"current": gauge.current, "peak": gauge.peak}}
            for name, gauge in gauges(index).items()
        }

    def reset_peaks(index: int) -> None:
        for gauge in gauges(index).values():
            gauge.peak = gauge.current

    def free_and_total(device: Any = None) -> tuple[int, int]:
        reserved = gauges(streams.device_index(device))["reserved_bytes"].current
        return _PROPERTIES.total_memory - reserved, _PROPERTIES.total_memory

    def summary(device: Any = None, abbreviated: bool = False) -> str:
        return f"Simulated memory: {statistics(streams.device_index(device))}"

    for owner in (torch.cuda, torch.cuda.memory):
        patches.set(owner, mem_get_info=free_and_total, memory_summary=summary)
        patches.set(owner, set_per_process_memory_fraction=_nothing)
    patches.set(
        torch._C,
        **dict.fromkeys(("_cuda_emptyCache", "_accelerator_emptyCache"), memory.empty_cache),
        **dict.fromkeys(("_cuda_memoryStats", "_accelerator_getDeviceStats"), statistics),
        **dict.fromkeys(("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats"), reset_peaks),
        _accelerator_getMemoryInfo=free_and_total,
        _cuda_resetAccumulatedMemoryStats=_nothing,
        _cuda_clearCublasWorkspaces=_nothing,
        _host_emptyCache=_nothing,
    )


def _also_on_cpu(set_autocast: Callable[..., None], *args: Any) -> None:
    """The CPU's autocast does the work of CUDA's."""
    set_autocast(*args)
    if len(args) == 1 or args[0] == "cuda":
        set_autocast("cpu", args[-1])


def _profile_host(init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    init(*args, **{**kwargs, "use_cpu": True, "use_cuda": False, "use_device": None})


def _group_tensors(group: Callable[..., Any], lists: Any, with_indices: bool = False) -> Any:
    """Optimisers take their device from this, and would otherwise copy to the host."""
    places = defaultdict(list)
    for index, tensor in enumerate(lists[0]):
        places[tensor.device].append(index)
    groups = {}
    for device, indices in places.items():
        chosen = [[tensors[i] for i in indices] if tensors else [] for tensors in lists]
        for (_, dtype), (members, at) in group(chosen, with_indices).items():
            groups[device, dtype] = members, [indices[i] for i in at]
    return groups


def _scatter(tensor: Any, devices: Any, sizes: Any, dim: int, copiers: Any) -> list[Any]:
    """What DataParallel does with its inputs, even for one device."""
    chunks = tensor.split(sizes, dim) if sizes else tensor.chunk(len(devices), dim)
    parts = []
    for chunk, device, stream in zip(chunks, devices, copiers or repeat(None), strict=False):
        with torch.cuda.stream(stream):
            parts.append(chunk.to(device, non_blocking=True))
    return parts


def _old_type(name: str) -> type:
    """Such as `torch.cuda.FloatTensor`."""
    on_host = getattr(torch, name)

    class OldType(type):
        def __call__(cls, *args: Any, device: Any = None) -> Any:
            if all(isinstance(size, int) for size in args):
                return torch.empty(args or 0, dtype=on_host.dtype, device=device or _CUDA)
            return on_host(*args).cuda(device)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, on_host) and value.is_cuda

    return OldType(name, (), {"__module__": "torch.cuda", "dtype": on_host.dtype})


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, torch._C.Generator)


class Generator(torch.Generator, metaclass=_AnyGenerator):
    """A generator of the CPU's, for any device."""

    def __new__(cls, device: Any = "cpu") -> "Generator":
        return super().__new__(cls)

    def __init__(self, device: Any = "cpu") -> None:
        self._device = as_device(device)

    @property
    def device(self) -> torch.device:
        return self._device
