"""Explains a deadlock: which blocked tasks are to blame, and which only wait for them."""

from runtime.analysis.blames import Blame, Blames
from runtime.analysis.findings import Cause, Finding, Note, Witness
from runtime.analysis.flow import Flow
from runtime.analysis.wording import numbered, sentence, task_at
from runtime.debug.inspection import awaited
from runtime.debug.run import Run


def explain_hang(run: Run) -> Finding | None:
    """The finding for a run that is deadlocked."""
    return _Hang(run).finding() if run.status == "deadlocked" else None


class _Hang:
    def __init__(self, run: Run) -> None:
        self._run, self._sink, self._blocked = run, run.sink, run.blocked_tasks
        flow = Flow(run.sink)
        self._blames = Blames(run, flow)
        ahead = {task: flow.reachable(task) for task in self._blocked}
        # For each blocked task: the blocked tasks that stand before one which would release it.
        self._holders: dict[int, dict[int, int]] = {}
        for task in self._blocked:
            wanted = set(self._blames.releasers(task))
            self._holders[task] = {
                holder: min(hidden) for holder in ahead if (hidden := ahead[holder] & wanted)
            }

    def finding(self) -> Finding:
        blames = {task: blame for task in self._blocked if (blame := self._blame(task))}
        cycle = self._unexplained_cycle(set(blames))
        # A record that was jumped over often leaves its stream waiting for an answer.
        if skips := {task: blame for task in cycle if (blame := self._blames.skipped_record(task))}:
            blames, cycle = blames | skips, []
        victims = [task for task in self._blocked if task not in blames and task not in cycle]
        cause, message = self._headline(blames, cycle)
        if victims:
            message += f" That also blocks {self._streams_of(victims)}."
        notes = self._notes(blames, cycle, victims)
        # The last thing that made the hang certain, or else the step at which it shows.
        step = max(note.step or 0 for note in notes) or self._run.position
        return Finding(
            kind="deadlock",
            tasks=self._blocked,
            message=message,
            notes=notes,
            cause=cause,
            culprits=[*blames, *cycle],
            victims=victims,
            witnesses=[Witness(step=max(step - 1, 0), choices=list(self._run.choices))],
        )

    def _blame(self, task: int) -> Blame | None:
        if blame := self._blames.lost_record(task):
            return blame
        return None if self._holders[task] else self._blames.abandoned(task)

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

    def _headline(self, blames: dict[int, Blame], cycle: list[int]) -> tuple[Cause, str]:
        if not blames:
            act = "wait for each other" if len(cycle) > 1 else "waits for a later task of its own"
            return "wait_cycle", f"{sentence(self._streams_of(cycle))} {act}."
        task, blame = next(iter(blames.items()))
        subject = sentence(task_at(self._sink, task))
        return blame.cause, f"{subject} {self._waits(task)}, {blame.reason}."

    def _notes(self, blames: dict[int, Blame], cycle: list[int], victims: list[int]) -> list[Note]:
        notes = []
        for task, blame in blames.items():
            notes += [Note(task, f"blocked: {self._waits(task)}"), *blame.notes]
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
