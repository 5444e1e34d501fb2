"""The static memory plan: finds each buffer's lifetime, and has `packing` give it an offset.

Lifetimes are vector clocks within a block, and come from liveness across blocks.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from runtime.compiler.back.events import Ordering
from runtime.compiler.back.kernel_graph import KernelGraph
from runtime.compiler.back.liveness import read_at_end
from runtime.compiler.back.packing import Buffer, pack
from runtime.compiler.back.user_plan import Offsets, place_buffers
from runtime.sink.layout import padded_size


def plan_memory(graph: KernelGraph, ordering: Ordering, offsets: Offsets | None = None) -> None:
    buffers = graph.buffers = _lifetimes(graph, ordering)
    if offsets is None:
        pack(list(buffers.values()))
    else:
        place_buffers(graph, offsets)
    # Tensors that take turns at one offset are mostly alike.
    placed = cache(lambda tensor, offset: replace(tensor, offset=offset))
    for name, tensor in graph.tensors.items():
        buffer = buffers.get(graph.owners[name][0])
        if buffer and (tensor.alias_of is None or tensor.offset is not None):
            graph.tensors[name] = placed(tensor, buffer.offset + (tensor.offset or 0))


def _lifetimes(graph: KernelGraph, ordering: Ordering) -> dict[str, Buffer]:
    lanes = len(ordering.lanes)
    buffers: dict[str, Buffer] = {}

    def touch(names: Iterable[str], clock: Sequence[int], position: int) -> list[Buffer]:
        """The buffers among `names`, born no later than at `clock`."""
        touched = []
        for name in names:
            if name not in buffers:
                planned = graph.tensors[name].type
                if name in graph.persistent or not planned.is_static:
                    continue
                size = padded_size(planned.nbytes)
                buffers[name] = Buffer(size, clock, [0] * lanes, position)
            touched.append(buffers[name])
        return touched

    # Blocks are barriers, and are visited in order: a buffer's first touch is its birth.
    for block in graph.blocks.values():
        start, end = ordering.spans[block.id]
        touch(sorted(block.live_in), [start] * lanes, start + 1)
        for job in ordering.schedule[block.id]:
            lane, used = ordering.lanes[job.stream], (*graph.reads(job.node), *job.node.written)
            for buffer in touch(used, job.clock, job.position):
                buffer.last[lane] = job.position
        held = (*block.live_out, *read_at_end(graph, block))
        for buffer in touch(held, [start] * lanes, start + 1):
            buffer.last = [end] * lanes
    return buffers
