"""Makes one small sink of a job's dumps: the calls that matter, and each rank's counters."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from runtime.errors import InputError, listing
from runtime.gc_pause import gc_paused
from runtime.graph.groups import CommGroup
from runtime.readers.bundle import File
from runtime.readers.flight_recorder.dump_file import read_dump
from runtime.readers.flight_recorder.groups import Group, find_groups
from runtime.readers.flight_recorder.history import Call, History, history_of
from runtime.readers.flight_recorder.routes import Traffic, collective_routes, transfer_routes
from runtime.readers.limits import check_node_limit
from runtime.sink.info import KernelTaskInfo
from runtime.sink.recording import RecordedCall, Recording, Route
from runtime.sink.sink import Sink, StreamInfo
from runtime.sink.wording import joined, numbered, sentence

# Of each rank: its last finished calls, and its first unfinished ones on each route.
_MOST_FINISHED, _MOST_UNFINISHED = 3, 8


def read_dumps(files: Mapping[int, File]) -> Sink:
    histories: dict[int, History] = {}
    cut, empty = [], []
    with gc_paused():
        for rank, file in files.items():
            if (dump := read_dump(file)) is None:
                cut.append(rank)
            elif dump.entries or dump.pg_status or dump.pg_config:
                histories[rank] = history_of(dump)
            else:
                empty.append(rank)
        if not histories:
            place = f"File{'s' * (len(files) > 1)} {listing(file.name for file in files.values())}"
            if cut:
                problem = "the flight-recorder dump is cut short or damaged"
                raise InputError(place, problem, "Copy the dumps again.")
            cure = "Set TORCH_FR_BUFFER_SIZE=2000 before the job starts."
            raise InputError(place, "the flight recorder was off, and recorded nothing", cure)
        groups, world = find_groups(histories, {*cut, *empty})
        recording = _recording(histories, groups, world)
    gaps = {
        "There is no dump of {}.": [rank for rank in world if rank not in files],
        "The dump of {} is cut short or damaged, and was left out.": cut,
        "The recorder of {} was off.": empty,
    }
    notices = [text.format(numbered("rank", ranks)) for text, ranks in gaps.items() if ranks]
    libraries = sorted(set().union(*(history.libraries for history in histories.values())))
    return Sink(
        tensors={},
        ranks=tuple(histories),
        streams=tuple(StreamInfo(rank, device=rank) for rank in histories),
        tasks=tuple(_task(call, recording.routes[call.route]) for call in recording.calls),
        # gloo, too, keeps a rank's calls in the order of issue.
        groups={
            name: CommGroup(group.members, "hccl" if "hccl" in libraries else "nccl")
            for name, group in groups.items()
        },
        recording=recording,
        omits=frozenset({"values"}),
        notices=(*notices, *_inferences(histories, groups, recording)),
        facts={
            "Source": "PyTorch's flight recorder",
            "Library": joined(libraries[:4] or ["not known"]),
            "Entries": f"{recording.entries:,}, of which the tasks show the last and unfinished",
        },
    )


def _recording(
    histories: Mapping[int, History], groups: Mapping[str, Group], world: Sequence[int]
) -> Recording:
    hides_failures = any(history.hides_failures for history in histories.values())
    traffic = [
        *collective_routes(histories, groups, hides_failures),
        *transfer_routes(histories, groups),
    ]
    kept = [
        (rank, call.order, number, position, call)
        for position, each in enumerate(traffic)
        for rank in each.calls
        for number, call in _telling(each, rank, histories[rank].entries)
    ]
    check_node_limit(len(kept), "The job", "unfinished calls")
    return Recording(
        entries=sum(history.entries for history in histories.values()),
        routes=tuple(each.route for each in traffic),
        calls=tuple(
            RecordedCall(
                rank=rank,
                route=position,
                number=number,
                op=call.signature.op,
                operands=call.signature.operands,
                state=_state(call),
                source=call.source,
            )
            for rank, _, number, position, call in sorted(kept, key=lambda item: item[:4])
        ),
        absent=tuple(rank for rank in world if rank not in histories),
        hides_failures=hides_failures,
        lost_calls=tuple(rank for rank, own in histories.items() if own.may_hide_call),
        unrecorded_transfers=tuple(
            rank for rank, own in histories.items() if own.hides_failures and own.mixed
        ),
    )


def _telling(traffic: Traffic, rank: int, entries: int) -> Iterator[tuple[int, Call]]:
    own = traffic.calls[rank]
    unfinished = sorted(number for number, call in own.items() if not call.is_finished)
    last = [n for n in sorted(own)[-_MOST_FINISHED:] if own[n].order >= entries - _MOST_FINISHED]
    before = [number - 1 for number in unfinished[:1]]
    numbers = {*unfinished[:_MOST_UNFINISHED], *unfinished[-1:], *last, *before}
    return ((number, own[number]) for number in own.keys() & {*numbers, traffic.mismatch})


def _state(call: Call) -> Literal["finished", "unfinished", "failed"]:
    return "finished" if call.is_finished else "failed" if call.has_failed else "unfinished"


def _task(call: RecordedCall, route: Route) -> KernelTaskInfo:
    peers = [f"peer {rank}" for rank in route.members[:2] if rank != call.rank] or ["hidden peer"]
    which = peers[0] if route.is_transfer else f"call {call.number}"
    return KernelTaskInfo(
        stream=call.rank,
        name=f"group {route.group}, {which}, {call.state}",
        op=call.op.title().replace("_", "") or "Call",
        inputs=(),
        outputs=(),
        attrs={"group": route.group},
        opaque=True,
    )


def _inferences(
    histories: Mapping[int, History], groups: Mapping[str, Group], recording: Recording
) -> Iterator[str]:
    if unlisted := sorted(name for name, group in groups.items() if not group.is_listed):
        yield (
            f"The dumps do not list the members of group{'s' * (len(unlisted) > 1)} "
            f"{listing(unlisted)}. They were inferred from the calls, which misses a rank that "
            "has made none there."
        )
    lists = {config.ranks for history in histories.values() for config in history.config.values()}
    if lists <= {"", "[]", ()}:
        yield "The dumps do not say how many ranks the job had. It was inferred from their names."
    if silent := [rank for rank, history in histories.items() if not history.entries]:
        yield (
            f"{sentence(numbered('rank', silent))} recorded no entries. Which group each counter "
            "belongs to was inferred from the order in which groups were made."
        )
    if partial := [r for r, own in histories.items() if own.entries and not own.is_whole]:
        yield (
            f"Earlier calls of {numbered('rank', partial)} are missing: the buffer has wrapped, "
            "or only unfinished calls were dumped."
        )
    if any(len(route.members) == 1 and route.is_transfer for route in recording.routes):
        yield "Some sends and receives use a communicator for one pair, which hides the peer."
