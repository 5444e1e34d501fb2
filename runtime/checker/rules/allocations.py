"""Memory faults of a recorded program: freed blocks, and the private pools of graphs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from runtime.checker.engine.accesses import Operand
from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Finding, Severity
from runtime.checker.rules.captured_races import CapturedRace, held_frees
from runtime.checker.rules.races import Pair
from runtime.sink.capture import FreeTaskInfo, GraphLaunchTaskInfo
from runtime.sink.capture_wording import line_of, tensor_words
from runtime.sink.sink import Sink
from runtime.sink.wording import Note, times


def allocation_findings(
    trace: Trace, order: HappensBefore, races: Mapping[Pair, CapturedRace]
) -> Iterator[Finding]:
    """One for each kind and lines, with a count."""
    sink, walk = trace.sink, _Walk(trace, order)
    reused = {sink.tasks[pair[0]].source for pair, race in races.items() if _is_reuse(race)}
    repeats: dict[object, list[Finding]] = {}
    for finding in list(walk.findings()):
        sources = [sink.tasks[task].source for task in finding.tasks]
        # Lines that always wait before their stream's next work need no wait after its last.
        is_safe = finding.tasks[-1] not in walk.guards and tuple(sources) in walk.guarded
        if finding.kind != "missing_record_stream" or not (sources[0] in reused or is_safe):
            repeats.setdefault((finding.kind, *sources), []).append(finding)
    for first, *others in repeats.values():
        ranks = [sink.rank_of(finding.tasks[0]) for finding in (first, *others)]
        count, is_blamed = ranks.count(ranks[0]), sink.ranks and first.severity == "error"
        yield replace(
            first,
            message=first.message + f" That happens {times(count)}." * (count > 1),
            count=count,
            culprit_ranks=sorted(set(ranks)) if is_blamed else [],
        )


def _is_reuse(race: CapturedRace) -> bool:
    return race.conflict[0].root != race.conflict[2].root


def _guards(sink: Sink) -> dict[int, int]:
    """By free that has work after it on its stream: the program's last wait in between, or -1.

    Such a wait does what `record_stream` would, since no tensor can take the block before it.
    """
    guards, waits = {}, dict[int, int]()
    for index, task in reversed(list(enumerate(sink.tasks))):
        if task.writes or task.reads:
            waits[task.stream] = -1
        elif task.stream in waits and isinstance(task, FreeTaskInfo):
            guards[index] = waits[task.stream]
        elif waits.get(task.stream) == -1 and task.name == "wait":
            waits[task.stream] = index
    return guards


class _Walk:
    """Goes through the tasks that ran, in the host's order."""

    def __init__(self, trace: Trace, order: HappensBefore) -> None:
        self._trace, self._sink, self._order = trace, trace.sink, order
        self._steps = {task: step for step, task in enumerate(trace.tasks, 1)}
        self._held = held_frees(trace)
        self.guards = _guards(trace.sink)
        # The lines of each use and free that such a wait has made safe.
        self.guarded: set[tuple[str, ...]] = set()
        # The task that launched the replay which the walk is in.
        self._launch = 0
        # By block: its free, and by lane its latest use.
        self._frees: dict[str, int] = {}
        self._uses: dict[str, dict[int, int]] = {}
        # For a graph's block: the write that began its present value, and the launch before that.
        self._births: dict[str, tuple[int, int]] = {}
        # By segment of a pool: the last task that wrote it, and the birth of that task's block.
        self._writers = np.zeros((trace.context.table.segment_count, 2), np.int64)
        self._launches: dict[int, int] = {}

    def findings(self) -> Iterator[Finding]:
        sink, table, graph = self._sink, self._trace.context.table, None
        freed = {task.tensor for task in sink.tasks if isinstance(task, FreeTaskInfo)}
        for index, task in enumerate(sink.tasks):
            if isinstance(task, GraphLaunchTaskInfo):
                self._launch, graph = index, task.graph
            if index not in self._steps:
                continue
            if isinstance(task, FreeTaskInfo) and not task.is_held:
                yield from self._free(index, task.tensor)
            reads, writes = table.of[index].reads, table.of[index].writes
            for place, operand in enumerate(reads + writes):
                if operand.root in self._frees and task.replay:
                    yield self._use_after_free(index, operand.root)
                elif operand.root in freed:
                    self._uses.setdefault(operand.root, {})[table.lanes[index]] = index
                elif (owner := sink.tensors[operand.root].graph) is not None:
                    is_own = bool(task.replay) and owner == graph
                    if place >= len(reads):
                        self._write(index, operand, is_own)
                    elif not is_own:
                        yield from self._read(index, operand)

    def _free(self, index: int, block: str) -> Iterator[Finding]:
        sink, self._frees[block] = self._sink, index
        ends = self._steps[index], *self._held.get(block, ())
        is_pinned = sink.is_host(sink.tasks[index].stream)
        for use in () if is_pinned else self._uses.get(block, {}).values():
            if any(self._order.precedes(self._steps[use], end) for end in ends):
                continue
            guard = self._steps.get(self.guards.get(index, -1))
            if guard and self._order.precedes(self._steps[use], guard):
                self.guarded.add((sink.tasks[use].source, sink.tasks[index].source))
            else:
                own, other = (sink.stream_place(sink.tasks[task].stream) for task in (index, use))
                message = (
                    f"{line_of(sink, use)} may still be using {tensor_words(sink, block)} on "
                    f"{other} when {line_of(sink, index)} frees it. The next tensor on {own} could "
                    "take its memory, though none did so too early here."
                )
                acts = {use: "uses it", index: "frees it"}
                yield self._finding("missing_record_stream", message, block, acts, "warning")

    def _use_after_free(self, index: int, block: str) -> Finding:
        sink, free = self._sink, self._frees[block]
        message = (
            f"{line_of(sink, self._launch)} replays a graph that uses {tensor_words(sink, block)} "
            f"at {line_of(sink, index)}, after {line_of(sink, free)} has freed it. A graph keeps "
            "the addresses of its capture."
        )
        acts = {free: "frees it", self._launch: "replays the graph", index: "uses the old address"}
        return self._finding("use_after_free", message, block, acts)

    def _write(self, index: int, operand: Operand, is_own: bool) -> None:
        birth, launch = self._births.get(operand.root, (0, 0))
        if not birth or (is_own and launch != self._launch):
            birth, launch = self._births[operand.root] = index, self._launch
        self._writers[operand.segments.start : operand.segments.stop] = index, birth
        self._launches[index] = self._launch if self._sink.tasks[index].replay else index

    def _read(self, index: int, operand: Operand) -> Iterator[Finding]:
        sink, block, what = self._sink, operand.root, tensor_words(self._sink, operand.name)
        reader = {self._launch: "replays a graph"} if sink.tasks[index].replay else {}
        reader[index] = "reads it"
        if block not in self._births:
            message = f"{line_of(sink, index)} reads {what} before any replay has written it."
            # Programs warm up on such values, and throw the results away.
            severity: Severity = "error" if sink.tasks[index].replay else "warning"
            yield self._finding("uninitialized_read", message, block, reader, severity)
            return
        birth = self._births[block][0]
        writers, births = self._writers[operand.segments.start : operand.segments.stop].T
        if writer := int(writers[(writers > birth) & (births != birth)].max(initial=0)):
            launch = self._launches[writer]
            message = (
                f"{line_of(sink, index)} reads {what}, which {line_of(sink, birth)} made, after "
                f"the replay at {line_of(sink, launch)} has written over it at "
                f"{line_of(sink, writer)}. Graphs that share a pool are safe only in the order of "
                "their capture."
            )
            acts = {birth: "makes it", launch: "replays a graph", writer: "writes over it"}
            yield self._finding("clobbered", message, block, acts | reader)

    def _finding(
        self, kind: str, message: str, block: str, acts: dict[int, str], level: Severity = "error"
    ) -> Finding:
        return Finding(
            kind=kind,
            severity=level,
            tasks=list(acts),
            message=message,
            notes=[Note(task, act, self._steps.get(task)) for task, act in acts.items()],
            tensors=[block],
            witnesses=[self._trace.before(self._steps[[*acts][-1]])],
        )
