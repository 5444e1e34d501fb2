"""Lays a scene out with Graphviz's `dot`. Units are pixels, and y grows down the page."""

import json
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import east_asian_width

from runtime.diagram.dot import Attributes, Markup, digraph
from runtime.diagram.scene import Arrow, Box, Frame, Scene

Point = tuple[float, float]

TITLE_SIZE, TEXT_SIZE, LABEL_SIZE = 12, 10.5, 10
LINE_HEIGHT = 14
# The width of a character of a monospaced font, in its size.
_ADVANCE = 0.61
_POINTS_PER_INCH = 72
# Routing long arrows past labels takes Graphviz seconds, so with more it is given none.
_MANY_ARROWS = 64


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Course(NamedTuple):
    # A start, then three points for each Bézier curve.
    points: list[Point]
    # The tip of each head, with the point that it comes from.
    heads: list[tuple[Point, Point]]
    label: Point | None


@dataclass(frozen=True, slots=True)
class Layout:
    width: float
    height: float
    boxes: list[Rectangle]
    frames: list[Rectangle]
    arrows: dict[int, Course]


def text_width(text: str, size: float) -> float:
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text) * size * _ADVANCE


def title_of(box: Box) -> str:
    return box.lines[0] + f" \u00d7{box.repeats:,}" * (box.repeats > 1)


def size_of(box: Box) -> Point:
    widths = [text_width(title_of(box), TEXT_SIZE if box.is_minor else TITLE_SIZE)]
    widths += (text_width(line, TEXT_SIZE) for line in box.lines[1:])
    height = LINE_HEIGHT * len(box.lines) + (6 if box.is_minor else 12) + 4 * bool(box.shares)
    return max(widths) + (34 if box.is_folded else 20), height


def lay_out(scene: Scene) -> Layout:
    """Graphviz is given sizes and no text, so the result does not depend on installed fonts."""
    from pygraphviz import AGraph

    is_large = len(scene.arrows) > _MANY_ARROWS
    tuning = {"nslimit": 2, "mclimit": 0.3, "ranksep": 0.48} if is_large else {}
    # The arrows of a cycle cross between two rows.
    tuning |= {"ranksep": 0.6} if any(arrow.is_marked for arrow in scene.arrows) else {}
    defaults: dict[str, Attributes] = {
        "graph": {"nodesep": 0.25, "ranksep": 0.3, "labeljust": "l", **tuning},
        "node": {"shape": "box", "fixedsize": "true", "label": ""},
        "edge": {"arrowsize": 0.7},
    }
    text = digraph(scene, defaults, _box, lambda own: {} if is_large else _arrow(own), _frame)
    with AGraph(string=text) as graph:
        laid = json.loads(graph.draw(format="json0", prog="dot"))
    *_, width, height = map(float, laid["bb"].split(","))

    def point(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return float(x), height - float(y)

    objects = {entry["name"]: entry for entry in laid.get("objects", ())}
    boxes, frames, arrows, labelled = [], [], {}, set()
    for number, box in enumerate(scene.boxes):
        (x, y), (wide, high) = point(objects[f"n{number}"]["pos"]), size_of(box)
        boxes.append(Rectangle(x - wide / 2, y - high / 2, wide, high))
    for number in range(len(scene.frames)):
        left, bottom, right, top = map(float, objects[f"cluster{number}"]["bb"].split(","))
        frames.append(Rectangle(left, height - top, right - left, top - bottom))
    for entry in laid.get("edges", ()):
        parts = entry["pos"].split()
        points = [point(part) for part in parts if part[0] not in "se"]
        heads = [(point(p), points[-(p[0] == "e")]) for p in parts if p[0] in "se"]
        arrow = scene.arrows[int(entry["id"])]
        label = point(entry["lp"]) if "lp" in entry else None
        # In a large picture a label stands where its arrow leaves the box, and only once.
        if is_large and arrow.label and (arrow.source, arrow.label) not in labelled:
            labelled.add((arrow.source, arrow.label))
            (x, y), way = points[-arrow.is_back], -1 if arrow.is_back else 1
            label = x, y + 11 * way
        arrows[int(entry["id"])] = Course(points, heads, label)
    return Layout(width, height, boxes, frames, arrows)


def _room(width: float, height: float) -> Markup:
    size = f'width="{width:.0f}" height="{height:.0f}"'
    return Markup(f'<<table border="0" fixedsize="true" {size}><tr><td></td></tr></table>>')


def _box(box: Box) -> Attributes:
    width, height = (round(length / _POINTS_PER_INCH, 4) for length in size_of(box))
    return {"width": width, "height": height}


def _arrow(arrow: Arrow) -> Attributes:
    return {"label": _room(text_width(arrow.label, LABEL_SIZE) + 10, 12)} if arrow.label else {}


def _frame(frame: Frame) -> Attributes:
    return {"label": _room(text_width(frame.title, TEXT_SIZE) + 16, 12), "margin": 10}
