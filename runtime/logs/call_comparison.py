"""Compares the calls that the ranks of one group have logged."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from runtime.logs.hccl_errors import PEER_OPS
from runtime.logs.records import Call, Log, Membership, Process, Wait
from runtime.sink.wording import joined, numbered, ordinal

_MOST_NAMED = 4


@dataclass(frozen=True, slots=True)
class Cause:
    """What may have begun a hang. The logs convict `culprits`, and only point to `suspects`."""

    text: str
    culprits: Sequence[Process | int] = ()
    suspects: Sequence[Process | int] = ()


def who(processes: Sequence[Process]) -> str:
    ranks = sorted(process.rank for process in processes if process.rank is not None)
    if len(ranks) == len(processes):
        return numbered("rank", ranks)
    labels = [process.label for process in processes]
    more = [f"{len(labels) - _MOST_NAMED:,} more"] * (len(labels) > _MOST_NAMED)
    return joined(labels[:_MOST_NAMED] + more)


def on_group(group: str) -> str:
    return f" on group {group!r}" if group else ""


def differing_waits(group: str, waits: Mapping[Process, Wait], size: int) -> Iterator[Cause]:
    """Calls are matched by their position on the group, so only that shows them to be one."""
    if any(wait.call.op in PEER_OPS for wait in waits.values()):
        return
    by_index: defaultdict[int | None, dict[Process, Call]] = defaultdict(dict)
    for process, wait in waits.items():
        by_index[wait.index][process] = wait.call
    for index, calls in by_index.items():
        place = "the call that timed out" if index is None else f"call {index}"
        yield from _mismatch(place + on_group(group), calls, size, is_sure=index is not None)
    if len(known := sorted(index for index in by_index if index is not None)) > 1:
        behind, ahead = list(by_index[known[0]]), list(by_index[known[-1]])
        text = f"The ranks are in different calls{on_group(group)}: {who(behind)} in call "
        text += f"{known[0]}, and {who(ahead)} in call {known[-1]}."
        fewer = min(behind, ahead, key=len) if len(behind) != len(ahead) else []
        yield Cause(text, suspects=fewer)


def differing_entries(log: Log, group: str, size: int) -> Iterator[Cause]:
    """The first difference among the calls that HCCL_ENTRY_LOG_ENABLE has listed."""
    members = {p: p.groups[group] for p in log.processes if group in p.groups}
    members = {process: member for process, member in members.items() if member.calls}
    if len(members) < 2:
        return
    longest = max((member.calls for member in members.values()), key=len)
    parted = [m.calls for m in members.values() if m.calls != longest[: len(m.calls)]]
    if parted:
        at = min(
            next(
                n
                for n, (own, other) in enumerate(zip(calls, longest, strict=False))
                if own != other
            )
            for calls in parted
        )
        there = {process: member for process, member in members.items() if at < len(member.calls)}
        calls = {process: log.calls[member.calls[at]] for process, member in there.items()}
        place = f"the {ordinal(at + 1)} logged call{on_group(group)}"
        yield from _mismatch(place, calls, size, is_sure=_are_aligned(list(there.values()), at))
    elif log.waits:
        fewest = min(len(member.calls) for member in members.values())
        short = [p for p, member in members.items() if len(member.calls) == fewest and not p.waits]
        if short and fewest < len(longest):
            text = f"The calls of {who(short)}{on_group(group)} end after {fewest:,}; others go "
            yield Cause(f"{text}on to {log.calls[longest[fewest]]}.", suspects=short)


def _are_aligned(members: list[Membership], at: int) -> bool:
    """Logs that are rotated begin at different calls, and so differ where the calls did not."""
    if all(member.has_start for member in members):
        return True
    starts = {member.calls[: at + 1].tobytes(): member.calls.tobytes() for member in members}
    return not any(one in whole for one in starts for own, whole in starts.items() if own != one)


def _mismatch(
    place: str, calls: Mapping[Process, Call], size: int, *, is_sure: bool
) -> Iterator[Cause]:
    """The minority is to blame, if the others are more than half of the whole group."""
    # A console's message has fewer fields than a log file's, and one kind of call than another.
    stated = [all(values) for values in zip(*calls.values(), strict=True)]
    camps: defaultdict[tuple[str, ...], list[Process]] = defaultdict(list)
    for process, call in calls.items():
        camps[tuple(v for v, is_stated in zip(call, stated, strict=True) if is_stated)].append(
            process
        )
    if len(camps) < 2:
        return
    most, *rest = sorted(camps.values(), key=len, reverse=True)
    sides = "; ".join(f"{calls[camp[0]]} on {who(camp)}" for camp in [*rest[:_MOST_NAMED], most])
    text = f"The ranks differ in {place}: {sides}."
    minority = [process for camp in rest for process in camp]
    if len(most) == len(rest[0]):
        yield Cause(f"{text} The logs do not show which is right.")
    elif is_sure and 2 * len(most) > max(size, len(calls)):
        yield Cause(text, culprits=minority)
    else:
        yield Cause(text, suspects=minority)
