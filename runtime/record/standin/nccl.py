"""A stand-in for NCCL's process groups. It serves gloo's too, so that no call can hang."""

import os
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import FakeProcessGroup
from torch.distributed import distributed_c10d

from ..collectives import Call, parse_call
from ..patches import Patches
from ..schemas import Schema, tensors_in
from .autograd import pin_accumulators
from .errors import refuse
from .graphs import add_step
from .memory import place_of
from .streams import Event, Stream, current_device, current_stream, internal_stream, thread
from .values import Exchange

_RANKS_CURE = "Record the script with --ranks N."


class Future(torch.futures.Future):
    """Like one for CUDA, it is done at once, and makes streams wait rather than the host."""

    def __init__(self, value: Any, event: Event | None) -> None:
        super().__init__()
        self._event = event
        self.set_result(value)

    def wait(self) -> Any:
        if self._event:
            stream = current_stream(self._event.device)
            stream.wait_event(self._event)
            for tensor in tensors_in([self.value()]):
                if place_of(tensor) >= 0:
                    tensor.record_stream(stream)
        return self.value()

    def then(self, callback: Callable[[Any], Any]) -> "Future":
        if not self._event:
            return Future(callback(self), None)
        stream = Stream(self._event.device)
        outer = thread.streams
        thread.switch({**outer, stream.device_index: stream})
        try:
            self.wait()
            return Future(callback(self), stream.record_event())
        finally:
            thread.switch(outer)

    def add_done_callback(self, callback: Callable[[Any], Any]) -> None:
        self.then(callback)


def _wait_after_backward(future: Any) -> None:
    """As DistributedDataParallel's reducer does, where Python cannot see it."""
    if thread.backward and not thread.backward.is_finished:
        thread.backward.joins.append(future.wait)
    else:
        future.wait()


class Work(dist.Work):
    def __init__(self, settle: Callable[[], None], event: Event | None, call: Call | None) -> None:
        super().__init__()
        self._settle = settle
        self._event = event
        self._is_barrier = call is not None and call.op == "barrier"
        self._results = [weakref.ref(t) for t in (call.outputs or call.inputs if call else ())]

    def wait(self, timeout: timedelta | None = None) -> bool:
        if self._event:
            stream = current_stream(self._event.device)
            stream.wait_event(self._event)
            if self._is_barrier:
                stream.synchronize()
            elif timeout or os.environ.get("TORCH_NCCL_BLOCKING_WAIT") == "1":
                self._event.synchronize()
        self._settle()
        return True

    synchronize = wait

    def is_completed(self) -> bool:
        is_done = not self._event or self._event.query()
        if is_done:
            self._settle()
        return is_done

    def is_success(self) -> bool:
        return True

    def result(self) -> list[Any]:
        return [tensor() for tensor in self._results]

    def get_future(self) -> Future:
        results = self.result()
        self._settle()
        future = Future(results, self._event)
        is_from_cpp = "get_future" not in sys._getframe(1).f_code.co_names
        if is_from_cpp:
            _wait_after_backward(future)
        return future


