"""The streams and blocks of a capture, and the lines that refer to them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .arrays import Arrays
from .device import PINNED, Device, Memory, stream_handle
from .names import expressions
from .schemas import dense_parts
from .writer import Writer

# CUDA's events are addresses, so none is 0.
_OWN_EVENT = 0
_MOST_SEARCHES = 4


@dataclass(eq=False, slots=True)
class Block:
    id: int
    memory: Memory
    stream: int | None
    graph: int | None
    is_gradient: bool
    was_looked_up: bool = False
    # The streams of asynchronous calls on it that nothing has waited for, by their end events.
    calls_in_flight: dict[int, int] = field(default_factory=dict)


class Operand(NamedTuple):
    block: Block
    # As a line has it.
    fields: tuple[Any, ...]


def _is_stream(value: Any) -> bool:
    return issubclass(type(value), (torch.Stream, torch.cuda.Stream))


class Recorder:
    def __init__(self, writer: Writer, device: Device) -> None:
        self.writer = writer
        self.device = device
        self.write = writer.write
        self.arrays = Arrays(writer)
        # The graph that is being captured.
        self.graph: int | None = None
        # By handle, or for a library's stream by its words.
        self.streams: dict[int | str, int] = {}
        self._stream_devices: list[int] = []
        # The user's streams, by handle, each with whether it has a name yet.
        self._is_named: dict[int, bool] = {}
        # By frame: how many of them there were at each search of its variables.
        self._searches: defaultdict[int, set[int]] = defaultdict(set)
        # The custom operator that is running. The operators inside it are not seen.
        self.opaque = ""
        self._blocks: dict[int, Block] = {}
        self._block_ids = count()
        # The stream and graph of each allocation. Only one that an operator uses becomes a block.
        self._origins: dict[int, tuple[int, int | None]] = {
            address: (handle, None) for address, handle in device.owners().items()
        }

    def stream(self, handle: int, device: int | None = None) -> int:
        """The id for a stream's handle. A hook's 0 is the current device's default stream."""
        handle = handle or ~torch.cuda.current_device()
        with self.writer.lock:
            if handle not in self.streams:
                self._declare_stream(handle, device)
            return self.streams[handle]

    def _declare_stream(self, handle: int, device: int | None) -> None:
        if handle < 0:
            index = "" if ~handle == torch.cuda.current_device() else ~handle
            self._add_stream(handle, ~handle, "default", f"torch.cuda.default_stream({index})")
            return
        device = torch.cuda.current_device() if device is None else device
        self.stream(~device)
        self._is_named[handle] = False
        self._add_stream(handle, device, "user", "")

    def _add_stream(self, key: int | str, device: int, role: str, name: str) -> None:
        self.streams[key] = len(self._stream_devices)
        self._stream_devices.append(device)
        self.write("stream", id=self.streams[key], role=role, name=name)

    def internal_stream(self, words: str, device: int) -> int:
        with self.writer.lock:
            if words not in self.streams:
                self._add_stream(words, device, "internal", words)
            return self.streams[words]

    def named_stream(self, handle: int, device: int | None = None) -> int:
        """As `stream`, where the user's code may hold it."""
        number = self.stream(handle, device)
        self._name_streams()
        return number

    def _name_streams(self) -> None:
        """A fix may only use a name that holds at its line."""
        known = len(self._is_named)
        for number, frame in self.writer.stack() if known else ():
            searches = self._searches[number]
            is_wanted = len(searches) < _MOST_SEARCHES or not next(
                reversed(self._is_named.values())
            )
            if known in searches or not is_wanted:
                continue
            searches.add(known)
            unnamed = set(self._is_named)
            for name, stream in expressions(frame, _is_stream):
                if (handle := stream_handle(stream)) in unnamed:
                    unnamed.remove(handle)
                    self.write("alias", frame=number, stream=self.streams[handle], name=name)
                    if not self._is_named[handle]:
                        self._is_named[handle] = True
                        self.write("stream", id=self.streams[handle], role="user", name=name)

    def current_stream(self, device: int) -> int:
        return self.stream(stream_handle(torch.cuda.current_stream(device)), device)

    def streams_of(self, device: int) -> list[int]:
        return [number for number, own in enumerate(self._stream_devices) if own == device]

    def order(self, earlier: int, later: int) -> None:
        """Make one stream wait for all that another was given so far."""
        with self.writer.lock:
            self.write("record", event=_OWN_EVENT, stream=earlier)
            self.write("wait", event=_OWN_EVENT, stream=later)

    def synchronize(self, streams: list[int]) -> None:
        self.arrays.find_writes()
        self.write("synchronize", streams=streams)

    def capturing(self) -> int | None:
        """The graph that the current stream's work joins."""
        is_capturing = self.graph is not None and torch.cuda.is_current_stream_capturing()
        return self.graph if is_capturing else None

    def allocate(self, address: int) -> None:
        self._origins[address] = stream_handle(torch.cuda.current_stream()), self.capturing()

    def free(self, address: int) -> None:
        self._origins.pop(address, None)
        if block := self._blocks.pop(address, None):
            # PyTorch holds the tensors of such a call until it is done.
            for stream in sorted(set(block.calls_in_flight.values())):
                self.write("record_stream", block=block.id, stream=stream)
            self.write("free", block=block.id)

    def operands(self, tensors: Iterable[Tensor]) -> list[Operand]:
        """Those that have elements in device or pinned memory."""
        operands = []
        for whole in tensors:
            for tensor in dense_parts(whole):
                memory = self.device.memory(tensor)
                if memory and memory.size and tensor.numel():
                    block = self._blocks.get(memory.address) or self._declare_block(memory)
                    size, dtype = tensor.element_size(), str(tensor.dtype).removeprefix("torch.")
                    offset = tensor.storage_offset() * size
                    fields = block.id, offset, dtype, size, tensor.shape, tensor.stride()
                    operands.append(Operand(block, fields))
        return operands

    def _declare_block(self, memory: Memory) -> Block:
        stream = graph = None
        if memory.place != PINNED:
            handle, graph = self._origins.get(memory.address, (~memory.place, None))
            stream = self.stream(handle, memory.place)
        is_gradient = torch._C._current_graph_task_id() != -1
        block = Block(next(self._block_ids), memory, stream, graph, is_gradient)
        self._blocks[memory.address] = block
        fields = {"address": memory.address, "size": memory.size, "stream": stream, "graph": graph}
        self.write("block", id=block.id, **fields)
        return block

    def name_block(self, block: Block) -> None:
        def is_in_block(value: Any) -> bool:
            if type(value) not in (Tensor, torch.nn.Parameter) or value.layout != torch.strided:
                return False
            memory = self.device.memory(value) if torch._C._has_storage(value) else None
            return memory is not None and memory.address == block.memory.address

        if not block.was_looked_up:
            block.was_looked_up = True
            for number, frame in self.writer.stack():
                for name, _ in expressions(frame, is_in_block):
                    self.write("name", frame=number, block=block.id, name=name)
                    return

    def access(
        self,
        kind: str,
        stream: int | None,
        reads: list[Operand],
        writes: list[Operand],
        **rest: Any,
    ) -> None:
        """Write an `op` or a `call`. The blocks that a fix may have to speak of get their names."""
        graph = self.capturing()
        self._name_streams()
        for block, _ in reads if stream is None else ():
            self.arrays.host_reads(block.id)
        for block, _ in reads + writes if stream is not None else ():
            is_foreign = block.stream != stream
            if is_foreign or kind == "call" or (graph is not None and block.graph != graph):
                self.name_block(block)
            if is_foreign and block.is_gradient and not self.device.reports_gradients:
                self._hold_gradient(block, stream)
        self.write(
            kind,
            **rest,
            stream=stream,
            reads=[operand.fields for operand in reads],
            writes=[operand.fields for operand in writes],
        )

    def _hold_gradient(self, block: Block, stream: int | None) -> None:
        """Autograd calls `record_stream` on a gradient that changes streams, and no hook tells."""
        if block.stream is not None and torch._C._current_graph_task_id() != -1:
            self.write("record_stream", block=block.id, stream=stream)
