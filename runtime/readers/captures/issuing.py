"""Turns a capture's records into tasks: binds waits to records, and unrolls replays."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from runtime.errors import OperandError
from runtime.graph.groups import CommGroup
from runtime.readers.captures import records as rec
from runtime.readers.captures.blocks import Blocks
from runtime.readers.captures.host import HOST, Host
from runtime.readers.captures.lines import DAMAGE_CURE
from runtime.sink.calls import CollectiveTaskInfo, RecvTaskInfo, SendTaskInfo
from runtime.sink.capture import (
    CapturedStream,
    FreeTaskInfo,
    GraphLaunchTaskInfo,
    SetStreamTaskInfo,
)
from runtime.sink.info import KernelTaskInfo

Work = rec.Operator | rec.Call | rec.EventRecord | rec.EventWait | rec.SetStream


@dataclass(slots=True)
class _Graph:
    id: int
    origin: int
    # While it is captured: the streams that have joined, and the events recorded on them.
    streams: set[int]
    events: set[int] = field(default_factory=set)
    body: list[Work] = field(default_factory=list)
    # The end of its latest replay.
    done: int | None = None


def _origin(stack: tuple[str, ...], replay: int = 0) -> Mapping[str, Any]:
    return {"source": "".join(stack[-1:]), "callers": stack[:-1], "replay": replay}


class Issuer:
    """`stacks` has each frame's `file:line`s, the outermost first."""

    def __init__(
        self,
        blocks: Blocks,
        streams: Mapping[int, CapturedStream],
        stacks: Mapping[int | None, tuple[str, ...]],
        groups: dict[str, CommGroup],
        rank: int,
    ) -> None:
        self.host = Host()
        self._blocks, self._streams, self._stacks = blocks, streams, stacks
        self._origins = {frame: _origin(stack) for frame, stack in stacks.items()}
        self._groups, self._rank = groups, rank
        self._events: dict[int, int] = {}
        self._graphs: dict[int, _Graph] = {}
        self._capturing: list[_Graph] = []
        # By block: the lanes that use it, and those of `record_stream`.
        self._users: defaultdict[int, set[int]] = defaultdict(set)
        self._holders: defaultdict[int, set[int]] = defaultdict(set)
        self._in_graphs: set[int] = set()
        self._replays = 0
        # During a replay: its graph, the lane that it is launched on, and the stack of that call.
        self._replaying: tuple[_Graph, int, tuple[str, ...]] | None = None
        if defaults := [number for number, stream in streams.items() if stream.role == "default"]:
            self.host.mark(SetStreamTaskInfo, current=self._lane(defaults[0]), name="start")

    def take(self, record: rec.AnyRecord) -> None:
        if isinstance(record, Work):
            if not (self._capturing and any(self._captures(g, record) for g in self._capturing)):
                self._work(record)
            return
        self._stand_at(record)
        match record:
            case rec.Free():
                self._free(self._blocks.declared[record.block])
            case rec.RecordStream():
                self._holders[record.block].add(self._lane(record.stream))
            case rec.Synchronize():
                self.host.synchronize(map(self._lane, record.streams))
            case rec.CaptureBegin():
                self._graphs[record.graph] = _Graph(record.graph, record.stream, {record.stream})
                self._capturing.append(self._graphs[record.graph])
            case rec.CaptureEnd():
                self._capturing = [graph for graph in self._capturing if graph.id != record.graph]
            case rec.Replay():
                self._replay(self._graphs[record.graph], record)

    def _stand_at(self, record: rec.Record) -> None:
        if self._replaying:
            stack = self._replaying[2] + self._stacks[record.frame]
            self.host.origin = _origin(stack, self._replays)
        else:
            self.host.origin = self._origins[record.frame]

    def _lane(self, stream: int | None) -> int:
        if stream is None:
            return HOST
        graph, launching, _ = self._replaying or (None, HOST, ())
        if graph and stream == graph.origin:
            return launching
        return self.host.lane(stream, self._streams[stream], graph.id if graph else None)

    def _captures(self, graph: _Graph, work: Work) -> bool:
        if isinstance(work, rec.EventWait) and work.stream is not None:
            graph.streams |= {work.stream} if work.event in graph.events else set()
        if work.stream not in graph.streams and not isinstance(work, rec.SetStream):
            if isinstance(work, rec.EventRecord):
                graph.events.discard(work.event)
            return False
        if isinstance(work, rec.EventRecord):
            graph.events.add(work.event)
        elif isinstance(work, rec.Operator | rec.Call):
            self._in_graphs.update(operand.block for operand in work.reads + work.writes)
            self._blocks.names(work.reads + work.writes)
        graph.body.append(work)
        return True

    def _work(self, work: Work) -> None:
        self._stand_at(work)
        host, lane = self.host, self._lane(work.stream)
        match work:
            case rec.Operator():
                op, operands = work.name.removeprefix("aten::"), self._use(work, lane)
                host.issue(KernelTaskInfo, lane, op=op, opaque=True, **operands)
            case rec.Call():
                self._call(work, lane, self._use(work, lane))
            case rec.EventRecord():
                self._events[work.event] = host.record(lane)
            case rec.EventWait() if work.event in self._events:
                host.wait(lane, self._events[work.event], "synchronize" if lane == HOST else "wait")
            case rec.SetStream():
                host.mark(SetStreamTaskInfo, current=lane, is_exit=work.is_exit)

    def _use(self, work: rec.Operator | rec.Call, lane: int) -> dict[str, Any]:
        """Its task's operands."""
        for operand in work.reads + work.writes:
            self._users[operand.block].add(lane)
        names = self._blocks.names
        return {"inputs": names(work.reads), "outputs": names(work.writes)}

    def _call(self, call: rec.Call, lane: int, operands: dict[str, Any]) -> None:
        members = self._groups[call.group].ranks
        if max(call.peer, call.root) >= len(members):
            raise OperandError(f"its peer or root is not in group {call.group!r}", DAMAGE_CURE)
        fields = {"count": call.count, "dtype": call.dtype}
        if call.op not in ("send", "recv"):
            fields |= {"op": call.op, "reduction": call.reduction, "root": call.root}
            self.host.issue(CollectiveTaskInfo, lane, group=call.group, **fields, **operands)
            return
        is_sender, peer = call.op == "send", members[call.peer]
        if peer == self._rank:
            self.host.issue(KernelTaskInfo, lane, op=call.op, opaque=True, **operands)
            return
        # Transfers are ordered only by their streams, so each direction is a communicator.
        ends = (self._rank, peer) if is_sender else (peer, self._rank)
        group = f"{call.group}, {ends[0]} to {ends[1]}"
        self._groups[group] = CommGroup(ends, "nccl")
        del operands["outputs" if is_sender else "inputs"]
        kind = SendTaskInfo if is_sender else RecvTaskInfo
        self.host.issue(kind, lane, group=group, peer=int(is_sender), **fields, **operands)

    def _free(self, block: rec.Block) -> None:
        own = self._lane(block.stream)
        users, holders = self._users.pop(block.id, set()), self._holders.pop(block.id, set())
        is_shared = own != HOST and bool(users - {own})
        if block.graph is None and (is_shared or block.id in self._in_graphs):
            tensor = self._blocks.root(block)
            self.host.issue(FreeTaskInfo, own, tensor=tensor)
            for lane in sorted(holders - {own}):
                self.host.issue(FreeTaskInfo, lane, tensor=tensor, is_held=True)

    def _replay(self, graph: _Graph, replay: rec.Replay) -> None:
        if graph in self._capturing:
            raise OperandError(f"graph {graph.id} is replayed within its capture", DAMAGE_CURE)
        host, lane = self.host, self._lane(replay.stream)
        self._replays += 1
        host.origin = _origin(self._stacks[replay.frame], self._replays)
        host.mark(GraphLaunchTaskInfo, graph=graph.id, current=lane, name=f"graph {graph.id}")
        # CUDA runs the replays of one graph one after another.
        if graph.done is not None:
            host.wait(lane, graph.done, "previous replay")
        launch, self._replaying = host.origin, (graph, lane, self._stacks[replay.frame])
        outside, self._events = self._events, {}
        for work in graph.body:
            self._work(work)
        host.origin, self._replaying, self._events = launch, None, outside
        graph.done = host.record(lane, "end of replay")
