"""Small seeded sinks for the brute-force oracle. Each generator gives a document and its inputs."""

import random

from tests.support.documents import constant, kernel, sink_json, task, tensor

X = {"x": constant([1, 2, 3, 4]), "one": constant(1, "int32")}


def _queues(size=2, **fields):
    return {"q": {"size": size, "dtype": "float32", "shapes": [[4]], **fields}}


def _insert(rng, tasks, entry):
    tasks.insert(rng.randint(0, len(tasks)), entry)


def synchronising(seed):
    """Events, a queue, starts and loops, around kernels on bytes that overlap in part."""
    rng = random.Random(seed)
    streams = range(rng.randint(2, 3))
    asleep = [stream for stream in streams[1:] if rng.random() < 0.25]
    shared = {name: tensor(offset=at) for name, at in {"a": 0, "b": 16, "c": 8, "d": 32}.items()}
    tensors, lists = X | shared, {}
    if rng.random() < 0.3:
        shared = {}
    for stream in streams:
        tensors |= {
            f"own{stream}": tensor(value=0),
            f"i{stream}": constant(0, "int32"),
            f"more{stream}": tensor([], "bool"),
        }
        names = [*shared, *[f"own{stream}"] * 3]
        lists[stream] = [
            kernel("Neg", rng.choice([*names, "x"]), rng.choice(names), stream, cost_us=cost)
            for cost in rng.choices([1, 20], k=rng.randint(1, 2))
        ]
    for number in range(rng.randint(0, 4)):
        source, target = rng.sample(streams, 2)
        if rng.random() < 0.75:
            event = number if rng.random() < 0.8 else 0
            signal = task("event_record", source, event=event)
            wait = task("event_wait", target, event=event)
        else:
            signal = task("queue_put", source, queue="q", inputs=["x"])
            outputs = [f"own{target}"]
            wait = task("queue_get", target, queue="q", outputs=outputs, pop=rng.random() < 0.9)
        _insert(rng, lists[source], signal)
        _insert(rng, lists[target], wait)
    for stream in asleep * rng.choice([1, 1, 2]):
        starter = rng.randrange(stream)
        _insert(rng, lists[starter], task("stream_active", starter, target=stream))
    passes = rng.choice([1, 2, 2, 3])
    for stream in streams:
        tensors[f"n{stream}"] = constant(passes if rng.random() < 0.9 else 2, "int32")
        if passes > 1 and rng.random() < 0.85:
            lists[stream] = looped(stream, lists[stream])
    tasks = (entry for stream in streams for entry in lists[stream])
    dormant = [{"id": stream, "wait_active": True} for stream in asleep]
    return sink_json(tensors, *tasks, queues=_queues(), streams=dormant), {}


def keeping(seed):
    """As `synchronising`, with waits that leave their event set, further waiters, and resets."""
    rng, (document, inputs) = random.Random(-seed), synchronising(seed)
    tasks = document["tasks"]
    for wait in [entry for entry in tasks if entry["type"] == "event_wait"]:
        wait["keep"] = rng.random() < 0.7
        if rng.random() < 0.5:
            tasks.insert(tasks.index(wait) + 1, task("event_reset", **_same_event(wait)))
        if rng.random() < 0.4:
            stream = tasks[place := rng.randrange(len(tasks))]["stream"]
            other = task("event_reset") if rng.random() < 0.3 else task("event_wait", keep=True)
            tasks.insert(place, other | _same_event(wait) | {"stream": stream})
    return document, inputs


def _same_event(wait):
    return {"stream": wait["stream"], "event": wait["event"]}


def looped(stream, inner):
    top, out = 2 * stream, 2 * stream + 1
    return [
        task("label_set", stream, label=top),
        *inner,
        kernel("Add", f"i{stream} one", f"i{stream}", stream),
        kernel("Less", f"i{stream} n{stream}", f"more{stream}", stream),
        task("label_switch", stream, index=f"more{stream}", labels=[out, top]),
        task("label_set", stream, label=out),
    ]


