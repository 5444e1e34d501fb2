"""Which groups of a folding are unfolded, and so which boxes a picture has."""

from collections.abc import Iterable, Iterator

import numpy as np

from runtime.diagram.folding import FEW_RANKS, FEW_TASKS, Folding, Group
from runtime.diagram.task_graph import TaskGraph
from runtime.errors import InputError
from runtime.gc_pause import gc_paused
from runtime.sink.sink import Sink

MOST_BOXES = 200
# What a picture may have when it opens.
_MOST_AT_FIRST = 72
_DEEPEST = 32


def folding_of(sink: Sink, *, is_flow_chart: bool = False) -> Folding:
    # Kept on the sink, as a cached property is: a weak dictionary's value must not hold its key.
    if "_foldings" not in vars(sink):
        graph = TaskGraph(sink)
        vars(sink)["_foldings"] = Folding(graph), Folding(graph, is_flow_chart=True)
    foldings: tuple[Folding, Folding] = vars(sink)["_foldings"]
    return foldings[is_flow_chart]


class Cut:
    """A group's id is its place in each group around it, as in `2.0`."""

    @gc_paused()
    def __init__(self, folding: Folding, unfolded: Iterable[str] | None, reveal: int | None = None):
        self.folding = folding
        # By id, the most recently unfolded last.
        self.open: dict[str, Group] = {}
        # Some had to be folded again, to make room.
        self.is_crowded = False
        if unfolded is None:
            self._unfold_at_first()
        for name in unfolded or ():
            self._unfold(name)
        if reveal is not None:
            self._reveal(reveal)
        while self._count() > MOST_BOXES and len(self.open) > 1:
            self.is_crowded, around = True, set(map(parent_of, self.open))
            del self.open[next(name for name in self.open if name not in around)]

    def boxes(self, name: str = "") -> Iterator[tuple[str, Group]]:
        """The tasks and folded groups that show, each with its id."""
        for own, group in self._children(name):
            yield from self.boxes(own) if own in self.open else [(own, group)]

    def owners(self, boxes: list[Group]) -> np.ndarray:
        """By task: the position of its box."""
        owners = np.zeros(len(self.folding.sink.tasks), np.int64)
        for position, group in enumerate(boxes):
            owners[group.tasks] = position
        return owners

    def unfold_all(self, most: int) -> None:
        """Level by level, each group that still fits."""
        pending, count = self._children(""), self._count()
        for name, group in pending:
            if group.kind == "task" or name.count(".") >= _DEEPEST:
                continue
            gain = 0 if name in self.open else len(self.folding.children(group)) - 1
            if count + gain <= most:
                self.open[name], count = group, count + gain
                pending += self._children(name)

    def _children(self, name: str) -> list[tuple[str, Group]]:
        children = self.folding.children(self.open[name] if name else self.folding.root)
        return [(f"{name}.{at}".lstrip("."), child) for at, child in enumerate(children)]

    def _count(self) -> int:
        groups = (self.folding.root, *self.open.values())
        return sum(len(self.folding.children(group)) - 1 for group in groups) + 1

    def _unfold(self, name: str) -> None:
        path = ""
        for place in name.split("."):
            children = dict(self._children(path))
            path = f"{path}.{place}".lstrip(".")
            if path not in children or children[path].kind == "task":
                cure = "Give the id of a folded box of this view."
                raise InputError(f"Group {name!r}", "the graph has no such group", cure)
            self.open.pop(path, None)
            self.open[path] = children[path]

    def _reveal(self, task: int) -> None:
        self.folding.sink.require_task(task)
        name = ""
        while True:
            name, group = next(pair for pair in self._children(name) if task in pair[1].tasks)
            if group.kind == "task" or name.count(".") >= _DEEPEST:
                return
            self._unfold(name)

    def _unfold_at_first(self) -> None:
        """Ranks, a flow chart's streams, and any group that would hide most of the picture."""
        folding = self.folding
        if len(folding.sink.tasks) <= FEW_TASKS and not folding.is_flow_chart:
            self.unfold_all(MOST_BOXES)
            return
        level = [("", folding.root)]
        while level:
            level = [
                (name, group)
                for parent, around in level
                for name, group in self._children(parent)
                if self._opens_at_first(name, group, around)
            ]
            # Like groups open together, or not at all.
            gain = sum(len(folding.children(group)) - 1 for _, group in level)
            if self._count() + gain > _MOST_AT_FIRST:
                return
            self.open |= level

    def _opens_at_first(self, name: str, group: Group, around: Group) -> bool:
        if group.kind in ("rank", "stream"):
            return len(self.folding.sink.ranks) <= FEW_RANKS or name.split(".")[0] == "0"
        if self.folding.is_flow_chart or group.kind in ("task", "repeat", "range"):
            return False
        return 2 * len(group.tasks) > len(around.tasks) and name.count(".") < _DEEPEST


def parent_of(name: str) -> str:
    return name.rpartition(".")[0]
