"""The state of a run's streams, labels, events and queues."""

from bisect import bisect_left
from heapq import nlargest

from runtime.device.control import DORMANT, FINISHED, STOPPED
from runtime.device.past import Past
from runtime.device.queues import DeviceQueue
from runtime.device.state import DeviceState
from runtime.graph.groups import on_rank
from runtime.run.capabilities import CAPABILITIES
from runtime.run.communicators import communicator_states
from runtime.run.picks import latest_picks
from runtime.run.replay import Replay
from runtime.run.state import (
    EventState,
    LabelState,
    QueueState,
    RunState,
    StreamState,
    StreamStatus,
    Usage,
)
from runtime.run.stops import Stops
from runtime.sink.channels import Channel
from runtime.sink.sink import Sink

_IDLE: dict[int, StreamStatus] = {DORMANT: "dormant", STOPPED: "stopped", FINISHED: "finished"}


def run_state(run: Replay, stops: Stops, most: int | None) -> RunState:
    device = run.device
    past = run.past()
    streams = stream_states(device)
    return RunState(
        mode=run.mode,
        capabilities=CAPABILITIES[run.mode],
        status=run.status,
        step=run.position,
        seed=run.seed,
        time_us=max(device.clocks, default=0.0),
        last_task=run.last_task,
        next_task=run.next_task,
        streams=streams,
        labels=_label_states(run.sink, past, most),
        events=_event_states(device, past, most),
        queues=[queue_state(queue) for queue in device.queues.values()],
        usage=_usage(device, past),
        iteration=_iteration(run, past),
        sink_size=run.sink.loop.size if run.sink.loop else 1,
        failure=run.failure,
        notices=run.notices,
        pending_branch=run.pending_branch,
        picks=latest_picks(run),
        breakpoints=stops.points,
        hits=stops.hits(),
        forced_steps=sum(choice.count for choice in run.choices),
        communicators=communicator_states(device, past),
    )


def _usage(device: DeviceState, past: Past) -> Usage:
    sink, (pool_bytes, pool_peak_bytes) = device.sink, device.pool_bytes
    launched = device.dynamic_launches.items()
    return Usage(
        launches=max(1, len(sink.ranks)) + int(past.passes[sink.kernels.dynamic_tasks].sum()),
        syncs=sum(launch.syncs * int(past.passes[task]) for task, launch in launched),
        planned_bytes=sum(sink.layout.sizes.values()),
        pool_bytes=pool_bytes,
        pool_peak_bytes=pool_peak_bytes,
    )


def _iteration(run: Replay, past: Past) -> int:
    loop = run.sink.loop
    if loop is None:
        return int(run.status == "finished")
    # A job has come as far as its slowest rank.
    own = (on_rank(rank, loop.counter.partition("/")[2]) for rank in run.sink.ranks)
    return min(
        int(run.device.number(counter)) if past.latest(run.sink.writers.of(counter)[0]) else 0
        for counter in {loop.counter, *filter(run.sink.tensors.__contains__, own)}
    )


def stream_states(device: DeviceState) -> list[StreamState]:
    ready, states = set(device.ready_lanes()), []
    for lane, (stream, tasks) in enumerate(device.sink.stream_tasks.items()):
        cursor = device.cursors[lane]
        status = _IDLE.get(cursor, "ready" if lane in ready else "blocked")
        state = StreamState(
            id=stream,
            status=status,
            task=cursor if cursor >= 0 else None,
            position=bisect_left(tasks, cursor) if cursor >= 0 else None,
            tasks=len(tasks),
            waits_for=device.awaited(cursor) if status == "blocked" else None,
            time_us=device.clocks[lane],
            device=device.sink.devices[stream],
            posted=device.has_posted(lane),
        )
        states.append(state)
    return states


def _label_states(sink: Sink, past: Past, most: int | None) -> list[LabelState]:
    def state(label: int) -> LabelState:
        task = sink.label_tasks[label]
        entered = past.at(past.last_entered[task])
        return LabelState(
            id=label,
            stream=sink.tasks[task].stream,
            task=task,
            hits=int(past.passes[task]),
            last_jump=entered if entered and sink.tasks[entered.task].labels else None,
        )

    labels = list(sink.label_tasks)
    if most is not None:
        labels = nlargest(most, labels, key=lambda label: past.last_step[sink.label_tasks[label]])
    return [state(label) for label in sorted(labels)]


def _event_states(device: DeviceState, past: Past, most: int | None) -> list[EventState]:
    sink = device.sink
    if not sink.event_tasks:
        return []
    waiting: dict[Channel, list[int]] = {}
    for task in map(sink.tasks.__getitem__, device.blocked_tasks):
        for channel in task.waits_on:
            waiting.setdefault(channel, []).append(task.stream)
    passes, lost, last_step = past.passes.tolist(), past.lost.tolist(), past.last_step.tolist()

    def interest(event: int) -> tuple[bool, bool, int]:
        latest = max(map(last_step.__getitem__, sink.event_tasks[event]))
        return Channel("event", event) in waiting, device.is_set(event), latest

    def state(event: int) -> EventState:
        channel = Channel("event", event)
        records, waits = sink.signallers.get(channel, []), sink.waiters.get(channel, [])
        return EventState(
            id=event,
            set=device.is_set(event),
            records=sum(passes[task] for task in records),
            waits=sum(passes[task] for task in waits),
            lost=sum(lost[task] for task in records),
            waiting=sorted(waiting.get(channel, [])),
            last_record=past.at(max((last_step[task] for task in records), default=0)),
            record_tasks=records,
            wait_tasks=waits,
        )

    events = sink.event_tasks if most is None else nlargest(most, sink.event_tasks, key=interest)
    return [state(event) for event in sorted(events)]


def queue_state(queue: DeviceQueue) -> QueueState:
    return QueueState(
        name=queue.name,
        size=queue.spec.size,
        stored=queue.available_size(),
        front=queue.front,
        rear=queue.rear,
        puts=queue.puts,
        pops=queue.pops,
        fed=queue.fed,
        unfed=queue.unfed,
        drain=queue.spec.drain,
        host_interval_us=queue.spec.host_interval_us,
    )
