"""A region's addresses against a run's steps, at the detail that a window can show."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from runtime.graph.types import Array
from runtime.run.execution import Progress
from runtime.run.look_ahead import Extent
from runtime.run.run import Run
from runtime.sink.layout import Region, padded_size
from runtime.views.lifetimes import Lifetimes

PlannedRegion: TypeAlias = Literal["dynamic", "static"]

MOST_BLOCKS = 3000
_MOST_ALIASES = 16


@dataclass(frozen=True, slots=True, kw_only=True)
class Alias:
    name: str
    """The alias's name."""
    offset: int
    """Its offset in the region, in bytes."""
    size: int
    """Its size in bytes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Block:
    """A tensor's lifetime, or `count` of them on the same bytes that are too short to draw.

    `name`, `reuses` and `aliases` are those of the first lifetime.
    """

    name: str
    """The tensor's name."""
    count: int
    """How many lifetimes it stands for."""
    address: int
    """The device address."""
    offset: int
    """The offset in the region, in bytes."""
    size: int
    """The size in bytes."""
    padded_size: int
    """The bytes that the plan sets aside for it."""
    born: int
    """The position just before its write."""
    died: int
    """The position just after its last use."""
    reuses: str | None
    """The tensor that had some of these bytes before this one first did."""
    aliases: list[Alias]
    """The first 16 tensors that are views of it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Level:
    """The most padded bytes that are live between two positions."""

    start: int
    """The first position."""
    end: int
    """The last position."""
    live_bytes: int
    """The peak between them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class MemoryMap:
    extent: Extent
    """The part of the run that is covered."""
    region: PlannedRegion
    """The memory region."""
    peak_bytes: int
    """The bytes that the plan takes."""
    lower_bound_bytes: int
    """The most padded bytes that are live at once in this order."""
    lower_bound_step: int
    """The first step with that many."""
    blocks: list[Block]
    """The tensors' lifetimes in the window."""
    omitted: int
    """How many of the smallest blocks were left out to keep the answer short."""
    levels: list[Level]
    """The live bytes, for each column of the window."""


def memory_map(
    run: Run,
    *,
    region: PlannedRegion = "dynamic",
    steps: int | None = None,
    start: int = 0,
    end: int | None = None,
    columns: int = 400,
    progress: Progress | None = None,
) -> MemoryMap:
    """What is live between the positions `start` and `end`."""
    prefix = run.look_ahead.prefix(steps, progress)
    lifetimes = prefix.index(Lifetimes, Region(region))
    end = prefix.extent.steps if end is None else min(end, prefix.extent.steps)
    start = min(start, end)
    width = max(1, -(-(end - start) // columns))
    firsts, counts, died = _groups(lifetimes, start, end, width)
    areas = lifetimes.sizes[lifetimes.owners[firsts]] * (died - lifetimes.born[firsts]).astype(
        float
    )
    kept = np.sort(np.argsort(-areas, kind="stable")[:MOST_BLOCKS])
    edges = range(start, end, width)
    highest = np.maximum.reduceat(lifetimes.live_bytes[:end], np.array(edges, np.intp)).tolist()
    return MemoryMap(
        extent=prefix.extent,
        region=region,
        peak_bytes=run.sink.layout.sizes[Region(region)],
        lower_bound_bytes=int(lifetimes.live_bytes.max(initial=0)),
        lower_bound_step=int(np.append(0, lifetimes.live_bytes).argmax()),
        blocks=[_block(run, lifetimes, firsts[k], int(counts[k]), int(died[k])) for k in kept],
        omitted=len(firsts) - len(kept),
        levels=[
            Level(start=edge, end=min(edge + width, end), live_bytes=level)
            for edge, level in zip(edges, highest, strict=True)
        ],
    )


def _groups(lifetimes: Lifetimes, start: int, end: int, width: int) -> tuple[Array, Array, Array]:
    """The first lifetime, the number of lifetimes and the end of each block in view."""
    shown = np.flatnonzero((lifetimes.died > start) & (lifetimes.born < end) & (start < end))
    owners, born, died = lifetimes.owners[shown], lifetimes.born[shown], lifetimes.died[shown]
    is_first = died - born > width
    is_first[1:] |= is_first[:-1].copy()
    for key in lifetimes.offsets[owners], lifetimes.sizes[owners], born // width:
        is_first |= np.diff(key, prepend=-1) != 0
    firsts = np.flatnonzero(is_first)
    return shown[firsts], np.diff(firsts, append=len(shown)), np.maximum.reduceat(died, firsts)


def _block(run: Run, lifetimes: Lifetimes, lifetime: int, count: int, died: int) -> Block:
    owner, places = int(lifetimes.owners[lifetime]), run.sink.layout.placements
    name, predecessor = lifetimes.names[owner], lifetimes.predecessors.get(owner)
    return Block(
        name=name,
        count=count,
        address=places[name].address,
        offset=places[name].offset,
        size=places[name].size,
        padded_size=padded_size(places[name].size),
        born=int(lifetimes.born[lifetime]),
        died=died,
        reuses=None if predecessor is None else lifetimes.names[predecessor],
        aliases=[
            Alias(name=alias, offset=places[alias].offset, size=places[alias].size)
            for alias in lifetimes.aliases.get(name, [])[:_MOST_ALIASES]
        ],
    )
