"""Walks from bad elements back to their earliest origin."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from runtime.graph.types import Value
from runtime.nan_trace.culprits import Culprits
from runtime.nan_trace.elements import element_at, index_of
from runtime.nan_trace.steps import Operand, Source, Step, Steps

# The first way back is always followed to its end. The others get this many evaluations' work.
_MOST_WORK = 4000
_REPLAYED_STEPS_PER_WORK = 50
_MOST_BRANCHES = 256


class Visit(NamedTuple):
    """One bad element of a step's results, and the visit that it was reached from."""

    source: Source
    task: int
    name: str
    op: str
    rank: int | None
    tensor: str
    position: list[int]
    number: Any
    reader: "Visit | Start"


class Start(NamedTuple):
    operand: Operand
    element: int


@dataclass(frozen=True, slots=True)
class End:
    source: Source
    # The visit of the step that made it, or else of the first step that read it.
    last: Visit | Start
    # That step, if it made it.
    step: Step | None


class Search:
    """Where several bad elements meet, the one that was written first is followed first."""

    def __init__(self, steps: Steps, nan: bool) -> None:
        self._steps, self._nan = steps, nan
        self._culprits = Culprits()
        self._seen: set[Source] = set()
        self._branches: deque[tuple[Visit | None, Iterator[tuple[Operand, int]]]] = deque()
        self._visits = 0
        # No way back was left out that could lead to an earlier origin.
        self.is_exhaustive = True

    def earliest(self, starts: Iterable[tuple[Operand, int]]) -> End:
        self._branches.append((None, iter(starts)))
        best: End | None = None
        limit = None
        while self._branches:
            if best and self._nan and self._is_first(best.source):
                self.is_exhaustive = True
                break
            if limit is not None and self._work > limit:
                self.is_exhaustive = False
                break
            reader, branch = self._branches.pop()
            if (culprit := next(branch, None)) is None:
                continue
            self._branches.appendleft((reader, branch))
            end = self._follow(culprit[0].source(culprit[1]), reader or Start(*culprit), limit)
            if end and (best is None or end.source[:2] < best.source[:2]):
                best = end
            limit = limit or self._work + _MOST_WORK
        return cast(End, best)

    @property
    def _work(self) -> int:
        return self._visits + self._culprits.work + self._steps.work // _REPLAYED_STEPS_PER_WORK

    def _is_first(self, source: Source) -> bool:
        return source.step <= self._steps.first_nan[source.execution]

    def _follow(self, source: Source, reader: Visit | Start, limit: int | None) -> End | None:
        """Gives None if it joins a way that is known, or runs out of work."""
        while True:
            self._visits += 1
            if source.cause:
                source = self._steps.carried(source)
            if source.cause:
                return End(source, reader, None)
            if source in self._seen:
                return None
            if limit is not None and self._work > limit:
                self.is_exhaustive = False
                return None
            self._seen.add(source)
            step = self._steps.step(source)
            reader = _visit(source, step, reader)
            found, searches = self._culprits.of(step, source.slot, source.element, self._nan)
            if not found:
                return End(source, reader, step)
            sources = [operand.source(element) for operand, element in found]
            source = min(sources, key=lambda other: other[:2])
            del found[sources.index(source)]
            for branch in (*searches, iter(found)) if found else searches:
                self._branches.append((reader, branch))
            while len(self._branches) > _MOST_BRANCHES:
                self._branches.popleft()
                self.is_exhaustive = False


def _visit(source: Source, step: Step, reader: Visit | Start) -> Visit:
    value, element = cast(Value, step.results[source.slot]), source.element
    place = step.names[source.slot], index_of(value, element), element_at(value, element)
    return Visit(source, step.task, step.name, step.op, step.rank, *place, reader)
