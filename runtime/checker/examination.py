"""Applies the rules to one trace and, if that does not cover every schedule, to a search."""

from collections.abc import Iterator, Sequence

import numpy as np

from runtime.checker.engine.branch_paths import branch_paths
from runtime.checker.engine.context import LOAD_EFFORT, STEP_EFFORT, CheckContext
from runtime.checker.engine.happens_before import UnorderedPair
from runtime.checker.engine.locks import Locking
from runtime.checker.engine.state_search import Lead, Search, SearchResult
from runtime.checker.engine.trace import choices_for, forced_length
from runtime.checker.findings import MOST_OF_A_KIND, Finding, Key, Witness
from runtime.checker.rules.allocations import allocation_findings
from runtime.checker.rules.bad_reads import bad_read_finding, bad_reads_of
from runtime.checker.rules.call_order import call_order_findings
from runtime.checker.rules.captured_races import captured_race_finding
from runtime.checker.rules.deadlocks import explain_hang
from runtime.checker.rules.endings import ending_findings, is_unproved_ending
from runtime.checker.rules.lost_signals import loss_findings
from runtime.checker.rules.races import (
    MOST_RACES,
    race_finding,
    race_witnesses,
)
from runtime.checker.rules.warnings import warning_findings
from runtime.checker.schedule import Schedule
from runtime.device.channel import HostRole
from runtime.run.state import Choice
from runtime.sink.channels import Channel
from runtime.sink.wording import Note

# Another order may make a loop endless, so it gets only a few times the steps of the first.
_STEP_FACTOR, _SPARE_STEPS = 4, 1000
# What the search notes that need not be an error.
_HARMLESS_LEADS = ("endless", "stale_accumulation")
# Where locks settle the verdict, a short search still compares the outputs.
_SHARE_BESIDE_LOCKS = 20
_EARLY_FINISH = Note(
    None,
    "A call that waits for all its peers would hide this, as on the simulated device. But a "
    "library may finish a send, a broadcast or a reduce before they have joined.",
)


