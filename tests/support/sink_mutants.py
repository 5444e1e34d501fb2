"""Changes to sink JSON that keep its structure, so that most get past the reader."""

import copy
import json
import random

from runtime import compile_graph, read_model
from runtime.dumps.sink_json import write_sink
from runtime.graph.types import DTYPE_NAMES
from runtime.sink.sink import Sink

_OPERAND_LISTS = ("inputs", "outputs", "tensors", "frees", "workspaces")
_OPERANDS = ("src", "dst", "index", "left", "right", "output")
_ODD_FLOATS = ("nan", "inf", "-inf", 0.0, -0.0, 1e38, -1e38, 1e-45)


def document_of(model, folder, name):
    """Sink JSON for a model. Its large constants stay in `folder`, for its mutants to use."""
    path = folder / f"{name}.json"
    write_sink(model if isinstance(model, Sink) else compile_graph(model), path)
    return json.loads(path.read_text())


def read_in(folder, document):
    path = folder / "mutant.json"
    path.write_text(json.dumps(document))
    return read_model(path)


def mutant(document, seed):
    rng, document = random.Random(seed), copy.deepcopy(document)
    mutator = _Mutator(document, rng)
    for _ in range(rng.choice([1, 1, 2, 3, 5])):
        if document["tasks"] and document["tensors"]:
            getattr(mutator, rng.choice(_MUTATIONS))()
    return document


