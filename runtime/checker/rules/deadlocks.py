"""Explains a deadlock: which blocked tasks are to blame, and which only wait for them."""

from runtime.checker.engine.control_flow import ControlFlow
from runtime.checker.findings import Cause, Finding, Note, Witness
from runtime.checker.rules.hang_causes import HangCause, HangCauses
from runtime.checker.wording import numbered, sentence, task_at
from runtime.run.inspection import awaited
from runtime.run.run import Run


def explain_hang(run: Run) -> Finding | None:
    """The finding for a run that is deadlocked."""
    return _Hang(run).finding() if run.status == "deadlocked" else None


class _Hang:
    def __init__(self, run: Run) -> None:
        self._run, self._sink, self._blocked = run, run.sink, run.blocked_tasks
        flow = ControlFlow(run.sink)
        self._causes = HangCauses(run, flow)
        ahead = {task: flow.reachable(task) for task in self._blocked}
        # For each blocked task: the blocked tasks that stand before one which would release it.
        self._holders: dict[int, dict[int, int]] = {}
        for task in self._blocked:
            wanted = set(self._causes.releasers(task))
            self._holders[task] = {
                holder: min(hidden) for holder in ahead if (hidden := ahead[holder] & wanted)
            }

    def finding(self) -> Finding:
        causes = {task: cause for task in self._blocked if (cause := self._cause(task))}
        cycle = self._unexplained_cycle(set(causes))
        # A record that was jumped over often leaves its stream waiting for an answer.
        if skips := {task: cause for task in cycle if (cause := self._causes.skipped_record(task))}:
            causes, cycle = causes | skips, []
        victims = [task for task in self._blocked if task not in causes and task not in cycle]
        kind, message = self._headline(causes, cycle)
        if victims:
            message += f" That also blocks {self._streams_of(victims)}."
        notes = self._notes(causes, cycle, victims)
        # The last thing that made the hang certain, or else the step at which it shows.
        step = max(note.step or 0 for note in notes) or self._run.position
        return Finding(
            kind="deadlock",
            tasks=self._blocked,
            message=message,
            notes=notes,
            cause=kind,
            culprits=[*causes, *cycle],
            victims=victims,
            witnesses=[Witness(step=max(step - 1, 0), choices=list(self._run.choices))],
        )

    def _cause(self, task: int) -> HangCause | None:
        if cause := self._causes.lost_record(task):
            return cause
        return None if self._holders[task] else self._causes.abandoned(task)

    def _unexplained_cycle(self, explained: set[int]) -> list[int]:
        """A cycle among the tasks that wait, at any remove, for nobody who is to blame."""
        while found := {
            t for t in self._blocked if t not in explained and explained & self._holders[t].keys()
        }:
            explained = explained | found
        path: list[int] = []
        task = next((task for task in self._blocked if task not in explained), None)
        while task is not None and task not in path:
            path.append(task)
            task = min(self._holders[task], key=lambda holder: (holder == path[-1], holder))
        return path[path.index(task) :] if task is not None else []

    def _headline(self, causes: dict[int, HangCause], cycle: list[int]) -> tuple[Cause, str]:
        if not causes:
            act = "wait for each other" if len(cycle) > 1 else "waits for a later task of its own"
            return "wait_cycle", f"{sentence(self._streams_of(cycle))} {act}."
        task, cause = next(iter(causes.items()))
        who = sentence(task_at(self._sink, task))
        return cause.cause, f"{who} {self._waits(task)}, {cause.reason}."

    def _notes(
        self, causes: dict[int, HangCause], cycle: list[int], victims: list[int]
    ) -> list[Note]:
        notes = []
        for task, cause in causes.items():
            notes += [Note(task, f"blocked: {self._waits(task)}"), *cause.notes]
        for task, holder in zip(cycle, cycle[1:] + cycle[:1], strict=True):
            notes.append(self._behind(task, holder, "in the cycle"))
        return notes + [self._behind(t, min(self._holders[t]), "a victim") for t in victims]

    def _behind(self, task: int, holder: int, role: str) -> Note:
        obstacle = (
            f"task {self._holders[task][holder]} would release it, but is behind task {holder}"
        )
        return Note(task, f"{role}: {self._waits(task)}; {obstacle}")

    def _waits(self, task: int) -> str:
        return f"waits for {awaited(self._sink.tasks[task])}"

    def _streams_of(self, tasks: list[int]) -> str:
        return numbered("stream", (self._sink.tasks[task].stream for task in tasks))
