"""What matched calls must agree on, and the words for calls that hang."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

from runtime.sink.calls import CallTaskInfo, PeerTaskInfo
from runtime.sink.sink import Sink
from runtime.sink.wording import joined, numbered, ordinal, sentence
from runtime.text import counted


class Signature(NamedTuple):
    op: str
    # For each tensor. The count of a pooled output is not known beforehand.
    counts: tuple[int | None, ...]
    dtypes: tuple[str, ...]
    reduction: str = ""
    root: int = 0

    @staticmethod
    def agree(signatures: Sequence["Signature"]) -> bool:
        counts = zip(*(signature.counts for signature in signatures), strict=False)
        others = {signature._replace(counts=()) for signature in signatures}
        return len(others) == 1 and all(len(set(column) - {None}) < 2 for column in counts)


def call_noun(sink: Sink, index: int) -> str:
    operation = cast(CallTaskInfo, sink.tasks[index]).operation
    return "receive" if operation == "recv" else operation.replace("_", "-")


def call_words(sink: Sink, index: int) -> str:
    """ "an all-reduce on group 'tp'", or "a send to rank 3 on group 'pp'"."""
    call, noun = cast(CallTaskInfo, sink.tasks[index]), call_noun(sink, index)
    words = f"{'an' if noun.startswith('a') else 'a'} {noun}"
    if isinstance(call, PeerTaskInfo) and sink.ranks and call.group not in sink.unlisted_groups:
        sender, receiver = sink.participants(index)
        words += f" to rank {receiver}" if call.is_sender else f" from rank {sender}"
        words += f" with tag {call.tag}" * bool(call.tag)
    return f"{words} on group {call.group!r}"


def missing_call(
    sink: Sink,
    index: int,
    done: Sequence[int],
    count: int,
    gone: Sequence[int],
    waiting: Sequence[int],
    have_ended: bool,
) -> str:
    """The ranks `gone` will never join task `index`. The tasks `done` made `count` calls."""
    call = cast(CallTaskInfo, sink.tasks[index])
    who, has = sentence(numbered("rank", gone)), "have" if len(gone) > 1 else "has"
    waiters = f"{numbered('rank', waiting)} {'wait' if len(waiting) > 1 else 'waits'}"
    act = "ended after" if have_ended else f"{has} only"
    if isinstance(call, PeerTaskInfo) or not count:
        answer = {"send": "receive", "recv": "send"}.get(call.operation, "call")
        made = f"{act} {counted(count, f'matching {answer}')}"
        none = f"{'ended with' if have_ended else has} no matching {answer}"
        return f"{who} {made if count else none}; {waiters} in {call_words(sink, index)}."
    nouns = {call_noun(sink, task) for task in (*done, index)}
    calls = counted(count, *nouns) if len(nouns) == 1 else counted(count, "collective")
    which = f", {call_words(sink, index)}" if len(nouns) > 1 else f", on group {call.group!r}"
    return f"{who} {act} {calls}; {waiters} in the {ordinal(count + 1)}{which}."


def mismatch(
    sink: Sink, members: Sequence[tuple[int, Signature]], count: int
) -> tuple[str, list[int]]:
    """The headline for calls that disagree, and the ranks that are not a clear majority."""
    camps: defaultdict[Signature, list[int]] = defaultdict(list)
    for task, signature in members:
        camps[signature].append(task)
    ordered = sorted(camps.items(), key=lambda camp: len(camp[1]))
    has_majority = len(ordered[-1][1]) > len(ordered[-2][1])
    blamed = ordered[:-1] if has_majority else ordered
    fields = [name for name in Signature._fields if len({getattr(s, name) for s in camps}) > 1]
    parts = [
        f"{numbered('rank', sorted(map(sink.rank_of, tasks)))} "
        f"{'call' if len(tasks) > 1 else 'calls'} {_described(sink, tasks[0], signature, fields)}"
        for signature, tasks in ordered
    ]
    group = cast(CallTaskInfo, sink.tasks[members[0][0]]).group
    headline = f"{sentence('; '.join(parts))}. That is call {count + 1:,} on group {group!r}."
    return headline, sorted(sink.rank_of(task) for _, tasks in blamed for task in tasks)


def _described(sink: Sink, index: int, signature: Signature, differing: list[str]) -> str:
    words = call_noun(sink, index)
    if "op" in differing:
        return words
    if {"counts", "dtypes"} & set(differing):
        sizes = zip(signature.counts, signature.dtypes, strict=True)
        words += (
            f" of {joined([f'{dtype}[{count or 0}]' for count, dtype in sizes] or ['nothing'])}"
        )
    words += f" with {signature.reduction}" * ("reduction" in differing)
    return words + f" with root {signature.root}" * ("root" in differing)
