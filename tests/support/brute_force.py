"""A walk of all the interleavings of a small sink's JSON. It uses none of the runtime.

Memory is a map from bytes to the tensor that wrote them. Only the values that steer are computed,
and an unknown one is tried with each of `UNKNOWN_VALUES`.
"""

import operator
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, product
from math import inf, prod
from typing import NamedTuple

UNKNOWN_VALUES = range(-1, 5)
_ITEM_BYTES = {"bool": 1, "float32": 4, "int32": 4, "int64": 8}
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}
_COMPUTED = {"Add": operator.add, "Less": operator.lt}
_ELEMENTWISE = ("Add", "Less", "Neg")
# Every offset is a multiple of this, so one byte of each word stands for it.
_WORD = 4
_CLEAN, _JUNK = "clean", "junk"


@dataclass
class Faults:
    """Each is a set of tuples of tasks."""

    race: set = field(default_factory=set)
    deadlock: set = field(default_factory=set)
    lost_record: set = field(default_factory=set)
    lost_activation: set = field(default_factory=set)
    overlap: set = field(default_factory=set)
    # Tasks that read, or add to, bytes that do not hold what they want.
    bad_read: set = field(default_factory=set)
    # Has the empty tuple if some state leads to no end.
    endless: set = field(default_factory=set)


class Queue(NamedTuple):
    # When each stored entry was put, and when each free slot was emptied.
    stored: tuple
    free: tuple
    unfed: int
    host_clock: float


class State(NamedTuple):
    cursors: tuple
    clocks: tuple
    # Pairs of a key and its value.
    events: frozenset
    values: frozenset
    owners: frozenset
    queue: Queue


