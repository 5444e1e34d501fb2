"""Sinks whose streams share tensors under events that serve as locks, sound or broken."""

import random

from tests.support.documents import constant, kernel, sink_json, task, tensor
from tests.support.random_sinks import X, counters, give, looped, take

QUEUES = {"q": {"size": 1, "dtype": "float32", "shapes": [[4]]}}


def count_up(stream):
    return [take(stream), kernel("Add", "count one", "count", stream), give(stream)]


def locked(streams, passes, body=count_up, /, *, before=None, after=(), tensors=None, **fields):
    """Each stream loops over `body(stream)`, with a counter of its own."""
    shared = {"count": constant(0, "int32"), "sum": tensor(value=1)}
    loops = (entry for stream in range(streams) for entry in looped(stream, body(stream)))
    tasks = *([give(0)] if before is None else before), *loops, *after
    everything = X | counters(range(streams), passes) | shared | (tensors or {})
    return sink_json(everything, *tasks, queues=QUEUES, **fields)


def _work(rng, s):
    """`a`, `b` and `w` share their bytes, and `fresh` has no value at first."""
    mine = "ab"[s % 2]
    mean = kernel("ReduceMean", "x", "mean", s, workspaces=["w"], atomic_workspaces=[0])
    skip = 100 + rng.randrange(10**6)
    hang_at_some_count = [
        task("label_switch", s, index="count", labels=rng.sample([skip] * 4 + [skip + 1], 5)),
        task("label_set", s, label=skip + 1),
        take(s, 9),
        task("label_set", s, label=skip),
    ]
    choices = [
        (8, [kernel("Add", "count one", "count", s)]),
        (6, [kernel("Add", f"sum own{s}", "sum", s)]),
        (3, [kernel("Neg", "sum", f"own{s}", s)]),
        (3, [kernel("Neg", "x", mine, s), kernel("Neg", mine, f"own{s}", s)]),
        (2, [task("clean", s, tensors=["w"]), mean]),
        (2, [kernel("Neg", "x", "fresh", s)]),
        (1, [kernel("Neg", "fresh", f"own{s}", s)]),
        (1, hang_at_some_count),
    ]
    return rng.choices([tasks for _, tasks in choices], [weight for weight, _ in choices])[0]


def _edit(rng, lists):
    """One small change, which may or may not break the sink."""
    s, other = rng.sample(range(len(lists)), 2)
    tasks = lists[s]
    at, to = rng.randrange(len(tasks)), rng.randint(0, len(tasks))
    is_label = tasks[at]["type"].startswith("label")
    match rng.randrange(7):
        case 0 if not is_label:
            del tasks[at]
        case 1 | 2 if not is_label:
            tasks.insert(to, tasks.pop(at))
        case 3:
            tasks[to:to] = give(s), take(s)
        case 4:
            tasks.insert(to, take(s, 5))
            lists[other].insert(rng.randint(0, len(lists[other])), give(other, 5))
        case 5 if tasks[at]["type"] == "event_wait":
            tasks[at]["keep"] = True
        case _:
            tasks[to:to] = _work(rng, s)


def locking(seed):
    rng = random.Random(seed)
    streams = range(rng.choice([2, 2, 3]))
    passes, locks = rng.choice([1, 1, 2]), rng.choice([[0], [0], [0, 1]])
    tensors = X | counters(streams, passes) | {"count": constant(0, "int32")}
    tensors |= {"sum": tensor(value=1), "fresh": tensor(), "mean": tensor([1])}
    tensors |= {name: tensor(offset=0) for name in "abw"}
    lists = [[] for _ in streams]
    for s in streams:
        for _ in range(rng.choice([1, 1, 2])):
            held = rng.choice(
                [locks, locks, locks[:1], rng.sample(locks, rng.randint(1, len(locks)))]
            )
            lists[s] += [*(take(s, e) for e in held), *_work(rng, s), *(give(s, e) for e in held)]
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        _edit(rng, lists)
    lists = [looped(s, tasks) if passes > 1 else tasks for s, tasks in enumerate(lists)]
    for event in locks:
        s = rng.choice(streams)
        lists[s].insert(rng.choice([0] * 5 + [1, 2]), give(s, event))
    if rng.random() < 0.3:
        lists[0].insert(0, kernel("Neg", "x", "fresh"))
    if rng.random() < 0.4:
        for s in streams[1:]:
            lists[s].insert(len(lists[s]) - (rng.random() < 0.1), give(s, 10 + s))
            lists[0].append(take(0, 10 + s))
    if rng.random() < 0.3:
        lists[0] += [take(0)] * rng.randint(0, 1) + _work(rng, 0)
    asleep = [streams[-1]] * (rng.random() < 0.2)
    for s in asleep:
        lists[0].insert(rng.randint(0, 3), task("stream_active", target=s))
    dormant = [{"id": s, "wait_active": True} for s in asleep]
    tasks = (entry for tasks in lists for entry in tasks)
    return sink_json(tensors, *tasks, queues=QUEUES, streams=dormant), {}
