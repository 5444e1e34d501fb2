"""Says which array of a reference belongs to which value of a run."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from runtime.compare.reference_files import Dumped, Entry
from runtime.dumps.tensor_files import file_part, scoped_name
from runtime.errors import InputError, suggest
from runtime.graph.types import Array, Shape, is_float
from runtime.sink.info import CleanTaskInfo
from runtime.sink.sink import Sink

# A dump in a format of the device, such as NC1HWC0, has its elements in another order.
_HOST_FORMATS = frozenset({"DefaultFormat", "ND", "NCHW", "NCDHW"})


class Names:
    """Finds a name from a key, which may have lost what a file name cannot hold."""

    def __init__(self, known: Iterable[str], given: Mapping[str, str]) -> None:
        self._known, self._given = set(known), given
        self._spellings: defaultdict[str, list[str]] = defaultdict(list)
        for name in self._known:
            self._spellings[_plain(name)].append(name)

    def exact(self, key: str) -> str | None:
        name = self._given.get(key, key)
        return name if name in self._known else None

    def loose(self, key: str) -> str | None:
        found = self._spellings.get(_plain(unquote(key)), [])
        return found[0] if len(found) == 1 and key not in self._given else None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_")


def by_name(
    entries: Sequence[Entry], known: Iterable[str], given: Mapping[str, str]
) -> dict[tuple[str, int | None], Entry]:
    """By tensor and, for a key like `name#2`, by occurrence. An exact name wins."""
    names = Names(known, given)
    entries = [entry for entry in entries if is_numeric(entry) and not entry.dumped]
    # A zip of a folder has that folder's name before every key.
    top = entries[0].key.partition("/")[0] + "/" if entries else ""
    is_wrapped = all(entry.key.startswith(top) for entry in entries)
    found: dict[tuple[str, int | None], Entry] = {}
    left = dict.fromkeys(sorted(entries, key=lambda entry: entry.key not in given))
    for find in names.exact, names.loose:
        for prefix in ("", top)[: 1 + is_wrapped]:
            for entry in list(left):
                key, occurrence = entry.key.removeprefix(prefix), None
                if not names.exact(key) and (numbered := re.fullmatch(r"(.*)#(\d{1,9})", key)):
                    key, occurrence = numbered[1], int(numbered[2])
                if name := find(key):
                    found.setdefault((name, occurrence), entry)
                    del left[entry]
    return found


def is_numeric(entry: Entry) -> bool:
    return entry.dtype.kind in "biufc" or is_float(entry.dtype)


@dataclass
class Pairing:
    named: dict[tuple[str, int | None], Entry]
    # From a dump: what a task wrote to a tensor at each of its passes, and what tasks read.
    written: dict[tuple[int, str, int], Entry] = field(default_factory=dict)
    read: dict[str, list[Entry]] = field(default_factory=dict)
    # How many values each tensor takes, where that may be more than one. None if unbounded.
    counts: Mapping[str, int | None] = field(default_factory=dict)
    used: set[Entry] = field(default_factory=set)
    # By stacked array: how many of its rows were taken.
    _rows: dict[Entry, int] = field(default_factory=dict)
    _stack: tuple[Entry, Array] | None = None

    def tensors(self) -> Iterator[tuple[Entry, str]]:
        """Each array that names a tensor, with that tensor."""
        yield from ((entry, name) for (name, _), entry in self.named.items())
        yield from ((entry, name) for (_, name, _), entry in self.written.items())
        yield from ((entry, name) for name, entries in self.read.items() for entry in entries)

    def unpaired(self, entries: Sequence[Entry]) -> Iterator[str]:
        """Of a stack that outlasts the run's loop: its first row that is left over."""
        for entry in entries:
            if entry not in self.used:
                yield entry.key
            elif entry in self._rows and self._rows[entry] < entry.shape[0]:
                yield f"{entry.key}#{self._rows[entry]}"

    def array(
        self, tensor: str, occurrence: int, shape: Shape, writer: tuple[int, int] | None = None
    ) -> Array | None:
        """The counterpart of one value. `writer` is its task, with that task's pass."""
        count = self.counts.get(tensor, 1)
        entry = self.written.get((writer[0], tensor, writer[1])) if writer else None
        entry = entry or self.named.get((tensor, occurrence))
        if not entry and (whole := self.named.get((tensor, None))):
            is_stacked = len(whole.shape) == len(shape) + 1 and whole.shape[1:] == shape
            if is_stacked and (count != 1 or (tensor in self.counts and whole.shape[0] == 1)):
                return self._row(whole, occurrence)
            entry = whole if count == occurrence + 1 else None
        if count == 1 and (reads := self.read.get(tensor)):
            entry = entry or reads[0]
        if not entry:
            return None
        self.used.update([entry, *self.read.get(tensor, ())])
        return entry.read()

    def _row(self, entry: Entry, occurrence: int) -> Array | None:
        if occurrence >= entry.shape[0]:
            return None
        if not self._stack or self._stack[0] is not entry:
            self._stack = entry, entry.read()
        self.used.add(entry)
        self._rows[entry] = occurrence + 1
        return self._stack[1][occurrence, ...]


