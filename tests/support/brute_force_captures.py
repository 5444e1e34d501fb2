"""CUDA's rules applied to a capture's records, with sets of operators and sets of bytes."""

from collections import defaultdict
from itertools import combinations, product


def _bytes(operand, blocks):
    block, offset, _, itemsize, shape, strides = operand
    places = (
        sum(i * s for i, s in zip(at, strides, strict=True)) for at in product(*map(range, shape))
    )
    base = blocks[block]["address"] + offset
    return {(blocks[block]["stream"], base + place * itemsize) for place in places}


class CaptureOracle:
    def __init__(self, records):
        # By stream, with None for the host, and by event: the operators that are surely done.
        self.done, self.events = defaultdict(frozenset), defaultdict(frozenset)
        self.ops, self.blocks, self.holders = [], {}, defaultdict(set)
        # By freed block: the operators that the allocator waits for; and those that it does not.
        self.awaited, self.unguarded = {}, set()
        # By stream: its unguarded frees since its last operator. Then those that a wait made safe.
        self.recent, self.waited_for = defaultdict(set), set()
        body, is_capturing = [], False
        for record in records:
            if record["type"] in ("capture_begin", "capture_end"):
                is_capturing = not is_capturing
            elif is_capturing:
                body += [record] * (record["type"] != "frame")
            elif record["type"] == "replay":
                self._replay(body, record["stream"])
            else:
                self._take(record)

    def _replay(self, body, stream):
        self.done[stream] |= self.done["replays"]
        for record in body:
            self._take(record | {"stream": stream if record["stream"] == 3 else "branch"})
        self.done["replays"] = self.done[stream]

    def _take(self, record):
        kind, stream, done = record["type"], record.get("stream"), self.done
        if kind in ("op", "record", "wait"):
            done[stream] |= done[None]
        if kind == "op":
            self.ops.append((record, done[stream]))
            done[stream] |= {len(self.ops) - 1}
            self.recent[stream].clear()
        elif kind == "record":
            self.events[record["event"]] = done[stream]
        elif kind == "wait":
            done[stream] |= self.events[record["event"]]
            self.waited_for |= {use for use in self.recent[stream] if use[1] in done[stream]}
        elif kind == "synchronize":
            done[None] = done[None].union(*map(done.__getitem__, record["streams"]))
        elif kind == "block":
            self.blocks[record["id"]] = record
        elif kind == "record_stream":
            self.holders[record["block"]].add(stream)
        elif kind == "free":
            self._free(record["block"])

    def _free(self, block):
        own, done = self.blocks[block]["stream"], self.done
        holders = self.holders[block] - {own}
        self.awaited[block] = frozenset().union(*(done[holder] for holder in holders))
        for index, (op, _) in enumerate(self.ops):
            is_user = any(operand[0] == block for operand in op["reads"] + op["writes"])
            if is_user and index not in self.awaited[block] | done[own] | done[None]:
                self.unguarded.add((block, index))
                self.recent[own].add((block, index))

    def racing_lines(self):
        found = set()
        for (index, (first, _)), (_, (second, before)) in combinations(enumerate(self.ops), 2):
            sides = [("writes", "reads"), ("writes", "writes"), ("reads", "writes")]
            for mine, theirs in sides if index not in before else ():
                for one, other in product(first[mine], second[theirs]):
                    is_held = one[0] != other[0] and index in self.awaited.get(one[0], ())
                    if not is_held and _bytes(one, self.blocks) & _bytes(other, self.blocks):
                        found.add(frozenset(f"train.py:{op['frame']}" for op in (first, second)))
        return found