class Walk:
    def __init__(self, document, inputs=None):
        self.tasks, self.tensors, self.faults = document["tasks"], document["tensors"], Faults()
        self.streams = sorted({entry["stream"] for entry in self.tasks})
        self.own = [
            [i for i, entry in enumerate(self.tasks) if entry["stream"] == s] for s in self.streams
        ]
        self.labels = {t["label"]: i for i, t in enumerate(self.tasks) if t["type"] == "label_set"}
        spec = document["queues"]["q"]
        self.interval = spec.get("host_interval_us", 0)
        asleep = {entry["id"] for entry in document.get("streams", ())}
        cursors = tuple(None if s in asleep else self.own[s][0] for s in self.streams)
        queue = Queue((), (0,) * spec["size"], len((inputs or {}).get("q.0", ())), 0)
        known = {n: t["value"] for n, t in self.tensors.items() if "value" in t and not t["shape"]}
        unknown = [name for name, tensor in self.tensors.items() if tensor.get("unknown")]
        loaded = [*unknown, *(name for name, tensor in self.tensors.items() if "value" in tensor)]
        owners = frozenset((b, (self.root(n), None)) for n in loaded for b in self.bytes_of(n))
        self.reads, self.writes, self.conflict = map(
            cache, (self.reads, self.writes, self.conflict)
        )
        self.faults.overlap = {(i,) for i in range(len(self.tasks)) if self.overlaps_itself(i)}
        for guess in product(UNKNOWN_VALUES, repeat=len(unknown)):
            values = frozenset((known | dict(zip(unknown, guess, strict=True))).items())
            clocks = (0,) * len(cursors)
            self.walk(State(cursors, clocks, frozenset(), values, owners, self.fed(queue, 0)))

    def walk(self, start):
        sources, pending, ends = defaultdict(list, {start: []}), [start], []
        while pending:
            following = self.successors(state := pending.pop())
            ends += [] if following else [state]
            for later in following:
                pending += [] if later in sources else [later]
                sources[later].append(state)
        while ends:
            ends += sources.pop(ends.pop(), ())
        if sources:
            self.faults.endless.add(())

    def successors(self, state):
        running = [index for index in state.cursors if index is not None]
        ready = [index for index in running if self.released_at(state, index) < inf]
        if running and not ready:
            self.faults.deadlock.add(tuple(sorted(running)))
        self.note_pairs(state, ready)
        return [self.after(state, index) for index in ready]

    def note_pairs(self, state, ready):
        self.faults.race |= {p for p in combinations(sorted(ready), 2) if self.conflict(*p)}

    def root(self, name):
        return self.tensors[name].get("alias_of", name)

    def bytes_of(self, name, most=inf):
        tensor = self.tensors[name]
        space = "dynamic" if "offset" in self.tensors[self.root(name)] else self.root(name)
        size = min(prod(tensor["shape"]) * _ITEM_BYTES[tensor["dtype"]], most)
        return {(space, tensor.get("offset", 0) + byte) for byte in range(0, size, _WORD)}

    def reads(self, index):
        entry = self.tasks[index]
        names = [entry[key] for key in ("src", "index", "left", "right") if key in entry]
        names += entry.get("inputs", ()) if entry.get("op") != "Shape" else ()
        return [(name, self.bytes_of(name)) for name in names]

    def writes(self, index):
        entry = self.tasks[index]
        if entry["type"] == "memcpy":
            return [
                (
                    entry["dst"],
                    self.bytes_of(entry["dst"], _WORD * len(self.bytes_of(entry["src"]))),
                )
            ]
        names = [
            name for key in ("outputs", "workspaces", "tensors") for name in entry.get(key, ())
        ]
        names += [entry["output"]] if "output" in entry else []
        return [(name, self.bytes_of(name)) for name in names]

    def conflict(self, one, other):
        return any(
            mine & theirs
            for writer, user in ((one, other), (other, one))
            for _, mine in self.writes(writer)
            for _, theirs in self.reads(user) + self.writes(user)
        )

    def overlaps_itself(self, index):
        entry, writes = self.tasks[index], self.writes(index)
        if entry["type"] == "clean":
            return False
        is_in_place = entry["type"] == "memcpy" or entry.get("op") in _ELEMENTWISE
        scratch = entry.get("workspaces", ())
        return any(one & other for (_, one), (_, other) in combinations(writes, 2)) or any(
            written & read and not (is_in_place and written == read and name not in scratch)
            for name, written in writes
            for _, read in self.reads(index)
        )

    def next_feed(self, queue):
        return (
            max(queue.host_clock, queue.free[0]) + self.interval
            if queue.unfed and queue.free
            else inf
        )

    def fed(self, queue, now):
        while (time := self.next_feed(queue)) <= now:
            queue = Queue((*queue.stored, time), queue.free[1:], queue.unfed - 1, time)
        return queue

    def released_at(self, state, index):
        entry, queue = self.tasks[index], state.queue
        if entry["type"] == "event_wait":
            return dict(state.events).get(entry["event"], inf)
        if entry["type"] == "queue_get":
            return queue.stored[0] if queue.stored else self.next_feed(queue)
        if entry["type"] == "queue_put":
            return queue.free[0] if queue.free else inf
        return 0

    def after(self, state, index):
        entry, cursors, clocks = self.tasks[index], list(state.cursors), list(state.clocks)
        stream, values = entry["stream"], dict(state.values)
        own = self.own[stream]
        cursors[stream] = next((later for later in own if later > index), None)
        # Without a slow host no task can tell the time, and leaving it out merges states.
        now = max(clocks[stream], self.released_at(state, index))
        now = clocks[stream] = now + entry["cost_us"] if self.interval else 0
        self.steer(index, values, cursors, clocks)
        queue = self.queue_after(entry, state.queue, values, now)
        if entry["type"] == "memcpy" and entry["src"] in values:
            values[entry["dst"]] = values[entry["src"]]
        elif entry.get("op") in _COMPUTED and entry["inputs"][0] in values:
            values[entry["outputs"][0]] = _COMPUTED[entry["op"]](*map(values.get, entry["inputs"]))
        events, owners = self.events_after(index, dict(state.events), now), {}
        # Once there is a race, bad reads are no news, and owners would multiply the states.
        if not self.faults.race:
            owners = dict(state.owners)
            self.touch(index, owners)
        parts = (frozenset(part.items()) for part in (events, values, owners))
        return State(tuple(cursors), tuple(clocks), *parts, queue)

    def steer(self, index, values, cursors, clocks):
        entry = self.tasks[index]
        stream, kind = entry["stream"], entry["type"]
        if kind == "label_goto":
            cursors[stream] = self.labels[entry["label"]]
        elif kind == "label_switch":
            labels, value = entry["labels"], values[entry["index"]]
            cursors[stream] = self.labels[labels[value if 0 <= value < len(labels) else -1]]
        elif kind == "stream_active" or (
            kind == "stream_switch"
            and _COMPARISONS[entry["cond"]](values[entry["left"]], values[entry["right"]])
        ):
            target = entry["target"]
            if cursors[target] is None:
                cursors[target] = self.own[target][0]
                clocks[target] = max(clocks[target], clocks[stream])
            else:
                self.faults.lost_activation.add((index,))
            if kind == "stream_switch":
                cursors[stream] = None

    def events_after(self, index, events, now):
        entry = self.tasks[index]
        if entry["type"] in ("event_wait", "event_reset") and not entry.get("keep"):
            events.pop(entry["event"], None)
        elif entry["type"] == "event_record" and entry["event"] in events:
            self.faults.lost_record.add((index,))
        elif entry["type"] == "event_record":
            events[entry["event"]] = now
        return events

    def queue_after(self, entry, queue, values, now):
        if "queue" not in entry:
            return queue
        queue = self.fed(queue, now)
        if entry["type"] == "queue_size":
            values[entry["output"]] = len(queue.stored)
        elif entry["type"] == "queue_put":
            queue = queue._replace(stored=(*queue.stored, now), free=queue.free[1:])
        elif entry["type"] == "queue_clear" or entry.get("pop", True):
            count = len(queue.stored) if entry["type"] == "queue_clear" else 1
            queue = queue._replace(stored=queue.stored[count:], free=queue.free + (now,) * count)
        return self.fed(queue, now)

    def touch_inputs(self, index, owners):
        for name, read in self.reads(index):
            if {owners.get(byte) for byte in read} - {(self.root(name), m) for m in (None, _CLEAN)}:
                self.faults.bad_read.add((index,))

    def touch(self, index, owners):
        """An owner is a tensor, with a mark if it is a clean's zeros or a workspace's junk."""
        entry = self.tasks[index]
        scratch = entry.get("workspaces", ())
        self.touch_inputs(index, owners)
        for position in entry.get("atomic_workspaces", ()):
            if any(owners.get(b, "??")[1] != _CLEAN for b in self.bytes_of(scratch[position])):
                self.faults.bad_read.add((index,))
        for name, written in self.writes(index):
            mark = _CLEAN if entry["type"] == "clean" else _JUNK if name in scratch else None
            owners.update(dict.fromkeys(written, (self.root(name), mark)))
