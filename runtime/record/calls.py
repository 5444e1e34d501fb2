"""Writes collectives and transfers, with the streams and waits that PyTorch gives them.

A call's lines are written before it is made, since it may never return. The hooks then tell of the
library's own stream, which is taken to be the one written.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from .collectives import Call, parse_call
from .device import PAGEABLE
from .patches import Patches
from .recorder import Block, Recorder
from .schemas import Schema


class _Thread(threading.local):
    # The stream and blocks of the asynchronous call that is being made.
    stream: int | None = None
    blocks: tuple[Block, ...] = ()
    # Whether the library's stream has yet to wait for the current one.
    is_forking = False
    # Inside a batch: each member's stream, and its group's.
    batch: dict[int, int] | None = None


class Calls:
    def __init__(self, recorder: Recorder, start: dict[str, Any]) -> None:
        self._recorder = recorder
        self._start = start
        self._groups: set[str] = set()
        self._thread = _Thread()
        self._unwaited: dict[int, tuple[Block, ...]] = {}

    def install(self, patches: Patches) -> None:
        if dist.is_available():
            patches.wrap(dist.ProcessGroup, "_start_coalescing", self._start_batch)
            patches.wrap(dist.ProcessGroup, "_end_coalescing", self._end_batch)

    def run(self, schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        recorder, thread = self._recorder, self._thread
        if call := parse_call(schema.name, schema.bind(args, kwargs)):
            with recorder.writer.lock:
                self._write(call)
        else:
            recorder.writer.unseen(f"the collective {schema.name.strip('_')}")
        try:
            return recorder.device.run(schema, args, kwargs)
        finally:
            thread.stream, thread.blocks, thread.is_forking = None, (), False

    def _write(self, call: Call) -> None:
        recorder, thread = self._recorder, self._thread
        name = self._declare(call.group)
        reads, writes = recorder.operands(call.inputs), recorder.operands(call.outputs)
        blocks = tuple(dict.fromkeys(operand.block for operand in reads + writes))
        device = max((block.memory.place for block in blocks), default=PAGEABLE)
        fields = {"op": call.op, "group": name, "count": call.count, "dtype": call.dtype}
        fields |= {"reduction": call.reduction, "root": call.root, "peer": call.peer}
        if device < 0 and call.is_on_host:
            stream = recorder.internal_stream(_words(call, "thread", call.is_transfer), PAGEABLE)
            recorder.access("call", stream, reads, writes, **fields)
            if not call.is_async:
                recorder.synchronize([stream])
            return
        device = device if device >= 0 else torch.cuda.current_device()
        current = recorder.current_stream(device)
        if not call.is_async:
            recorder.access("call", current, reads, writes, **fields)
            return
        # A group that was made for one device has one communicator, and so one stream.
        has_pair = call.is_transfer and thread.batch is None and not call.group.bound_device_id
        stream = own = recorder.internal_stream(_words(call, "stream", has_pair), device)
        recorder.order(current, stream)
        if call.is_transfer and thread.batch is not None:
            way = "sends to" if call.op == "send" else "receives from"
            words = f"group {name}'s stream (batched {way} peer {call.peer})"
            own = recorder.internal_stream(words, device)
            thread.batch[own] = stream
            recorder.order(stream, own)
        recorder.access("call", own, reads, writes, **fields)
        if call.is_transfer or thread.batch is not None:
            for block in blocks:
                recorder.write("record_stream", block=block.id, stream=own)
            blocks = ()
        thread.stream, thread.blocks, thread.is_forking = stream, blocks, True

    def _declare(self, group: Any) -> str:
        name: str = group.group_name
        if name not in self._groups:
            self._groups.add(name)
            if "rank" not in self._start:
                self._start.update(rank=dist.get_rank(), ranks=dist.get_world_size())
                self._recorder.writer.start(**self._start)
            self._recorder.write("group", name=name, ranks=dist.get_process_group_ranks(group))
        return name

    def takes_record(self, event: int, handle: int) -> bool:
        """Whether a hook's record is written already."""
        thread = self._thread
        if thread.stream is not None and not thread.is_forking and thread.blocks:
            self._unwaited[event] = thread.blocks
            for block in thread.blocks:
                block.calls_in_flight[event] = thread.stream
            thread.blocks = ()
        return thread.is_forking

    def takes_wait(self, event: int, handle: int) -> bool:
        """Whether a hook's wait is written already."""
        thread = self._thread
        for block in self._unwaited.pop(event, ()):
            block.calls_in_flight.pop(event, None)
        if not thread.is_forking or thread.stream is None:
            return False
        thread.is_forking = False
        self._recorder.streams[handle] = thread.stream
        return True

    def _start_batch(self, start: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._thread.batch = {}
        return start(*args, **kwargs)

    def _end_batch(self, end: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        batch, self._thread.batch = self._thread.batch or {}, None
        for member, stream in batch.items():
            self._recorder.order(member, stream)
        return end(*args, **kwargs)


def _words(call: Call, noun: str, has_pair: bool) -> str:
    words = f"group {call.group.group_name}'s {noun}"
    if has_pair and noun == "thread":
        return f"{words} (each {call.op} with peer {call.peer})"
    return f"{words} (peer {call.peer})" if has_pair else words