def pairing(
    entries: Sequence[Entry], sink: Sink, known: Collection[str], given: Mapping[str, str]
) -> Pairing:
    for key, name in given.items():
        if name not in known:
            cure = suggest(name, known, "Map each name of the reference to one of the model.")
            raise InputError(f"The name map's {key!r}", f"the model has no tensor {name!r}", cure)
    found = Pairing(by_name(entries, known, given))
    dumps = [(e, e.dumped) for e in entries if e.dumped and is_numeric(e)]
    if not dumps:
        return found
    tasks, names, passes = _Tasks(sink), Names(known, given), defaultdict[object, int](int)
    for entry, dumped in sorted(dumps, key=lambda pair: pair[1].order):
        task, tensor = tasks.operand(dumped, given)
        if entry.key.rpartition("/")[2].startswith("Parameter.") and not tensor:
            tensor = names.loose(dumped.name)
        if not tensor or dumped.format not in _HOST_FORMATS:
            continue
        if task is None or not dumped.is_output:
            found.read.setdefault(tensor, []).append(entry)
        else:
            # Our own folders count a task's passes. MindSpore's count the graph's.
            number = passes[task, tensor] if dumped.tensor is None else dumped.order[0]
            found.written.setdefault((task, tensor, number), entry)
            passes[task, tensor] += 1
    return found


class _Tasks:
    """Finds the task that a dumped file is of."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._named: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
        self._writers: defaultdict[str, list[int]] = defaultdict(list)
        for index, task in enumerate(sink.tasks):
            name = sink.task_name(index)
            spellings = name, scoped_name(name), name.rpartition("/")[2]
            for spelling in {_plain(file_part(each)) for each in spellings}:
                self._named[sink.rank_of(index) if sink.ranks else 0, spelling].append(index)
            for tensor in () if isinstance(task, CleanTaskInfo) else task.writes:
                self._writers[tensor].append(index)

    def operand(self, dumped: Dumped, given: Mapping[str, str]) -> tuple[int | None, str | None]:
        rank = dumped.rank if self._sink.ranks else 0
        tasks = self._named.get((rank, _plain(file_part(dumped.name))), [])
        if dumped.tensor is not None:
            tensor = given.get(dumped.tensor, dumped.tensor)
            writers = self._writers.get(tensor, [])
            tasks = writers if len(writers) == 1 else [t for t in tasks if t in writers]
            return tasks[0] if len(tasks) == 1 else None, tensor
        if dumped.is_output and not dumped.slot and dumped.name in given:
            writers = self._writers.get(given[dumped.name], [])
            return writers[0] if len(writers) == 1 else None, given[dumped.name]
        if len(tasks) > 1:
            # MindSpore may write 0 for every task.
            tasks = [task for task in tasks if task and task == dumped.task]
        if len(tasks) != 1:
            return None, None
        task = self._sink.tasks[tasks[0]]
        operands = task.writes if dumped.is_output else task.reads
        return tasks[0], operands[dumped.slot] if dumped.slot < len(operands) else None
