"""Why nothing is left that could release a blocked task."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from runtime.checker.engine.control_flow import ControlFlow, start_targets
from runtime.checker.findings import Cause, Note
from runtime.checker.rules.lost_signals import event_history
from runtime.checker.rules.queue_demand import entries_wanted
from runtime.checker.wording import numbered, task_at, times
from runtime.device.stream import LOST, NO_OUTCOME
from runtime.errors import listing
from runtime.graph.inputs import feed_names
from runtime.run.run import Run
from runtime.sink import info
from runtime.sink.sink import Sink
from runtime.text import counted


@dataclass(frozen=True, slots=True)
class HangCause:
    cause: Cause
    # Continues "Task 3 waits for event 1, ...".
    reason: str
    notes: list[Note] = field(default_factory=list)


def _releasers_by_need(sink: Sink) -> defaultdict[tuple[str, int | str], list[int]]:
    """By the type of the task that they release, and its event or queue."""
    found: defaultdict[tuple[str, int | str], list[int]] = defaultdict(list)
    for index, task in enumerate(sink.tasks):
        if isinstance(task, info.EventRecordTaskInfo):
            found["event_wait", task.event].append(index)
        elif isinstance(task, info.QueuePutTaskInfo):
            found["queue_get", task.queue].append(index)
        elif isinstance(task, info.QueueClearTaskInfo) or (
            isinstance(task, info.QueueGetTaskInfo) and task.pop
        ):
            found["queue_put", task.queue].append(index)
    return found


class HangCauses:
    """Each method takes the index of a task at which a deadlocked run is blocked."""

    def __init__(self, run: Run, flow: ControlFlow) -> None:
        self._run, self._sink, self._flow = run, run.sink, flow
        self._past = run.past()
        self._releasers = _releasers_by_need(run.sink)

    def releasers(self, index: int) -> list[int]:
        """The tasks that would let it go on."""
        task = self._sink.tasks[index]
        if isinstance(task, info.QueueTaskInfo):
            return self._releasers[task.type, task.queue]
        return (
            self._releasers[task.type, task.event] if isinstance(task, info.EventTaskInfo) else []
        )

    def lost_record(self, index: int) -> HangCause | None:
        task, past, records = self._sink.tasks[index], self._past, self.releasers(index)
        if not isinstance(task, info.EventWaitTaskInfo) or not past.lost[records].any():
            return None
        last_loss = np.flatnonzero(np.isin(past.tasks, records) & (past.outcomes == LOST))[-1]
        notes = event_history(self._sink, task.event, past.tasks[: last_loss + 1], past.outcomes)
        return HangCause("lost_record", "but an earlier record of it was lost", notes)

    def skipped_record(self, index: int) -> HangCause | None:
        """The first jump that went past one of the records."""
        sink = self._sink
        if not isinstance(sink.tasks[index], info.EventWaitTaskInfo):
            return None
        for record in self.releasers(index):
            for step, jump, landing in self._first_turns:
                if self._goes_past(jump, landing, record, step):
                    reason = f"but {task_at(sink, jump)} went past its record, task {record}"
                    notes = [
                        Note(jump, f"went past task {record}", step),
                        Note(record, "the record that was skipped"),
                    ]
                    return HangCause("skipped_record", reason, notes)
        return None

    def abandoned(self, index: int) -> HangCause:
        """For a task whose releasers stand behind no blocked task."""
        task = self._sink.tasks[index]
        if cause := self._lost_start(index) or self.skipped_record(index):
            return cause
        if isinstance(task, info.EventWaitTaskInfo):
            return self._unrecorded(index, task.event)
        if isinstance(task, info.QueueGetTaskInfo):
            return self._starved(index, task.queue)
        if isinstance(task, info.QueuePutTaskInfo):
            return self._full(task.queue)
        raise TypeError(f"a {task.type} cannot block")

    @cached_property
    def _first_turns(self) -> list[tuple[int, int, int]]:
        """The step, task and outcome of each task's first turn each way, in order of step."""
        past = self._past
        entries = np.flatnonzero(past.outcomes != NO_OUTCOME)
        ways = past.tasks[entries].astype(np.int64) * 2**32 + past.outcomes[entries]
        firsts = np.sort(entries[np.unique(ways, return_index=True)[1]]).tolist()
        return [(entry + 1, int(past.tasks[entry]), int(past.outcomes[entry])) for entry in firsts]

    def _lost_start(self, index: int) -> HangCause | None:
        sink, wanted = self._sink, self.releasers(index)
        losses = [(step, task) for step, task, outcome in self._first_turns if outcome == LOST]
        for step, starter in losses:
            for stream in start_targets(sink, sink.tasks[starter]):
                firsts = sink.stream_tasks[stream][:1]
                if set(firsts).union(*map(self._flow.reachable, firsts)).intersection(wanted):
                    reason = f"but a start of stream {stream}, which would release it, was lost"
                    text = f"started stream {stream} while it was still running"
                    return HangCause("lost_activation", reason, [Note(starter, text, step)])
        return None

    def _goes_past(self, jump: int, landing: int, record: int, step: int) -> bool:
        tasks, past = self._sink.tasks, self._past
        stream = tasks[record].stream
        if tasks[jump].stream != stream or jump > record:
            return False
        if not isinstance(tasks[jump], info.JumpTaskInfo | info.StreamSwitchTaskInfo):
            return False
        if landing >= 0 and tasks[landing].stream == stream and landing < record:
            return False
        # Leaving a loop whose every pass did record is no skip.
        is_exit = step == past.last_step[jump] and 0 < past.passes[jump] - 1 <= past.passes[record]
        return not is_exit or (landing >= 0 and jump in self._flow.reachable(landing))

    def _unrecorded(self, index: int, event: int) -> HangCause:
        sink, past, records = self._sink, self._past, self.releasers(index)
        if not records:
            return HangCause("missing_record", "which no task records")
        if not (count := int(past.passes[records].sum())):
            streams = numbered("stream", sorted({sink.tasks[record].stream for record in records}))
            notes = [Note(record, "this record never ran") for record in records]
            return HangCause("missing_record", f"but {streams} never reached its record", notes)
        notes = event_history(sink, event, past.tasks, past.outcomes)
        other_waits = sorted(set(sink.event_tasks[event]) - {index, *records})
        if takers := [wait for wait in other_waits if past.passes[wait]]:
            taken = f"but {numbered('task', takers)} took its record"
            return HangCause("taken_record", f"{taken}; each wait needs one of its own", notes)
        reason = f"which is recorded {times(count)} but waited for {times(count + 1)}"
        return HangCause("missing_record", reason, notes)

    def _full(self, name: str) -> HangCause:
        queue = self._run.queues[name]
        traffic = f"{queue.puts:,} put, {queue.pops:,} popped, {counted(queue.spec.size, 'slot')}"
        return HangCause("full_queue", f"which is full ({traffic}) with no pop left to come")

    def _starved(self, index: int, name: str) -> HangCause:
        queue, wanted = self._run.queues[name], entries_wanted(self._run, name)
        least = queue.puts + 1
        demand = f"at least {least:,}" if wanted is None else f"{max(wanted, least):,}"
        reason = f"which was fed {counted(queue.puts, 'entry', 'entries')} where the run wants"
        hint = f"The host feeds it from the input arrays {listing(feed_names(name, queue.spec))}."
        # The host refuses to feed a queue that it drains.
        is_for_host = not (self.releasers(index) or queue.spec.drain)
        return HangCause("starved_queue", f"{reason} {demand}", [Note(None, hint)] * is_for_host)
