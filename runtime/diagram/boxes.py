"""The words and colours of a task's or a group's box."""

import re
from collections import Counter
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np

from runtime.diagram.folding import Group
from runtime.diagram.scene import Box, Palette, Swatch, legible
from runtime.diagram.task_graph import TaskGraph
from runtime.text import counted
from runtime.views.describe import task_summary

Colouring: TypeAlias = Literal["stream", "time", "memory"]

WIDEST_LINE = 40
_LONGEST_TIP = 300
_MOST_SWATCHES = 8


class Painter:
    def __init__(self, graph: TaskGraph, palette: Palette) -> None:
        self._graph, self._sink, self._palette = graph, graph.sink, palette
        # Each rank's streams take the same colours.
        seen, self._hues = Counter[int](), dict[int, str]()
        for stream, rank in self._sink.devices.items():
            self._hues[stream] = palette.streams[seen[rank] % len(palette.streams)]
            seen[rank] += 1
        self._streams = np.array([task.stream for task in self._sink.tasks], np.int64)

    def box(self, name: str, group: Group, *, shows_exit: bool = False) -> Box:
        streams, counts = np.unique(self._streams[group.tasks], return_counts=True)
        hues = Counter[str]()
        for stream, count in zip(streams.tolist(), counts.tolist(), strict=True):
            hues[self._hues[stream]] += count
        hue = next(iter(hues)) if len(hues) == 1 else self._palette.muted
        is_task, index = group.kind == "task", group.tasks[0]
        lines = self._task_lines(index) if is_task else self._group_lines(group, shows_exit)
        is_minor = is_task and self._graph.is_minor[index]
        tip = self._sink.task_place(index) if is_task else ", ".join(filter(None, lines))
        return Box(
            id=name,
            # A file may leave an op's type blank.
            lines=[legible(line, WIDEST_LINE) for line in lines if line] or [f"#{index}"],
            tip=legible(tip, _LONGEST_TIP),
            fill=self._palette.tint(hue, 0.05 if is_minor else 0.14 if len(hues) == 1 else 0.08),
            stroke=hue,
            is_minor=is_minor,
            is_folded=not is_task,
            repeats=group.repeats,
            shares=[(hue, n / len(group.tasks)) for hue, n in hues.items() if len(hues) > 1],
        )

    def title(self, group: Group) -> str:
        if not group.name:
            tasks = group.parts[0].tasks if group.kind == "repeat" else group.tasks
            major = [task for task in tasks if not self._graph.is_minor[task]] or tasks
            ops = [self._sink.tasks[task].op_type for task in major[:3] + major[3:][-1:]]
            is_short = len(ops) < 4 and len(" ".join(ops)) < WIDEST_LINE - 10
            return " → ".join(ops) if is_short else f"{ops[0]} … {ops[-1]}"
        return _without_folders(group.name) if self._sink.capture else group.name

    def _task_lines(self, index: int) -> list[str]:
        task = self._sink.tasks[index]
        if not self._graph.is_minor[index]:
            return [task.op_type, f"#{index} {self._name(index)}".rstrip()]
        if task.writes or task.is_opaque:
            return ["clean" if task.writes else task.op_type]
        return [task_summary(task, self._sink.capture)]

    def _name(self, index: int) -> str:
        task = self._sink.tasks[index]
        if self._sink.capture:
            return _without_folders(task.source)
        name = task.name.rpartition("/")[2].removeprefix(f"{task.op_type} ")
        # A name that only numbers the op says nothing more.
        if name and not re.fullmatch(rf"{re.escape(task.op_type)}(-op|_)?\d*", name):
            return name
        return f"in {task.waits_on[0].key}" if task.is_call else ""

    def _group_lines(self, group: Group, shows_exit: bool) -> list[str]:
        capture, last = self._sink.capture, self._sink.tasks[group.tasks[-1]]
        lines = [self.title(group), group.turn]
        major = list(islice((task for task in group.tasks if not self._graph.is_minor[task]), 2))
        if capture and (line := capture.lines.get(group.name)):
            lines.append(line.text[: WIDEST_LINE - 1] + "…" * (len(line.text) >= WIDEST_LINE))
        elif group.kind == "block" and group.name and major:
            lines.append(self.title(Group("chain", group.tasks)))
        elif len(major) == 1 and not group.name:
            lines.append(self._name(major[0]))
        if shows_exit and group.kind == "block" and last.branches:
            lines.append(task_summary(last).partition(" to label ")[0])
        return [*lines, counted(len(group.tasks), "task")]

    def stream_legend(self) -> list[Swatch]:
        """In a job the first rank's streams stand for all."""
        names: dict[str, list[int]] = {}
        for stream in np.unique(self._streams).tolist():
            names.setdefault(self._hues[stream], []).append(stream)
        return [
            Swatch(legible(self._stream_name(own), WIDEST_LINE), hue)
            for hue, own in list(names.items())[:_MOST_SWATCHES]
        ]

    def _stream_name(self, streams: list[int]) -> str:
        capture = self._sink.capture
        if capture and streams[0] in capture.streams:
            names = list(dict.fromkeys(capture.streams[stream].label(stream) for stream in streams))
            return names[0] + ", …" * (len(names) > 1)
        numbers = ", ".join(map(str, streams[:2])) + ", …" * (len(streams) > 2)
        return f"stream{'s' * (len(streams) > 1)} {numbers}"

    def heat(self, boxes: list[Box], groups: list[Group], colouring: Colouring) -> list[Swatch]:
        """Shades each box by its simulated time or the bytes that it writes. Gives the scale."""
        is_time, palette = colouring == "time", self._palette
        amounts = self._graph.costs if is_time else self._graph.written_bytes
        words = _duration if is_time else _size
        sums = [float(amounts[group.tasks].sum()) for group in groups]
        most = max(sums, default=0)
        for box, amount in zip(boxes, sums, strict=True):
            box.fill = palette.tint(palette.heat, 0.5 * amount / (most or 1))
            box.stroke, box.shares = palette.muted, []
            box.lines += [] if box.is_minor else [words(amount)]
        what = "simulated" if is_time else "written"
        return [
            Swatch(f"{words(most * share)} {what}", palette.tint(palette.heat, 0.5 * share))
            for share in (0.1, 0.5, 1)
        ]


def _without_folders(lines: str) -> str:
    return re.sub(r"[^…]*[/\\]", "", lines[-_LONGEST_TIP:])


def _scaled(amount: float, base: int, units: list[str]) -> str:
    power = sum(amount >= base**step for step in range(1, len(units)))
    return f"{amount / base**power:,.4g} {units[power]}"


def _duration(microseconds: float) -> str:
    return _scaled(microseconds, 1000, ["µs", "ms", "s"])


def _size(nbytes: float) -> str:
    return _scaled(nbytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"])
