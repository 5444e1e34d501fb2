"""The Graph view: a sink folded into a picture, and where a run stands in it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from runtime.diagram.arrows import arrows_between, point_down
from runtime.diagram.boxes import WIDEST_LINE, Colouring, Painter
from runtime.diagram.cut import MOST_BOXES, Cut, folding_of, parent_of
from runtime.diagram.dot import dot_text
from runtime.diagram.edges import EDGE_KINDS, EdgeKind
from runtime.diagram.scene import (
    ARROW_NAMES,
    DASHES,
    PALETTES,
    Frame,
    Scene,
    Swatch,
    Theme,
    legible,
)
from runtime.diagram.svg import svg_text
from runtime.gc_pause import gc_paused
from runtime.run.run import Run
from runtime.sink.sink import Sink
from runtime.text import counted

Chart: TypeAlias = Literal["tasks", "flow"]
PictureFormat: TypeAlias = Literal["svg", "dot"]
Progress: TypeAlias = Literal["ahead", "begun", "done", "ready", "next", "blocked", "failed"]

MOST_ARROWS = 360
MEDIA_TYPES = {"svg": "image/svg+xml", "dot": "text/vnd.graphviz; charset=utf-8"}
# The kinds that are left out first.
_BY_WORTH: tuple[EdgeKind, ...] = (
    "jump",
    "collective",
    "queue",
    "event",
    "data",
    "stream",
    "reuse",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class GraphOptions:
    chart: Chart = "tasks"
    # None for those that the view opens with.
    unfolded: list[str] | None = None
    reveal: int | None = None
    hidden: tuple[EdgeKind, ...] = ("reuse",)
    colour: Colouring = "stream"
    theme: Theme = "light"

    def cut(self, sink: Sink) -> Cut:
        return Cut(folding_of(sink, is_flow_chart=self.chart == "flow"), self.unfolded, self.reveal)


@dataclass(frozen=True, slots=True, kw_only=True)
class GraphBox:
    id: str
    """Its `data-id` in the SVG, and for a group what `unfolded` takes."""
    title: str
    """Its op, or the group's name."""
    task: int | None
    """The task's index; null for a folded group."""
    tasks: int
    """How many tasks it holds."""
    repeats: int
    """How many like blocks it stands for."""


@dataclass(frozen=True, slots=True, kw_only=True)
class EdgeType:
    kind: EdgeKind
    """What `hidden` takes."""
    name: str
    """The type, in words."""
    colour: str
    """The colour of its arrows."""
    dashes: str | None
    """Their SVG dash pattern, if they are not solid."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Picture:
    svg: str
    """The drawing, without a title or a legend."""
    boxes: list[GraphBox]
    """The tasks and folded groups that it shows."""
    legend: list[Swatch]
    """What the colours of the boxes mean."""
    notes: list[str]
    """What it leaves out."""
    unfolded: list[str] = field(default_factory=list)
    """The ids of the groups that are unfolded, the most recent last."""
    edge_types: list[EdgeType] = field(default_factory=list)
    """The types of edge that this view has, hidden or not."""


@dataclass(frozen=True, slots=True, kw_only=True)
class BoxProgress:
    id: str
    """The box's id."""
    status: Progress
    """`begun`: some of its tasks have run. `ready`: its stream could take the next step."""
    done: int
    """How many of its tasks have run."""
    hits: int
    """How often its first task has run."""
    has_breakpoint: bool
    """One of its tasks has a breakpoint that names its index."""


@dataclass(frozen=True, slots=True)
class GraphProgress:
    items: list[BoxProgress]
    """One for each box."""


def picture(sink: Sink, options: GraphOptions) -> Picture:
    cut = options.cut(sink)
    scene, edges = scene_of(cut, options), cut.folding.graph.edges
    boxes = [
        GraphBox(
            id=name,
            title=box.lines[0],
            task=None if box.is_folded else group.tasks[0],
            tasks=len(group.tasks),
            repeats=group.repeats,
        )
        for box, (name, group) in zip(scene.boxes, cut.boxes(), strict=True)
    ]
    colours = scene.palette.arrows
    return Picture(
        svg=svg_text(scene, is_file=False),
        boxes=boxes,
        legend=scene.legend,
        notes=scene.notes,
        unfolded=list(cut.open),
        edge_types=[
            EdgeType(
                kind=kind, name=ARROW_NAMES[kind], colour=colours[kind], dashes=DASHES.get(kind)
            )
            for kind in _kinds(options.chart)
            if edges["data" if kind == "reuse" else kind]
        ],
    )


