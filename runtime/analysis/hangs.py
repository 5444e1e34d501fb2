"""Explains a deadlock: which blocked tasks are to blame and why, and which only wait for them."""

from dataclasses import dataclass, field

from runtime.analysis.demand import entries_wanted
from runtime.analysis.findings import Cause, Finding, Note, Witness
from runtime.analysis.flow import Flow
from runtime.analysis.losses import event_history, start_targets
from runtime.analysis.wording import numbered, sentence, task_at, times
from runtime.debug.inspection import awaited
from runtime.debug.past import Past
from runtime.debug.run import Run
from runtime.device.stream import LOST, NO_OUTCOME
from runtime.errors import listing
from runtime.graph.inputs import feed_names
from runtime.tasks import info
from runtime.text import counted


@dataclass(frozen=True, slots=True)
class _Blame:
    cause: Cause
    # Continues "Task 3 waits for event 1, ...".
    reason: str
    notes: list[Note] = field(default_factory=list)


def explain_hang(run: Run) -> Finding | None:
    """The finding for a run that is deadlocked."""
    return _Hang(run).finding() if run.status == "deadlocked" else None


class _Hang:
    def __init__(self, run: Run) -> None:
        self._run, self._sink = run, run.sink
        self._past = Past(run.history, run.position, len(run.sink.tasks))
        self._blocked = sorted(task for task in run.model.control.cursors if task >= 0)
        self._flow = Flow(run.sink)
        ahead = {task: self._flow.reachable(task) for task in self._blocked}
        # For each blocked task: the blocked tasks that stand before one which would release it.
        self._holders = {
            task: {
                holder: min(hidden)
                for holder in self._blocked
                if (hidden := ahead[holder] & self._releasers(task))
            }
            for task in self._blocked
        }

    def finding(self) -> Finding:
        blames = {task: blame for task in self._blocked if (blame := self._blame(task))}
        cycle = self._unexplained_cycle(blames)
        # A record that was jumped over often leaves its stream waiting for an answer.
        skips = {task: blame for task in cycle if (blame := self._skipped(task))}
        blames |= skips
        cycle = [] if skips else cycle
        notes = [
            note
            for task, blame in blames.items()
            for note in (self._waiting(task, "blocked"), *blame.notes)
        ]
        notes += [
            self._behind(task, holder, "in the cycle")
            for task, holder in zip(cycle, cycle[1:] + cycle[:1], strict=True)
        ]
        victims = [task for task in self._blocked if task not in blames and task not in cycle]
        notes += [self._behind(task, min(self._holders[task]), "a victim") for task in victims]
        if blames:
            task, blame = next(iter(blames.items()))
            cause = blame.cause
            message = (
                f"{sentence(task_at(self._sink, task))} waits for "
                f"{awaited(self._sink.tasks[task])}, {blame.reason}."
            )
        else:
            cause, streams = (
                "wait_cycle",
                numbered("stream", (self._sink.tasks[task].stream for task in cycle)),
            )
            act = "wait for each other" if len(cycle) > 1 else "waits for a later task of its own"
            message = f"{sentence(streams)} {act}."
        if victims:
            behind = numbered("stream", (self._sink.tasks[task].stream for task in victims))
            message += f" That also blocks {behind}."
        return Finding(
            kind="deadlock",
            tasks=self._blocked,
            message=message,
            notes=notes,
            cause=cause,
            culprits=[*blames, *cycle],
            victims=victims,
            witnesses=[
                Witness(
                    step=self._fault_step(notes),
                    choices=[c for c in self._run.choices if c.branch is None],
                )
            ],
        )

    def _fault_step(self, notes: list[Note]) -> int:
        """Just before the last thing that made the hang certain, or else just before it shows."""
        return max(max((note.step or 0 for note in notes), default=0) or self._run.position, 1) - 1

    def _releasers(self, index: int) -> set[int]:
        task, tasks = self._sink.tasks[index], self._sink.tasks
        if isinstance(task, info.EventWaitTaskInfo):
            return {
                i
                for i in self._sink.event_tasks[task.event]
                if isinstance(tasks[i], info.EventRecordTaskInfo)
            }
        kinds = {"queue_put"} if task.type == "queue_get" else {"queue_get", "queue_clear"}
        users = (
            i for i in self._sink.queue_tasks[getattr(task, "queue", "")] if tasks[i].type in kinds
        )
        return {i for i in users if getattr(tasks[i], "pop", True)}

    def _waiting(self, task: int, role: str) -> Note:
        return Note(task, f"{role}: waits for {awaited(self._sink.tasks[task])}")

    def _behind(self, task: int, holder: int, role: str) -> Note:
        releaser = self._holders[task][holder]
        text = (
            f"{self._waiting(task, role).text}; task {releaser} would release it, but is behind "
            f"task {holder}"
        )
        return Note(task, text)

    def _unexplained_cycle(self, blames: dict[int, _Blame]) -> list[int]:
        """A cycle among the tasks that wait, at any remove, for nobody who is to blame."""
        explained = set(blames)
        while found := {
            t for t in self._blocked if t not in explained and explained & self._holders[t].keys()
        }:
            explained |= found
        path: list[int] = []
        task = next((task for task in self._blocked if task not in explained), None)
        while task is not None and task not in path:
            path.append(task)
            task = min(self._holders[task], key=lambda holder: (holder == path[-1], holder))
        return path[path.index(task) :] if task is not None else []

    def _blame(self, index: int) -> _Blame | None:
        task = self._sink.tasks[index]
        if (
            isinstance(task, info.EventWaitTaskInfo)
            and self._past.lost[list(self._releasers(index))].any()
        ):
            return _Blame(
                "lost_record", "but an earlier record of it was lost", self._history(task.event)
            )
        if self._holders[index]:
            return None
        if blame := self._lost_start(index):
            return blame
        if isinstance(task, info.EventWaitTaskInfo):
            return self._skipped(index) or self._unrecorded(index, task.event)
        return self._queue_blame(task) if isinstance(task, info.QueueTaskInfo) else None

    def _history(self, event: int) -> list[Note]:
        notes = event_history(
            self._sink, event, self._past.tasks.tolist(), self._past.outcomes.tolist()
        )
        losses = [
            note for note in notes if note.step and self._past.outcomes[note.step - 1] == LOST
        ]
        return notes[: notes.index(losses[-1]) + 1] if losses else notes

    def _lost_start(self, index: int) -> _Blame | None:
        for starter in self._past.lost.nonzero()[0].tolist():
            for stream in start_targets(self._sink, self._sink.tasks[starter]):
                firsts = self._sink.stream_tasks[stream][:1]
                if self._releasers(index) & {
                    *firsts,
                    *(t for first in firsts for t in self._flow.reachable(first)),
                }:
                    step = (
                        int(
                            ((self._past.tasks == starter) & (self._past.outcomes == LOST)).argmax()
                        )
                        + 1
                    )
                    note = Note(
                        starter, f"started stream {stream} while it was still running", step
                    )
                    return _Blame(
                        "lost_activation",
                        f"but a start of stream {stream}, which would release it, was lost",
                        [note],
                    )
        return None

    def _skipped(self, index: int) -> _Blame | None:
        """The first jump that went past one of the records."""
        sink, past = self._sink, self._past
        if not isinstance(sink.tasks[index], info.EventWaitTaskInfo):
            return None
        for record in sorted(self._releasers(index)):
            for entry in (past.outcomes != NO_OUTCOME).nonzero()[0].tolist():
                jump = int(past.tasks[entry])
                if self._goes_past(jump, int(past.outcomes[entry]), record, entry + 1):
                    notes = [
                        Note(jump, f"went past task {record}", entry + 1),
                        Note(record, "the record that was skipped"),
                    ]
                    return _Blame(
                        "skipped_record",
                        f"but {task_at(sink, jump)} went past its record, task {record}",
                        notes,
                    )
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

    def _unrecorded(self, index: int, event: int) -> _Blame:
        records, passes = sorted(self._releasers(index)), self._past.passes
        if not records:
            return _Blame("missing_record", "which no task records")
        count = int(passes[records].sum())
        if not count:
            streams = numbered(
                "stream", sorted({self._sink.tasks[record].stream for record in records})
            )
            notes = [Note(record, "this record never ran") for record in records]
            return _Blame("missing_record", f"but {streams} never reached its record", notes)
        takers = [
            t
            for t in self._sink.event_tasks[event]
            if t != index and t not in records and passes[t]
        ]
        if takers:
            reason = (
                f"but {numbered('task', takers)} took its record; each wait needs one of its own"
            )
            return _Blame("taken_record", reason, self._history(event))
        return _Blame(
            "missing_record",
            f"which is recorded {times(count)} but waited for {times(count + 1)}",
            self._history(event),
        )

    def _queue_blame(self, task: info.QueueTaskInfo) -> _Blame:
        queue = self._run.queues[task.queue]
        if isinstance(task, info.QueuePutTaskInfo):
            traffic = (
                f"{queue.puts:,} put, {queue.pops:,} popped, {counted(queue.spec.size, 'slot')}"
            )
            return _Blame("full_queue", f"which is full ({traffic}) with no pop left to come")
        hint = (
            "The host feeds it from the input arrays "
            f"{listing(feed_names(task.queue, queue.spec))}."
        )
        notes = (
            []
            if any(
                self._sink.tasks[i].type == "queue_put" for i in self._sink.queue_tasks[task.queue]
            )
            else [Note(None, hint)]
        )
        wanted = entries_wanted(self._run, task.queue)
        demand = (
            f"at least {queue.puts + 1:,}" if wanted is None else f"{max(wanted, queue.puts + 1):,}"
        )
        return _Blame(
            "starved_queue",
            f"which was fed {counted(queue.puts, 'entry', 'entries')} where the run wants {demand}",
            notes,
        )
