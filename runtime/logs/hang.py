"""Follows who waits for whom through the logs of a job's ranks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from graphlib import CycleError, TopologicalSorter

from runtime.logs.call_comparison import Cause, differing_entries, differing_waits, on_group, who
from runtime.logs.codes import REMOTE_CODES, TIMEOUT_CODES
from runtime.logs.hccl_errors import PEER_OPS, WORLD
from runtime.logs.records import Log, Process, Severity, Wait
from runtime.sink.wording import numbered, sentence

_DEFAULT_TIMEOUT_S = 1836
_CLOCK_SKEW = timedelta(minutes=1)
_MOST_LINES = 8
# Kernels that wait for other ranks, and so fail when one of those does.
_COMMUNICATES = re.compile(
    r"hccl|hcom|aicpurpc|all_?(?:reduce|gather|to_?all)|reduce_?scatter|moedis"
)


@dataclass(frozen=True, slots=True)
class Hang:
    # The best supported first.
    causes: list[Cause]
    # Who waits in which call.
    lines: list[str]

    @property
    def culprit_ranks(self) -> list[int]:
        return _ranks([one for cause in self.causes for one in cause.culprits])

    @property
    def suspect_ranks(self) -> list[int]:
        """None once there is a culprit, which explains what made the others look odd."""
        if any(cause.culprits for cause in self.causes):
            return []
        return _ranks([one for cause in self.causes for one in cause.suspects])


def follow_waits(log: Log) -> Hang:
    job = _Job(log)
    if job.is_mixed and (log.waits or log.calls):
        text = "Several processes have one rank, so these are the logs of several runs. Give one's."
        return Hang([Cause(text)], job.lines())
    causes = list(job.own_errors())
    for group in {group: None for process in log.processes for group in process.groups}:
        causes += differing_entries(log, group, job.sizes[group])
    for group, waits in job.waits.items():
        causes += differing_waits(group, waits, job.sizes[group])
    causes += job.cycle()
    causes += job.absences()
    causes += job.late_ranks()
    return Hang(sorted(causes, key=lambda cause: not cause.culprits), job.lines())


def _ranks(blamed: list[Process | int]) -> list[int]:
    ranks = {one if isinstance(one, int) else one.rank for one in blamed}
    return sorted(rank for rank in ranks if rank is not None)


class _Job:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._timeout = timedelta(seconds=log.timeout_s or _DEFAULT_TIMEOUT_S)
        self._by_rank = {p.rank: p for p in log.processes if p.rank is not None}
        self.sizes: Counter[str] = Counter()
        self.is_mixed = any(process.is_mixed for process in log.processes)
        self._members: defaultdict[str, dict[int, Process]] = defaultdict(dict)
        for process in log.processes:
            for group, member in process.groups.items():
                self.sizes[group] = max(self.sizes[group], member.size or 0)
                if member.rank is not None:
                    self.is_mixed |= member.rank in self._members[group] and process.rank is None
                    self._members[group][member.rank] = process
        # By group: each process's fullest report. The console repeats the log file's, with less.
        self.waits: dict[str, dict[Process, Wait]] = {}
        self._peers: defaultdict[tuple[str, Process], set[int]] = defaultdict(set)
        for process, wait in sorted(log.waits, key=lambda pair: pair[1].index is None):
            group = wait.group or next((own.group for own in process.waits if own.group), "")
            self.waits.setdefault(group, {}).setdefault(process, wait)
            self._peers[group, process].update(() if wait.peer is None else [wait.peer])
        self._absent = {group: self._absent_from(group) for group in self.waits}

    def own_errors(self) -> Iterator[Cause]:
        """Ranks that did not wait for anyone, and failed by themselves."""
        times = [wait.time for _, wait in self._log.waits if wait.time]
        awaited = {process for absent in self._absent.values() for process in absent.values()}
        for process in self._log.processes if self.waits else ():
            faults = [f for f in process.failures if f.severity == Severity.KERNEL_FAULT]
            if process.waits or not (faults or process.exception):
                continue
            text, is_own = f"{process.label} raised {process.exception.rstrip('.')}", True
            if faults:
                fault, names = faults[0], " ".join(faults[0].names).lower()
                text = (
                    f"{process.label} failed in {(fault.names or [fault.ids])[0]} ({fault.place})"
                )
                # A later fault is fallout, and a far earlier one may be another run's.
                lead = min(times) - fault.time if times and fault.time else timedelta()
                is_timely = -_CLOCK_SKEW <= lead <= 2 * self._timeout + _CLOCK_SKEW
                is_own = is_timely and not _COMMUNICATES.search(names)
            text = f"{sentence(text)}, and waits for nobody."
            if is_own and process in awaited and REMOTE_CODES.isdisjoint(process.codes):
                yield Cause(text, culprits=[process])
            else:
                yield Cause(text, suspects=[process])

    def cycle(self) -> Iterator[Cause]:
        """Within one call the ranks always wait in a ring, so only a cycle of groups counts."""
        held = {process: group for group, waits in self.waits.items() for process in waits}
        graph = {
            group: {held[other] for other in absent.values() if other in held}
            for group, absent in self._absent.items()
        }
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            groups = error.args[1][:-1]
            awaited = {p for group in groups for p in self._absent[group].values()}
            camps = [[p for p in self.waits[group] if p in awaited] for group in groups]
            sides = "; ".join(who(c) + on_group(g) for c, g in zip(camps, groups, strict=True))
            members = [process for camp in camps for process in camp]
            minority = [p for camp in camps if 2 * len(camp) <= len(members) for p in camp]
            yield Cause(f"Ranks wait for each other on different groups: {sides}.", minority)

    def absences(self) -> Iterator[Cause]:
        """Where the chains of waits end: at ranks that log no timeout, or whose log is not here."""
        for group, absent in self._absent.items():
            named = {peer for process in self.waits[group] for peer in self._peers[group, process]}
            present = (p for p in absent.values() if p and TIMEOUT_CODES.isdisjoint(p.codes))
            if silent := [process for process in present if not process.waits]:
                text = f"No timeout is logged by {who(silent)}, which the call{on_group(group)} "
                yield Cause(f"{text}needs. The waits end there.", suspects=silent)
            if missing := [rank for rank, process in absent.items() if not process]:
                is_job = self._counts_as_job(group)
                ranks = numbered("rank", missing) + ("" if is_job else f" of group {group!r}")
                text = f"The call also needs {ranks}, of which no log is here."
                # One log points to a neighbour in the ring, which most likely only waits too.
                is_last = len(missing) == 1 and (self.sizes[group] or len(self.waits[group]) > 1)
                if not named.isdisjoint(missing) and not is_last:
                    text += " A rank that is waited for may itself be waiting."
                yield Cause(text, suspects=missing if is_job and is_last else ())

    def late_ranks(self) -> Iterator[Cause]:
        for group, waits in self.waits.items():
            times = {process: wait.time for process, wait in waits.items() if wait.time}
            first = min(times.values(), default=datetime.min)
            if late := [p for p, time in times.items() if time - first > self._timeout]:
                text = f"By the logs' clocks, {who(late)} came to the call{on_group(group)} after "
                yield Cause(f"{text}the others had timed out.", suspects=late)

    def lines(self) -> list[str]:
        alike: defaultdict[str, list[Process]] = defaultdict(list)
        for group, waits in self.waits.items():
            for process, wait in waits.items():
                text = str(wait.call) + (f", call {wait.index}" if wait.index is not None else "")
                text += on_group(group)
                if peers := sorted(self._peers[group, process]):
                    of_group = " of that group" * (not self._counts_as_job(group))
                    text += f", waiting for {numbered('rank', peers)}{of_group}"
                alike[text].append(process)
        lines = [sentence(f"{who(own)} timed out in {text}.") for text, own in alike.items()]
        more = [f"{len(lines) - _MOST_LINES:,} more waits are left out."]
        return lines[:_MOST_LINES] + more * (len(lines) > _MOST_LINES)

    def _counts_as_job(self, group: str) -> bool:
        """Whether the group numbers its ranks as the job does."""
        if group == WORLD:
            return True
        if any(process.rank != rank for rank, process in self._members[group].items()):
            return False
        if size := self.sizes[group]:
            return size == max(self.sizes.values()) and size > max(self._by_rank, default=0)
        return len(self.waits) == 1

    def _absent_from(self, group: str) -> dict[int, Process | None]:
        """By rank in the group: those that its call needs, and that do not wait in it."""
        waits = self.waits[group]
        members = (self._by_rank if self._counts_as_job(group) else {}) | self._members[group]
        needed = {peer for process in waits for peer in self._peers[group, process]}
        if not all(wait.call.op in PEER_OPS for wait in waits.values()):
            needed |= {*range(min(self.sizes[group], 2**17)), *self._members[group]}
            if not needed and self._counts_as_job(group):
                needed = set(members)
        return {
            rank: members.get(rank) for rank in sorted(needed) if members.get(rank) not in waits
        }
