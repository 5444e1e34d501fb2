"""Small random sinks, and a walk of all their interleavings that uses none of the runtime."""

import random
from dataclasses import dataclass, field
from itertools import combinations

from tests.support.documents import constant, kernel, sink_json, task, tensor

# Name: (first byte, last byte + 1) in the dynamic region.
SHARED = {"a": (0, 16), "b": (16, 32), "c": (8, 24), "d": (32, 48)}
QUEUE_SIZE = 2


def random_sink(seed):
    rng = random.Random(seed)
    streams = range(rng.randint(2, 3))
    asleep = [stream for stream in streams[1:] if rng.random() < 0.25]
    tensors = {name: tensor(offset=start) for name, (start, _) in SHARED.items()}
    tensors |= {"x": constant([1, 2, 3, 4]), "one": constant(1, "int32")}
    lists = {stream: [_work(rng, stream) for _ in range(rng.randint(1, 2))] for stream in streams}
    for stream in streams:
        tensors |= {
            f"own{stream}": tensor(value=0),
            f"i{stream}": constant(0, "int32"),
            f"more{stream}": tensor([], "bool"),
        }

    def insert(stream, kind, **fields):
        lists[stream].insert(rng.randint(0, len(lists[stream])), task(kind, stream, **fields))

    for number in range(rng.randint(0, 4)):
        source, target = rng.sample(streams, 2)
        if rng.random() < 0.75:
            event = number if rng.random() < 0.8 else 0
            insert(source, "event_record", event=event)
            insert(target, "event_wait", event=event)
        else:
            insert(source, "queue_put", queue="q", inputs=["x"])
            insert(target, "queue_get", queue="q", outputs=[f"own{target}"], pop=rng.random() < 0.9)
    for stream in asleep * rng.choice([1, 1, 2]):
        insert(
            rng.randrange(stream),
            "stream_active",
            target=stream,
        )
    passes = rng.choice([1, 2, 2, 3])
    for stream in streams:
        tensors[f"n{stream}"] = constant(passes if rng.random() < 0.9 else 2, "int32")
        if passes > 1 and rng.random() < 0.85:
            lists[stream] = _looped(stream, lists[stream])
    queues = {"q": {"size": QUEUE_SIZE, "dtype": "float32", "shapes": [[4]]}}
    tasks = (entry for stream in streams for entry in lists[stream])
    return sink_json(
        tensors, *tasks, queues=queues, streams=[{"id": s, "wait_active": True} for s in asleep]
    )


def _work(rng, stream):
    names = [*SHARED, *[f"own{stream}"] * 3]
    return kernel(
        "Neg", rng.choice([*names, "x"]), rng.choice(names), stream, cost_us=rng.choice([1, 20])
    )


def _looped(stream, inner):
    top, out = 2 * stream, 2 * stream + 1
    return [
        task("label_set", stream, label=top),
        *inner,
        kernel("Add", f"i{stream} one", f"i{stream}", stream),
        kernel("Less", f"i{stream} n{stream}", f"more{stream}", stream),
        task("label_switch", stream, index=f"more{stream}", labels=[out, top]),
        task("label_set", stream, label=out),
    ]


@dataclass
class Faults:
    race: set = field(default_factory=set)
    deadlock: set = field(default_factory=set)
    lost_record: set = field(default_factory=set)
    lost_activation: set = field(default_factory=set)


class Walk:
    """A state is (next task by stream or None, passes by stream, set events, queue length)."""

    def __init__(self, document):
        self.tasks, self.faults = document["tasks"], Faults()
        streams = sorted({entry["stream"] for entry in self.tasks})
        self.own = [
            [i for i, entry in enumerate(self.tasks) if entry["stream"] == s] for s in streams
        ]
        self.limits = [document["tensors"][f"n{stream}"]["value"] for stream in streams]
        asleep = {entry["id"] for entry in document["streams"]}
        cursors = tuple(None if s in asleep else self.own[s][0] for s in streams)
        pending = [(cursors, (0,) * len(streams), frozenset(), 0)]
        seen = set(pending)
        while pending:
            new = set(self.successors(*pending.pop())) - seen
            seen |= new
            pending += new

    def successors(self, cursors, passes, events, length):
        running = [index for index in cursors if index is not None]
        ready = [index for index in running if not self.blocks(self.tasks[index], events, length)]
        if running and not ready:
            self.faults.deadlock.add(tuple(sorted(running)))
        self.faults.race |= {
            pair for pair in combinations(sorted(ready), 2) if self.conflict(*pair)
        }
        return [
            self.after(index, list(cursors), list(passes), set(events), length) for index in ready
        ]

    def blocks(self, entry, events, length):
        blocked = {
            "event_wait": entry.get("event") not in events,
            "queue_put": length == QUEUE_SIZE,
            "queue_get": not length,
        }
        return blocked.get(entry["type"], False)

    def conflict(self, one, other):
        def spans(index, *roles):
            return [
                SHARED[n] for role in roles for n in self.tasks[index].get(role, ()) if n in SHARED
            ]

        return any(
            mine[0] < theirs[1] and theirs[0] < mine[1]
            for writer, user in ((one, other), (other, one))
            for mine in spans(writer, "outputs")
            for theirs in spans(user, "inputs", "outputs")
        )

    def after(self, index, cursors, passes, events, length):
        entry = self.tasks[index]
        stream, kind = entry["stream"], entry["type"]
        cursors[stream] = index + 1 if index + 1 in self.own[stream] else None
        if kind == "event_record" and entry["event"] in events:
            self.faults.lost_record.add((index,))
        elif kind in ("event_record", "event_wait"):
            events ^= {entry["event"]}
        elif kind == "stream_active" and cursors[entry["target"]] is not None:
            self.faults.lost_activation.add((index,))
        elif kind == "stream_active":
            cursors[entry["target"]] = self.own[entry["target"]][0]
        elif kind == "label_switch":
            passes[stream] += 1
            cursors[stream] = self.own[stream][0 if passes[stream] < self.limits[stream] else -1]
        length += (kind == "queue_put") - (kind == "queue_get" and entry["pop"])
        return tuple(cursors), tuple(passes), frozenset(events), length
