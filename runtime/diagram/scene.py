"""What a picture shows, before it is laid out: boxes, frames and arrows, with their colours."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from runtime.diagram.edges import EdgeKind

Theme: TypeAlias = Literal["light", "dark"]
ArrowKind: TypeAlias = EdgeKind | Literal["missing"]

ARROW_NAMES: dict[ArrowKind, str] = {
    "data": "data",
    "stream": "stream order",
    "event": "event",
    "jump": "jump or start",
    "queue": "queue",
    "collective": "collective",
    "reuse": "reuse of memory",
    "missing": "missing order",
}
DASHES: dict[ArrowKind, str] = {"stream": "2 3", "reuse": "8 3 2 3", "missing": "7 5"}


@dataclass(frozen=True, slots=True)
class Palette:
    page: str
    text: str
    muted: str
    line: str
    heat: str
    streams: list[str]
    arrows: dict[ArrowKind, str]

    def tint(self, colour: str, share: float) -> str:
        """`colour` thinned with that of the page."""
        pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(self.page[1:]), strict=True)
        return "#" + bytes(round(own * share + page * (1 - share)) for own, page in pairs).hex()


def _palette(inks: str, streams: str, arrows: str) -> Palette:
    page, text, muted, line, heat = inks.split()
    by_kind = dict(zip(ARROW_NAMES, arrows.split(), strict=True))
    return Palette(page, text, muted, line, heat, streams.split(), by_kind)


PALETTES: dict[Theme, Palette] = {
    "light": _palette(
        "#ffffff #1b212c #4d5666 #c3c8d2 #e8590c",
        "#2f6fe0 #d97706 #18935a #c2418f #7c4ddb #0e8fa3 #8a7a12 #9a5b3c",
        "#3d4657 #8a93a3 #0a7d88 #7239c6 #9a6200 #ab2a72 #b4692b #c9241f",
    ),
    "dark": _palette(
        "#181c23 #e3e7ee #b0b9c8 #434b5a #e8590c",
        "#6ea0ff #f0a640 #4fc98a #f088c4 #b195ff #4cc6d8 #cdbd4a #d29a7a",
        "#c2c9d6 #778194 #58cbd4 #c3a3ff #efb95c #f79aca #dd9c63 #ff8178",
    ),
}


@dataclass(slots=True, kw_only=True)
class Box:
    """A task, or a folded group."""

    id: str
    # The first is its title.
    lines: list[str]
    tip: str
    fill: str
    stroke: str
    # The id of the frame around it, if any.
    frame: str = ""
    is_minor: bool = False
    is_folded: bool = False
    is_marked: bool = False
    repeats: int = 1
    # For a group on several streams: each one's colour, and its share of the tasks.
    shares: list[tuple[str, float]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Frame:
    """An unfolded group."""

    id: str
    title: str
    frame: str = ""


@dataclass(slots=True, kw_only=True)
class Arrow:
    kind: ArrowKind
    # Positions in the scene's boxes.
    source: int
    target: int
    label: str = ""
    tip: str = ""
    # It points up the page, as a loop's does.
    is_back: bool = False
    # It joins the members of a collective, and has no head.
    is_level: bool = False
    # It stands for edges in both directions.
    is_mutual: bool = False
    is_marked: bool = False


@dataclass(frozen=True, slots=True)
class Swatch:
    """An entry of a legend."""

    name: str
    """What the colour stands for."""
    colour: str
    """The colour, as `#rrggbb`."""


@dataclass(slots=True, kw_only=True)
class Scene:
    title: str
    palette: Palette
    boxes: list[Box]
    arrows: list[Arrow]
    frames: list[Frame] = field(default_factory=list)
    legend: list[Swatch] = field(default_factory=list)
    # What is left out, in words.
    notes: list[str] = field(default_factory=list)


def legible(text: str, most: int) -> str:
    """`text` with what cannot be printed escaped, and its middle left out if it is too long."""
    if len(text) > 2 * most:
        text = text[:most] + text[-most:]
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    head = (most - 1) // 3
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"
