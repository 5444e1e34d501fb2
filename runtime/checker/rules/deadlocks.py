"""Deadlocks: which blocked tasks are to blame, and which only wait for them."""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial

from runtime.checker.engine.demand import passes_without
from runtime.checker.findings import Finding, Witness
from runtime.checker.rules.culprit_ranks import blame_ranks
from runtime.device.channel import Deadlock, Explanation
from runtime.device.stream import LOST
from runtime.run.run import Run
from runtime.sink.control_flow import ControlFlow
from runtime.sink.wording import Note, numbered, sentence, task_at


def explain_hang(run: Run) -> Finding | None:
    """The finding for a run that is deadlocked."""
    return _Hang(run).finding() if run.status == "deadlocked" else None


class _Hang:
    def __init__(self, run: Run) -> None:
        self._run, self._sink, self._blocked = run, run.sink, run.blocked_tasks
        flow = ControlFlow(run.sink)
        # For each task that could still run: the blocked tasks that stand before it.
        behind: defaultdict[int, list[int]] = defaultdict(list)
        for task in self._blocked:
            # A blocked call has yet to complete, or even to post.
            for later in flow.reachable(task).union([task] * run.sink.tasks[task].is_call):
                behind[later].append(task)
        for later, tasks in behind.items() if run.sink.ranks else ():
            # A blocked stream holds its own tasks, whoever could start it again in a loop.
            tasks[:] = [t for t in tasks if run.sink.lanes[t] == run.sink.lanes[later]] or tasks
        self._deadlock = Deadlock(run.past(), flow, behind.keys(), partial(passes_without, run))
        # The wait-for graph: the blocked tasks that stand before a signal, with that signal.
        self._holders: dict[int, dict[int, int]] = {}
        # The tasks that need a signal which nothing is left to send.
        self._abandoned: set[int] = set()
        # For each blocked task: the first that is stuck in the same way.
        self._firsts: dict[int, int] = {}
        alike: dict[Hashable, int] = {}
        for task in self._blocked:
            first = alike.setdefault(run.device.kind_of(task).stuck_with(task), task)
            self._firsts[task] = first
            holders = self._holders[task] = self._holders.get(first, {})
            if first != task:
                continue
            for signals in run.device.kind_of(task).needed_signals(task):
                found = {h: s for s in sorted(signals, reverse=True) for h in behind.get(s, ())}
                holders |= found
                if not found:
                    self._abandoned.add(task)

    def finding(self) -> Finding:
        found = {first: self._cause(first) for first in set(self._firsts.values())}
        causes = {task: cause for task in self._blocked if (cause := found[self._firsts[task]])}
        cycle = self._unexplained_cycle(set(causes))
        # A record that was jumped over often leaves its stream waiting for an answer.
        if skips := {task: cause for task in cycle if (cause := self._skipped(task))}:
            causes, cycle = causes | skips, []
        victims = [task for task in self._blocked if task not in causes and task not in cycle]
        kind, message = self._headline(causes, cycle)
        if victims:
            message += f" That also blocks {self._streams_of(victims)}."
        is_job = bool(self._sink.ranks)
        notes = [note for cause in causes.values() for note in cause.notes]
        notes = notes if is_job else self._notes(causes, cycle, victims)
        # The last thing that made the hang certain, or else the step at which it shows.
        step = max((note.step or 0 for note in notes), default=0) or self._run.position
        finding = Finding(
            kind="deadlock",
            tasks=self._blocked,
            message=message,
            notes=notes,
            cause=kind,
            culprits=[*causes, *cycle],
            victims=victims,
            witnesses=[Witness(step=max(step - 1, 0), choices=list(self._run.choices))],
        )
        if not is_job:
            return finding
        return blame_ranks(finding, self._run.device, causes, self._holders, self._firsts)

    def _cause(self, task: int) -> Explanation | None:
        """None for a task that only waits for another blocked task."""
        kind = self._run.device.kind_of(task)
        if (certain := kind.certain_cause(task, self._deadlock)) or task not in self._abandoned:
            return certain
        own = None if self._sink.tasks[task].is_call else self._lost_start(task)
        return own or self._skipped(task) or kind.why_stuck(task, self._deadlock)

    def _skipped(self, task: int) -> Explanation | None:
        return self._run.device.kind_of(task).skipped_signal(task, self._deadlock)

    def _lost_start(self, task: int) -> Explanation | None:
        sink, (past, flow, *_) = self._sink, self._deadlock
        for step, starter, outcome in past.first_outcomes:
            for stream in sink.started_streams(starter) if outcome == LOST else ():
                firsts = sink.stream_tasks[stream][:1]
                if set(firsts).union(*map(flow.reachable, firsts)) & set(sink.releasers(task)):
                    text = f"but a start of stream {stream}, which would release it, was lost"
                    note = Note(
                        starter, f"started stream {stream} while it was still running", step
                    )
                    return Explanation("lost_activation", text, [note])
        return None

    def _unexplained_cycle(self, explained: set[int]) -> list[int]:
        """A cycle of the wait-for graph, among the tasks that reach no explained one."""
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

    def _headline(self, causes: dict[int, Explanation], cycle: list[int]) -> tuple[str, str]:
        if not causes:
            act = "wait for each other" if len(cycle) > 1 else "waits for a later task of its own"
            return "wait_cycle", f"{sentence(self._streams_of(cycle))} {act}."
        task, cause = next(iter(causes.items()))
        who = sentence(task_at(self._sink, task))
        return cause.cause, f"{who} {self._waits(task)}, {cause.text}."

    def _notes(
        self, causes: dict[int, Explanation], cycle: list[int], victims: list[int]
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
        return f"waits for {self._run.device.awaited(task)}"

    def _streams_of(self, tasks: list[int]) -> str:
        return numbered("stream", (self._sink.tasks[task].stream for task in tasks))
