"""The state of a run's streams, labels, events and queues."""

from bisect import bisect_left
from heapq import nlargest

from runtime.device.control import DORMANT, FINISHED, STOPPED
from runtime.device.model import RuntimeModel
from runtime.device.queues import DeviceQueue
from runtime.device.stream import NEVER, Stream
from runtime.run.past import Past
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
from runtime.sink import info

_IDLE: dict[int, StreamStatus] = {DORMANT: "dormant", STOPPED: "stopped", FINISHED: "finished"}


def run_state(run: Replay, stops: Stops, most: int | None) -> RunState:
    model = run.model
    past = run.past()
    streams = stream_states(model)
    return RunState(
        mode="sink",
        status=run.status,
        step=run.position,
        seed=run.seed,
        time_us=max(model.control.clocks, default=0.0),
        last_task=run.last_task,
        next_task=run.next_task,
        streams=streams,
        labels=_label_states(model, past, most),
        events=_event_states(model, past, streams, most),
        queues=[queue_state(queue) for queue in model.context.queues.values()],
        usage=_usage(model, past),
        iteration=_iteration(run, past),
        sink_size=run.sink.loop.size if run.sink.loop else 1,
        failure=run.failure,
        notices=run.notices,
        pending_branch=run.pending_branch,
        breakpoints=stops.points,
        hits=stops.hits(),
        forced_steps=sum(choice.count for choice in run.choices),
    )


def _usage(model: RuntimeModel, past: Past) -> Usage:
    sink, pool = model.sink, model.memory.pool
    launched = model.context.dynamic_launches.items()
    return Usage(
        launches=1 + int(past.passes[sink.kernels.dynamic_tasks].sum()),
        syncs=sum(launch.syncs * int(past.passes[task]) for task, launch in launched),
        planned_bytes=sum(sink.layout.sizes.values()),
        pool_bytes=pool.used,
        pool_peak_bytes=pool.peak,
    )


def _iteration(run: Replay, past: Past) -> int:
    loop = run.sink.loop
    if loop is None:
        return int(run.status == "finished")
    is_written = past.latest(run.sink.writers.of(loop.counter)[0])
    return int(run.model.memory.view(loop.counter)) if is_written else 0


def stream_states(model: RuntimeModel) -> list[StreamState]:
    ready = set(model.scheduler.ready_lanes())
    return [_stream_state(model, stream, stream.lane in ready) for stream in model.streams]


def _stream_state(model: RuntimeModel, stream: Stream, is_ready: bool) -> StreamState:
    cursor = model.control.cursors[stream.lane]
    status = _IDLE.get(cursor, "ready" if is_ready else "blocked")
    return StreamState(
        id=stream.id,
        status=status,
        task=cursor if cursor >= 0 else None,
        position=bisect_left(stream.tasks, cursor) if cursor >= 0 else None,
        tasks=len(stream.tasks),
        waits_for=awaited(model.sink.tasks[cursor]) if status == "blocked" else None,
        time_us=model.control.clocks[stream.lane],
    )


def awaited(task: info.TaskInfo) -> str | None:
    """What a task can block on, in words."""
    if isinstance(task, info.EventWaitTaskInfo):
        return f"event {task.event}"
    if isinstance(task, info.QueuePutTaskInfo | info.QueueGetTaskInfo):
        need = "room" if isinstance(task, info.QueuePutTaskInfo) else "an entry"
        return f"{need} in queue {task.queue!r}"
    return None


def _label_states(model: RuntimeModel, past: Past, most: int | None) -> list[LabelState]:
    labels = list(model.context.labels.values())
    if most is not None:
        recent = nlargest(most, labels, key=lambda label: past.last_step[label.task])
        labels = sorted(recent, key=lambda label: label.id)
    states = []
    for label in labels:
        entered = past.at(past.last_entered[label.task])
        is_jump = entered and isinstance(model.sink.tasks[entered.task], info.JumpTaskInfo)
        states.append(
            LabelState(
                id=label.id,
                stream=label.stream.id,
                task=label.task,
                hits=int(past.passes[label.task]),
                last_jump=entered if is_jump else None,
            )
        )
    return states


def _event_states(
    model: RuntimeModel, past: Past, streams: list[StreamState], most: int | None
) -> list[EventState]:
    sink = model.sink
    waiting: dict[int, list[int]] = {}
    for stream in streams:
        if stream.status == "blocked" and stream.task is not None:
            task = sink.tasks[stream.task]
            if isinstance(task, info.EventWaitTaskInfo):
                waiting.setdefault(task.event, []).append(stream.id)
    times = zip(sink.event_tasks, model.control.set_at, strict=True)
    set_events = {event for event, time in times if time != NEVER}
    passes, lost, last_step = past.passes.tolist(), past.lost.tolist(), past.last_step.tolist()

    def interest(event: int) -> tuple[bool, bool, int]:
        latest = max(map(last_step.__getitem__, sink.event_tasks[event]))
        return event in waiting, event in set_events, latest

    def state(event: int) -> EventState:
        users = sink.event_tasks[event]
        records = [task for task in users if isinstance(sink.tasks[task], info.EventRecordTaskInfo)]
        recorded = sum(passes[task] for task in records)
        return EventState(
            id=event,
            set=event in set_events,
            records=recorded,
            waits=sum(passes[task] for task in users) - recorded,
            lost=sum(lost[task] for task in records),
            waiting=waiting.get(event, []),
            last_record=past.at(max((last_step[task] for task in records), default=0)),
            record_tasks=records,
            wait_tasks=sorted(set(users).difference(records)),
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
