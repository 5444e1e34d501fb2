"""The brute-force oracle for a job, given as each rank's sink JSON. It uses none of the runtime."""

from itertools import combinations
from math import inf, prod

from tests.support.brute_force import Walk

_CALLS = ("collective", "send", "recv")
_NAMES = ("inputs", "outputs")


def _flattened(documents):
    """One document in which no two ranks share a name, a stream, an event or a byte."""
    tensors, tasks, first_stream = {}, [], 0
    for rank, document in enumerate(documents):
        for name, tensor in document["tensors"].items():
            moved = {"offset": tensor["offset"] + 1024 * rank} if "offset" in tensor else {}
            tensors[f"{rank}:{name}"] = tensor | moved
        streams = sorted({entry["stream"] for entry in document["tasks"]})
        for entry in document["tasks"]:
            own = {key: [f"{rank}:{n}" for n in entry[key]] for key in _NAMES if key in entry}
            own |= {key: (rank, entry[key]) for key in ("event", "label") if key in entry}
            own |= {"labels": [(rank, label) for label in entry.get("labels", ())]}
            own |= {"index": f"{rank}:{entry['index']}"} if "index" in entry else {}
            stream = first_stream + streams.index(entry["stream"])
            tasks.append(entry | own | {"rank": rank, "stream": stream})
        first_stream += len(streams)
    return {"tensors": tensors, "tasks": tasks, "queues": {"q": {"size": 0}}}


class JobWalk(Walk):
    """With `finishes_early`, a call waits only for its data. Otherwise it waits for every peer."""

    def __init__(self, documents, *, finishes_early):
        self.groups, self.finishes_early = documents[0]["groups"], finishes_early
        # Pairs of one rank's calls that are under way together.
        self.overlapping, self.mismatched = set(), set()
        super().__init__(_flattened(documents))

    def route(self, index):
        """What its calls match on, its ranks, and those whose data this rank needs."""
        entry = self.tasks[index]
        group, me = entry["group"], entry["rank"]
        ranks = self.groups[group]["ranks"]
        if entry["type"] != "collective":
            ends = (me, ranks[entry["peer"]])[:: 1 if entry["type"] == "send" else -1]
            return (group, ends, entry.get("tag", 0)), ends, ends[:1]
        root = ranks[entry.get("root", 0)]
        needed = {"broadcast": [root], "reduce": ranks if me == root else []}
        return group, ranks, needed.get(entry["op"], ranks)

    def reads(self, index):
        entry = self.tasks[index]
        is_receiver = entry.get("op") == "broadcast" and self.route(index)[2] != [entry["rank"]]
        return [] if is_receiver else super().reads(index)

    def signature(self, index):
        entry = self.tasks[index]
        names = entry.get("inputs") or entry.get("outputs", ())
        sizes = [(prod(self.tensors[n]["shape"]), self.tensors[n]["dtype"]) for n in names]
        return entry.get("op"), entry.get("reduction", "sum"), entry.get("root", 0), sizes

    def released_at(self, state, index):
        entry, values = self.tasks[index], dict(state.values)
        if entry["type"] not in _CALLS:
            return super().released_at(state, index)
        if (number := values.get(("posted", index))) is None:
            return inf if self.is_behind_earlier_call(index, values) else 0
        route, ranks, needed = self.route(index)
        posts = [values.get((route, r), ())[number:] for r in ranks]
        awaited = needed if self.finishes_early else ranks
        if not all(posts[ranks.index(rank)] for rank in awaited):
            return inf
        if any(self.signature(post[0]) != self.signature(index) for post in posts if post):
            self.mismatched.add(index)
            return inf
        return 0

    def is_behind_earlier_call(self, index, values):
        """NCCL runs one rank's calls on a communicator in the order of the list."""
        key = self.tasks[index]["rank"], self.tasks[index]["group"]
        return self.groups[key[1]].get("library") == "nccl" and any(
            (entry["rank"], entry.get("group")) == key and ("done", earlier) not in values
            for earlier, entry in enumerate(self.tasks[:index])
        )

    def note_pairs(self, state, ready):
        values = dict(state.values)
        active = sorted({*ready, *(i for i in state.cursors if ("posted", i) in values)})
        super().note_pairs(state, active)
        calls = [index for index in active if self.tasks[index]["type"] in _CALLS]
        for one, other in combinations(calls, 2):
            if self.tasks[one]["rank"] == self.tasks[other]["rank"]:
                self.overlapping.add((one, other))

    def overlaps_itself(self, index):
        if self.tasks[index]["type"] not in _CALLS:
            return super().overlaps_itself(index)
        pairs = ((r, w) for _, r in self.reads(index) for _, w in self.writes(index))
        return any(read & written and read != written for read, written in pairs)

    def after(self, state, index):
        entry, values = self.tasks[index], dict(state.values)
        if entry["type"] not in _CALLS:
            return super().after(state, index)
        if values.pop(("posted", index), None) is not None:
            values["done", index] = True
            return super().after(state._replace(values=frozenset(values.items())), index)
        key = self.route(index)[0], entry["rank"]
        values["posted", index] = len(values.get(key, ()))
        values[key] = (*values.get(key, ()), index)
        self.touch_inputs(index, dict(state.owners))
        return state._replace(values=frozenset(values.items()))
