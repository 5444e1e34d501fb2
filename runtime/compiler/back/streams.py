"""Spreads each block's independent work over streams, by list scheduling.

Communication has one more stream to itself, and keeps the program's order.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter

from msgspec import Struct, field

from runtime.compiler.back.kernel_graph import MAIN_STREAM, KernelBlock, KernelGraph, KernelNode
from runtime.graph.op_traits import COMMUNICATION_OPS, QUEUE_OPS

# The operators of each of these sets keep their program order, as if they all wrote one tensor.
_IN_ORDER = {op: ops for ops in (QUEUE_OPS, COMMUNICATION_OPS) for op in ops}


class Job(Struct, eq=False):
    """A vertex of a block's dependency graph: a node, with its stream, time and events."""

    node: KernelNode
    cost: float
    needs: list["Job"]
    # The longest path from its start to the end of the block.
    rank: float = 0.0
    stream: int = MAIN_STREAM
    start: float = 0.0
    end: float = 0.0
    # Its position in the whole program, and the vector clock of what happens before it.
    position: int = 0
    clock: tuple[int, ...] = ()
    waits: Sequence[int] = ()
    records: list[int] = field(default_factory=list)


def assign_streams(graph: KernelGraph, streams: int) -> dict[int, list[Job]]:
    """Each block's jobs, in a topological order that is also each stream's order."""
    pinned = {node.stream for node in graph.nodes()}
    own_stream = next(stream for stream in count(streams) if stream not in pinned)
    for node in graph.nodes():
        if node.op in COMMUNICATION_OPS and node.stream is None:
            node.stream = own_stream
    schedule = {}
    for block in graph.blocks.values():
        jobs = dependency_graph(graph, block)
        if streams > 1 or any(job.node.stream for job in jobs):
            by_start = _place(jobs, streams, 2 * graph.profile.control_us)
            # Work that stays on one stream keeps the program's order, which needs less memory.
            jobs = by_start if any(job.stream for job in jobs) else jobs
        for job in jobs:
            job.node.stream = job.stream
        schedule[block.id] = jobs
    return schedule


def dependency_graph(graph: KernelGraph, block: KernelBlock) -> list[Job]:
    """Its edges: read after write, write after read, and write after write."""
    writer: dict[object, Job] = {}
    readers: defaultdict[object, list[Job]] = defaultdict(list)
    jobs = []
    for node in block.nodes:
        reads = graph.reads(node)
        writes: list[object] = [*node.written, *node.frees]
        if node.op in _IN_ORDER:
            writes.append(_IN_ORDER[node.op])
        needs = [writer[name] for name in (*reads, *writes) if name in writer]
        for name in writes:
            needs += readers.pop(name, ())
        cost = graph.profile.host_launch_us if node.cost_us is None else node.cost_us
        if node.atomic or node.atomic_workspaces:
            cost += graph.profile.launch_us
        job = Job(node, cost, list(dict.fromkeys(needs)))
        for name in reads:
            readers[name].append(job)
        writer.update(dict.fromkeys(writes, job))
        jobs.append(job)
    return jobs


def _place(jobs: list[Job], streams: int, crossing_us: float) -> list[Job]:
    """Take the jobs on the longest paths first, and put each where it starts soonest."""
    for job in reversed(jobs):
        job.rank += job.cost
        for need in job.needs:
            if need.rank < job.rank:
                need.rank = job.rank
    needed = {need for job in jobs for need in job.needs if job.node.stream != MAIN_STREAM}
    free_at = {MAIN_STREAM: 0.0}
    unused = 1
    order = sorted(jobs, key=attrgetter("rank"), reverse=True)
    communicates = any(job.node.op in COMMUNICATION_OPS for job in jobs)
    for job in _ready_first(order, free_at) if communicates else order:
        while unused in free_at:
            unused += 1
        if job.node.stream is not None:
            choices = [job.node.stream]
        else:
            choices = [stream for stream in (*free_at, unused) if stream < streams]
        # A result must return to the main stream. Charge that event at a join or a last job.
        meets = len({need.stream for need in job.needs}) > 1
        return_us = crossing_us if meets or job not in needed else 0.0
        home, at_home, elsewhere = _ready_times(job, crossing_us)
        offers = []
        for stream in choices:
            ready, free = at_home if stream == home else elsewhere, free_at.get(stream, 0.0)
            start = ready if ready > free else free
            delay = 0.0 if stream == MAIN_STREAM else return_us
            # Of streams that tie, the one that was busy longest leaves the others for later jobs.
            offers.append((start + delay, -free, stream, start))
        _, _, job.stream, job.start = min(offers)
        free_at[job.stream] = job.end = job.start + job.cost
    return sorted(order, key=attrgetter("start"))


def _ready_first(by_rank: list[Job], free_at: dict[int, float]) -> Iterator[Job]:
    """The same order, but a job that would wait for a call lets those that are ready go first.

    The caller places each job before it asks for the next.
    """
    users: defaultdict[Job, list[int]] = defaultdict(list)
    for position, job in enumerate(by_rank):
        for need in job.needs:
            users[need].append(position)
    unplaced_needs = [len(job.needs) for job in by_rank]
    waiting = [(0.0, position) for position, job in enumerate(by_rank) if not job.needs]
    ready: list[int] = []
    while waiting or ready:
        while waiting and (not ready or waiting[0][0] <= free_at[MAIN_STREAM]):
            heappush(ready, heappop(waiting)[1])
        yield (job := by_rank[heappop(ready)])
        for position in users[job]:
            unplaced_needs[position] -= 1
            if not unplaced_needs[position]:
                heappush(waiting, (max(need.end for need in by_rank[position].needs), position))


def _ready_times(job: Job, crossing_us: float) -> tuple[int, float, float]:
    """The stream of the job's latest input, and when its inputs would be there, and elsewhere."""
    if not job.needs:
        return MAIN_STREAM, 0.0, 0.0
    latest = max(job.needs, key=attrgetter("end"))
    crossing = [need.end + crossing_us for need in job.needs if need.stream != latest.stream]
    return latest.stream, max([latest.end, *crossing]), latest.end + crossing_us
