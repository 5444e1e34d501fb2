"""The streams of a backward pass, which PyTorch's engine keeps only for a real device.

A node runs on the stream that was current when it was made. A gradient that changes streams gets
an event and a `record_stream`, and at the end the caller waits for the streams of the leaves.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..device import PAGEABLE
from .memory import place_of
from .streams import Event, Stream, current_device, current_stream, default_stream, thread

Node = Any
# The key, in the metadata of an AccumulateGrad node, of the streams that it was made on.
_STREAMS = "tasksink.streams"


def run_backward(run: Callable[..., Any], roots: Any, grads: Any, *args: Any, **kwargs: Any) -> Any:
    outer, backward = thread.backward, Backward()
    try:
        backward.prepare(roots, grads)
        thread.backward = backward
        result = run(roots, grads, *args, **kwargs)
        backward.finish()
        return result
    finally:
        backward.close()
        thread.backward = outer


def pin_accumulators(parameters: Sequence[Tensor]) -> None:
    """For AccumulateGrad nodes that are made now and kept, as DistributedDataParallel does."""
    for parameter in parameters:
        node = torch.autograd.graph.get_gradient_edge(parameter).node
        node.metadata.setdefault(_STREAMS, thread.streams)


class Backward:
    def __init__(self) -> None:
        # They are called at the end, on the caller's streams.
        self.joins: list[Callable[[], object]] = []
        self.is_finished = False
        self._device, self._caller = current_device(), thread.streams
        self._outer = self._node = torch._C._current_autograd_node()
        self._hooks: list[Any] = []
        self._streams: dict[Node, Stream] = {}
        # For each input of a node that has a gradient: the event that its stream must wait for.
        self._ready: dict[Node, dict[int, Event | None]] = defaultdict(dict)
        # The gradients that the engine is about to add to others, and the stream for each sum.
        self._addends: deque[tuple[int, Stream]] = deque()
        self._leaves: dict[Stream, None] = {}

    def prepare(self, roots: Sequence[Any], grads: Sequence[Tensor | None]) -> None:
        edges = [
            (root.grad_fn, root.output_nr) if isinstance(root, Tensor) else root[:2]
            for root in roots
        ]
        nodes = list(dict.fromkeys(node for node, _ in edges if node is not None))
        seen = set(nodes)
        first_uses: dict[Node, int] = {}
        for node in nodes:
            self._hooks.append(node.register_hook(partial(self._pass_on, node)))
            for child, _ in node.next_functions:
                if child is not None and not child.next_functions:
                    number = node._sequence_nr()
                    first_uses[child] = min(number, first_uses.get(child, number))
                if child is not None and child not in seen:
                    seen.add(child)
                    nodes.append(child)
        for leaf, number in first_uses.items():
            leaf.metadata.setdefault(_STREAMS, _streams_at(number))
        self._deliver(edges, grads)

    def place(self) -> int:
        """Where the running node's tensors are."""
        self.follow()
        stream = self._streams.get(self._node)
        return stream.device_index if stream else PAGEABLE

    def follow(self) -> None:
        """Catch up with the engine. No hook of a node runs before those of its tensors."""
        node = torch._C._current_autograd_node()
        if node is not self._node and not self.is_finished:
            self._node = node
            self._addends.clear()
            if node is self._outer:
                self.finish()
            else:
                self._enter(node)

    def before_operator(self, args: tuple[Any, ...]) -> None:
        self.follow()
        while self._addends and len(args) > 1 and isinstance(args[1], Tensor):
            addend, stream = self._addends.popleft()
            if addend == args[1]._cdata:
                self._switch(stream)
                return

    def _switch(self, stream: Stream | None) -> None:
        thread.device = stream.device_index if stream else self._device
        thread.switch({**self._caller, thread.device: stream} if stream else self._caller)

    def _enter(self, node: Node) -> None:
        stream = self._streams.get(node)
        self._switch(stream)
        if stream:
            for event in filter(None, self._ready.pop(node, {}).values()):
                stream.wait_event(event)
            if not node.next_functions:
                self._leaves[stream] = None

    def _pass_on(self, node: Node, grads: Sequence[Tensor | None], _: object) -> None:
        self.follow()
        self._deliver(node.next_functions, grads)

    def _deliver(self, edges: Sequence[tuple[Node, int]], grads: Sequence[Tensor | None]) -> None:
        for (node, position), grad in zip(edges, grads, strict=False):
            if node is None or grad is None or (place := place_of(grad)) < 0:
                continue
            if node not in self._streams:
                made_on = node.metadata.get(_STREAMS)
                made_on = _streams_at(node._sequence_nr()) if made_on is None else made_on
                self._streams[node] = made_on.get(place) or default_stream(place)
            producer, consumer, ready = (
                current_stream(place),
                self._streams[node],
                self._ready[node],
            )
            event = None
            if producer is not consumer:
                event = producer.record_event()
                grad.record_stream(consumer)
            if position in ready:
                for earlier in filter(None, (event, ready[position])):
                    consumer.wait_event(earlier)
                self._addends.append((grad._cdata, consumer))
                event = None
            ready[position] = event

    def finish(self) -> None:
        if self.is_finished:
            return
        self.is_finished, self._node = True, None
        # The engine returns the gradients of these, and does not run them.
        for node in list(self._ready):
            self._enter(node)
            self._leaves[self._streams[node]] = None
        self._switch(None)
        for leaf in self._leaves:
            if leaf is not (caller := current_stream(leaf.device_index)):
                caller.wait_stream(leaf)
        for join in self.joins:
            join()

    def close(self) -> None:
        self._switch(None)
        while self._hooks:
            self._hooks.pop().remove()


def _streams_at(number: int) -> dict[int, Stream]:
    return thread.history[bisect_right(thread.history, number, key=lambda entry: entry[0]) - 1][1]
