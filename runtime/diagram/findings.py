"""A finding as a small picture, of only the tasks that matter."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from itertools import islice, pairwise

from runtime.checker.findings import Finding
from runtime.checker.why.ordering import Orders
from runtime.diagram.arrows import point_down
from runtime.diagram.boxes import Painter
from runtime.diagram.cut import folding_of
from runtime.diagram.edges import MATCHED, edge_kind
from runtime.diagram.folding import Group
from runtime.diagram.scene import (
    ARROW_NAMES,
    PALETTES,
    Arrow,
    ArrowKind,
    Box,
    Scene,
    Theme,
    legible,
)
from runtime.diagram.task_graph import TaskGraph
from runtime.graph.strong_components import strong_components
from runtime.sink.sink import Sink
from runtime.text import counted
from runtime.views.counterparts import counterparts

# Its kind, its source and target tasks, and its label.
_Link = tuple[ArrowKind, int, int, str]

_LINK_KINDS: dict[str, ArrowKind] = {"start": "jump"}
_LINK_KINDS |= {kind: kind for kind in ARROW_NAMES}
_MOST_TASKS = 8
_MOST_RELEASERS = 3
_LONGEST_CHAIN = 5
_WIDEST_NOTE = 40


def finding_scene(
    sink: Sink, finding: Finding, orders: Callable[[], Orders], theme: Theme = "light"
) -> Scene:
    """`orders` is asked only for a race."""
    graph, blocked = folding_of(sink).graph, [*finding.culprits, *finding.victims]
    noted = {note.task: note.text for note in reversed(finding.notes) if note.task is not None}
    if finding.kind == "race":
        named = finding.tasks
        roles = {
            task: re.split(", at | on (?:stream|the) ", noted.get(task, ""))[0] for task in named
        }
        links = list(_race_links(graph, finding, orders(), roles))
    else:
        named = list(dict.fromkeys([*finding.culprits, *finding.tasks, *blocked, *reversed(noted)]))
        roles = dict.fromkeys(blocked, "blocked")
        links = list(_wait_links(graph, finding, named[:_MOST_TASKS], roles))
    shown = list(dict.fromkeys([*named[:_MOST_TASKS], *(t for link in links for t in link[1:3])]))
    if finding.kind != "race":
        links += _links_among(graph, shown, links)
    cycle = _on_cycles(shown, links) if finding.cause == "wait_cycle" else set()
    arrows = [
        Arrow(
            kind=kind,
            source=shown.index(source),
            target=shown.index(target),
            label=legible(label, _WIDEST_NOTE),
            tip=ARROW_NAMES[kind],
            is_level=label == MATCHED,
            is_marked=(source, target) in cycle,
        )
        for kind, source, target, label in links
    ]
    point_down(arrows, [int(graph.places[task]) for task in shown], streams_lead=True)
    # A cycle takes two rows: the blocked tasks, and below them what stands behind each.
    for arrow in arrows:
        if arrow.is_marked and shown[arrow.source] not in roles:
            arrow.is_back = shown[arrow.target] in roles
    left_out = len(set(named) - set(shown))
    notes = ["The red arrows form a cycle: each task needs the one before it."] * bool(cycle)
    notes += [f"{counted(left_out, 'more task')} left out."] * bool(left_out)
    painter = Painter(graph, PALETTES[theme])
    return Scene(
        title=legible(finding.message, 600),
        palette=PALETTES[theme],
        boxes=[_box(painter, sink, finding, task, roles.get(task, "")) for task in shown],
        arrows=arrows,
        notes=notes,
    )


def _box(painter: Painter, sink: Sink, finding: Finding, task: int, role: str) -> Box:
    box = painter.box(str(task), Group("task", [task]))
    what = box.lines[1].partition(" ")[2] if box.lines[1:] else ""
    place = f"#{task} on {sink.stream_place(sink.tasks[task].stream)}"
    box.lines[1:] = [legible(line, _WIDEST_NOTE) for line in (what, place, role) if line]
    # In a hang, those that only wait are not marked.
    if finding.culprits or finding.victims:
        is_blamed = not finding.culprits and sink.rank_of(task) in finding.culprit_ranks
        box.is_marked = task in finding.culprits or is_blamed
    else:
        box.is_marked = task in finding.tasks
    return box


def _race_links(
    graph: TaskGraph, finding: Finding, orders: Orders, roles: dict[int, str]
) -> Iterator[_Link]:
    first, second = _intended_order(graph, finding)
    yield "missing", first, second, "no order"
    ancestor = orders.between(first, second).ancestor
    if ancestor is None or ancestor in (first, second):
        return
    roles[ancestor], seen = "the last task before both", set()
    for task in first, second:
        chain = orders.between(ancestor, task).chain
        if not (0 < len(chain) <= _LONGEST_CHAIN and chain[0].source == ancestor):
            yield "stream", ancestor, task, "happens before"
            continue
        for link in chain:
            if (link.source, link.target) not in seen:
                seen.add((link.source, link.target))
                yield _LINK_KINDS.get(link.kind, "event"), link.source, link.target, ""


def _intended_order(graph: TaskGraph, finding: Finding) -> tuple[int, int]:
    """That of its fix, else that of the data, else that of the list."""
    one, other = sorted(finding.tasks, key=lambda task: graph.places[task])
    lanes, edits = graph.sink.lanes, finding.fix.edits if finding.fix else []
    recorded = {lanes[edit.task] for edit in edits if edit.action == "record"}
    if len(recorded & {lanes[one], lanes[other]}) == 1:
        return (one, other) if lanes[one] in recorded else (other, one)
    is_reversed = (other, one) in graph.edges["data"] and (one, other) not in graph.edges["data"]
    return (other, one) if is_reversed else (one, other)


def _wait_links(
    graph: TaskGraph, finding: Finding, tasks: list[int], blocked: Container[int]
) -> Iterator[_Link]:
    """To each blocked task, from those that could release it."""
    sink = graph.sink
    # A real job's dumps lack the calls that were never made, but say who waits for whom.
    awaited = {rank: state.waits_for for state in finding.rank_states for rank in state.ranks}
    heads = {sink.rank_of(task): task for task in reversed(tasks)}
    for task in (task for task in tasks if task in blocked):
        own = sink.tasks[task]
        if sink.recording:
            ranks = [rank for rank in awaited.get(sink.rank_of(task), ()) if rank in heads]
            yield from (("collective", heads[r], task, "holds up") for r in ranks[:_MOST_RELEASERS])
        elif own.is_call:
            peers = (peer for peer in counterparts(sink, task) if peer not in blocked)
            yield from (("collective", peer, task, "") for peer in islice(peers, _MOST_RELEASERS))
        else:
            for signal in sink.releasers(task)[:_MOST_RELEASERS]:
                yield edge_kind(own.waits_on[0]), signal, task, ""


def _links_among(graph: TaskGraph, tasks: list[int], known: list[_Link]) -> list[_Link]:
    by_stream, links = defaultdict(list), list[_Link]()
    for task in sorted(tasks):
        by_stream[graph.sink.lanes[task]].append(task)
    joined = {frozenset(link[1:3]) for link in known}
    for kind, edges in graph.edges.items():
        for source, target in ((a, b) for a in tasks for b in tasks if (a, b) in edges):
            if kind != "stream" and {source, target} not in joined:
                links.append((kind, source, target, edges[source, target] * (kind != "event")))
    drawn = {link[1:3] for link in links}
    pairs = (pair for own in by_stream.values() for pair in pairwise(own) if pair not in drawn)
    return links + [("stream", earlier, later, "") for earlier, later in pairs]


def _on_cycles(tasks: list[int], links: list[_Link]) -> set[tuple[int, int]]:
    waits = [link[1:3] for link in links if link[3] != MATCHED and link[0] != "jump"]
    leaders = strong_components({task: [b for a, b in waits if a == task] for task in tasks})
    return {(source, target) for source, target in waits if leaders[source] == leaders[target]}
