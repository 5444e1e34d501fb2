"""Linearizes the blocks, adding labels, jumps, event tasks and stream activations.

A side stream that several blocks use has one segment of tasks for each. It begins with a switch to
the segment of the block that activated it, and every segment jumps to the record of its join event.
"""

from collections import defaultdict
from itertools import count, islice, pairwise

import numpy as np

from runtime.compiler.back.events import Ordering
from runtime.compiler.back.kernel_graph import (
    MAIN_STREAM,
    KernelBlock,
    KernelGraph,
    KernelNode,
    runtime_node,
)
from runtime.compiler.back.streams import Job
from runtime.graph.blocks import Jump, Switch, successors
from runtime.graph.types import ValueType


def lay_out(graph: KernelGraph, ordering: Ordering) -> None:
    graph.execution_order = _Layout(graph, ordering).nodes()


class _Layout:
    def __init__(self, graph: KernelGraph, ordering: Ordering) -> None:
        self._graph = graph
        self._ordering = ordering
        self._order: list[KernelNode] = []
        self._next_block = dict(pairwise(graph.blocks))
        targets = {
            target
            for block in graph.blocks.values()
            if not self._falls_through(block)
            for target in successors(block.end)
        }
        label_ids = count()
        self._labels = {block: next(label_ids) for block in graph.blocks if block in targets}
        self._segments: defaultdict[int, list[int]] = defaultdict(list)
        for block, jobs in ordering.schedule.items():
            for stream in sorted(ordering.forked.intersection(job.stream for job in jobs)):
                self._segments[stream].append(block)
        shared = {stream: blocks for stream, blocks in self._segments.items() if len(blocks) > 1}
        # One label for each segment, and a last one for the join.
        self._segment_labels = {
            stream: list(islice(label_ids, len(blocks) + 1)) for stream, blocks in shared.items()
        }
        selector = ValueType(np.dtype(np.int64), ())
        self._selectors = {
            stream: graph.new_tensor(f"stream_{stream}/segment", selector, persistent=True)
            for stream in shared
        }

    def nodes(self) -> list[KernelNode]:
        for block in self._graph.blocks.values():
            self._block(block)
        return self._order

    def _add(self, op: str, stream: int, *inputs: str, source: str = "", **attrs: object) -> None:
        self._order.append(runtime_node(op, stream, *inputs, source=source, **attrs))

    def _falls_through(self, block: KernelBlock) -> bool:
        return isinstance(block.end, Jump) and block.end.target == self._next_block.get(block.id)

    def _block(self, block: KernelBlock) -> None:
        if block.id in self._labels:
            self._add("LabelSet", MAIN_STREAM, source=block.source, label=self._labels[block.id])
            self._order[-1].frees = block.entry_frees
        jobs = self._ordering.schedule[block.id]
        last_jobs = {job.stream: job for job in jobs if job.stream in self._ordering.forked}
        for stream in sorted(last_jobs):
            self._fork(stream, block.id)
        made = {name for job in jobs for name in job.node.outputs}
        for name, splits in block.splits.items():
            if name not in made:
                self._order += splits
        for job in jobs:
            self._job(job, block)
            if job is last_jobs.get(job.stream):
                self._end_segment(job.stream, block.id)
        for event in self._ordering.final_waits[block.id]:
            self._add("StreamRecv", MAIN_STREAM, event=event)
        self._leave(block)

    def _job(self, job: Job, block: KernelBlock) -> None:
        for event in job.waits:
            self._add("StreamRecv", job.stream, source=job.node.name, event=event)
        self._order.append(job.node)
        for name in job.node.outputs:
            self._order += block.splits.get(name, ())
        for event in job.records:
            self._add("StreamSend", job.stream, source=job.node.name, event=event)

    def _fork(self, stream: int, block: int) -> None:
        if stream not in self._selectors:
            self._add("StreamActive", MAIN_STREAM, target=stream)
            return
        segment, selector = self._segments[stream].index(block), self._selectors[stream]
        *labels, _ = self._segment_labels[stream]
        self._order.append(self._graph.copy(self._graph.constant(segment), selector))
        self._add("StreamActive", MAIN_STREAM, target=stream)
        if segment == 0:
            self._add("LabelSwitch", stream, selector, labels=tuple(labels))
        self._add("LabelSet", stream, label=labels[segment])

    def _end_segment(self, stream: int, block: int) -> None:
        is_last = block == self._segments[stream][-1]
        if stream in self._selectors:
            join_label = self._segment_labels[stream][-1]
            self._add("LabelSet" if is_last else "LabelGoto", stream, label=join_label)
        if is_last:
            self._add("StreamSend", stream, event=self._ordering.join_events[stream])

    def _leave(self, block: KernelBlock) -> None:
        end = block.end
        if isinstance(end, Switch):
            labels = tuple(self._labels[target] for target in end.targets)
            source = self._graph.blocks[end.targets[0]].source
            self._add("LabelSwitch", MAIN_STREAM, end.index, source=source, labels=labels)
        elif isinstance(end, Jump) and not self._falls_through(block):
            source = self._graph.blocks[end.target].source
            self._add("LabelGoto", MAIN_STREAM, source=source, label=self._labels[end.target])
