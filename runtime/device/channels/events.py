"""An event is one bit: a record sets it, and a wait consumes it unless it keeps it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from typing import TypeVar

import numpy as np

from runtime.device.channel import ChannelKind, Deadlock, Explanation, Link
from runtime.device.context import ModelContext
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.past import Past, pass_numbers
from runtime.device.snapshots import Part
from runtime.device.stream import BLOCKED, LOST, NEVER, NO_OUTCOME, Command
from runtime.sink.channels import Channel
from runtime.sink.info import (
    EventRecordTaskInfo,
    EventResetTaskInfo,
    EventTaskInfo,
    EventWaitTaskInfo,
)
from runtime.sink.wording import Note, numbered, task_at, times

EventInfo = TypeVar("EventInfo", bound=EventTaskInfo)
_MOST_HISTORY = 12


class Events(ChannelKind, name="event"):
    lost_kind = "lost_record"

    @cached_property
    def positions(self) -> dict[int | str, int]:
        return {event: position for position, event in enumerate(self.users)}

    @cached_property
    def set_at(self) -> list[float]:
        """By position: when the event was set, or NEVER while it is clear."""
        return [NEVER] * len(self.users)

    def is_set(self, event: int) -> bool:
        return self.set_at[self.positions[event]] != NEVER

    def state(self) -> Iterable[Part]:
        yield Part(self.set_at, key=lambda: bytes([time != NEVER for time in self.set_at]))
        yield Part(self.set_at, "time")

    def releases(self, past: Past) -> Iterator[Link]:
        records: dict[int, int] = {}
        for entry, task, outcome in self._uses(past):
            if outcome in (LOST, BLOCKED):
                continue
            if isinstance(task, EventWaitTaskInfo):
                yield records[task.event], entry
            elif isinstance(task, EventRecordTaskInfo):
                records[task.event] = entry

    def releasers_of(self, past: Past, entries: Set[int]) -> dict[int, int]:
        """A search for the latest record, which spares a walk through a long history."""
        waits = defaultdict(list)
        for entry in entries:
            for channel in self.sink.tasks[past.tasks[entry]].waits_on:
                waits[channel].append(entry)
        found: dict[int, int] = {}
        for channel in (channel for channel in waits if channel.kind == self.name):
            is_record = np.isin(past.tasks, self.sink.signallers[channel])
            records = np.flatnonzero(is_record & (past.outcomes != LOST))
            latest = records[records.searchsorted(waits[channel]) - 1].tolist()
            found |= dict(zip(waits[channel], latest, strict=True))
        return found

    def conflicts(self, past: Past) -> Iterator[Link]:
        """All follow the step that last cleared the event; all but waits follow its record."""
        cleared: dict[int, int] = {}
        recorded: dict[int, int] = {}
        # Since the last record or clearing: the waits that kept it, or the resets that did nothing.
        idle: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for entry, task, outcome in self._uses(past):
            event, keeps = task.event, isinstance(task, EventWaitTaskInfo) and task.keep
            sets = isinstance(task, EventRecordTaskInfo)
            is_set = recorded.get(event, -1) > cleared.get(event, -1)
            if event in cleared:
                yield cleared[event], entry
            if event in recorded and not isinstance(task, EventWaitTaskInfo):
                yield recorded[event], entry
            if event in idle and (sets or (is_set and not keeps)):
                yield from ((step, entry) for step in idle[event].values())
            if outcome in (LOST, BLOCKED):
                continue
            if keeps or not (is_set or sets):
                idle[event][task.stream] = entry
            else:
                (recorded if sets else cleared)[event] = entry
                idle.pop(event, None)

    def why_stuck(self, index: int, deadlock: Deadlock) -> Explanation:
        sink, passes, records = self.sink, deadlock.past.passes, self.sink.releasers(index)
        if not records:
            return Explanation("missing_record", "which no task records")
        if not (count := int(passes[records].sum())):
            streams = numbered("stream", sorted({sink.tasks[record].stream for record in records}))
            notes = [Note(record, "this record never ran") for record in records]
            return Explanation("missing_record", f"but {streams} never reached its record", notes)
        (event,) = sink.channels_of(index)
        notes = self._history(event, deadlock.past)
        ran = [user for user in self.users[event.key] if user != index and passes[user]]
        if resets := [user for user in ran if isinstance(sink.tasks[user], EventResetTaskInfo)]:
            return Explanation(
                "reset_record", f"but {numbered('task', resets)} reset it first", notes
            )
        if takers := [user for user in ran if not getattr(sink.tasks[user], "keep", True)]:
            text = f"but {numbered('task', takers)} took its record; each wait needs one of its own"
            return Explanation("taken_record", text, notes)
        text = f"which is recorded {times(count)} but waited for {times(count + 1)}"
        return Explanation("missing_record", text, notes)

    def certain_cause(self, index: int, deadlock: Deadlock) -> Explanation | None:
        steps = deadlock.past.entries(self.sink.releasers(index))
        if not (losses := [entry for entry, _, outcome in steps if outcome == LOST]):
            return None
        notes = self._history(self.sink.channels_of(index)[0], deadlock.past, losses[-1])
        return Explanation("lost_record", "but an earlier record of it was lost", notes)

    def skipped_signal(self, index: int, deadlock: Deadlock) -> Explanation | None:
        for record in self.sink.releasers(index):
            for step, jump, landing in deadlock.past.first_outcomes:
                if self._goes_past(jump, landing, record, step, deadlock):
                    text = f"but {task_at(self.sink, jump)} went past its record, task {record}"
                    notes = [
                        Note(jump, f"went past task {record}", step),
                        Note(record, "the record that was skipped"),
                    ]
                    return Explanation("skipped_record", text, notes)
        return None

    def describe_loss(self, entry: int, past: Past) -> tuple[str, list[Note]]:
        (event,) = self.sink.channels_of(past.tasks[entry])
        text = f"records {event} while it is still set, so two records release one wait"
        waits = (self.sink.tasks[index] for index in self.users[event.key])
        if any(isinstance(task, EventWaitTaskInfo) and task.keep for task in waits):
            text = f"records {event} while it is still set; a wait with keep needs an event_reset"
        return text, self._history(event, past, entry)

    def _uses(self, past: Past) -> Iterator[tuple[int, EventTaskInfo, int]]:
        for entry, index, outcome in self.uses(past):
            if isinstance(task := self.sink.tasks[index], EventTaskInfo):
                yield entry, task, outcome

    def _history(self, event: Channel, past: Past, last: int | None = None) -> list[Note]:
        """The event's latest records and waits, by pass, up to the entry `last`."""
        steps = [s for s in past.entries(self.users[event.key]) if last is None or s[0] <= last]
        passes, notes = pass_numbers(past.tasks[[entry for entry, _, _ in steps]]).tolist(), []
        for (entry, index, outcome), number in list(zip(steps, passes, strict=True))[
            -_MOST_HISTORY:
        ]:
            task = self.sink.tasks[index]
            act = "records" if task.signals else "takes" if task.waits_on else "resets"
            act = (
                "loses its record of"
                if outcome == LOST
                else "sees"
                if getattr(task, "keep", False)
                else act
            )
            notes.append(Note(index, f"pass {number} {act} {event}", entry + 1))
        return notes

    def _goes_past(
        self, jump: int, landing: int, record: int, step: int, deadlock: Deadlock
    ) -> bool:
        tasks, past = self.sink.tasks, deadlock.past
        stream = tasks[record].stream
        if tasks[jump].stream != stream or jump > record or not tasks[jump].may_jump:
            return False
        if landing >= 0 and tasks[landing].stream == stream and landing < record:
            return False
        # Leaving a loop whose every pass did record is no skip.
        is_exit = step == past.last_step[jump] and 0 < past.passes[jump] - 1 <= past.passes[record]
        return not is_exit or (landing >= 0 and jump in deadlock.flow.reachable(landing))


class EventTask(Task[EventInfo]):
    def __init__(self, context: ModelContext, info: EventInfo, index: int) -> None:
        super().__init__(context, info, index)
        events = context.channel_kind(Events)
        self.set_at, self.event = events.set_at, events.positions[info.event]

    def clear(self, _: float) -> int:
        self.set_at[self.event] = NEVER
        return NO_OUTCOME


@TASK_FACTORY.register(EventRecordTaskInfo)
class EventRecordTask(EventTask[EventRecordTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(effect=self._record))

    def _record(self, time: float) -> int:
        if self.set_at[self.event] != NEVER:
            return LOST
        self.set_at[self.event] = time
        return NO_OUTCOME


@TASK_FACTORY.register(EventWaitTaskInfo)
class EventWaitTask(EventTask[EventWaitTaskInfo]):
    def distribute(self) -> None:
        # Once a wait has consumed the event, a second waiter needs a record of its own.
        effect = None if self.info.keep else self.clear
        self.stream.append(Command(effect=effect, gate=self._set_time))

    def _set_time(self) -> float:
        return self.set_at[self.event]


@TASK_FACTORY.register(EventResetTaskInfo)
class EventResetTask(EventTask[EventResetTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(effect=self.clear))