def touching(seed):
    """Short copies, parts of tensors, workspaces and cleans, few enough to be sound often."""
    rng = random.Random(seed)
    tensors = X | {
        "half": constant([1, 2]),
        "a": tensor(offset=0, **({"value": 0} if rng.random() < 0.6 else {})),
        "low": tensor([2], alias_of="a"),
        "high": tensor([2], alias_of="a", offset=8),
        "b": tensor(offset=rng.choice([0, 8, 16, 16, 16])),
        "w": tensor(offset=rng.choice([0, 24, 32, 32, 32])),
        "y": tensor([2]),
        "mean": tensor([1]),
        "dims": tensor([1], "int64"),
    }
    if "value" in tensors["a"] and rng.random() < 0.5:
        tensors["w"]["offset"] = tensors["b"]["offset"] = 64

    def step(stream):
        whole, part = rng.choice(["a", "b"]), rng.choice(["low", "high"])
        mean = kernel("ReduceMean", rng.choice("xxa"), "mean", stream, workspaces=["w"])
        prepare = (
            task("clean", stream, tensors=[rng.choice("wwb")]),
            kernel("Neg", "x", "w", stream),
        )
        return rng.choice([
            [task("memcpy", stream, src=rng.choice(["half", "half", part, "x"]), dst=whole)],
            [task("memcpy", stream, src="half", dst=whole), kernel("Neg", whole, whole, stream)],
            [kernel("Neg", part, rng.choice(["y", "low", "high"]), stream)],
            [kernel(rng.choice(["Neg", "Transpose"]), rng.choice("xab"), whole, stream)],
            [kernel("Shape", whole, "dims", stream)],
            [rng.choice(prepare), mean | {"atomic_workspaces": [0]}],
            [mean],
        ])  # fmt: skip

    lists = [
        [t for _ in range(rng.randint(1, 2)) for t in step(s)] for s in range(rng.randint(1, 2))
    ]
    if len(lists) > 1 and rng.random() < 0.5:
        _insert(rng, lists[0], task("event_record", 0, event=0))
        _insert(rng, lists[1], task("event_wait", 1, event=0))
    return sink_json(tensors, *(entry for tasks in lists for entry in tasks), queues=_queues()), {}


def _locked(stream, *inner):
    """`inner` under event 0 as a lock."""
    return [task("event_wait", stream, event=0), *inner, task("event_record", stream, event=0)]


def _hang_on(rng, stream, index, first_label=0):
    """A switch with one branch that hangs, or none."""
    labels = [first_label] * 3
    if rng.random() < 0.8:
        labels[rng.randrange(3)] = first_label + 1
    return [
        task("label_switch", stream, index=index, labels=labels),
        task("label_set", stream, label=first_label + 1),
        task("event_wait", stream, event=9),
        task("label_set", stream, label=first_label),
    ]


def _joined(first, second, *then):
    """Stream 2 opens the lock, waits for streams 0 and 1, and goes on with `then`."""
    return [
        task("event_record", 2, event=0),
        *first,
        task("event_record", 0, event=1),
        *second,
        task("event_record", 1, event=2),
        task("event_wait", 2, event=1),
        task("event_wait", 2, event=2),
        *then,
    ]


def timed(seed):
    """A slow host, whose progress a switch sees after a wait whose length the schedule decides."""
    rng = random.Random(seed)
    tensors = X | {name: tensor() for name in ("y0", "y1", "y2")} | {"n": constant(0, "int64")}

    def work(stream, is_under_lock):
        slow = kernel("Neg", "x", f"y{stream}", stream, cost_us=rng.choice([0, 100, 100, 100]))
        return _locked(stream, slow) if is_under_lock else [*_locked(stream), slow]

    size, get = (
        task("queue_size", 2, queue="q", output="n"),
        task("queue_get", 2, queue="q", outputs=["y2"]),
    )
    ending = rng.choice([
        [size, *_hang_on(rng, 2, "n")],
        [size, *_hang_on(rng, 2, "n")],
        [task("queue_clear", 2, queue="q"), get],
        [task("label_set", 2, label=0), size, task("label_switch", 2, index="n", labels=[0, 1]),
         task("label_set", 2, label=1), get],
        [get, get],
    ])  # fmt: skip
    is_first = rng.random() < 0.5
    is_polling = ending[0]["type"] == "label_set"
    tasks = [
        {"cost_us": 1} | entry
        for entry in _joined(work(0, is_first), work(1, not is_first), *ending)
    ]
    interval = rng.choice([150, 1500]) if is_polling else rng.choice([50, 75, 150, 150, 250])
    queues = _queues(rng.randint(1, 2), host_interval_us=interval)
    return sink_json(tensors, *tasks, queues=queues), {"q.0": [[0] * 4] * rng.randint(1, 2)}


