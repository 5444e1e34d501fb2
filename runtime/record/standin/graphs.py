"""Graphs: a capture keeps its operators, and a replay runs them on the same memory."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..schemas import Schema, tensors_in
from .errors import refuse
from .memory import Allocation, View, allocation_of, unobserved
from .streams import Capture, Stream, captures, current_stream

_pool_ids = count(1)


def graph_pool_handle() -> tuple[int, int]:
    return 0, next(_pool_ids)


def is_current_stream_capturing() -> bool:
    return current_stream().is_capturing()


class CUDAGraph:
    def __init__(self, keep_graph: bool = False) -> None:
        self._capture: Capture | None = None

    def capture_begin(self, pool: Any = None, *args: Any, **options: Any) -> None:
        self._origin: Stream = current_stream()
        if self._origin.cuda_stream < 0:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        if self._capture or self._origin.capture:
            raise RuntimeError("This graph or its stream has a capture already.")
        self._capture = Capture(pool or graph_pool_handle(), {self._origin: {}})
        captures.append(self._capture)

    def capture_end(self) -> None:
        capture = self._capture
        if capture is None or capture not in captures:
            raise RuntimeError("This graph is not being captured.")
        captures.remove(capture)
        with unobserved():
            while capture.undo:
                capture.undo.popitem()[1]()
        if current_stream() is not self._origin:
            raise RuntimeError("Capture must end on the same stream it began on.")
        joined = capture.clocks[self._origin]
        if any(clock.get(s, 0) > joined.get(s, 0) for s, clock in capture.clocks.items()):
            self._capture = None
            raise RuntimeError("CUDA error: capturing stream has unjoined work")

    def replay(self) -> None:
        if self._capture is None or self._capture in captures:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        if is_current_stream_capturing():
            raise RuntimeError("CUDA error: a replay is not permitted when a stream is capturing")
        current_stream().launch()
        with unobserved():
            for step in self._capture.steps:
                step()

    def pool(self) -> Any:
        if self._capture is None:
            raise RuntimeError("Called CUDAGraph::pool() without a preceding successful capture.")
        return self._capture.pool

    def reset(self) -> None:
        self._capture = None

    def instantiate(self) -> None:
        """There is nothing to prepare."""

    def enable_debug_mode(self) -> None:
        """There is nothing more to keep."""

    def register_generator_state(self, generator: Any) -> None:
        """Each replay draws anew from every generator."""

    def debug_dump(self, debug_path: str) -> None:
        refuse("CUDAGraph.debug_dump")


def keep_contents(capture: Capture, tensors: list[Tensor]) -> None:
    """Have the end of the capture put back what these hold now."""
    for allocation in filter(None, map(allocation_of, tensors)):
        if allocation not in capture.undo:
            capture.undo[allocation] = partial(_restore, allocation, _bytes(allocation).clone())


def _bytes(allocation: Allocation) -> Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(allocation.data())[: allocation.size]


def _restore(allocation: Allocation, contents: Tensor | None) -> None:
    if allocation.storage() is not None:
        _bytes(allocation)[:] = 0 if contents is None else contents


def result_in_capture(schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
    """A capture's inputs may hold anything, such as indices out of range. Only shapes matter."""
    try:
        return schema.function(*args, **kwargs)
    except (RuntimeError, IndexError):
        meta_args, meta_kwargs = tree_map_only(Tensor, lambda t: t.to("meta"), (args, kwargs))
        result = schema.function(*meta_args, **meta_kwargs)
        originals = tensors_in([*args, *kwargs.values()])
        metas = tensors_in([*meta_args, *meta_kwargs.values()])
        given = {id(meta): tensor for meta, tensor in zip(metas, originals, strict=True)}
        return tree_map_only(
            Tensor, lambda t: given.get(id(t), torch.zeros_like(t, device="cpu")), result
        )


def add_step(
    capture: Capture, run: Callable[..., list[Tensor]], args: Any, new: list[Tensor]
) -> None:
    """`run` takes the tuple `args`, and gives the values of the `new` tensors."""
    if any(tensor.layout is not torch.strided for tensor in tensors_in(args) + new):
        refuse("a sparse operator in a graph")
    # A host's scalar is captured by value.
    views = tree_map_only(Tensor, lambda t: View(t if allocation_of(t) else t.clone()), args)
    targets = [View(tensor) for tensor in new]
    for allocation in filter(None, map(allocation_of, new)):
        capture.undo.setdefault(allocation, partial(_restore, allocation, None))

    def step() -> None:
        results = run(*tree_map_only(View, View.tensor, views))
        for target, result in zip(targets, results, strict=True):
            target.tensor().copy_(result)

    capture.steps.append(step)
