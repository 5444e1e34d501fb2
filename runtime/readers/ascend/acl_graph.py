"""Makes a `Sink` of an ACL graph dump: one replay of its tasks, which have no operands."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any, NamedTuple

from runtime.readers.ascend.acl_dump import Entry, Model, models_of
from runtime.readers.limits import check_node_limit
from runtime.sink import info
from runtime.sink.sink import Sink, StreamInfo
from runtime.sink.validation import validate

_SIGNAL = re.compile(
    r"(EVENT|NOTIFY|MEM)_(RECORD|WAIT|RESET|WRITE)(?:_VALUE)?_([0-9]{1,20})(?:_([0-9]{1,20}))?"
)
# Other types of task that can block, or decide what runs.
_CONTROL = re.compile(r"(?=[A-Z0-9_]+\Z).*(WAIT|RESET|CONDITION|SWITCH|LABEL|MODEL_EXEC|ACTIVE)")
_ACTIVATION = "STREAM_ACTIVE"
# Keys and streams that cannot keep their own numbers get them from here on.
_FIRST_SPARE_ID = 1 << 20
_TASK_IDS = 1 << 16


class _Key(NamedTuple):
    family: str
    # An id or an address.
    number: int
    value: int | None


class _Ids:
    """Gives each owner the number that it asks for, if that is small and free."""

    def __init__(self) -> None:
        self._ids: dict[object, int] = {}
        self._taken: set[int] = set()
        self._spare = count(_FIRST_SPARE_ID)

    def of(self, owner: object, wanted: int) -> int:
        if owner not in self._ids:
            is_free = wanted < _FIRST_SPARE_ID and wanted not in self._taken
            self._ids[owner] = wanted if is_free else next(self._spare)
            self._taken.add(wanted)
        return self._ids[owner]


def read_acl_graph(entries: list[Entry], place: str) -> Sink:
    check_node_limit(len(entries), place, "tasks")
    models = models_of(entries)
    streams, events = _Ids(), _Ids()
    converters = [_Converter(model, streams, events, len(models) > 1) for model in models]
    tasks = [task for converter in converters for task in converter.tasks()]
    acts = Counter(signal[0] for signal in map(_signal, entries) if signal)
    notices = [notice for converter in converters for notice in converter.notices]
    if len(models) > 1:
        notices.append(f"The dump has {len(models)} models. Each is checked by itself.")
    sink = Sink(
        tensors={},
        streams=tuple(StreamInfo(target, True) for task in tasks for target in task.targets),
        tasks=tuple(tasks),
        facts={
            "ACL graph": ", ".join(f"model {c.entries[0].args.model}" for c in converters),
            "Tasks in the dump": f"{len(entries):,}",
            **{f"{act.title()}s": f"{acts[act]:,}" for act in ("RECORD", "WAIT", "RESET")},
        },
        omits=frozenset({"operands", "values"}),
        uncheckable=next((gap for converter in converters for gap in converter.gaps()), ""),
        notices=tuple(notices),
    )
    validate(sink)
    return sink


def _is_kernel(entry: Entry) -> bool:
    return entry.args.type.startswith("KERNEL")


def _signal(entry: Entry) -> tuple[str, _Key] | None:
    if _is_kernel(entry) or not (match := _SIGNAL.fullmatch(entry.name)):
        return None
    family, act, number, value = match.groups()
    return act, _Key(family, int(number), int(value) if value else None)


def _is_activation(entry: Entry) -> bool:
    return _ACTIVATION in (entry.name, entry.args.type)


def _continuations(streams: list[list[Entry]]) -> dict[Entry, int]:
    """The targets of activations, which CANN 8.5 omits, if `streams` are in order of creation.

    A full stream ends by starting a new one. Any other stream but the first begins with a wait.
    """
    targets: dict[Entry, int] = {}
    full: list[Entry] = []
    for position, entries in enumerate(streams):
        if position and "_WAIT" not in entries[0].name:
            if len(full) != 1:
                return {}
            targets[full.pop()] = entries[0].args.stream
        full += filter(_is_activation, entries[-1:])
    return {} if full else targets


class _Converter:
    """For one model. What another model records is outside it."""

    def __init__(self, model: Model, streams: _Ids, events: _Ids, is_one_of_many: bool) -> None:
        self._model, self._streams, self._events = model, streams, events
        self._is_one_of_many = is_one_of_many
        self.entries = [entry for entries in model.values() for entry in entries]
        self.notices: list[str] = []
        self._uses = Counter(filter(None, map(_signal, self.entries)))
        self._written = {key.number for act, key in self._uses if act == "WRITE"}
        # By the key of an event's id alone: those that it is recorded with, one for each count.
        self._counts: defaultdict[_Key, list[_Key]] = defaultdict(list)
        for key in (key for act, key in self._uses if act == "RECORD"):
            self._counts[key._replace(value=None)].append(key)
        self._activations = list(filter(_is_activation, self.entries))
        self._targets = self._find_targets()

    def tasks(self) -> Iterator[info.TaskInfo]:
        for entry in self.entries:
            common: dict[str, Any] = {
                "stream": self._stream(entry.args.stream),
                "name": self._name(entry),
            }
            signal = _signal(entry)
            if entry in self._targets:
                yield info.StreamActiveTaskInfo(**common, target=self._stream(self._targets[entry]))
            elif doubt := self._doubt(entry):
                yield _kernel(entry, **common, suspect=True, attrs={"doubt": doubt})
            elif not signal or signal[1].family == "MEM":
                yield _kernel(entry, **common)
            else:
                yield from self._event_tasks(*signal, common)

    def gaps(self) -> Iterator[str]:
        """Why the dump may lack some of the order between its tasks."""
        for entries in self._model.values():
            for one, other in pairwise(entries):
                if (other.args.task - one.args.task) % _TASK_IDS != 1:
                    yield (
                        f"the task ids of stream {one.args.stream} jump from {one.args.task} to "
                        f"{other.args.task}, so tasks may have been cut from the dump"
                    )
        for entry in self._activations:
            if entry not in self._targets:
                yield f"it is not known which stream {self._name(entry)} starts"
        acts = {(key.family, act) for act, key in self._uses}
        closing = {("EVENT", "RESET"), ("NOTIFY", "RECORD")}
        if ("EVENT", "RECORD") in acts and not acts & closing:
            yield "the dump lacks the resets and the notify that end a capture, so it may be cut"

    def _find_targets(self) -> dict[Entry, int]:
        stated = {e: e.args.target for e in self._activations if e.args.target is not None}
        if stated or not self._activations:
            starts = Counter(stated.values())
            return {e: s for e, s in stated.items() if s in self._model and starts[s] == 1}
        streams = list(self._model.values())
        targets = _continuations(streams[::-1]) or _continuations(streams)
        if targets:
            links = ", ".join(f"{e.args.stream} starts {s}" for e, s in targets.items())
            self.notices.append(
                f"The dump names no target of {_ACTIVATION}. Going by the streams that do not "
                f"begin with a wait, {links}."
            )
        return targets

    def _doubt(self, entry: Entry) -> str:
        """Why it is not known when a task ends, if so."""
        if not (signal := _signal(entry)):
            is_control = not _is_kernel(entry) and _CONTROL.match(entry.name)
            return "the dump does not say what it waits for or starts" if is_control else ""
        act, key = signal
        records = self._uses["RECORD", key]
        if act != "WAIT":
            return ""
        if key.family == "MEM" or (key.family == "EVENT" and key.number in self._written):
            return "the dump omits the values at this address"
        if not records:
            again = "; it is reset, so each replay needs a new one" * (("RESET", key) in self._uses)
            return f"no record in the dump{again}"
        is_short = key.family == "NOTIFY" and records < self._uses[signal]
        return "the dump has fewer records of it than waits" if is_short else ""

    def _event_tasks(self, act: str, key: _Key, common: dict[str, Any]) -> Iterator[info.TaskInfo]:
        if act == "RECORD":
            yield info.EventRecordTaskInfo(**common, event=self._event(key))
        elif act == "WAIT":
            keep = key.family == "EVENT"
            yield info.EventWaitTaskInfo(**common, event=self._event(key), keep=keep)
        else:
            for cleared in self._counts.get(key, [key]):
                yield info.EventResetTaskInfo(**common, event=self._event(cleared))

    def _name(self, entry: Entry) -> str:
        model = f"model {entry.args.model}, " * self._is_one_of_many
        return f"{entry.name} ({model}stream {entry.args.stream}, task id {entry.args.task})"

    def _stream(self, stream: int) -> int:
        return self._streams.of((self, stream), stream)

    def _event(self, key: _Key) -> int:
        return self._events.of((self, key), key.number if key.family == "EVENT" else info.MAX_ID)


def _kernel(entry: Entry, **fields: Any) -> info.KernelTaskInfo:
    # What follows an operator's name is a hash, a tiling key or an event's key.
    op = re.split(r"_(?:[0-9a-f]{32}|[0-9]+\Z)", entry.name)[0]
    return info.KernelTaskInfo(op=op or "Kernel", inputs=(), outputs=(), opaque=True, **fields)
