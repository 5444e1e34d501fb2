"""Gathers the findings of as many schedules as it takes, and says how many that covers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from runtime.analysis.cautions import caution_findings
from runtime.analysis.contents import HOST
from runtime.analysis.endings import ending_findings
from runtime.analysis.findings import Finding, Key, Witness
from runtime.analysis.hangs import explain_hang
from runtime.analysis.losses import loss_findings
from runtime.analysis.misreads import misread_finding, misreads_of, tasks_of
from runtime.analysis.ordering import Ordering, Rivalry
from runtime.analysis.races import MOST_RACES, race_finding, race_witnesses, unordered_pairs
from runtime.analysis.search import Search, SearchResult, lanes_of
from runtime.analysis.subject import Subject
from runtime.analysis.trace import Trace, choices_for, forced_length
from runtime.debug.views import Choice
from runtime.graph.types import Array
from runtime.tasks import info

MOST_OF_A_KIND = 100
# Another order may make a loop endless, so it gets only a few times the steps of the first.
_STEP_FACTOR, _SPARE_STEPS = 4, 1000


class Examination:
    """Of one way through the switches on unknown values, which `picks` gives."""

    def __init__(self, subject: Subject, picks: list[Choice], budget: int) -> None:
        self._subject, self._budget = subject, budget
        self.picks = picks
        self.findings: dict[Key, Finding] = {}
        # Those of a race take a walk over the trace, so they are made only when asked for.
        self.race_witnesses: dict[Key, Callable[[], list[Witness]]] = {}
        self.reached = np.zeros(len(subject.sink.tasks), bool)
        self.capped: set[str] = set()
        # Queues whose entries' order depends on the schedule, with the tasks that compete.
        self.shared_queues: dict[str, list[int]] = {}
        self.search: SearchResult | None = None
        self.schedules = 0
        self._counts: dict[str, int] = {}
        trace, ordering = self._examine((), subject.max_steps)
        self.steps, self.is_cut_short = trace.run.position, trace.is_cut_short
        self._note_host_rivals(trace)
        self.is_one_pass = not self.is_cut_short and self._stands_for_all(trace, ordering)
        if not self.is_one_pass and not self.is_cut_short:
            self._look_further(trace, ordering)

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings.values())

    @property
    def is_complete(self) -> bool:
        search = self.search
        return self.is_one_pass or bool(search and search.is_complete and not search.has_dead_ends)

    def _stands_for_all(self, trace: Trace, ordering: Ordering) -> bool:
        """Whether every schedule runs the same tasks, paired in the same way."""
        kinds = {kind for kind, _ in self.findings}
        if ordering.rivalries or kinds & {"lost_record", "lost_activation"}:
            return False
        racing = {task for kind, tasks in self.findings if kind == "race" for task in tasks}
        # A failure cuts the other streams short, wherever they happen to be.
        is_cut = trace.status == "failed" and self._subject.table.lane_count > 1
        return not is_cut and not (racing and racing & self._subject.steering.tasks)

    def _look_further(self, trace: Trace, ordering: Ordering) -> None:
        subject = self._subject
        walk = Search(subject, self.picks, self._budget, with_all_data=not self.has_errors)
        search = self.search = walk.explore()
        self.reached[list(search.reached)] = True
        limit = subject.effort + self._budget
        for key, path in search.leads.items():
            lanes = lanes_of(path)
            # A race's lead ends with its two tasks, and the first may block the second.
            orders = [lanes, np.append(lanes[:-2], lanes[:-3:-1])] if key[0] == "race" else [lanes]
            for order in orders:
                is_wanted = key not in self.findings and key[0] not in self.capped
                if is_wanted and (subject.effort < limit or not self.has_errors):
                    self._examine_other(choices_for(subject, order))
            if key[0] == "race":
                # These are sure to show it, whatever other races steer.
                self.race_witnesses[key] = partial(_witnesses, subject, orders)
        if search.is_complete and not search.has_dead_ends:
            # Where a race steers a switch, two tasks can be unordered and yet never meet.
            self.findings = {
                k: f for k, f in self.findings.items() if k[0] != "race" or k in search.leads
            }
        for rivalry in () if search.is_complete else ordering.rivalries.values():
            self._examine_other(_reversal(trace, ordering, rivalry))
            if subject.effort > limit:
                break

    def _examine_other(self, choices: Sequence[Choice]) -> None:
        self._examine(choices, forced_length(choices) + _STEP_FACTOR * (self.steps + _SPARE_STEPS))

    def _examine(self, choices: Sequence[Choice], max_steps: int) -> tuple[Trace, Ordering]:
        trace = Trace(self._subject, self.picks, choices, max_steps)
        ordering = Ordering(trace)
        self.schedules += 1
        self.reached |= trace.reached
        for pair in ordering.rivalries:
            if isinstance(task := trace.sink.tasks[pair[1]], info.QueueTaskInfo):
                self.shared_queues.setdefault(task.queue, sorted(pair))
        for finding in self._findings_of(trace, ordering):
            self.findings.setdefault(finding.key, finding)
        trace.run.close()
        return trace, ordering

    def _findings_of(self, trace: Trace, ordering: Ordering) -> Iterator[Finding]:
        # Each racing task, with the tensor that its rival touches.
        table, raced = trace.subject.table, set()
        for pair, steps in unordered_pairs(trace, ordering).items():
            for one, _, other, _ in table.conflicts(*pair):
                raced |= {(pair[0], other.root), (pair[1], one.root)}
            if self._is_new("race", pair):
                self.race_witnesses["race", pair] = partial(
                    race_witnesses, trace, ordering, pair, steps
                )
                yield race_finding(trace, pair, steps)
        unwritten = []
        for misread in misreads_of(trace):
            # What a race explains would only be said twice.
            root, found = misread.operand.root, misread.found
            is_overwritten = (
                found
                and misread.wanted
                and raced & {(found.task, root), (misread.task, found.root)}
            )
            if (misread.task, root) in raced or is_overwritten:
                continue
            if misread.task == HOST and misread.kind == "uninitialized_read":
                unwritten.append(misread.operand.name)
            elif self._is_new(misread.kind, tuple(tasks_of(misread))):
                yield misread_finding(trace, misread)
        yield from loss_findings(trace, self._is_new)
        if trace.status == "deadlocked" and self._is_new("deadlock", tuple(trace.blocked)):
            yield from filter(None, [explain_hang(trace.run)])
        yield from ending_findings(trace, unwritten)
        if not trace.choices:
            cautions = caution_findings(trace, ordering, has_races=bool(raced))
            yield from (f for f in cautions if self._is_new(*f.key))

    def _is_new(self, kind: str, tasks: tuple[int, ...]) -> bool:
        if (kind, tasks) in self.findings or kind in self.capped:
            return False
        self._counts[kind] = self._counts.get(kind, 0) + 1
        if self._counts[kind] >= most_of(kind):
            self.capped.add(kind)
        return True

    def _note_host_rivals(self, trace: Trace) -> None:
        """The host competes with puts into a queue that it feeds, and gets from one it drains."""
        sink = trace.sink
        for name, queue in trace.run.queues.items():
            is_feeding = queue.fed + queue.unfed > (
                0 if queue.spec.host_interval_us else queue.spec.size
            )
            kind = "queue_get" if queue.spec.drain else "queue_put" if is_feeding else None
            rivals = [
                i for i in sink.queue_tasks[name] if sink.tasks[i].type == kind and trace.reached[i]
            ]
            if rivals:
                self.shared_queues.setdefault(name, rivals)


def _witnesses(subject: Subject, orders: list[Array]) -> list[Witness]:
    return [Witness(step=len(order) - 2, choices=choices_for(subject, order)) for order in orders]


def most_of(kind: str) -> int:
    return MOST_RACES if kind == "race" else MOST_OF_A_KIND


def _reversal(trace: Trace, ordering: Ordering, rivalry: Rivalry) -> list[Choice]:
    """A schedule in which the later of two rivals is ready while the earlier has not run."""
    step, earlier = rivalry.step, rivalry.earlier
    lead = ordering.lanes_up_to((step, earlier), (ordering.unaided[step], ordering.clocks[earlier]))
    return trace.reordered([*lead, ordering.lanes[step]])
