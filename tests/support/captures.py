"""Captures written by hand, and at random, with no PyTorch."""

import json
import random

from tests.support.documents import read_bytes

HEADER = {"format": "tasksink.capture", "version": 1}
STREAMS = {0: ("default", ""), 1: ("user", "side"), 2: ("user", "other"), 3: ("user", "capturing")}


def view(block, offset=0, shape=(16,), strides=(1,)):
    """Of a block of 16 floats. `offset` is in elements."""
    return [block, 4 * offset, "float32", 4, list(shape), list(strides)]


class Script:
    """Each record is given its line of `train.py`."""

    def __init__(self, rank=None, ranks=None):
        self.records = [{"type": "start", "script": "train.py", "rank": rank, "ranks": ranks}]
        self.records += [
            {"type": "stream", "id": stream, "role": role, "name": name}
            for stream, (role, name) in STREAMS.items()
        ]
        self._lines, self._blocks = set(), 0

    def add(self, kind, line=None, **fields):
        if line is not None and line not in self._lines:
            self._lines.add(line)
            place = {"file": "train.py", "line": line, "statement": line, "text": f"code {line}"}
            self.records.append({"type": "frame", "id": line, **place})
        self.records.append({"type": kind, "frame": line, **fields})

    def block(self, address, stream=0, name="", graph=None):
        self._blocks += 1
        self.add("block", id=self._blocks, address=address, size=64, stream=stream, graph=graph)
        if name:
            self.add("name", block=self._blocks, name=name)
        return self._blocks

    def op(self, line, stream, reads=(), writes=()):
        reads, writes = ([view(o) if isinstance(o, int) else o for o in s] for s in (reads, writes))
        self.add("op", line, name="aten::add", stream=stream, reads=reads, writes=writes)

    def wait_stream(self, line, waiter, waited):
        event = 1000 + len(self.records)
        self.add("record", line, event=event, stream=waited)
        self.add("wait", line, event=event, stream=waiter)

    def within(self, line, stream, *op):
        """`with torch.cuda.stream(stream):` at `line`, around one operator on the next line."""
        self.add("set_stream", line, stream=stream)
        self.op(line + 1, stream, *op)
        self.add("set_stream", line, stream=0, is_exit=True)

    def text(self, status="finished"):
        end = [{"type": "end", "status": status}] if status else []
        return "".join(json.dumps(record) + "\n" for record in (HEADER, *self.records, *end))

    def sink(self, status="finished"):
        return read_bytes(self.text(status).encode())


def _random_op(rng, script, line, stream, blocks):
    def operand():
        shapes = [(0, (16,), (1,)), (rng.randrange(2), (8,), (2,)), (rng.randrange(13), (4,), (1,))]
        shapes += [(rng.randrange(3), (2, 4), (1, 4)), (rng.randrange(16), (3,), (0,))]
        return view(rng.choice(blocks), *rng.choice(shapes))

    script.op(line, stream, [operand()], [operand()] * (rng.random() < 0.5))


def _capture_graph(rng, script, line, blocks):
    script.add("capture_begin", graph=0, stream=3)
    script.wait_stream(line(), 2, 3)
    for _ in range(3):
        _random_op(rng, script, line(), rng.choice([2, 3]), blocks)
    script.wait_stream(line(), 3, 2)
    script.add("capture_end", graph=0)


def random_script(seed):
    """Three streams and the host, strided views, reused blocks, and perhaps a graph."""
    rng, script = random.Random(seed), Script()
    most_lines = rng.choice([3, 1000])
    live = {script.block(512 * n, n % 2): (512 * n, n % 2) for n in range(3)}
    pinned, kept = script.block(0, None), set()

    def line():
        return rng.randint(1, most_lines)

    if rng.random() < 0.3:
        kept = set(live)
        _capture_graph(rng, script, line, sorted(kept))
    for _ in range(rng.randint(4, 24)):
        stream, block, event = rng.randrange(3), rng.choice(sorted(live)), rng.randrange(2)
        action = rng.choice("ooooWWWWrwhsfffkkpg")
        if action == "o":
            _random_op(rng, script, line(), stream, [*live, pinned])
        elif action == "p":
            _random_op(rng, script, line(), None, [pinned])
        elif action == "W":
            script.wait_stream(line(), stream, rng.randrange(3))
        elif action in "rwh":
            kind = "record" if action == "r" else "wait"
            script.add(kind, line(), event=event, stream=None if action == "h" else stream)
        elif action == "s":
            script.add("synchronize", line(), streams=[stream])
        elif action == "k":
            script.add("record_stream", block=block, stream=stream)
        elif action == "f" and block not in kept:
            script.add("free", line(), block=block)
            place = live.pop(block)
            live[script.block(*place)] = place
        elif action == "g" and kept:
            script.add("replay", line(), graph=0, stream=stream)
    return script