class Examination:
    """One pass for each path through the switches on unknown values, and a search if need be."""

    def __init__(self, context: CheckContext, search_budget: int) -> None:
        self._context, self._budget = context, search_budget
        self.findings: dict[Key, Finding] = {}
        # The schedule in which each was found.
        self.origins: dict[Key, Schedule] = {}
        self.reached = np.zeros(len(context.sink.tasks), bool)
        self.capped: set[str] = set()
        # Channels whose data's order depends on the schedule, with the tasks that compete.
        self.shared_channels: dict[Channel, list[int]] = {}
        self.host_roles: dict[Channel, HostRole] = {}
        self.search: SearchResult | None = None
        # The events that serve as locks, if one pass covers every order of taking them.
        self.locks: list[int] = []
        self.schedules = self.steps = 0
        self.is_cut_short = False
        self._counts: dict[str, int] = {}
        self._certain: set[Key] = set()
        paths, has_every_branch, self.has_all_paths = branch_paths(context)
        self.path_count = len(paths)
        unsettled, shared = [], dict[tuple[Choice, ...], set[Key]]()
        for path in paths:
            first = self._examine(path.picks, (), context.max_steps, path.is_feasible)
            self.steps = max(self.steps, first.trace.run.position)
            self.is_cut_short |= first.trace.is_cut_short
            if not first.trace.is_cut_short and not first.stands_for_all():
                unsettled.append(first)
            shared.setdefault(path.picks[: path.feasible], set(first.keys)).intersection_update(
                first.keys
            )
        # Real values go on somehow from a feasible start, so what all its paths share is certain.
        if has_every_branch:
            self._certain.update(*shared.values())
        # What it takes to check an edited copy, short of a search.
        self.pass_effort = context.effort
        self.is_one_pass = self.has_all_paths and not (unsettled or self.is_cut_short)
        # Other orders of calls that overlap would only show the same fault again, many times over.
        has_overlapping_calls = any(kind == "unordered_collectives" for kind, _ in self.findings)
        if unsettled and search_budget and not has_overlapping_calls:
            self._look_further(unsettled)
        for channel, role in self.host_roles.items():
            if competing := [task for task in role.competitors if self.reached[task]]:
                self.shared_channels.setdefault(channel, competing)

    @property
    def has_errors(self) -> bool:
        return any(f.severity == "error" and self.is_certain(f) for f in self.findings.values())

    @property
    def is_complete(self) -> bool:
        return self.is_one_pass or bool(self.search and self.search.is_complete)

    @property
    def order_matters(self) -> list[Channel]:
        """The shared channels on which the order of entries may change a result."""
        search, sink = self.search, self._context.sink
        if (
            not (search and search.is_complete and search.has_all_outputs)
            or search.results > 1
            # Two unknown values may differ, though their bytes do not.
            or sink.has_unknowns
        ):
            return list(self.shared_channels)
        # The host's turn comes by simulated time, and a call's by the library.
        raced = {channel for channel, role in self.host_roles.items() if role.competitors}
        return [
            channel
            for channel, tasks in self.shared_channels.items()
            if channel in raced or channel in search.unemptied or sink.tasks[tasks[0]].is_call
        ]

    def is_certain(self, finding: Finding) -> bool:
        return finding.key in self._certain

    def witnesses(self, key: Key) -> list[Witness]:
        """A finding's witnesses. A race's are costly, so they are made on demand."""
        kind, tasks = key
        if kind != "race":
            return self.findings[key].witnesses if key in self.findings else []
        # The search's are sure to show it, even where other races change the control flow.
        if self.search and (lead := self.search.leads.get(key)):
            orders = self._orders(key, lead)
            return [Witness(step=len(lead.steps()) - 2, choices=[*p, *c]) for p, c in orders]
        origin, pair = self.origins[key], (tasks[0], tasks[1])
        return race_witnesses(origin.trace, origin.order, pair, origin.races[pair])

    def _look_further(self, unsettled: list[Schedule]) -> None:
        context = self._context
        locks = self._covering_locks(unsettled)
        budget = self._budget // _SHARE_BESIDE_LOCKS if locks else self._budget
        search = self.search = Search(context, budget, is_proof=not self.has_errors).explore()
        self.reached[list(search.reached)] = True
        limit = context.effort + self._budget
        for key, lead in search.leads.items():
            for picks, choices in self._orders(key, lead):
                is_affordable = context.effort < limit or not self.has_errors
                if is_affordable and self._is_wanted(key, lead.is_feasible):
                    self._examine_other(picks, choices, lead.is_feasible)
        if search.is_complete:
            # Where a race decides a switch, two tasks can be unordered and yet never meet.
            self.findings = {
                key: finding
                for key, finding in self.findings.items()
                if key[0] != "race" or key in search.leads or self._needs_early_finish(key)
            }
            # A fault that no trace explains must still stand in the way of a proof.
            is_explained = any(
                f.severity == "error" or is_unproved_ending(f) for f in self.findings.values()
            )
            search.is_complete = is_explained or all(k[0] in _HARMLESS_LEADS for k in search.leads)
            return
        if locks and all(kind in _HARMLESS_LEADS for kind, _ in search.leads):
            self.locks, self.is_one_pass = locks, True
            return
        for first in unsettled:
            # In another sequence, the picks may fall to other switches.
            picks = first.trace.picks
            is_feasible = first.is_feasible and len(picks) < 2
            for pair in first.order.unordered.values():
                self._examine_other(picks, _reversal(first, pair), is_feasible)
                if context.effort > limit:
                    return

    def _covering_locks(self, unsettled: list[Schedule]) -> list[int]:
        """The events that are locks, if that is all that is unsettled. It counts as searching."""
        context = self._context
        steps = sum(len(first.trace.tasks) for first in unsettled)
        effort = STEP_EFFORT * steps + LOAD_EFFORT * len(context.sink.tasks)
        roles = self.host_roles.values()
        if (
            effort > self._budget
            or self.is_cut_short
            or not self.has_all_paths
            or context.sink.ranks
            or context.sink.capture
            or any(f.severity == "error" for f in self.findings.values())
            or any(role.competitors or role.observers for role in roles)
            or any(first.trace.status != "finished" for first in unsettled)
        ):
            return []
        context.effort += effort
        events = set[int]()
        for first in unsettled:
            locking = Locking(first.trace, first.order)
            if not (locking.covers_every_order() and locking.openers):
                # A long search may never come to the early passes, where that race can lie.
                for lanes in locking.meetings() if not first.trace.picks else ():
                    self._examine_other((), choices_for(context, lanes), is_feasible=True)
                return []
            events.update(locking.openers)
        return sorted(events)

    def _needs_early_finish(self, key: Key) -> bool:
        """Whether the race is hidden on the simulated device, where calls wait for all peers."""
        origin = self.origins[key]
        return origin.order.schedulable.precedes(*origin.races[key[1][0], key[1][1]])

    def _orders(self, key: Key, lead: Lead) -> Iterator[tuple[list[Choice], list[Choice]]]:
        """The picks and choices of a lead. A race's ends with its two tasks, in each order."""
        picks, lanes = lead.picks(self._context.sink), [lane for lane, _ in lead.steps()]
        for sequence in [lanes, lanes[:-2] + lanes[:-3:-1]] if key[0] == "race" else [lanes]:
            yield picks, choices_for(self._context, np.array(sequence, np.int64))

    def _examine_other(
        self, picks: Sequence[Choice], choices: Sequence[Choice], is_feasible: bool
    ) -> None:
        spare = _STEP_FACTOR * (self.steps + _SPARE_STEPS)
        self._examine(picks, choices, forced_length(choices) + spare, is_feasible)

    def _examine(
        self, picks: Sequence[Choice], choices: Sequence[Choice], max_steps: int, is_feasible: bool
    ) -> Schedule:
        schedule = Schedule(self._context, picks, choices, max_steps, is_feasible)
        trace, order = schedule.trace, schedule.order
        self.schedules += 1
        self.reached |= trace.reached
        kinds = trace.run.device.channels
        self.host_roles |= schedule.host_roles
        for pair in order.unordered:
            for channel in trace.sink.channels_of(pair[1]):
                is_reported = (
                    trace.sink.tasks[pair[1]].is_call
                    and trace.sink.library(str(channel.key)) == "hccl"
                )
                if kinds[channel.kind].carries_data and not is_reported:
                    self.shared_channels.setdefault(channel, sorted(pair))
        for finding in self._findings_of(schedule):
            schedule.keys.add(finding.key)
            if self._is_wanted(finding.key, is_feasible):
                self._add(finding, schedule)
        trace.run.close()
        return schedule

    def _findings_of(self, schedule: Schedule) -> Iterator[Finding]:
        trace = schedule.trace

        def is_wanted(kind: str, tasks: tuple[int, ...]) -> bool:
            schedule.keys.add((kind, tasks))
            return self._is_wanted((kind, tasks), schedule.is_feasible)

        for pair, steps in schedule.races.items():
            if is_wanted("race", pair):
                race = (
                    captured_race_finding(trace, pair, schedule.captured[pair])
                    if schedule.captured
                    else race_finding(trace, pair, steps)
                )
                if schedule.order.schedulable.precedes(*steps):
                    race.notes.append(_EARLY_FINISH)
                yield race
        unwritten, bad_readers = list[str](), set[int]()
        # A program may read what it has not written, and its allocator has rules of its own.
        if trace.sink.capture:
            yield from allocation_findings(trace, schedule.order, schedule.captured)
        else:
            unexplained, unwritten, bad_readers = bad_reads_of(trace, schedule.races)
            yield from (bad_read_finding(trace, r) for r in unexplained if is_wanted(*r.key))
        yield from loss_findings(trace, is_wanted)
        if trace.status == "deadlocked" and is_wanted("deadlock", tuple(trace.blocked)):
            yield from filter(None, [explain_hang(trace.run)])
        yield from call_order_findings(trace, schedule.order)
        yield from ending_findings(trace, unwritten, bad_readers)
        if not trace.choices:
            yield from warning_findings(trace, schedule.order, has_races=bool(schedule.races))

    def _is_wanted(self, key: Key, is_feasible: bool) -> bool:
        if key in self.origins:
            return is_feasible and key not in self._certain
        return key[0] not in self.capped

    def _add(self, finding: Finding, origin: Schedule) -> None:
        kind = finding.kind
        self._counts[kind] = self._counts.get(kind, 0) + (finding.key not in self.findings)
        if self._counts[kind] >= most_of(kind):
            self.capped.add(kind)
        self.findings[finding.key], self.origins[finding.key] = finding, origin
        if origin.is_feasible:
            self._certain.add(finding.key)


def most_of(kind: str) -> int:
    return MOST_RACES if kind == "race" else MOST_OF_A_KIND


def _reversal(schedule: Schedule, pair: UnorderedPair) -> list[Choice]:
    """A schedule in which the later step of an unordered pair is ready before the earlier."""
    order, step, earlier = schedule.order.schedulable, pair.step, pair.earlier
    lead = order.lanes_up_to(
        (step, earlier), (order.clocks_before_wait[step], order.clocks[earlier])
    )
    choices = schedule.trace.reordered([*lead, order.lanes[step]])
    return [choice for choice in choices if choice.branch is None]
