"""A scene in Graphviz's DOT language."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from runtime.diagram.scene import DASHES, Arrow, Box, Frame, Scene

Attributes = Mapping[str, object]

_WEIGHTS = {"data": 4, "jump": 2, "stream": 2}


class Markup(str):
    """An attribute's value that is written as it is."""


def dot_text(scene: Scene) -> str:
    palette = scene.palette

    def box(own: Box) -> Attributes:
        first, *others = own.lines
        return {
            "label": "\n".join([first + f" \u00d7{own.repeats:,}" * (own.repeats > 1), *others]),
            "tooltip": own.tip,
            "color": own.stroke,
            "fillcolor": own.fill,
            "peripheries": 1 + own.is_folded,
            "penwidth": 1 + own.is_marked,
        }

    def arrow(own: Arrow) -> Attributes:
        dashes = "dotted" if own.kind == "stream" else "dashed" if own.kind in DASHES else "solid"
        colours = dict.fromkeys(("color", "fontcolor"), palette.arrows[own.kind])
        return {"class": own.kind, "label": own.label, "style": dashes, **colours}

    def frame(own: Frame) -> Attributes:
        return {"label": own.title, "color": palette.line, "style": "rounded"}

    font = {"fontname": "monospace", "fontsize": 11, "fontcolor": palette.text}
    heading = "\n".join([scene.title, *scene.notes])
    defaults = {
        "graph": font | {"label": heading, "labelloc": "t", "bgcolor": palette.page},
        "node": font | {"shape": "box", "style": "rounded,filled", "height": 0.3},
        "edge": font | {"fontsize": 9, "arrowsize": 0.7},
    }
    return digraph(scene, defaults, box, arrow, frame)


def digraph(
    scene: Scene,
    defaults: Mapping[str, Attributes],
    box: Callable[[Box], Attributes],
    arrow: Callable[[Arrow], Attributes],
    frame: Callable[[Frame], Attributes],
) -> str:
    """Box k is the node `nk`, arrow k has the id `k`, and frame k is the subgraph `clusterk`."""
    boxes, frames = defaultdict(list), defaultdict(list)
    for number, own in enumerate(scene.boxes):
        boxes[own.frame].append(f"n{number} {_listed(box(own))};")
    for number, around in enumerate(scene.frames):
        frames[around.frame].append((number, around))

    def inside(name: str, indent: str) -> Iterator[str]:
        yield from (indent + line for line in boxes[name])
        for number, own in frames[name]:
            yield f"{indent}subgraph cluster{number} {{"
            yield f"{indent}  graph {_listed(frame(own))};"
            yield from inside(own.id, indent + "  ")
            yield f"{indent}}}"

    lines = ["digraph {", "  newrank=true;"]
    lines += (f"  {what} {_listed(attributes)};" for what, attributes in defaults.items())
    lines += inside("", "  ")
    for number, link in enumerate(scene.arrows):
        # One that points up is written the other way round, so that Graphviz sees no cycle.
        tail, head = (link.target, link.source) if link.is_back else (link.source, link.target)
        heads = "both" if link.is_mutual else "back" if link.is_back else "forward"
        course = {"id": number, "dir": heads, "weight": _WEIGHTS.get(link.kind, 1)}
        course |= {"dir": "none"} if link.is_level else {}
        course |= {"minlen": 0} if link.is_level or link.kind == "missing" else {}
        lines.append(f"  n{tail} -> n{head} {_listed({**course, **arrow(link)})};")
    return "\n".join([*lines, "}", ""])


def _listed(attributes: Attributes) -> str:
    return f"[{', '.join(f'{name}={_value(value)}' for name, value in attributes.items())}]"


def _value(value: object) -> str:
    if isinstance(value, Markup) or not isinstance(value, str):
        return str(value)
    # Graphviz expands entities, and escapes such as \N, in quoted strings.
    for plain, escaped in ("&", "&amp;"), ("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"):
        value = value.replace(plain, escaped)
    return f'"{value}"'
