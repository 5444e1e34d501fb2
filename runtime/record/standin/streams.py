"""Streams and events. Work runs as it is issued, so they only tell the trace hooks of it."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

import torch
from torch.cuda import _gpu_trace

# PyTorch hands out this many streams for each device and priority, and then the same again.
_POOL_SIZE = 32
_handles = count(0x1000, 0x10)
_turns: dict[tuple[int, int], Iterator[int]] = defaultdict(count)
# Streams and events that were given work since the host last waited or asked.
_busy: set[int] = set()


@dataclass(eq=False)
class Capture:
    pool: Hashable
    # For each stream that has joined: how many steps of each stream precede its next one.
    clocks: dict["Stream", dict["Stream", int]]
    steps: list[Callable[[], None]] = field(default_factory=list)
    # What takes back the effects of running them once to learn their results' shapes.
    undo: dict[Hashable, Callable[[], None]] = field(default_factory=dict)


captures: list[Capture] = []


class _Thread(threading.local):
    def __init__(self) -> None:
        self.device = 0
        # The current stream of each device, if not the default one. It is replaced, never changed.
        self.streams: dict[int, Stream] = {}
        # What `streams` was from each of autograd's sequence numbers on.
        self.history: list[tuple[int, dict[int, Stream]]] = [(-1, {})]
        self.backward: Any = None

    def switch(self, streams: dict[int, "Stream"]) -> None:
        self.streams = streams
        number = torch._C._autograd._get_sequence_nr()
        if self.history[-1][0] == number:
            self.history.pop()
        self.history.append((number, streams))


thread = _Thread()


def current_device() -> int:
    if thread.backward:
        thread.backward.follow()
    return thread.device


def exchange_device(index: int) -> int:
    if index < 0:
        return -1
    previous, thread.device = current_device(), index
    return previous


@contextmanager
def on_device(index: int) -> Iterator[None]:
    previous = exchange_device(index)
    try:
        yield
    finally:
        exchange_device(previous)


def device_index(device: Any) -> int:
    if isinstance(device, str):
        device = torch.device(device)
    index = device if device is None or isinstance(device, int) else device.index
    return current_device() if index is None or index < 0 else index


def current_stream(device: Any = None) -> "Stream":
    if thread.backward:
        thread.backward.follow()
    index = device_index(device)
    return thread.streams.get(index) or Stream.with_handle(~index, index)


def default_stream(device: Any = None) -> "Stream":
    index = device_index(device)
    return Stream.with_handle(~index, index)


def internal_stream(index: int) -> "Stream":
    return Stream.with_handle(next(_handles), index)


def set_stream(stream: "Stream | None") -> None:
    if stream is not None:
        exchange_device(stream.device_index)
        thread.switch({**thread.streams, stream.device_index: stream})


def block_host(call: str, is_captured: bool) -> None:
    if is_captured:
        raise RuntimeError(f"CUDA error: {call} is not permitted when a stream is capturing")
    _busy.clear()


def _query(handle: int, is_captured: bool) -> bool:
    """False at first, so that a program that goes on regardless is not taken to have waited."""
    if is_captured:
        raise RuntimeError("CUDA error: a query is not permitted when a stream is capturing")
    is_done = handle not in _busy
    _busy.discard(handle)
    return is_done


@cache
def _pooled_handle(index: int, priority: int, turn: int) -> int:
    return next(_handles)


class Stream:
    device_type = 1
    priority = 0
    cuda_stream: int
    device_index: int
    _contexts: list[Any]

    def __new__(cls, device: Any = None, priority: int = 0, **ids: int) -> "Stream":
        if "stream_id" in ids:
            return Stream.with_handle(ids["stream_id"], ids["device_index"])
        index = device_index(device)
        turn = next(_turns[index, priority]) % _POOL_SIZE
        stream = Stream.with_handle(_pooled_handle(index, priority, turn), index)
        stream.priority = priority
        return stream

    @staticmethod
    @cache
    def with_handle(handle: int, index: int) -> "Stream":
        stream = object.__new__(Stream)
        stream.cuda_stream, stream.device_index, stream._contexts = handle, index, []
        return stream

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    @property
    def stream_id(self) -> int:
        return self.cuda_stream

    @property
    def device(self) -> torch.device:
        return torch.device("cuda", self.device_index)

    @property
    def capture(self) -> Capture | None:
        for capture in captures:
            if self in capture.clocks:
                return capture
        return None

    def launch(self) -> None:
        _busy.add(self.cuda_stream)
        if capture := self.capture:
            clock = capture.clocks[self]
            clock[self] = clock.get(self, 0) + 1

    def is_capturing(self) -> bool:
        return self.capture is not None

    def wait_event(self, event: "Event") -> None:
        event.wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(stream.record_event())

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        return _query(self.cuda_stream, self.is_capturing())

    def synchronize(self) -> None:
        block_host("a synchronisation", self.is_capturing())
        with on_device(self.device_index):
            _gpu_trace.StreamSynchronizationCallbacks.fire_callbacks(self.cuda_stream)

    def __enter__(self) -> "Stream":
        context = torch.cuda.StreamContext(self)
        context.__enter__()
        self._contexts.append(context)
        return self

    def __exit__(self, *error: Any) -> None:
        self._contexts.pop().__exit__(*error)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("cannot pickle 'torch.Stream' object")

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={self.device} cuda_stream={max(self.cuda_stream, 0):#x}>"


class Event:
    # Like CUDA's, it comes to be at its first record.
    cuda_event = 0
    device: torch.device | None = None
    _capture: Capture | None = None
    _clock: dict[Stream, int]
    _recorded_at: float
    _is_external: bool

    def __new__(cls, *args: Any, external: bool = False, **options: Any) -> "Event":
        event = object.__new__(cls)
        event._is_external = external
        return event

    def record(self, stream: Stream | None = None) -> None:
        stream = stream or current_stream()
        self.cuda_event = self.cuda_event or next(_handles)
        self.device, self._recorded_at = stream.device, time.perf_counter()
        self._capture = None if self._is_external else stream.capture
        self._clock = dict(self._capture.clocks[stream]) if self._capture else {}
        _busy.add(self.cuda_event)
        with on_device(stream.device_index):
            _gpu_trace.EventRecordCallbacks.fire_callbacks(self.cuda_event, stream.cuda_stream)

    def wait(self, stream: Stream | None = None) -> None:
        stream = stream or current_stream()
        if not self.cuda_event:
            return
        if self._capture and self._capture in captures:
            if stream.cuda_stream < 0:
                raise RuntimeError("CUDA error: the default stream cannot join a capture")
            clock = self._capture.clocks.setdefault(stream, {})
            clock.update({s: max(steps, clock.get(s, 0)) for s, steps in self._clock.items()})
        elif stream.capture and not self._is_external:
            raise RuntimeError("CUDA error: a capturing stream cannot wait for uncaptured work")
        _busy.add(stream.cuda_stream)
        with on_device(stream.device_index):
            _gpu_trace.EventWaitCallbacks.fire_callbacks(self.cuda_event, stream.cuda_stream)

    def query(self) -> bool:
        return _query(self.cuda_event, self._capture in captures)

    def synchronize(self) -> None:
        if self.cuda_event:
            block_host("a synchronisation", self._capture in captures)
            _gpu_trace.EventSynchronizationCallbacks.fire_callbacks(self.cuda_event)

    def elapsed_time(self, end_event: "Event") -> float:
        """The milliseconds that the CPU took, which say nothing of a GPU."""
        if not self.cuda_event or not end_event.cuda_event:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return 1000 * (end_event._recorded_at - self._recorded_at)
