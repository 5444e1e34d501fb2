"""A user's own streams and offsets: the views that their planner gets, and its checked answer.

Only an answer's form is checked here. Whether the plan is safe is for the checker to say.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from operator import le
from typing import Any, TypeAlias

import numpy as np

from runtime.compiler.back.kernel_graph import KernelGraph
from runtime.compiler.back.packing import Buffer
from runtime.compiler.back.streams import dependency_graph
from runtime.errors import InputError, listing, suggest
from runtime.graph.types import DType, Shape

_MAX_OFFSET = 2**61


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeView:
    """A node that becomes a task."""

    name: str
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    # Its basic block. All streams meet at the end of each.
    block: int
    # The nodes of its block that it must follow.
    needs: tuple[str, ...]
    cost_us: float
    # Where it goes if it is not assigned, or None if the scheduler chooses.
    stream: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class BufferView:
    """A temporary tensor, with its aliases. It needs `size` bytes from `lower` until `upper`.

    Buffers whose half-open intervals do not meet never conflict. On one stream, all others do.
    """

    name: str
    dtype: DType
    shape: Shape
    size: int
    lower: int
    upper: int
    _born: tuple[int, ...] = field(repr=False)
    _last: tuple[int, ...] = field(repr=False)

    def conflicts_with(self, other: "BufferView") -> bool:
        """Neither one's last uses happen before the other's first write."""
        return not (all(map(le, self._last, other._born)) or all(map(le, other._last, self._born)))


Assignment: TypeAlias = Mapping[str, int] | Callable[[Sequence[NodeView]], Mapping[str, int]]
Offsets: TypeAlias = Mapping[str, int] | Callable[[Sequence[BufferView]], Mapping[str, int]]


def node_views(graph: KernelGraph) -> tuple[NodeView, ...]:
    """In program order. The compiler's own copies have no name, and stay on the main stream."""
    views = []
    for block in graph.blocks.values():
        stands_for: dict[object, tuple[str, ...]] = {}
        for job in dependency_graph(graph, block):
            node = job.node
            needs = tuple(dict.fromkeys(name for need in job.needs for name in stands_for[need]))
            stands_for[job] = (node.name,) if node.name else needs
            if node.name:
                view = NodeView(
                    name=node.name,
                    op=node.op,
                    inputs=node.inputs,
                    outputs=node.outputs,
                    block=block.id,
                    needs=needs,
                    cost_us=job.cost,
                    stream=node.stream,
                )
                views.append(view)
    return tuple(views)


def buffer_views(graph: KernelGraph) -> tuple[BufferView, ...]:
    """In the order of their first writes."""
    named = sorted(graph.buffers.items(), key=lambda item: item[1].position)
    uppers = _uppers([buffer for _, buffer in named])
    return tuple(
        BufferView(
            name=name,
            dtype=graph.tensors[name].type.dtype,
            shape=graph.tensors[name].type.dims,
            size=buffer.size,
            lower=buffer.position,
            upper=upper,
            _born=tuple(buffer.born),
            _last=tuple(buffer.last),
        )
        for (name, buffer), upper in zip(named, uppers, strict=True)
    )


def _uppers(by_birth: list[Buffer]) -> list[int]:
    """Each interval lasts past its last use, and past every birth that may not follow its uses."""
    if not by_birth:
        return []
    last = np.array([buffer.last for buffer in by_birth])
    # Row k: what happens before all the births from the k-th on. Each column is sorted.
    floors = np.minimum.accumulate([buffer.born for buffer in reversed(by_birth)])[::-1]
    lanes = zip(floors.T, last.T, strict=True)
    first_safe = np.max([floor.searchsorted(uses) for floor, uses in lanes], axis=0)
    births = np.array([0, *(buffer.position for buffer in by_birth)])
    return [int(end) + 1 for end in np.maximum(births[first_safe], last.max(axis=1))]


def pin_streams(graph: KernelGraph, assignment: Assignment, most: int) -> None:
    answer = assignment(node_views(graph)) if callable(assignment) else assignment
    nodes = {node.name: node for node in graph.nodes() if node.name}
    otherwise = "Leave it out: a node that is folded, unused or a mere view has no task."
    for name, stream in _checked(answer, "stream", "node", nodes, most, otherwise).items():
        nodes[name].stream = stream


def place_buffers(graph: KernelGraph, offsets: Offsets) -> None:
    answer = offsets(buffer_views(graph)) if callable(offsets) else offsets
    otherwise = "Leave it out: inputs, outputs, weights, aliases and open shapes take no offset."
    given = _checked(answer, "offset", "buffer", graph.buffers, _MAX_OFFSET, otherwise)
    if missing := [name for name in graph.buffers if name not in given]:
        problem = f"there is none for {listing(missing)}"
        raise InputError("The offsets", problem, "Give every buffer one.")
    for name, offset in given.items():
        graph.buffers[name].offset = offset


def _checked(
    answer: Any, what: str, owner: str, known: Collection[str], most: int, otherwise: str
) -> dict[str, int]:
    if not isinstance(answer, Mapping):
        cure = f"Give a dict of {what}s by {owner} name, or a function that returns one."
        raise InputError(f"The {what}s", f"they must be a dict, not {type(answer).__name__}", cure)
    for name, number in answer.items():
        place = f"The {what} of {name!r}"
        if not isinstance(name, str):
            raise InputError(place, "the key is not a string", f"Key it by the {owner}'s name.")
        if name not in known:
            raise InputError(place, f"there is no such {owner}", suggest(name, known, otherwise))
        if (
            isinstance(number, bool)
            or not isinstance(number, Integral)
            or not 0 <= int(number) <= most
        ):
            cure = f"Give a whole number from 0 to {most:,}."
            raise InputError(place, f"{number!r} is not allowed", cure)
    return {name: int(number) for name, number in answer.items()}
