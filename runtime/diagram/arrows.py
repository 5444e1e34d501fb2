"""Merges the edges between tasks into arrows between boxes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from runtime.diagram.edges import MATCHED, EdgeKind, sorted_after
from runtime.diagram.scene import ARROW_NAMES, Arrow, legible
from runtime.diagram.task_graph import TaskGraph
from runtime.graph.types import Array, format_shape
from runtime.text import counted

_MOST_NAMED = 4


def arrows_between(graph: TaskGraph, owners: Array, kinds: Iterable[EdgeKind]) -> list[Arrow]:
    """One arrow for each kind and pair of boxes. Stream order is left to any other on its pair."""
    arrows = [arrow for kind in kinds for arrow in _merged(graph, owners, kind)]
    others = {(a.source, a.target): a for a in reversed(arrows) if a.kind != "stream"}
    kept: dict[tuple[str, int, int], Arrow] = {}
    for arrow in arrows:
        ends = arrow.source, arrow.target
        opposite = kept.get((arrow.kind, *ends[::-1]))
        if arrow.kind == "stream" and ends in others:
            others[ends].tip += "; also stream order"
        elif opposite and arrow.kind in ("stream", "reuse", "event"):
            opposite.is_mutual = True
        else:
            kept[arrow.kind, *ends] = arrow
    return list(kept.values())


def _merged(graph: TaskGraph, owners: Array, kind: EdgeKind) -> Iterator[Arrow]:
    sources, targets, words = graph.columns(kind)
    # A block that jumps to its own label is a loop, and worth an arrow.
    crossing = np.flatnonzero((owners[sources] != owners[targets]) | (kind == "jump"))
    is_back = graph.places[sources] >= graph.places[targets]
    pairs = owners[sources[crossing]] * len(owners) + owners[targets[crossing]]
    order = np.argsort(pairs, kind="stable")
    found, starts = np.unique(pairs[order], return_index=True)
    for pair, edges in zip(found.tolist(), np.split(crossing[order], starts[1:]), strict=False):
        source, target = divmod(pair, len(owners))
        if source == target and not len(edges := edges[is_back[edges]]):
            continue
        names = list(dict.fromkeys(words[edge] for edge in edges.tolist()))
        label, detail = _words(graph, kind, names)
        yield Arrow(
            kind=kind,
            source=source,
            target=target,
            label=legible(label, 24),
            tip=legible(ARROW_NAMES[kind] + f": {detail}" * bool(detail), 300),
            is_back=bool(is_back[edges].all()),
            is_level=names == [MATCHED],
        )


def _words(graph: TaskGraph, kind: EdgeKind, names: list[str]) -> tuple[str, str]:
    """What stands beside the arrow, and what its tip adds."""
    more = ", …" * (len(names) > _MOST_NAMED)
    if kind not in ("data", "reuse"):
        label = names[0] if kind in ("jump", "queue") and len(names) == 1 else ""
        return label, ", ".join(filter(None, names[:_MOST_NAMED])) + more
    types = {name: graph.sink.tensors[name].type for name in names[:_MOST_NAMED]}
    detail = ", ".join(f"{name} {own}" for name, own in types.items()) + more
    if kind == "reuse":
        return "", detail
    shape = types[names[0]].shape
    label = format_shape(shape).replace(" ", "") if shape else ""
    return label if len(names) == 1 else counted(len(names), "tensor"), detail


def point_down(arrows: list[Arrow], firsts: list[int], *, streams_lead: bool = False) -> None:
    """Sets `is_back` so that the others form no cycle. `firsts` is each box's place in time."""
    ranked = sorted(range(len(firsts)), key=firsts.__getitem__)
    numbers = {box: number for number, box in enumerate(ranked)}
    forward = [a for a in arrows if not (a.is_back or a.is_level or a.is_mutual)]
    # Folding makes cycles of stream order and reuse, which should not turn the flow of data over.
    leading = [a for a in forward if (a.kind in ("stream", "reuse")) == streams_lead]
    for chosen in leading, forward, leading:
        needs = defaultdict(list)
        for arrow in chosen:
            needs[numbers[arrow.target]].append(numbers[arrow.source])
        ranked = [ranked[number] for number in sorted_after(len(firsts), needs)]
        numbers = {box: number for number, box in enumerate(ranked)}
    for arrow in arrows:
        arrow.is_back = numbers[arrow.source] > numbers[arrow.target]