class _Mutator:
    def __init__(self, document, rng):
        self._document, self._rng = document, rng
        self._tasks, self._tensors = document["tasks"], document["tensors"]

    def _task(self, *fields):
        """One that has any of `fields`, or else a throwaway."""
        found = [t for t in self._tasks if not fields or any(f in t for f in fields)]
        return self._rng.choice(found or [{}])

    def _name(self, like=None):
        """Mostly of the same type as `like`, which validation is likelier to accept."""
        names = list(self._tensors)
        if like in self._tensors and self._rng.random() < 0.9:
            names = [name for name in names if self._type(name) == self._type(like)]
        return self._rng.choice(names)

    def _type(self, name):
        return [self._tensors[name].get(key) for key in ("dtype", "shape", "sequence")]

    def _stream(self):
        return self._rng.choice([stream["id"] for stream in self._document["streams"]])

    def _labels(self):
        return [task["label"] for task in self._tasks if task["type"] == "label_set"] or [0]

    def _insert(self, kind, **fields):
        task = {"type": kind, "stream": self._stream(), **fields}
        self._tasks.insert(self._rng.randint(0, len(self._tasks)), task)

    def _scalar(self, dtype, value):
        name = f"new{len(self._tensors)}"
        content = self._rng.choice([{"value": value}, {"value": value}, {"unknown": True}, {}])
        self._tensors[name] = {"dtype": dtype, "shape": [], **content}
        return name

    def other_stream(self):
        self._task()["stream"] = self._rng.choice([self._stream(), self._stream(), 2**32 - 1])

    def other_event(self):
        self._task("event")["event"] = self._task("event").get("event", 0)

    def other_destination(self):
        task = self._task("labels", "target", "label")
        if "labels" in task:
            task["labels"] = self._rng.choices(self._labels(), k=self._rng.randint(1, 3))
        elif "target" in task:
            task["target"] = self._stream()
        elif task.get("type") == "label_goto":
            task["label"] = self._rng.choice(self._labels())

    def other_operand(self):
        task = self._task(*_OPERAND_LISTS, *_OPERANDS)
        if keys := [key for key in (*_OPERAND_LISTS, *_OPERANDS) if task.get(key)]:
            key = self._rng.choice(keys)
            holder = task if key in _OPERANDS else task[key]
            at = key if key in _OPERANDS else self._rng.randrange(len(holder))
            holder[at] = self._name(holder[at])

    def other_offset(self):
        offsets = [entry.get("offset", 0) for entry in self._tensors.values()]
        shift = self._rng.choice([0, 0, 0, 1, 4, 8, 2**40])
        self._tensors[self._name()]["offset"] = self._rng.choice(offsets) + shift

    def alias(self):
        entry = self._tensors[name := self._name()]
        for key in ("offset", "value", "stored"):
            entry.pop(key, None)
        entry["alias_of"] = self._name(name)

    def other_interface(self):
        names = self._document[self._rng.choice(["inputs", "outputs"])]
        names[self._rng.randint(0, len(names)) :] = [self._name()] * self._rng.randint(0, 2)

    def drop(self):
        self._tasks.remove(self._task())

    def drop_many(self):
        del self._tasks[self._rng.choice([0, self._rng.randrange(len(self._tasks))]) :]

    def duplicate(self):
        self._insert(kind=(task := copy.deepcopy(self._task())).pop("type"), **task)

    def swap(self):
        one, other = (self._rng.randrange(len(self._tasks)) for _ in range(2))
        self._tasks[one], self._tasks[other] = self._tasks[other], self._tasks[one]

    def empty_stream(self):
        stream = self._rng.randrange(100, 10**6)
        self._document["streams"].append({"id": stream, "wait_active": self._rng.random() < 0.5})
        self._insert("stream_active", target=stream)

    def sleep_or_wake(self):
        self._rng.choice(self._document["streams"])["wait_active"] ^= True

    def new_control(self):
        rng, index = self._rng, self._scalar("int32", self._rng.choice([0, 1, -1, 99]))
        kinds = {
            "event_record": {"event": rng.randrange(3)},
            "event_wait": {"event": rng.randrange(3)},
            "end_graph": {},
            "stream_active": {"target": self._stream()},
            "stream_switch": {
                "left": index,
                "cond": "==",
                "right": index,
                "target": self._stream(),
            },
            "stream_switch_n": {"index": index, "targets": [self._stream(), self._stream()]},
            "label_goto": {"label": rng.choice(self._labels())},
            "label_switch": {"index": index, "labels": rng.choices(self._labels(), k=2)},
        }
        kind = rng.choice(list(kinds))
        if kind.startswith("label") and not self._task("label"):
            self._insert("label_set", label=0)
        self._insert(kind, **kinds[kind])

    def new_work(self):
        name = self._name()
        if self._rng.random() < 0.3:
            self._insert("clean", tensors=[name] * self._rng.randint(0, 2))
        else:
            self._insert("memcpy", src=name, dst=self._name(name))

    def new_queue_user(self):
        rng, name = self._rng, self._name()
        queues = self._document.setdefault("queues", {})
        dtype, shape, _ = self._type(name)
        spec = {"size": rng.randint(1, 2), "dtype": dtype, "shapes": [shape]}
        queue = f"{dtype}{shape}"
        queues.setdefault(
            queue, spec | {"drain": rng.random() < 0.3, "host_interval_us": rng.choice([0, 0, 3])}
        )
        users = {
            "queue_put": {"inputs": [name]},
            "queue_get": {"outputs": [self._name(name)], "pop": rng.random() < 0.8},
            "queue_size": {"output": self._scalar("int64", 0)},
            "queue_clear": {},
        }
        for kind in rng.choices(list(users), [3, 3, 1, 1], k=rng.randint(0, 4)):
            self._insert(kind, queue=queue, **users[kind])

    def kernel_flag(self):
        flags = self._rng.choice(["atomic", "opaque", "opaque suspect", "opaque unsupported"])
        self._task("op").update(dict.fromkeys(flags.split(), True))

    def valueless(self):
        for task in self._tasks:
            task.update({"opaque": True} if "op" in task else {})
        for name, entry in self._tensors.items():
            had_value = [entry.pop(key) for key in ("value", "stored") if key in entry]
            if had_value or name in self._document["inputs"]:
                entry["unknown"] = True

    def workspace(self):
        positions = [0] * self._rng.randint(0, 1)
        self._task("op").update(workspaces=[self._name()], atomic_workspaces=positions)

    def pooled(self):
        entry = self._tensors[name := self._name()]
        entry.pop("offset", None)
        entry["shape"] = self._rng.choice([None, [None] * len(entry["shape"] or [])])
        if self._rng.random() < 0.5:
            self._task()["frees"] = [name]

    def sink_loop(self):
        counters = [name for name in self._tensors if self._type(name)[:2] == ["int32", []]]
        counter = self._rng.choice([*counters, self._scalar("int64", 0)])
        self._document["loop"] = {"size": self._rng.choice([0, 3]), "counter": counter}

    def tight_profile(self):
        limit = self._rng.choice(
            ["streams", "events", "labels", "tasks_per_stream", "memory_bytes"]
        )
        self._document["profile"] = {limit: 1}

    def other_cost(self):
        for task in self._rng.choice([self._tasks, [self._task()]]):
            task["cost_us"] = self._rng.choice([0, 0, 1e-300, 1e15])

    def _retype(self, **fields):
        """Every tensor of one type alike, so that the kernels between them still fit."""
        before = self._type(self._name())
        for name in [name for name in self._tensors if self._type(name) == before]:
            entry = self._tensors[name]
            entry.update(fields)
            if [entry.pop(key) for key in ("value", "stored") if key in entry]:
                entry["value"] = 1

    def other_shape(self):
        self._retype(shape=self._rng.choice([[0], [0, 4], [3, 0], [], [1], [2, 1, 3]]))

    def other_dtype(self):
        self._retype(dtype=self._rng.choice(DTYPE_NAMES))

    def odd_value(self):
        entry = self._tensors[self._name()]
        entry.pop("stored", None)
        is_float = "float" in entry["dtype"]
        entry["value"] = self._rng.choice(_ODD_FLOATS if is_float else (0, 1, -1, 100))


_MUTATIONS = [name for name in vars(_Mutator) if not name.startswith("_")]