def unknown(seed):
    """Switches on values that nobody has, or on known ones that look like poison."""
    rng = random.Random(seed)
    tensors = {name: tensor([], "int32", unknown=True) for name in "uv"}
    tensors |= {"k": constant(-1, "int32"), "minus": constant(-1, "int32")}
    tensors |= {"zero": constant(0, "int32"), "one": constant(1, "int32")}
    if rng.random() < 0.5:
        copies = (
            _locked(s, task("memcpy", s, src=rng.choice(["u", "minus", "minus", "zero"]), dst="k"))
            for s in (0, 1)
        )
        return sink_json(tensors, *_joined(*copies, *_hang_on(rng, 2, "k")), queues=_queues()), {}

    # A record and its wait, each on a branch. They agree only if their switches do.
    pattern, tasks = rng.choices([0, 1], k=5), []
    for stream, kind in enumerate(("event_record", "event_wait")):
        taken = pattern if rng.random() < 0.8 else rng.choices([0, 1], k=5)
        index = rng.choice("uuuuv")
        if stream and rng.random() < 0.4:
            tasks.append(task("memcpy", stream, src=index, dst="k"))
            index = "k"
        if stream and rng.random() < 0.3:
            test = {"left": index, "cond": rng.choice(["==", "!=", "<", ">="]), "right": "one"}
            tasks += [task("stream_switch", 1, target=2, **test), task(kind, 2, event=0)]
            continue
        skip = 2 * stream
        tasks += [
            task("label_switch", stream, index=index, labels=[skip + way for way in taken]),
            task("label_set", stream, label=skip + 1),
            task(kind, stream, event=0),
            task("label_set", stream, label=skip),
        ]
    dormant = [{"id": 2, "wait_active": True}] if tasks[-1]["stream"] == 2 else []
    return sink_json(tensors, *tasks, queues=_queues(), streams=dormant), {}


def take(stream, event=0, **fields):
    return task("event_wait", stream, event=event, **fields)


def give(stream, event=0):
    return task("event_record", stream, event=event)


def counters(streams, passes):
    tensors = {}
    for stream in streams:
        tensors |= {f"i{stream}": constant(0, "int32"), f"n{stream}": constant(passes, "int32")}
        tensors |= {f"more{stream}": tensor([], "bool"), f"own{stream}": tensor(value=stream)}
    return tensors


def balanced(seed, most_streams=4, most_passes=4):
    """Handshakes, locks and queues with several users, in loops. Most are sound."""
    rng = random.Random(seed)
    streams = range(rng.randint(2, most_streams))
    passes = min(rng.choice([1, 2, 2, 3, 4]), most_passes)
    tensors, lists, opening = X | counters(streams, passes), {s: [] for s in streams}, []
    for number in range(rng.randint(1, 4)):
        source, target = rng.sample(streams, 2)
        shared, kind = f"shared{number}", rng.choice(["handshake", "lock", "queue", "queue"])
        tensors[shared] = tensor(value=0)
        event, back = 2 * number, 2 * number + 1
        if kind == "handshake":
            write = kernel("Neg", "x", shared, source)
            lists[source] += write, give(source, event), take(source, back)
            read = kernel("Neg", shared, f"own{target}", target)
            lists[target] += take(target, event), read, give(target, back)
        elif kind == "lock":
            opening.append(give(0, event))
            for s in rng.sample(streams, rng.randint(2, len(streams))):
                add = kernel("Add", f"{shared} own{s}", shared, s)
                lists[s] += take(s, event), add, give(s, event)
        else:
            lists[source].append(task("queue_put", source, queue="q", inputs=[f"own{source}"]))
            lists[target].append(task("queue_get", target, queue="q", outputs=[f"own{target}"]))
    if rng.random() < 0.15 and (victim := lists[rng.choice(streams)]):
        del victim[rng.randrange(len(victim))]
    tasks = (entry for s in streams for entry in looped(s, lists[s]))
    return sink_json(tensors, *opening, *tasks, queues=_queues(rng.randint(1, 3))), {}


def unknown_switches(count):
    """Each is on a value of its own. After the last, a kernel reads what nothing wrote."""
    tensors, tasks = {"x": tensor(), "y": tensor()}, []
    for number in range(count):
        tensors[f"u{number}"] = tensor([], "int32", unknown=True)
        labels = [2 * number, 2 * number + 1]
        tasks.append(task("label_switch", index=f"u{number}", labels=labels))
        tasks += (task("label_set", label=label) for label in labels)
    return sink_json(tensors, *tasks, kernel("Neg", "x", "y"))
