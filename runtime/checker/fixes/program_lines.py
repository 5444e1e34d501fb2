"""Remedies for a recorded program: a line of PyTorch, and the edits that running it would make."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import TypeAlias

from runtime.checker.findings import Finding
from runtime.checker.fixes.remedies import Remedy
from runtime.sink.capture import Capture, FreeTaskInfo, GraphLaunchTaskInfo, SetStreamTaskInfo
from runtime.sink.capture_wording import line_of, line_words, tensor_words
from runtime.sink.edits import Edit
from runtime.sink.info import TaskInfo
from runtime.sink.sink import Sink


@dataclass(slots=True)
class _Place:
    """Where one rank's host stands, just before a statement."""

    streams: list[int]
    current: int = -1
    # The last task so far: of each stream, and of each line that makes calls.
    last: dict[object, int] = field(default_factory=dict)


# What a new line orders, from where it stands and the task after it: tasks, and streams that wait.
_Effect: TypeAlias = Callable[[_Place, TaskInfo], tuple[Iterable[int | None], Iterable[int]]]
_WITH_STREAM = re.compile(r"with [\w.]*\bstream\(([\w.\[\]'\" %+-]+)\):")


def program_remedies(sink: Sink, capture: Capture, finding: Finding) -> Iterator[Remedy]:
    program = _Program(sink, capture, finding)
    if finding.kind == "use_after_free":
        yield program.keep_alive()
    elif finding.kind == "clobbered":
        yield program.separate_pool()
    elif finding.kind in ("race", "missing_record_stream"):
        yield from program.record_stream()
        yield from program.waits() if finding.kind == "race" else ()


