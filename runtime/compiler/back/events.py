"""Inserts an event for each dependency between streams that vector clocks do not already imply.

Side streams fork from the main stream and join it before their block ends. One that only the entry
block uses starts with the model. Any other is activated by the main stream in each block that uses
it. Its last task records its join event, so it has finished before it is activated again.
"""

from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from runtime.compiler.back.kernel_graph import MAIN_STREAM, KernelGraph
from runtime.compiler.back.streams import Job


@dataclass(slots=True)
class Ordering:
    """The jobs of each block, with their events and vector clocks filled in."""

    schedule: dict[int, list[Job]]
    # Each stream's index into the clocks.
    lanes: dict[int, int]
    # The streams that the main stream starts.
    forked: set[int]
    join_events: dict[int, int] = field(default_factory=dict)
    # By block: the events that the main stream waits for at its end.
    final_waits: dict[int, list[int]] = field(default_factory=dict)
    # By block: the position before its first job, and that of its end.
    spans: dict[int, tuple[int, int]] = field(default_factory=dict)
    event_ids: "count[int]" = field(default_factory=count)


def insert_events(graph: KernelGraph, schedule: dict[int, list[Job]], *, repeats: bool) -> Ordering:
    """`repeats` says that even the entry block runs more than once."""
    used = {block: {job.stream for job in jobs} for block, jobs in schedule.items()}
    streams = sorted({MAIN_STREAM}.union(*used.values()))
    in_entry, *in_others = used.values()
    forked = set().union(*in_others, in_entry if repeats else ()) - {MAIN_STREAM}
    ordering = Ordering(schedule, {stream: lane for lane, stream in enumerate(streams)}, forked)
    graph.wait_active |= forked
    position = 0
    for block, jobs in schedule.items():
        ordering.final_waits[block] = _BlockEvents(ordering, jobs, position).insert()
        ordering.spans[block] = position, position + len(jobs) + 1
        position = ordering.spans[block][1]
    return ordering


class _BlockEvents:
    def __init__(self, ordering: Ordering, jobs: list[Job], start: int) -> None:
        self._ordering = ordering
        self._jobs = jobs
        self._start = start
        self._last = {job.stream: job for job in jobs if job.stream != MAIN_STREAM}
        self._unjoined = ordering.forked & self._last.keys()
        self._clocks = {
            stream: [start] * len(ordering.lanes) for stream in (MAIN_STREAM, *self._last)
        }

    def insert(self) -> list[int]:
        for position, job in enumerate(self._jobs, self._start + 1):
            job.waits = self._wait_for(job.stream, job.needs)
            clock = self._clocks[job.stream]
            job.position, job.clock = position, tuple(clock)
            clock[self._ordering.lanes[job.stream]] = position
        joins = [self._wait(MAIN_STREAM, self._last[stream]) for stream in sorted(self._unjoined)]
        return joins + self._wait_for(MAIN_STREAM, list(self._last.values()))

    def _wait_for(self, stream: int, needs: list[Job]) -> list[int]:
        clock, lanes = self._clocks[stream], self._ordering.lanes
        # The latest first, since waiting for it often implies the others.
        return [
            self._wait(stream, need)
            for need in sorted(needs, key=attrgetter("position"), reverse=True)
            if clock[lanes[need.stream]] < need.position
        ]

    def _wait(self, stream: int, need: Job) -> int:
        ordering, clock = self._ordering, self._clocks[stream]
        clock[:] = map(max, clock, need.clock)
        clock[ordering.lanes[need.stream]] = need.position
        ends_segment = need.stream in self._unjoined and need is self._last[need.stream]
        if stream == MAIN_STREAM and ends_segment:
            self._unjoined.remove(need.stream)
            if need.stream not in ordering.join_events:
                ordering.join_events[need.stream] = next(ordering.event_ids)
            return ordering.join_events[need.stream]
        need.records.append(next(ordering.event_ids))
        return need.records[-1]
