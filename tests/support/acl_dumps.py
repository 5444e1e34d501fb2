"""ACL graph dumps, and a walk through every schedule of two replays that shares no runtime code."""

import json


def dump(streams, model=1, version=9):
    """`streams` maps an id to its tasks, as one string. `STREAM_ACTIVE>5` starts stream 5."""
    lines = []
    for stream, words in streams.items():
        for task, word in enumerate(words.split()):
            name, _, target = word.partition(">")
            args = {"Model Id": model, "Stream Id": stream, "Task Id": task}
            if version >= 9:
                args["Task Type"] = name.rstrip("_0123456789") if name.isupper() else "KERNEL_AIVEC"
                args |= {"Active Stream Id": int(target)} if target else {}
            entry = {"name": name, "pid": "7 aclGraph", "tid": f"stream{stream}", "ts": 10 * task}
            entry |= {"dur": 9.5, "ph": "X", "args": args}
            lines.append(json.dumps(entry, separators=(",", ":")))
    return "[\n" + ",\n".join(lines) + "\n]\n"


def brute_force(streams):
    """Which of `hang` and `stale` some schedule has. A wait with no record always passes."""
    queues = {stream: words.split() for stream, words in streams.items()}
    words = [word for queue in queues.values() for word in queue]
    starters = {
        int(word.partition(">")[2]): (lane, position)
        for lane, queue in enumerate(queues.values())
        for position, word in enumerate(queue)
        if ">" in word
    }
    # A signal is (family, key, the replay of its latest record).
    start = (1, (0,) * len(queues), frozenset())
    seen, stack, faults = {start}, [start], set()
    while stack:
        replay, cursors, signals = stack.pop()
        following = []
        for lane, (stream, queue) in enumerate(queues.items()):
            starter, position = starters.get(stream, (lane, -1))
            if cursors[lane] == len(queue) or cursors[starter] <= position:
                continue
            word, after = queue[cursors[lane]], signals
            if word.count("_") == 2:
                family, act, key = word.split("_")
                own = {signal for signal in signals if signal[:2] == (family, key)}
                if act == "RECORD":
                    after = signals - own | {(family, key, replay)}
                elif act == "RESET":
                    after = signals - own
                elif f"{family}_RECORD_{key}" in words:
                    if not own:
                        continue
                    if own != {(family, key, replay)}:
                        faults.add("stale")
                    after = signals - own if family == "NOTIFY" else signals
            moved = (*cursors[:lane], cursors[lane] + 1, *cursors[lane + 1 :])
            following.append((replay, moved, after))
        if cursors == tuple(map(len, queues.values())):
            following = [(2, start[1], signals)] * (replay == 1)
        elif not following:
            faults.add("hang")
        stack += [state for state in following if state not in seen]
        seen.update(following)
    return faults


def captured(rng, events, lanes=3):
    """What a capture gives: forks and joins in the host's order, then the closing tasks."""
    queues = [["Add"] for _ in range(lanes)]
    edges = [(0, lane) for lane in range(1, lanes)]
    edges += [rng.sample(range(lanes), 2) for _ in range(events - 2 * len(edges))]
    edges += [(lane, 0) for lane in range(1, lanes)]
    for key, (source, target) in enumerate(edges):
        queues[source].append(f"EVENT_RECORD_{key}")
        queues[target].append(f"EVENT_WAIT_{key}")
    queues[0] += [f"EVENT_RESET_{key}" for key in range(len(edges))] + ["NOTIFY_RECORD_99"]
    return queues


def random_streams(rng, reuses):
    """A capture with a few tasks moved, dropped or added. `reuses` records a key several times."""
    queues = captured(rng, rng.randint(2, 5), rng.randint(2, 3))
    if reuses and rng.random() < 0.5:
        for _ in range(2):
            for act in "RECORD", "WAIT":
                queue = rng.choice(queues)
                queue.insert(rng.randint(0, len(queue)), f"NOTIFY_{act}_0")
    for _ in range(rng.randint(0, 3)):
        source, target = rng.choice(queues), rng.choice(queues)
        change = rng.choice(["move", "drop", "add"])
        if change == "add" or len(source) < 2:
            act = rng.choice(["WAIT", "RESET"] + ["RECORD"] * 2 * reuses)
            word = f"EVENT_{act}_{rng.randrange(2)}"
        elif (word := rng.choice(source)).startswith("NOTIFY"):
            continue
        else:
            source.remove(word)
        if change != "drop":
            target.insert(rng.randint(0, len(target)), word)
    if rng.random() < 0.3:
        cut = rng.randrange(len(queues[0]))
        queues[0], rest = [*queues[0][:cut], f"STREAM_ACTIVE>{len(queues)}"], queues[0][cut:]
        queues.append(rest)
    return {stream: " ".join(queue) for stream, queue in enumerate(queues)}
