"""Resource limits: streams, events, labels, tasks and memory against the device's profile."""

from collections import defaultdict
from collections.abc import Iterator

from runtime.checker.findings import Finding, Span
from runtime.sink.layout import Region, padded_size
from runtime.sink.sink import Sink
from runtime.sink.wording import Note

_MOST_NOTES = 8


def budget_findings(sink: Sink) -> Iterator[Finding]:
    profile = sink.profile
    resources = (
        ("stream", sink.stream_tasks, profile.streams),
        ("event", sink.event_tasks, profile.events),
        ("label", {label: [task] for label, task in sink.label_tasks.items()}, profile.labels),
    )
    for noun, users, limit in resources:
        by_rank: defaultdict[int, dict[int, list[int]]] = defaultdict(dict)
        for number, tasks in users.items():
            by_rank[sink.rank_of(tasks[0]) if tasks else sink.devices[number]][number] = tasks
        rank, own = max(by_rank.items(), key=lambda item: len(item[1]), default=(0, {}))
        if len(own) > limit:
            spenders = [(tasks[0], f"spends {noun} {n}") for n, tasks in own.items() if tasks]
            who = f"Rank {rank}" if sink.ranks else "The sink"
            yield _over(
                sink, f"{who} uses {len(own):,} {noun}s", limit, spenders[limit:] or spenders
            )
    for stream, tasks in sink.stream_tasks.items():
        if len(tasks) > profile.tasks_per_stream:
            spenders = [(tasks[profile.tasks_per_stream], "is the first that does not fit")]
            yield _over(
                sink,
                f"Stream {stream} has {len(tasks):,} tasks",
                profile.tasks_per_stream,
                spenders,
            )
    queues = sum(queue.size * slot.nbytes for queue in sink.queues.values() for slot in queue.entry)
    planned = (sum(sink.layout.sizes.values()) + queues) // (len(sink.ranks) or 1)
    if planned > profile.memory_bytes:
        yield _over(
            sink,
            f"{'The average rank' if sink.ranks else 'The sink'} plans {planned:,} bytes of memory",
            profile.memory_bytes,
            _largest(sink),
        )


def _largest(sink: Sink) -> list[tuple[int, str]]:
    users = first_users(sink)
    sizes = {
        name: sink.layout.placements[name].size for name in users if name in sink.layout.placements
    }
    largest = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_NOTES]
    return [(users[name], f"uses {name!r}, of {sizes[name]:,} bytes") for name in largest]


def first_users(sink: Sink) -> dict[str, int]:
    users: dict[str, int] = {}
    for index, task in enumerate(sink.tasks):
        for name in task.writes + task.scratch + task.reads:
            users.setdefault(name, index)
    return users


def _over(sink: Sink, spending: str, limit: int, spenders: list[tuple[int, str]]) -> Finding:
    def node_of(index: int) -> str:
        return sink.tasks[index].source or sink.task_name(index)

    return Finding(
        kind="budget",
        severity="warning",
        tasks=list(dict.fromkeys(task for task, _ in spenders)),
        message=f"{spending}, and the profile {sink.profile.name!r} allows {limit:,}.",
        notes=[
            Note(task, f"{act}, for node {node_of(task)!r}") for task, act in spenders[:_MOST_NOTES]
        ],
    )


def range_findings(sink: Sink) -> Iterator[Finding]:
    """Tensors that are placed beyond the device's memory. A plan that is just large is not."""
    limit = sink.profile.memory_bytes * (len(sink.ranks) or 1)
    if sink.layout.sizes[Region.DYNAMIC] <= limit:
        return
    end_to_end = sum(padded_size(place.size) for place in sink.layout.placements.values())
    for name, task in first_users(sink).items():
        place = sink.layout.placements.get(name)
        if place and place.region is Region.DYNAMIC and place.end > max(limit, end_to_end):
            yield Finding(
                kind="out_of_range",
                tasks=[task],
                message=(
                    f"{sink.task_place(task)} uses {name!r} at offset {place.offset:,}, and the "
                    f"device's memory ends at {limit:,}."
                ),
                tensors=[name],
                bytes=Span(region=place.region.value, address=place.address, size=place.size),
            )