def task_picture(scene: Scene) -> Picture:
    """Of a scene whose boxes are tasks, with their indices for ids."""
    boxes = [
        GraphBox(id=box.id, title=box.lines[0], task=int(box.id), tasks=1, repeats=1)
        for box in scene.boxes
    ]
    return Picture(svg=svg_text(scene, is_file=False), boxes=boxes, legend=[], notes=scene.notes)


def graph_text(sink: Sink, kind: PictureFormat, options: GraphOptions | None = None) -> str:
    options = options or GraphOptions()
    return scene_text(scene_of(options.cut(sink), options), kind)


def whole_graph_dot(sink: Sink) -> str:
    """Every task and every edge but those of reuse, for Graphviz or a script."""
    options = GraphOptions()
    cut = options.cut(sink)
    cut.unfold_all(len(sink.tasks))
    return dot_text(scene_of(cut, options, None))


def scene_text(scene: Scene, kind: PictureFormat) -> str:
    return svg_text(scene) if kind == "svg" else dot_text(scene)


@gc_paused()
def scene_of(cut: Cut, options: GraphOptions, most_arrows: int | None = MOST_ARROWS) -> Scene:
    graph, sink, palette = cut.folding.graph, cut.folding.sink, PALETTES[options.theme]
    painter, shown = Painter(graph, palette), dict(cut.boxes())
    boxes = [painter.box(*pair, shows_exit=options.chart == "flow") for pair in shown.items()]
    for box in boxes:
        box.frame = parent_of(box.id)
    groups = list(shown.values())
    kinds = [k for k in _BY_WORTH if k in _kinds(options.chart) and k not in options.hidden]
    arrows = arrows_between(graph, cut.owners(groups), kinds)
    notes = [f"Other groups were folded, to keep to {MOST_BOXES} boxes."] * cut.is_crowded
    notes += graph.notes if "data" in kinds else []
    if most_arrows is not None and len(arrows) > most_arrows:
        left_out = counted(len(arrows) - most_arrows, "arrow")
        notes.append(f"{left_out} left out. Fold a group, or hide a type of edge.")
        del arrows[most_arrows:]
    point_down(arrows, [int(graph.places[group.tasks[0]]) for group in groups])
    is_by_stream = options.colour == "stream"
    return Scene(
        title=legible(f"{sink.name or 'The sink'}: {counted(len(sink.tasks), 'task')}", 200),
        palette=palette,
        boxes=boxes,
        arrows=arrows,
        frames=[
            Frame(name, legible(painter.title(cut.open[name]), WIDEST_LINE), parent_of(name))
            for name in sorted(cut.open, key=lambda name: list(map(int, name.split("."))))
        ],
        legend=painter.stream_legend()
        if is_by_stream
        else painter.heat(boxes, groups, options.colour),
        notes=notes,
    )


def _kinds(chart: Chart) -> tuple[EdgeKind, ...]:
    return ("stream", "jump") if chart == "flow" else EDGE_KINDS


def graph_progress(run: Run, options: GraphOptions) -> GraphProgress:
    cut, state = options.cut(run.sink), run.state(0)
    shown = dict(cut.boxes())
    owners, passes = cut.owners(list(shown.values())), run.past(with_failure=False).passes
    done = np.bincount(owners[passes > 0], minlength=len(shown)).tolist()
    standing: list[tuple[Progress, list[int | None]]] = [
        ("ready", [stream.task for stream in state.streams if stream.status == "ready"]),
        ("blocked", [stream.task for stream in state.streams if stream.status == "blocked"]),
        ("next", [state.next_task]),
        ("failed", [state.failure.task] if state.failure else []),
    ]
    marks = {owners[t]: status for status, tasks in standing for t in tasks if t is not None}
    points = (point for point in state.breakpoints if point.kind == "task" and point.enabled)
    stops = {owners[point.target] for point in points if isinstance(point.target, int)}
    items = []
    for place, (name, group) in enumerate(shown.items()):
        status: Progress = "done" if done[place] == len(group.tasks) else "begun"
        items.append(
            BoxProgress(
                id=name,
                status=marks.get(place, status if done[place] else "ahead"),
                done=done[place],
                hits=int(passes[group.tasks[0]]),
                has_breakpoint=place in stops,
            )
        )
    return GraphProgress(items)
