"""Tells a recorded hang as one finding: the culprits and what they did, then their victims."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from runtime.checker.findings import Finding, RankState, folded
from runtime.checker.rules.recorded.blame import Blame, Doubt, Mismatch
from runtime.checker.rules.recorded.waits import Waits
from runtime.sink.wording import Note, joined, numbered, ordinal, sentence
from runtime.text import counted

K = TypeVar("K")
_MOST_SENTENCES, _MOST_NOTES = 3, 12
_DOUBTS: dict[Doubt, str] = {
    "unknown": "Nothing shows where {} stood. A rank that dies leaves no dump, so read the log.",
    "lost": "The counters of {} leave room for unfinished calls that have no entry. "
    "Dump every entry, with a larger buffer.",
    "failed": "The last call of {} may have failed because a rank without a dump died. "
    "Read their logs.",
    "transfer": "gloo records no send or receive, so {} may be waiting in one. "
    "Take Python stacks, as py-spy does.",
    "shared": "On {}, a call is unfinished that others finished: any one member may have failed "
    "in it. Look for a device error in their logs.",
    "cycle": "The sends and receives of {} seem to wait for each other, but could not be paired "
    "for certain. Dump every entry, with a larger buffer.",
    "behind": "Peers in the same call went on to issue more than {}. Such a host may have "
    "stopped, or may only be waiting for its device. Take Python stacks, as py-spy does.",
    "unlisted": "Others wait for {}, in calls whose other members are not known. Make one call on "
    "each group at the start, so that the dumps show its members.",
    "mismatch": "Others also wait for {}, which may follow from the mismatch.",
}


def hang_finding(waits: Waits, blame: Blame) -> Finding:
    """An error if the dumps show a fault, and a warning if they only leave suspects."""
    told = [
        *(_mismatch(waits, mismatch) for mismatch in blame.mismatches),
        *_never_issued(waits, blame),
        *_never_finished(waits, blame),
        *(_cycle(waits, cycle) for cycle in blame.cycles),
    ]
    culprits, sentences = set(blame.culprits), [text for text, _ in told]
    tasks = list(dict.fromkeys(task for _, own in told for task in own))
    heads = [own[0] for rank, own in waits.pending.items() if rank not in culprits]
    doubts = [
        _DOUBTS[doubt].format(numbered("rank", ranks))
        for doubt, ranks in _grouped((doubt, rank) for rank, doubt in blame.suspects.items())
    ]
    message = " ".join(sentences[:_MOST_SENTENCES])
    named = {*culprits, *(waits.calls[t].rank for _, own in told[:_MOST_SENTENCES] for t in own)}
    if not told:
        tasks, message = heads, f"The dumps do not decide who began it. {doubts.pop(0)}"
    elif others := sorted(waits.pending.keys() - named):
        message += f" {_ranks(others, 'is', 'are')} blocked too."
    kind = "deadlock" if blame.cycles and len(told) == len(blame.cycles) else "stalled_rank"
    lasts = [waits.last[rank] for rank in blame.never_issued if rank in waits.last]
    shown = [*lasts, *tasks, *sorted(heads, key=lambda task: waits.route(task).is_transfer)]
    remarks = [*sentences[_MOST_SENTENCES:_MOST_NOTES], *_counters(waits, tasks), *doubts]
    return Finding(
        kind="collective_mismatch" if blame.mismatches else kind,
        severity="error" if told else "warning",
        tasks=tasks,
        message=message,
        notes=[*_task_notes(waits, shown, culprits), *(Note(None, text) for text in remarks)],
        cause="wait_cycle" if kind == "deadlock" and not blame.mismatches else None,
        culprits=[own[0] for rank, own in waits.pending.items() if rank in culprits],
        victims=heads,
        culprit_ranks=sorted(culprits),
        rank_states=folded(_rank_states(waits, blame)),
        sources=[source for task in tasks if (source := waits.calls[task].source)],
    )


def _grouped(pairs: Iterable[tuple[K, int]]) -> list[tuple[K, list[int]]]:
    found = defaultdict(list)
    for key, number in pairs:
        found[key].append(number)
    return [(key, sorted(numbers)) for key, numbers in found.items()]


def _ranks(ranks: Sequence[int], one: str, several: str = "") -> str:
    return f"{sentence(numbered('rank', ranks))} {(len(ranks) > 1 and several) or one}"


def _noun(op: str) -> str:
    return {"recv": "receive", "coalesced": "batch", "": "call"}.get(op, op.replace("_", "-"))


def _aside(op: str) -> str:
    return f" ({_noun(op)})" if op else ""


def _group(waits: Waits, task: int) -> str:
    route = waits.route(task)
    return f"group {route.group!r}" + f" ({route.description})" * bool(route.description)


def call_words(waits: Waits, task: int) -> str:
    """ "call 4 (all-reduce) on group '0'", or "a send to rank 3 on group '2'"."""
    call, route = waits.calls[task], waits.route(task)
    if not route.is_transfer:
        return f"call {call.number:,}{_aside(call.op)} on {_group(waits, task)}"
    peers = [f"rank {rank}" for rank in route.members if rank != call.rank] or ["a hidden peer"]
    action = "send to" if call.op == "send" else "receive from"
    return f"a {action} {peers[0]} on {_group(waits, task)}"


def _mismatch(waits: Waits, mismatch: Mismatch) -> tuple[str, list[int]]:
    firsts = [waits.calls[camp[0]] for camp in mismatch.camps]
    is_same_op = len({call.op for call in firsts}) == 1
    parts = [
        _ranks([waits.calls[task].rank for task in camp], "calls", "call").lower()
        + f" {_noun(call.op)}{f' of {call.operands}' * is_same_op}"
        for camp, call in zip(mismatch.camps[:_MOST_NOTES], firsts, strict=False)
    ]
    where = f"That is call {firsts[0].number:,} on {_group(waits, mismatch.camps[0][0])}."
    tie = " No side is a clear majority." * (not mismatch.minority)
    tasks = [task for camp in mismatch.camps for task in camp]
    return f"{sentence('; '.join(parts))}. {where}{tie}", tasks


def _never_issued(waits: Waits, blame: Blame) -> Iterator[tuple[str, list[int]]]:
    for task, ranks in _grouped((task, rank) for rank, task in blame.never_issued.items()):
        call, route, waiting = waits.calls[task], waits.route(task), waits.waiting_in(task)
        tasks = [t for t in waits.matched[waits.key(task)] if waits.calls[t].state != "finished"]
        has_failed = all(waits.calls[t].state == "failed" for t in tasks)
        verb = ("gave up", "") if has_failed else ("waits", "wait")
        waiters = _ranks(waiting or [call.rank], *verb).lower()
        counts = {route.counters[rank].issued if rank in route.counters else -1 for rank in ranks}
        if route.is_transfer:
            answer = "receive" if call.op == "send" else "send"
            text = f"{_ranks(ranks, 'never issued')} the {answer}; {waiters} in "
            yield f"{text}{call_words(waits, task)}.", tasks
        elif len(counts) > 1 or min(counts) <= 0:
            yield (
                f"{_ranks(ranks, 'never issued')} {call_words(waits, task)}; {waiters} in it.",
                tasks,
            )
        else:
            done = f"{counted(min(counts), 'call')} on {_group(waits, task)}"
            which = f"the {ordinal(call.number)}{_aside(call.op)}"
            yield f"{_ranks(ranks, 'stopped')} after {done}; {waiters} in {which}.", tasks


def _never_finished(waits: Waits, blame: Blame) -> Iterator[tuple[str, list[int]]]:
    for _, tasks in _grouped((waits.key(task), task) for task in blame.never_finished.values()):
        number, counters = waits.calls[tasks[0]].number, waits.route(tasks[0]).counters
        peers = numbered("rank", sorted(r for r, c in counters.items() if c.finished >= number))
        who = _ranks([waits.calls[task].rank for task in tasks], "never finished")
        yield f"{who} {call_words(waits, tasks[0])}, which {peers} got past.", tasks


def _cycle(waits: Waits, ranks: list[int]) -> tuple[str, list[int]]:
    tasks = [waits.pending[rank][0] for rank in ranks]
    places = _grouped((call_words(waits, task), waits.calls[task].rank) for task in tasks)
    parts = [f"{numbered('rank', inside)} in {words}" for words, inside in places]
    more = [f"{len(parts) - 4} more"] * (len(parts) > 4)
    return f"{_ranks(ranks, 'wait')} for each other: {joined(parts[:4] + more)}.", tasks


def _task_notes(waits: Waits, tasks: list[int], culprits: set[int]) -> Iterator[Note]:
    """One for each call and line, however many ranks are in it."""
    calls = waits.calls
    keys = (
        ((waits.key(t), c.op, c.operands, c.state, c.source, c.rank in culprits), t)
        for t in dict.fromkeys(tasks)
        for c in [calls[t]]
    )
    for _, alike in _grouped(keys)[:_MOST_NOTES]:
        call, text = calls[alike[0]], numbered("rank", [calls[task].rank for task in alike])
        if call.state == "finished":
            text += ", last call" * (waits.last[call.rank] == alike[0])
        elif not waits.is_passed(alike[0]) and (holders := _awaited(waits, alike[0])):
            text += f", waiting for {numbered('rank', holders)}"
        yield Note(alike[0], text + f", at {call.source}" * bool(call.source))


def _counters(waits: Waits, tasks: list[int]) -> Iterator[str]:
    by_route = {
        waits.calls[task].route: task for task in tasks if not waits.route(task).is_transfer
    }
    for task in list(by_route.values())[:_MOST_SENTENCES]:
        counters = waits.route(task).counters.items()
        camps = sorted(_grouped(((c.issued, c.finished), rank) for rank, c in counters))
        parts = [
            f"{numbered('rank', ranks)} issued {issued:,} and finished {finished:,}"
            for (issued, finished), ranks in camps[:_MOST_NOTES]
        ]
        yield f"On {_group(waits, task)}, {'; '.join(parts)}."
    if waits.recording.hides_failures and any(waits.calls[t].state == "failed" for t in tasks):
        yield (
            "The dumps do not tell a failed call from a finished one. A rank's last call was "
            "taken to have failed where a member had not issued it."
        )


def _awaited(waits: Waits, task: int) -> list[int]:
    return [rank for rank in waits.holders(task).ranks if rank != waits.calls[task].rank]


def _rank_states(waits: Waits, blame: Blame) -> Iterator[RankState]:
    culprits = set(blame.culprits)
    minorities = {waits.key(found.camps[0][0]): found.minority for found in blame.mismatches}
    for rank in sorted((*waits.ranks, *waits.recording.absent)):
        state = RankState(
            ranks=[rank], status="finished", is_culprit=rank in culprits, text="is in no call"
        )
        if rank in waits.unknown:
            text = "was dumped too early" if rank in waits.outdated else "left no dump"
            yield replace(state, status="absent", text=text)
        elif (task := blame.never_finished.get(rank)) is not None:
            text = f"never finished {call_words(waits, task)}"
            yield replace(state, status="stalled", group=waits.route(task).group, text=text)
        elif rank in waits.pending and rank not in blame.never_issued:
            task = waits.pending[rank][0]
            awaited = [r for r in minorities.get(waits.key(task), []) if rank not in culprits]
            verb = "gave up" if waits.calls[task].state == "failed" else "waits"
            yield replace(
                state,
                status="waiting",
                group=waits.route(task).group,
                text=f"{verb} in {call_words(waits, task)}",
                waits_for=awaited or _awaited(waits, task),
            )
        elif (task := waits.missed.get(rank)) is not None:
            is_transfer = waits.route(task).is_transfer
            text = "its end of a transfer" if is_transfer else call_words(waits, task)
            yield replace(state, status="stalled", text=f"never issued {text}")
        else:
            yield state
