"""Turns one rank's entries into its calls: a batch's entries get its state, and names one form."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from msgspec import Struct

from runtime.readers.flight_recorder.dump_file import Dump, Entry, GroupConfig, GroupStatus

_TRANSFER = re.compile(r"(send|recv)(?:\D*(\d{1,9})\s*(?:->|<-)\s*(\d{1,9}))?")
_VARIANTS = re.compile(r"^_|_(base|oop|into_tensor|tensor|single|coalesced)(?![a-z])")
_SPELLINGS = {
    "allreduce": "all_reduce",
    "allgather": "all_gather",
    "alltoall": "all_to_all",
    "all_reduce_barrier": "barrier",
}
# In the others the ranks' inputs differ by design, such as uneven splits or a root's list.
_EQUAL_INPUTS = ("all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "gather")
_MOST_FRAMES = 200


class Signature(NamedTuple):
    op: str
    operands: str = ""
    # For a transfer: its own rank and its peer, as its communicator numbers them.
    ends: tuple[int, ...] = ()

    @property
    def is_transfer(self) -> bool:
        return self.op in ("send", "recv")


class Call(Struct, gc=False):
    group: str
    number: int
    signature: Signature
    is_finished: bool
    # Its place among the rank's entries.
    order: int
    source: str = ""
    has_failed: bool = False
    is_batched: bool = False


@dataclass(kw_only=True)
class History:
    """All that is kept of one dump."""

    config: dict[str, GroupConfig]
    status: dict[int, GroupStatus]
    entries: int
    libraries: set[str]
    # It has every call since the job began.
    is_whole: bool
    hides_failures: bool
    # No entry is marked as finished, as when only the unfinished were dumped.
    is_filtered: bool
    # Its counters leave room for an unfinished call that no entry shows as one.
    may_hide_call: bool = False
    # By group, then by number.
    collectives: defaultdict[str, dict[int, Call]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    transfers: list[Call] = field(default_factory=list)
    # By `pg_id`: the name and the description.
    groups: dict[int, tuple[str, str]] = field(default_factory=dict)
    # The groups whose counters in `status` also count sends and receives.
    mixed: set[str] = field(default_factory=set)


def history_of(dump: Dump) -> History:
    entries = dump.entries
    libraries = {name.partition(":")[0] for name in {entry.profiling_name for entry in entries}}
    states = {(entry.state == "completed", entry.retired) for entry in entries}
    # NCCL retires an incomplete call only when it times out. gloo marks no call as complete.
    only_retires = (False, True) in states and not any(completed for completed, _ in states)
    history = History(
        config=dump.pg_config,
        status=dump.pg_status,
        entries=len(entries),
        libraries=libraries,
        is_whole=bool(entries) and entries[-1].record_id == len(entries) - 1,
        hides_failures="gloo" in libraries or (only_retires and "nccl" not in libraries),
        is_filtered=not only_retires and not any(completed for completed, _ in states),
        groups={entry.pg_id: entry.process_group for entry in entries},
    )
    for call, entry in _calls(dump, history):
        if call.signature.is_transfer:
            history.transfers.append(call)
        else:
            # The entries of coalesced collectives share a number, and the last has the state.
            history.collectives[call.group][call.number] = call
        if entry.p2p_seq_id or (history.hides_failures and entry.op_id > call.number):
            history.mixed.add(call.group)
    # gloo's count of finished calls may stay behind for good.
    if not history.is_whole and not (history.hides_failures and entries):
        history.may_hide_call |= any(
            status.last_enqueued_collective != status.last_completed_collective
            for pg_id, status in dump.pg_status.items()
            if pg_id not in history.groups
        )
    return history


def _calls(dump: Dump, history: History) -> Iterator[tuple[Call, Entry]]:
    # By group: the latest transfers that share a number.
    batches: dict[str, list[Call]] = {}
    for order, entry in enumerate(dump.entries):
        group = entry.process_group[0]
        signature = _signature(entry.profiling_name, entry.input_sizes, entry.input_dtypes)
        is_finished = entry.state == "completed" or (history.hides_failures and entry.retired)
        source = _source(entry.frames) if entry.frames else ""
        call = Call(group, entry.collective_seq_id, signature, is_finished, order, source)
        call.has_failed = entry.retired and not is_finished
        batch = batches.pop(group, [])
        if signature.is_transfer:
            call.number = entry.p2p_seq_id
            batch = batch if batch and batch[0].number == call.number else []
            batch.append(call)
            batches[group] = batch
            if history.is_filtered and _was_closed(dump, order):
                # The counter of finished calls may as well mean a collective of that number.
                completed = dump.pg_status[entry.pg_id].last_completed_collective
                history.may_hide_call |= len(batch) == 1 and completed == entry.collective_seq_id
                _close(batches.pop(group), is_finished=True, has_failed=False)
        elif batch and signature.op == "coalesced" and batch[0].number == entry.p2p_seq_id:
            _close(batch, is_finished=is_finished, has_failed=call.has_failed)
            continue
        yield call, entry


def _close(batch: list[Call], *, is_finished: bool, has_failed: bool) -> None:
    for call in batch:
        call.is_finished, call.has_failed, call.is_batched = is_finished, has_failed, True


def _was_closed(dump: Dump, order: int) -> bool:
    """A dump of unfinished entries keeps a finished batch's members, but not its last entry."""
    entry, *following = dump.entries[order : order + 2]
    status = dump.pg_status.get(entry.pg_id, GroupStatus())
    is_next_missing = not following or following[0].record_id > entry.record_id + 1
    completed, enqueued = status.last_completed_collective, status.last_enqueued_collective
    return is_next_missing and not entry.retired and 0 < entry.p2p_seq_id <= completed <= enqueued


@lru_cache(maxsize=4096)
def _signature(name: str, sizes: tuple[tuple[int, ...], ...], dtypes: tuple[str, ...]) -> Signature:
    name = name.partition(":")[2] or name
    if transfer := _TRANSFER.match(name):
        return Signature(transfer[1], ends=tuple(map(int, filter(None, transfer.groups()[1:]))))
    op = _VARIANTS.sub("", name)
    op = _SPELLINGS.get(op, op)
    if op not in _EQUAL_INPUTS or not sizes:
        return Signature(op)
    return Signature(op, f"{'+'.join(sorted(set(dtypes)))}[{sum(map(prod, sizes))}]")


def _source(frames: list[Any]) -> str:
    """The innermost line of the user's own code, or else of a library that is not PyTorch."""
    found = ""
    for frame in frames[:_MOST_FRAMES]:
        path = frame.get("filename") if type(frame) is dict else None
        if type(path) is str and (owner := _owner(path)) != "torch":
            if type(line := frame.get("line")) is not int:
                continue
            if owner == "user":
                return f"{path}:{line}"
            found = found or f"{path}:{line}"
    return found


@lru_cache(maxsize=4096)
def _owner(path: str) -> str:
    # C++ frames are PyTorch's too.
    if not re.fullmatch(r".{1,1000}\.py|<.{1,200}>", path) or re.search(
        r"(^|[/\\])torch[/\\]", path
    ):
        return "torch"
    return "library" if re.search(r"-packages[/\\]|[/\\]lib[/\\]python", path) else "user"
