"""Draws a scene as SVG, with plain attributes and no script or style sheet."""

from math import hypot
from textwrap import wrap
from xml.etree.ElementTree import Element, SubElement, tostring

from runtime.diagram.layout import (
    LABEL_SIZE,
    LINE_HEIGHT,
    TEXT_SIZE,
    TITLE_SIZE,
    Course,
    Rectangle,
    lay_out,
    text_width,
    title_of,
)
from runtime.diagram.scene import ARROW_NAMES, DASHES, Arrow, Box, Frame, Palette, Scene

# In a legend: a name, and the colour, width and dashes of its line.
_Sample = tuple[str, str, float, str | None]

_FONTS = 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace'
_MARGIN = 12
_NARROWEST_FILE = 460
_ROW = 18


def svg_text(scene: Scene, *, is_file: bool = True) -> str:
    """A file also has a background, the title and a legend."""
    layout, palette = lay_out(scene), scene.palette
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": _FONTS})
    width, top = layout.width, 0.0
    if is_file:
        _add(root, "rect", width="100%", height="100%", fill=palette.page)
        width = max(width, _NARROWEST_FILE)
        top = _heading(_add(root, "g", transform=f"translate({_MARGIN} {_MARGIN})"), scene, width)
    shift = f"translate({_MARGIN + (width - layout.width) / 2:.1f} {_MARGIN + top:.1f})"
    canvas = _add(root, "g", transform=shift, font_size=TEXT_SIZE, fill=palette.muted)
    for frame, place in zip(scene.frames, layout.frames, strict=True):
        shade = 0.0 if frame.id.count(".") % 2 else 0.05
        look = {"fill": palette.tint(palette.muted, shade), "stroke": palette.line}
        _add(canvas, "rect", None, data_frame=frame.id, rx=8, **place._asdict(), **look)
    for number, course in sorted(layout.arrows.items()):
        _arrow(canvas, scene.arrows[number], course, scene)
    for frame, place in zip(scene.frames, layout.frames, strict=True):
        _frame_title(canvas, frame, place, palette)
    for box, place in zip(scene.boxes, layout.boxes, strict=True):
        _box(canvas, box, place, palette)
    size = f"{width + 2 * _MARGIN:.0f}", f"{layout.height + top + 2 * _MARGIN:.0f}"
    root.attrib |= {"width": size[0], "height": size[1], "viewBox": f"0 0 {' '.join(size)}"}
    return tostring(root, "unicode")


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    values = {
        name.rstrip("_").replace("_", "-"): f"{value:.1f}" if type(value) is float else str(value)
        for name, value in attributes.items()
        if value is not None
    }
    element = SubElement(parent, tag, values)
    element.text = text
    return element


def _heading(parent: Element, scene: Scene, width: float) -> float:
    """Gives its height."""
    palette, y = scene.palette, 12.0
    for text in scene.title, *scene.notes:
        for line in wrap(text, int(width / text_width("m", TITLE_SIZE))):
            _add(parent, "text", line, y=y, font_size=TITLE_SIZE, fill=palette.text)
            y += _ROW
    used = {arrow.kind for arrow in scene.arrows if not arrow.is_marked}
    kinds = [kind for kind in ARROW_NAMES if kind in used]
    entries: list[_Sample] = [(swatch.name, swatch.colour, 9.0, None) for swatch in scene.legend]
    lines: list[_Sample] = [
        (ARROW_NAMES[kind], palette.arrows[kind], 1.5, DASHES.get(kind)) for kind in kinds
    ]
    for row in (row for row in (entries, lines) if row):
        x = 0.0
        for name, colour, thickness, dashes in row:
            room = text_width(name, TEXT_SIZE) + 40
            x, y = (0.0, y + _ROW) if x and x + room > width else (x, y)
            stroke = {"stroke": colour, "stroke_width": thickness, "stroke_dasharray": dashes}
            _add(parent, "path", None, d=f"M{x:.0f} {y - 3.5}h20", **stroke)
            _add(parent, "text", name, x=x + 25, y=y, font_size=TEXT_SIZE, fill=palette.muted)
            x += room
        y += _ROW
    return y