class Nccl:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._streams: dict[tuple[str, int], Stream] = {}
        # Asynchronous calls whose values have yet to come, in order. They keep their tensors.
        self._pending: dict[int, tuple[Call, Callable[[], None]]] = {}
        # C++ does not keep the Python half of a work alive.
        self._works: list[Work] = []
        # The numbers of the calls of the batch that is open, and their stream.
        self._batch: list[int] | None = None
        self._batch_stream: Stream | None = None

    def run(self, schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = parse_call(schema.name, schema.bind(args, kwargs))
        if call is None or call.reduction == "premul_sum":
            refuse(f"this {schema.name.strip('_')}")
        if any(tensor.is_sparse for tensor in call.inputs):
            refuse("a collective on a sparse tensor")
        work = self._issue(call).boxed()
        return {0: None, 1: work, 2: (args[0], work)}[len(schema.is_new)]

    def _issue(self, call: Call) -> Work:
        number = len(self._works)
        stream = self._stream(call)
        if stream and call.is_async:
            stream.wait_stream(current_stream(stream.device_index))
        if stream:
            stream.launch()
        if stream and (capture := stream.capture):

            def again(inputs: list[Tensor], outputs: list[Tensor]) -> list[Tensor]:
                self._exchange.post(replace(bare, inputs=inputs, outputs=outputs))()
                return []

            bare = replace(call, inputs=[], outputs=[])
            add_step(capture, again, (call.inputs, call.outputs), [])
        else:
            self.settle(lambda _, earlier: _feeds(earlier, call))
            self._pending[number] = call, self._exchange.post(call)
        if self._batch is not None:
            self._batch.append(number)
            self._batch_stream, stream = stream, None
        event = stream.record_event() if stream and call.is_async else None
        self._works.append(Work(lambda: self._settle_through([number]), event, call))
        if stream and call.op == "barrier" and not call.is_async:
            stream.synchronize()
        if not call.is_async:
            self._settle_through([number])
        return self._works[number]

    def _stream(self, call: Call) -> Stream | None:
        place = max(map(place_of, call.inputs + call.outputs), default=-1)
        if place < 0 and call.is_on_host:
            return None
        place = place if place >= 0 else current_device()
        if not call.is_async:
            return current_stream(place)
        key = call.group.group_name, place
        if key not in self._streams:
            self._streams[key] = internal_stream(place)
        return self._streams[key]

    def settle(self, is_due: Callable[[int, Call], bool] = lambda number, call: True) -> None:
        for number, (call, complete) in list(self._pending.items()):
            if is_due(number, call):
                del self._pending[number]
                complete()

    def _settle_through(self, numbers: list[int]) -> None:
        """These calls, and the earlier ones that their streams run first."""
        lasts = {_lane(self._pending[n][0]): n for n in numbers if n in self._pending}
        self.settle(lambda number, call: number <= lasts.get(_lane(call), -1))

    def install(self, patches: Patches) -> None:
        for owner in (dist, distributed_c10d):
            patches.set(owner, is_nccl_available=lambda: True)
            patches.set(owner, ProcessGroupNCCL=_Backend, ProcessGroupGloo=_Backend)
        patches.set(
            distributed_c10d,
            rendezvous=_rendezvous,
            _get_split_source=lambda group: None,
            _store_based_barrier=lambda *args, **kwargs: None,
            default_pg_nccl_timeout=timedelta(minutes=10),
        )
        patches.set(torch.cuda.nccl, version=lambda: (2, 27, 0))
        patches.set(
            FakeProcessGroup,
            supports_coalescing=True,
            supports_splitting=False,
            options=SimpleNamespace(),
            _set_sequence_number_for_group=lambda backend: None,
        )
        patches.set(
            dist.ProcessGroup,
            _start_coalescing=lambda group, device: self._start_batch(),
            _end_coalescing=lambda group, device: self._end_batch(),
        )
        patches.wrap(dist, "_register_comm_hook", _register_comm_hook)
        patches.wrap(dist.Reducer, "__init__", _make_reducer)
        patches.set(torch.multiprocessing, spawn=_spawn)

    def _start_batch(self) -> None:
        self._batch, self._batch_stream = [], None

    def _end_batch(self) -> Work:
        numbers, self._batch = self._batch or [], None
        event = self._batch_stream.record_event() if self._batch_stream else None
        return Work(lambda: self._settle_through(numbers), event, None)


def _lane(call: Call) -> tuple[str, int | None]:
    return call.group.group_name, call.peer if call.is_transfer else None


def _feeds(earlier: Call, later: Call) -> bool:
    """Whether one call may write what a later one of its stream reads."""
    written = {tensor.untyped_storage()._cdata for tensor in earlier.outputs}
    reads_it = any(tensor.untyped_storage()._cdata in written for tensor in later.inputs)
    return reads_it and not earlier.is_transfer and _lane(earlier) == _lane(later)


class _BackendType(type):
    Options = SimpleNamespace

    def __call__(cls, store: Any, rank: int, size: int, *args: Any, **kwargs: Any) -> Any:
        return FakeProcessGroup._create_internal(rank, size)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, FakeProcessGroup)


class _Backend(metaclass=_BackendType):
    """It only fills a group's place for a backend: no call gets that far."""


def _rendezvous(url: str, rank: int, size: int, **options: Any) -> Iterator[tuple[Any, int, int]]:
    if min(rank, size) < 0 and "WORLD_SIZE" not in os.environ:
        refuse("init_process_group with no rank", _RANKS_CURE)
    rank = rank if rank >= 0 else int(os.environ["RANK"])
    yield dist.HashStore(), rank, size if size >= 0 else int(os.environ["WORLD_SIZE"])


def _register_comm_hook(register: Callable[..., None], reducer: Any, state: Any, hook: Any) -> None:
    def waited_hook(*args: Any) -> Any:
        future = hook(*args)
        _wait_after_backward(future)
        return future

    register(reducer, state, waited_hook)


def _make_reducer(make: Callable[..., None], reducer: Any, *args: Any, **kwargs: Any) -> None:
    make(reducer, *args, **kwargs)
    pin_accumulators(args[0])


def _spawn(fn: Callable[..., Any], args: Any = (), nprocs: int = 1, *_: Any, **__: Any) -> None:
    """Each rank runs the whole script already, so here it plays only its own part."""
    if nprocs != int(os.environ.get("WORLD_SIZE", 1)):
        refuse("torch.multiprocessing.spawn", f"Record the script with --ranks {nprocs}.")
    fn(int(os.environ.get("RANK", 0)), *args)
