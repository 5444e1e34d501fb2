"""Folds tasks into a tree of groups: by rank, name scope, basic block, chain and repetition."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from math import ceil
from typing import Literal, TypeAlias, TypeVar

from runtime.diagram.task_graph import TaskGraph
from runtime.text import ranges

K = TypeVar("K", bound=Hashable)
GroupKind: TypeAlias = Literal[
    "task", "all", "rank", "stream", "scope", "line", "block", "chain", "repeat", "range"
]

# So few tasks are not folded, other than by their names.
FEW_TASKS = 24
# So few ranks stand side by side.
FEW_RANKS = 8
MOST_CHILDREN = 64
_RANGES = 16
_LONGEST_PERIOD = 256
_PERIODS_TRIED = 12


@dataclass(slots=True, eq=False)
class Group:
    kind: GroupKind
    # In the graph's order.
    tasks: list[int]
    # A group with no name is called by its ops.
    name: str = ""
    # How many parts of its tasks' scopes the groups around it have used.
    depth: int = 0
    repeats: int = 1
    # For a member of a repeat: which one, as in "2 of 6", unless its name says.
    turn: str = ""
    # The members of a repeat or a range; for others, the children once they are known.
    parts: list["Group"] = field(default_factory=list)
    children: list["Group"] | None = None


class Folding:
    """The children of a group are found when it is first unfolded."""

    def __init__(self, graph: TaskGraph, *, is_flow_chart: bool = False) -> None:
        self.graph, self.sink, self.is_flow_chart = graph, graph.sink, is_flow_chart
        self.root = Group("all", graph.order)

    def children(self, group: Group) -> list[Group]:
        if group.children is None:
            group.children = _in_ranges(self._split(group))
        return group.children

    def _split(self, group: Group) -> list[Group]:
        sink, tasks = self.sink, group.tasks
        if group.parts or group.kind == "task":
            return group.parts
        if group.kind == "all" and len(sink.ranks) > 1:
            found = sorted(_by(tasks, sink.rank_of).items())
            ranks = [Group("rank", own, f"rank {rank}") for rank, own in found]
            # The first stays apart, to show what the others are like.
            return ranks if len(ranks) <= FEW_RANKS else [ranks[0], *self._with_repeats(ranks[1:])]
        if self.is_flow_chart:
            return self._flow_chart(group)
        parts = self._with_names(group) if group.kind != "chain" else _singly(tasks)
        return self._with_repeats(parts) if len(tasks) > FEW_TASKS else parts

    def _flow_chart(self, group: Group) -> list[Group]:
        if group.kind == "block":
            return _singly(group.tasks)
        if group.kind == "stream":
            return self._blocks(group.tasks, 0)
        streams = sorted(_by(group.tasks, lambda task: self.sink.tasks[task].stream).items())
        return [Group("stream", own, self.sink.stream_place(stream)) for stream, own in streams]

    def _with_names(self, group: Group) -> list[Group]:
        tasks, depth, scopes = group.tasks, group.depth, self._scopes
        if not any(scopes[task][depth:] for task in tasks):
            return self._without_names(tasks, group)

        def name_of(task: int) -> tuple[str, ...]:
            return scopes[task][depth : depth + 1]

        # Each pass over a source line is a group of its own, so that a loop shows as a repeat.
        named = groupby(tasks, name_of) if self.sink.capture else _by(tasks, name_of).items()
        parts, loose = [], list[int]()
        for name, own in named:
            if name:
                parts.append(self._scope(list(own), depth))
            else:
                loose += own
        parts += self._without_names(loose, group)
        if len(parts) == 1 and parts[0].kind != "task":
            return self._with_names(parts[0])
        return sorted(parts, key=lambda part: self.graph.places[part.tasks[0]])

    def _scope(self, tasks: list[int], depth: int) -> Group:
        """It takes in the scopes that all its tasks share."""
        paths, end = {self._scopes[task] for task in tasks}, depth + 1
        first = self._scopes[tasks[0]]
        while end < len(first) and all(path[end : end + 1] == (first[end],) for path in paths):
            end += 1
        if self.sink.capture:
            return _grouped("line", tasks, first[depth], end)
        return _grouped("scope", tasks, "/".join(_without_echoes(first[depth:end])), end)

    def _without_names(self, tasks: list[int], around: Group) -> list[Group]:
        if len(around.tasks) <= FEW_TASKS:
            return _singly(tasks)
        blocks = self._blocks(tasks, around.depth) if self.sink.label_tasks else []
        if len(blocks) > 1:
            return blocks
        chains = self.graph.chains(tasks)
        if len(chains) == 1 and len(tasks) == len(around.tasks):
            return _singly(tasks)
        return [_grouped("chain", own) for own in chains]

    def _blocks(self, tasks: list[int], depth: int) -> list[Group]:
        def name(first: int) -> str:
            task = self.sink.tasks[first]
            return task.wording.format(label=getattr(task, "label", "")) if task.sets_label else ""

        blocks = _by(tasks, self.graph.blocks.__getitem__).items()
        return [_grouped("block", own, name(first), depth) for first, own in blocks]

    @cached_property
    def _scopes(self) -> list[tuple[str, ...]]:
        """By task. A minor task that was made for no node goes with the task that it serves."""
        sink = self.sink
        if sink.capture:
            return [(*task.callers, task.source) if task.source else () for task in sink.tasks]
        if sink.recording:
            return [()] * len(sink.tasks)
        served = zip(sink.tasks, self.graph.anchors, strict=True)
        tasks = (task if task.source else sink.tasks[anchor] for task, anchor in served)
        paths = [(task.source or task.name).rpartition("/")[0] for task in tasks]
        parts = {path: tuple(filter(None, path.split("/"))) for path in set(paths)}
        # MindSpore's outermost scope holds everything.
        parts = {path: own[own[:1] == ("Default",) :] for path, own in parts.items()}
        return list(map(parts.__getitem__, paths))

    def _with_repeats(self, parts: list[Group]) -> list[Group]:
        """Folds each run of parts with the same ops, result types, and names but for digits."""
        signatures = self.graph.signatures
        keys = [(_unnumbered(part), sum(map(signatures.__getitem__, part.tasks))) for part in parts]
        found, start = list[Group](), 0
        for period, count in _runs(keys, [part.kind for part in parts]):
            members = parts[start : start + period * count]
            start += len(members)
            if count == 1 or (count == len(parts) and not members[0].name):
                found += members
                continue
            # A program's loop shows its body once.
            if self.sink.capture and period > 1:
                found += members[:period]
                del members[:period]
            if period > 1:
                members = [
                    _range(members[at : at + period]) for at in range(0, len(members), period)
                ]
            found.append(_repeat(members))
        return found


def _runs(keys: list[tuple[str, int]], kinds: list[GroupKind]) -> Iterable[tuple[int, int]]:
    """Cuts `keys` into runs, each a period and how often it repeats. The longest comes first."""
    following, latest = [len(keys)] * len(keys), dict[tuple[str, int], int]()
    for place in reversed(range(len(keys))):
        following[place], latest[keys[place]] = latest.get(keys[place], len(keys)), place
    start = 0
    while start < len(keys):
        best, again = (1, 1), start
        for _ in range(_PERIODS_TRIED):
            period = (again := following[again]) - start
            if period > _LONGEST_PERIOD or again + period > len(keys):
                break
            unit, count = keys[start:again], 1
            while keys[start + count * period : start + (count + 1) * period] == unit:
                count += 1
            # A few like tasks, or the two branches of a switch, are clearer as they are.
            is_worthwhile = count > 1 and period * count > (2 if kinds[start] == "scope" else 3)
            if is_worthwhile and period * count > best[0] * best[1] and any(k[1] for k in unit):
                best = period, count
        yield best
        start += best[0] * best[1]


def _repeat(members: list[Group]) -> Group:
    if len(members) == 1:
        return members[0]
    for number, member in enumerate(members if members[0].name == members[1].name else (), 1):
        member.turn = f"{number:,} of {len(members):,}"
    return replace(_range(members), kind="repeat", repeats=len(members))


def _in_ranges(parts: list[Group]) -> list[Group]:
    if len(parts) <= MOST_CHILDREN:
        return parts
    size = ceil(len(parts) / _RANGES)
    return [_range(parts[start : start + size]) for start in range(0, len(parts), size)]


def _range(parts: list[Group]) -> Group:
    if len(parts) == 1:
        return parts[0]
    return Group(
        "range", [task for part in parts for task in part.tasks], _span(parts), parts=parts
    )


def _span(parts: list[Group]) -> str:
    """Such as `layer.0-5`."""
    names = list(dict.fromkeys(part.name for part in parts))
    if not (names[0] and names[-1]) or len(names) == 1:
        return names[0] and names[-1]
    cuts = [re.fullmatch(r"(.*?)([0-9]{1,9})([^0-9]*)", name, re.DOTALL) for name in names]
    if len(frames := {cut and (cut[1], cut[3]) for cut in cuts}) == 1 and (frame := frames.pop()):
        return f"{frame[0]}{ranges((int(cut[2]) for cut in cuts if cut), 3)}{frame[1]}"
    return f"{names[0]} … {names[-1]}"


def _unnumbered(group: Group) -> str:
    return group.name if group.kind == "line" or not group.name else re.sub(r"\d+", "", group.name)


def _without_echoes(scopes: tuple[str, ...]) -> list[str]:
    """PyTorch's exporter writes `b.1/b.1.0` for `b.1.0`."""
    following = zip(scopes, [*scopes[1:], ""], strict=True)
    return [scope for scope, after in following if not after.startswith(f"{scope}.")]


def _by(tasks: list[int], key: Callable[[int], K]) -> dict[K, list[int]]:
    found = defaultdict(list)
    for task in tasks:
        found[key(task)].append(task)
    return found


def _singly(tasks: list[int]) -> list[Group]:
    return [Group("task", [task]) for task in tasks]


def _grouped(kind: GroupKind, tasks: list[int], name: str = "", depth: int = 0) -> Group:
    return Group(
        kind if len(tasks) > 1 else "task",
        tasks,
        name if kind == "line" or tasks[1:] else "",
        depth,
    )