def _frame_title(parent: Element, frame: Frame, place: Rectangle, palette: Palette) -> None:
    """It lies over the arrows."""
    title, shift = f"\u2212 {frame.title}", f"translate({place.x + 4:.1f} {place.y + 3:.1f})"
    group = _add(parent, "g", class_="frame", data_id=frame.id, transform=shift)
    width, fill = text_width(title, TEXT_SIZE) + 8, palette.tint(palette.muted, 0.1)
    _add(group, "rect", class_="face", width=width, height=16, rx=5, fill=fill)
    _add(group, "text", title, x=4, y=12, font_weight=600)


def _arrow(parent: Element, arrow: Arrow, course: Course, scene: Scene) -> None:
    colour = scene.palette.arrows["missing" if arrow.is_marked else arrow.kind]
    start, *curves = (f"{x:.1f} {y:.1f}" for x, y in course.points)
    is_bold = arrow.is_marked or arrow.kind in ("missing", "collective")
    line = _add(
        parent,
        "path",
        class_=f"arrow {arrow.kind}",
        d=f"M{start}C{' '.join(curves)}",
        fill="none",
        stroke=colour,
        stroke_width=2.0 if is_bold else 1.2,
        stroke_dasharray=DASHES.get(arrow.kind),
    )
    _add(line, "title", arrow.tip)
    for (x, y), (base_x, base_y) in course.heads:
        scale = 3.2 / (hypot(x - base_x, y - base_y) or 1)
        dx, dy = (y - base_y) * scale, (base_x - x) * scale
        corners = (x, y), (base_x + dx, base_y + dy), (base_x - dx, base_y - dy)
        _add(
            parent, "polygon", points=" ".join(f"{a:.1f},{b:.1f}" for a, b in corners), fill=colour
        )
    if course.label:
        x, y = course.label
        ink = None if arrow.kind == "data" else colour
        look = {"font_size": LABEL_SIZE, "text_anchor": "middle", "fill": ink}
        halo = {"stroke": scene.palette.page, "stroke_width": 3, "paint_order": "stroke"}
        _add(parent, "text", arrow.label, x=x, y=y + 3.5, **look, **halo)


def _box(parent: Element, box: Box, place: Rectangle, palette: Palette) -> None:
    x, y, width, height = place
    kind = "box folded" if box.is_folded else "box"
    group = _add(parent, "g", class_=kind, data_id=box.id, transform=f"translate({x:.1f} {y:.1f})")
    _add(group, "title", box.tip)
    stroke = palette.arrows["missing"] if box.is_marked else box.stroke
    look = {"width": width, "height": height, "fill": box.fill, "stroke": stroke}
    look |= {"rx": min(height / 2, 10.0) if box.is_minor else 5}
    for offset in (6, 3) if box.repeats > 1 else ():
        _add(group, "rect", None, x=offset, y=-offset, **look)
    _add(group, "rect", None, class_="face", stroke_width=2 if box.is_marked else 1, **look)
    left = 6.0
    for colour, share in box.shares:
        length = share * (width - 12)
        _add(group, "rect", x=left, y=height - 7, width=length, height=3, fill=colour)
        left += length
    middle, top = width / 2 + 6 * box.is_folded, 13.5 if box.is_minor else 17.0
    group.set("text-anchor", "middle")
    bold = {} if box.is_minor else {"font_size": TITLE_SIZE, "font_weight": 600}
    _add(group, "text", title_of(box), x=middle, y=top, fill=palette.text, **bold)
    for row, line in enumerate(box.lines[1:], 1):
        _add(group, "text", line, x=middle, y=top + row * LINE_HEIGHT)
    if box.is_folded:
        _add(group, "path", d="M7 13h8m-4-4v8", stroke=palette.muted, stroke_width=1.3)
