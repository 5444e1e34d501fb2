"""Listens to PyTorch's trace hooks, and wraps the calls that they leave out."""

import sys
import threading
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.cuda import _gpu_trace

from .calls import Calls
from .device import PINNED, stream_handle
from .patches import Patches
from .recorder import Recorder

Original = Callable[..., Any]


class Hooks:
    def __init__(self, recorder: Recorder, calls: Calls) -> None:
        self._recorder = recorder
        self._calls = calls
        self._write = recorder.write
        self._unseen = recorder.writer.unseen
        self._graphs: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._graph_ids = count()
        # The stream that a reader takes for the current one, if not the first default one.
        self._announced: int | None = None
        # The id of the tensor that is being read. A function mode makes the call a second time.
        self._reading = 0

    def install(self, patches: Patches) -> None:
        callbacks: list[tuple[Any, Callable[..., None]]] = [
            (_gpu_trace.EventRecordCallbacks, self._on_record),
            (_gpu_trace.EventWaitCallbacks, self._on_wait),
            (_gpu_trace.EventSynchronizationCallbacks, self._on_event_done),
            (_gpu_trace.StreamSynchronizationCallbacks, self._on_stream_done),
            (_gpu_trace.DeviceSynchronizationCallbacks, self._on_device_done),
            (_gpu_trace.MemoryAllocationCallbacks, self._recorder.allocate),
            (_gpu_trace.MemoryDeallocationCallbacks, self._recorder.free),
        ]
        for registry, callback in callbacks:
            registry.add_callback(callback)
            patches.callback(registry.callback_list.remove, callback)
        cuda = torch.cuda
        patches.wrap(cuda.Event, "__new__", self._new_event)
        patches.wrap(cuda.Event, "query", self._query_event)
        patches.wrap(cuda.Stream, "query", self._query_stream)
        patches.wrap(cuda.CUDAGraph, "capture_begin", self._capture_begin)
        patches.wrap(cuda.CUDAGraph, "capture_end", self._capture_end)
        patches.wrap(cuda.CUDAGraph, "replay", self._replay)
        for owner, name in (
            (cuda, "set_stream"),
            (cuda, "set_device"),
            (cuda.Stream, "__enter__"),
            (cuda.Stream, "__exit__"),
            (torch.accelerator, "set_stream"),
        ):
            if hasattr(owner, name):
                patches.wrap(owner, name, self._switch)
        patches.wrap(Tensor, "record_stream", self._record_stream)
        for name in ("tolist", "numpy", "__repr__", "__reduce_ex__", "__dlpack__"):
            patches.wrap(Tensor, name, self._read)
        patches.wrap(torch.autograd, "_engine_run_backward", self._backward)
        patches.wrap(torch, "compile", self._compile)
        if find_spec("triton"):
            patches.wrap(import_module("triton.runtime.jit").JITFunction, "run", self._triton)
        if self._recorder.device.name:
            patches.wrap(torch.multiprocessing, "spawn", self._spawn)
        self._announce()

    def _on_record(self, event: int, handle: int) -> None:
        if not self._calls.takes_record(event, handle):
            self._write("record", event=event, stream=self._recorder.named_stream(handle))

    def _on_wait(self, event: int, handle: int) -> None:
        if not self._calls.takes_wait(event, handle):
            self._write("wait", event=event, stream=self._recorder.named_stream(handle))

    def _on_event_done(self, event: int) -> None:
        self._recorder.arrays.find_writes()
        self._write("wait", event=event, stream=None)

    def _on_stream_done(self, handle: int) -> None:
        self._recorder.synchronize([self._recorder.named_stream(handle)])

    def _on_device_done(self) -> None:
        self._recorder.synchronize(self._recorder.streams_of(torch.cuda.current_device()))

    def _new_event(self, new: Original, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("external") or kwargs.get("interprocess"):
            self._unseen("the order that an external or interprocess event gives")
        return new(*args, **kwargs)

    def _query_event(self, query: Original, event: Any) -> Any:
        is_done = query(event)
        if is_done and event.cuda_event:
            self._on_event_done(event.cuda_event)
        return is_done

    def _query_stream(self, query: Original, stream: Any) -> Any:
        is_done = query(stream)
        if is_done:
            self._recorder.synchronize([self._id(stream)])
        return is_done

    def _id(self, stream: Any) -> int:
        return self._recorder.named_stream(stream_handle(stream), stream.device_index)

    def _switch(self, switch: Original, *args: Any, **kwargs: Any) -> Any:
        result = switch(*args, **kwargs)
        self._announce(is_exit="__exit__" in (switch.__name__, sys._getframe(2).f_code.co_name))
        return result

    def _announce(self, is_exit: bool = False) -> None:
        # Asking for the stream would start CUDA, perhaps before the script has chosen its device.
        if not torch.cuda.is_initialized():
            return
        stream = torch.cuda.current_stream()
        if self._recorder.streams or stream_handle(stream) > 0:
            number = self._id(stream)
            if number != (self._announced or 0):
                self._announced = number
                if self._recorder.opaque:
                    self._unseen(f"the work on other streams inside {self._recorder.opaque}")
                self._write("set_stream", stream=number, is_exit=is_exit)

    def _capture_begin(self, begin: Original, graph: Any, *args: Any, **kwargs: Any) -> None:
        begin(graph, *args, **kwargs)
        self._recorder.graph = self._graphs[graph] = number = next(self._graph_ids)
        self._write("capture_begin", graph=number, stream=self._id(torch.cuda.current_stream()))

    def _capture_end(self, end: Original, graph: Any) -> None:
        try:
            end(graph)
        finally:
            if self._recorder.graph is not None:
                self._write("capture_end", graph=self._recorder.graph)
            self._recorder.graph = None

    def _replay(self, replay: Original, graph: Any) -> None:
        if graph in self._graphs:
            stream = self._id(torch.cuda.current_stream())
            self._recorder.arrays.find_writes()
            self._write("replay", graph=self._graphs[graph], stream=stream)
        else:
            self._unseen("a graph that was captured before the recording began")
        replay(graph)

    def _record_stream(self, record: Original, tensor: Tensor, stream: Any) -> None:
        record(tensor, stream)
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            for block, _ in self._recorder.operands([tensor]):
                self._write("record_stream", block=block.id, stream=self._id(stream))

    def _read(self, read: Original, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        """These read a tensor with no operator. A device's hook tells of the wait."""
        recorder, name = self._recorder, read.__name__.strip("_")
        is_plain = type(tensor) in (Tensor, torch.nn.Parameter) and torch._C._has_storage(tensor)
        pinned = None
        # Printing turns the mode off, and then reads row by row.
        if is_plain and torch._C._len_torch_dispatch_stack() and self._reading != id(tensor):
            with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
                for operand in recorder.operands([tensor]):
                    place = operand.block.memory.place
                    pinned = operand if place == PINNED else None
                    if pinned or name != "dlpack":
                        stream = None if pinned else recorder.current_stream(place)
                        recorder.access("op", stream, [operand], [], name=name)
        self._reading = id(tensor)
        try:
            result = read(tensor, *args, **kwargs)
        finally:
            self._reading = 0
        if pinned and name == "numpy":
            recorder.arrays.watch(result, tensor, pinned.fields)
        return result

    def _backward(self, run: Original, *args: Any, **kwargs: Any) -> Any:
        writer = self._recorder.writer
        if threading.current_thread().name.startswith("Dummy"):
            return run(*args, **kwargs)
        outer, writer.backward_frame = writer.backward_frame, writer.frame()
        try:
            return run(*args, **kwargs)
        finally:
            writer.backward_frame = outer
            self._announce(is_exit=True)

    def _compile(self, compile_: Original, *args: Any, **kwargs: Any) -> Any:
        if not kwargs.get("disable") and kwargs.get("backend") not in ("eager", "aot_eager"):
            self._unseen("the kernels of torch.compile, whose function ran uncompiled instead")
        # PyTorch compiles nothing under a dispatch mode, and `fullgraph` would make that an error.
        return compile_(*args, **{**kwargs, "disable": True})

    def _triton(self, run: Original, kernel: Any, *args: Any, **kwargs: Any) -> Any:
        self._unseen(f"the Triton kernel {kernel.__name__}")
        return run(kernel, *args, **kwargs)

    def _spawn(self, spawn: Original, *args: Any, **kwargs: Any) -> Any:
        self._unseen("the work of the processes that torch.multiprocessing.spawn started")
        return spawn(*args, **kwargs)