class _Program:
    def __init__(self, sink: Sink, capture: Capture, finding: Finding) -> None:
        self._sink, self._capture, self._finding = sink, capture, finding
        self._block = sink.layout.root[finding.tensors[0]] if finding.tensors else ""
        self._aliases = {
            (s, at): name for s, own in capture.streams.items() for at, name in own.aliases
        }

    def keep_alive(self) -> Remedy:
        sink, source = self._sink, self._sink.tasks[self._finding.tasks[0]].source
        frees = (i for i, t in enumerate(sink.tasks) if isinstance(t, FreeTaskInfo))
        edits = [Edit(action="drop", task=i) for i in frees if sink.tasks[i].source == source]
        copy = ".".join(filter(None, [sink.tensors[self._block].variable, "copy_(...)"]))
        summary = (
            f"At {line_words(source)}, keep {tensor_words(sink, self._block)} for as long as the "
            f"graph is replayed, and give it new values with `{copy}`."
        )
        return self._remedy(summary, edits)

    def separate_pool(self) -> Remedy:
        sink, birth = self._sink, self._finding.tasks[0]
        graph = sink.tensors[self._block].graph
        blocks = tuple(name for name, tensor in sink.tensors.items() if tensor.graph == graph)
        summary = (
            f"Capture the graph of {line_words(line_of(sink, birth))} without `pool=`, so that it "
            "has memory of its own."
        )
        return self._remedy(summary, [Edit(action="separate", task=birth, tensors=blocks)])

    def record_stream(self) -> Iterator[Remedy]:
        """It goes before the line that names the tensor, which may return or rebind that name."""
        sink, first = self._sink, self._finding.tasks[0]
        use, block = sink.tasks[first], sink.tensors[self._block]
        place = block.named_at or use.source
        stream = self._named(use.stream, place)
        if not stream and place == use.source:
            stream = self._named(use.stream, place, self._current(first))
        if self._finding.conflict not in (None, "reuse") or use.replay or not place:
            return
        operand = [sink.layout.root[name] for name in use.reads + use.writes].index(self._block)
        last, users, edits = dict[int, int](), dict[str, int](), []
        site = use.source, use.op_type, self._named(use.stream, place)
        for index, task in enumerate(sink.tasks):
            if (task.source, task.op_type, self._named(task.stream, place)) == site:
                for name in (task.reads + task.writes)[operand:][:1]:
                    if sink.tensors[root := sink.layout.root[name]].variable == block.variable:
                        users[root] = task.stream
            elif isinstance(task, FreeTaskInfo) and not task.is_held and task.tensor in users:
                anchor = last[users[task.tensor]]
                edits.append(Edit(action="record_stream", task=anchor, tensors=(task.tensor,)))
            last[task.stream] = index
        line = self._capture.lines.get(place)
        if edits and stream and block.variable and line and line.statement:
            call = f"`{block.variable}.record_stream({stream})`"
            yield self._remedy(f"Before {line_words(line.statement)}, call {call}.", edits)
        elif edits and self._capture.streams[use.stream].role != "internal":
            summary = (
                f"Call `record_stream` with {self._capture.stream_label(use.stream)} on "
                f"{tensor_words(sink, self._block)}, which {line_words(use.source)} uses, before "
                "it is freed."
            )
            yield self._remedy(summary, edits)

    def waits(self) -> Iterator[Remedy]:
        """The narrowest first: at the `with` of the second's stream, at its line, or for all."""
        (first, second), tasks = self._finding.tasks, self._sink.tasks
        is_in_graph = 0 != tasks[first].replay == tasks[second].replay
        switches = (i for i in range(second, first, -1) if isinstance(tasks[i], SetStreamTaskInfo))
        places = [(second, line) for line in self._statements(first, second)]
        entry = next(
            (i for i in switches if tasks[i].replay == tasks[second].replay * is_in_graph), 0
        )
        if entry and not getattr(tasks[entry], "is_exit", False):
            places[:0] = [(entry, line) for line in self._lines(tasks[entry])[-1:] if line]
        for index, statement in places:
            if found := self._wait(first, index, statement, is_in_graph):
                yield self._insertion(statement, *found)
        for statement in () if is_in_graph else self._statements(first, second):
            call = f"`{self._capture.module}.synchronize()`"
            yield self._insertion(
                statement, call, lambda at, _: (map(at.last.get, at.streams), at.streams)
            )

    def _wait(
        self, first: int, index: int, statement: str, is_in_graph: bool
    ) -> tuple[str, _Effect] | None:
        """The call that makes the stream of task `index` wait for that of `first`."""
        sink, task, current = self._sink, self._sink.tasks[index], self._current(index)
        origin = sink.tasks[first].stream
        if sink.tasks[first].replay and not is_in_graph:
            origin = self._current(self._launch(first))
        is_host = sink.is_host(task.stream) and not isinstance(task, SetStreamTaskInfo)
        lines = self._lines(task)
        place = (*task.callers, task.source)[lines.index(statement)] if statement in lines else ""
        waiter = self._named(getattr(task, "current", current), place, current)
        if isinstance(task, SetStreamTaskInfo) and place == task.source:
            written = _WITH_STREAM.match(self._capture.lines[place].text)
            waiter = written[1] if written else waiter
        waited = self._named(origin, place, current)
        alike = [s for s in self._capture.streams if self._is_alike(s, origin, place)]
        call = f"`{waited}.synchronize()`" if is_host else f"`{waiter}.wait_stream({waited})`"
        anchors: list[object] = [*alike]
        if not waited and sink.tasks[first].is_call and not is_host:
            anchors = [sink.tasks[first].source]
            if waiter != self._named(current, place, current):
                return None
            call = f"`wait()` on the work that {line_words(line_of(sink, first))} returns"
        elif not (waited and waiter) or (waiter == waited and not is_host):
            return None

        def effect(at: _Place, following: TaskInfo) -> tuple[list[int | None], list[int]]:
            entered = following.current if isinstance(following, SetStreamTaskInfo) else -1
            waiting = entered if isinstance(task, SetStreamTaskInfo) else at.current
            keys = [at.current] if origin == current else anchors
            return [max(at.last.get(key, 0) for key in keys)], at.streams if is_host else [waiting]

        return call, effect

    def _insertion(self, statement: str, call: str, effect: _Effect) -> Remedy:
        sink, edits = self._sink, list[Edit]()
        events = count(max(sink.event_tasks, default=-1) + 1)
        places = {rank: _Place([]) for rank in sink.devices.values()}
        for stream, rank in sink.devices.items():
            places[rank].streams.append(stream)
        # By stream: the last task of each other stream that its next task has to wait for.
        pending: dict[int, dict[int, int]] = {stream: {} for stream in sink.devices}
        was_inside = False
        for index, task in enumerate(sink.tasks):
            at = places[sink.rank_of(index)]
            if task.source and not getattr(task, "is_exit", False):
                is_inside = statement in self._lines(task)
                anchors, waiters = effect(at, task) if is_inside and not was_inside else ((), ())
                earlier = {sink.tasks[anchor].stream: anchor for anchor in anchors if anchor}
                for waiter in pending.keys() & waiters:
                    pending[waiter] |= {s: anchor for s, anchor in earlier.items() if s != waiter}
                was_inside = is_inside
            for anchor, event in zip(pending[task.stream].values(), events, strict=False):
                edits += [Edit(action="record", task=anchor, event=event)]
                edits += [Edit(action="wait", task=index, event=event)]
            pending[task.stream].clear()
            at.current = getattr(task, "current", at.current)
            at.last[task.stream] = index
            at.last |= {task.source: index} if task.is_call else {}
        return self._remedy(f"Before {line_words(statement)}, call {call}.", edits)

    def _lines(self, task: TaskInfo) -> list[str]:
        """The statement of each frame of its stack, the outermost first."""
        lines = map(self._capture.lines.get, (*task.callers, task.source))
        return [line.statement if line else "" for line in lines]

    def _statements(self, first: int, second: int) -> list[str]:
        """Those of the second's stack, from the function in which the two tasks part."""
        tasks = self._sink.tasks
        # A graph cannot wait for work outside it, so the line must go before its replay.
        is_outside = tasks[second].replay and tasks[first].replay != tasks[second].replay
        lines = self._lines(tasks[self._launch(second) if is_outside else second])
        shared = sum(takewhile(bool, map(str.__eq__, self._lines(tasks[first]), lines)))
        return [line for line in dict.fromkeys(lines[min(shared, len(lines) - 1) :]) if line][:3]

    def _launch(self, index: int) -> int:
        tasks = self._sink.tasks
        return next(
            (i for i in range(index, 0, -1) if isinstance(tasks[i], GraphLaunchTaskInfo)), 0
        )

    def _current(self, index: int) -> int:
        """The current stream before task `index`."""
        earlier = (getattr(self._sink.tasks[i], "current", None) for i in range(index - 1, -1, -1))
        return next((stream for stream in earlier if stream is not None), -1)

    def _named(self, stream: int, place: str, current: int = -1) -> str:
        """An expression for a stream at a `file:line`, if the program has one there."""
        captured, module = self._capture.streams.get(stream), self._capture.module
        if stream == current:
            return f"{module}.current_stream()"
        if captured and captured.role == "default":
            return f"{module}.default_stream()"
        if self._aliases:
            return self._aliases.get((stream, place), "")
        return captured.name if captured and captured.role == "user" else ""

    def _is_alike(self, one: int, other: int, place: str) -> bool:
        """One expression may be another stream on each rank, and in each pass of a loop."""
        streams = self._capture.streams
        is_beside = other in streams and streams[one].graph == streams[other].graph
        return one == other or (is_beside and self._named(one, place) == self._named(other, place))

    def _remedy(self, summary: str, edits: list[Edit]) -> Remedy:
        return Remedy(summary, tuple(edits), self._finding.message, tuple(self._finding.tasks))
