"""Small seeded jobs for the brute-force oracle: one sink document for each rank."""

import random

from runtime.sink.jobs import join_ranks
from tests.support.documents import constant, kernel, read, sink_json, task, tensor
from tests.support.random_sinks import looped


def job_of(documents):
    return join_ranks(dict(enumerate(map(read, documents))), "job")


def collective(op, inputs="", outputs="", stream=0, **fields):
    names = {"inputs": inputs.split(), "outputs": outputs.split()}
    return task("collective", stream, op=op, **names, **fields)


def _tensors():
    shared = {name: tensor(offset=at, value=1) for name, at in {"a": 0, "b": 16}.items()}
    counters = {"one": constant(1, "int32"), "i0": constant(0, "int32"), "n0": constant(2, "int32")}
    own = {f"own{stream}": tensor(value=0) for stream in (0, 1)}
    others = {"late": tensor(), "short": tensor([2], value=0), "more0": tensor([], "bool")}
    return shared | counters | own | others


def _call(rng, groups):
    """Each member's part in one call, as a function of its buffer."""
    group = rng.choice(list(groups))
    ranks = groups[group]["ranks"]
    if rng.random() < 0.4:
        sender, receiver = rng.sample(range(len(ranks)), 2)
        fields = {"group": group, "tag": int(rng.random() < 0.1)}
        return {
            ranks[sender]: lambda x: task("send", peer=receiver, inputs=[x], **fields),
            ranks[receiver]: lambda x: task("recv", peer=sender, outputs=[x], **fields),
        }
    op = rng.choice(["all_reduce", "broadcast", "reduce", "barrier"])
    fields = {"root": rng.randrange(len(ranks))} if op in ("broadcast", "reduce") else {}
    return dict.fromkeys(
        ranks, lambda x: collective(op, *[x] * 2 * (op != "barrier"), group=group, **fields)
    )


def _damage(rng, tasks):
    calls = [place for place, entry in enumerate(tasks) if "group" in entry]
    if not calls:
        return
    place, other = rng.choice(calls), rng.choice(calls)
    entry, way = tasks[place], rng.randrange(4)
    if way == 0:
        del tasks[place]
    elif way == 1:
        tasks[place], tasks[other] = tasks[other], entry
    elif way == 2:
        entry |= {key: ["short"] for key in ("inputs", "outputs") if entry.get(key)}
    elif entry.get("op") == "all_reduce":
        entry["reduction"] = "max"
    elif "root" in entry:
        entry["root"] = int(not entry["root"])


def random_job(seed):
    """Calls in one global order, on one stream or two, with kernels, events and some damage."""
    rng = random.Random(seed)
    ranks = range(rng.randint(2, 3))
    is_looped = rng.random() < 0.15
    groups = {
        name: {"ranks": members, "library": "hccl" if is_looped else rng.choice(["hccl", "nccl"])}
        for name, members in {"all": list(ranks), "pair": rng.sample(ranks, 2)}.items()
    }
    lists = [[] for _ in ranks]
    wide = {rank for rank in ranks if not is_looped and rng.random() < 0.6}

    def place(rank, make, chance):
        stream = int(rank in wide and rng.random() < chance)
        buffer = rng.choice(["a", "b", *[f"own{stream}"] * 3, *["late"] * (rng.random() < 0.1)])
        lists[rank].append(make(buffer) | {"stream": stream})

    for _ in range(rng.randint(1, 4)):
        for rank, make in _call(rng, groups).items():
            place(rank, make, 0.3)
        place(rng.choice(ranks), lambda x: kernel("Neg", x, x), 0.5)
        if wide and rng.random() < 0.6:
            rank, source = rng.choice(sorted(wide)), rng.randrange(2)
            event = len(lists[rank]) if rng.random() < 0.8 else 0
            lists[rank].append(task("event_record", source, event=event))
            lists[rank].append(task("event_wait", 1 - source, event=event))
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):
        _damage(rng, rng.choice(lists))
    lists = [looped(0, tasks) if is_looped else tasks for tasks in lists]
    spare = [kernel("Neg", "a", "a")]
    return [sink_json(_tensors(), *(tasks or spare), groups=groups) for tasks in lists]
