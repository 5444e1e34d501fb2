"""Finds the tasks of a sink that a log is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from runtime.logs.kernel_names import Binaries, is_binary, op_type_in, readings
from runtime.logs.lines import WARNING
from runtime.logs.records import Failure, Log, Process, Severity, Wait
from runtime.sink.info import KernelTaskInfo, TaskInfo
from runtime.sink.sink import Sink

_MOST_FAILURES = 16
_NEIGHBOURS = 2
_DOUBT = "A device numbers its streams and tasks itself, and the file does not say how."
_WORD = re.compile(r"""[^\s,;=\[\](){}<>"'`]+""")
# A name such as "add" or "task" is also prose, so it counts only where the log calls it a name.
_INTRODUCTION = re.compile(r"""(?:(?:name|op|node|kernel)\s*[=:\[(]\s*|["'`])$""", re.IGNORECASE)
_INTRODUCTION_LENGTH = 16
# The word "error" alone is also in "max error 0.001".
_FAILURE = re.compile(r"(?i:fail|(?<!de)fault|exception)|ERROR|Error\b")
_TASK_ID = re.compile(r"task(?:[ _]?id)?\W{1,6}(\d{1,10})", re.IGNORECASE)
_ONLY_MENTIONED = "A guess: the log mentions it, but does not say that it is the task that failed."


@dataclass(frozen=True, slots=True)
class Candidates:
    """`log`: the log names these tasks. `guess`: they only fit its ids or its kind of operator."""

    basis: Literal["log", "guess"]
    note: str
    # Indices, the best first.
    tasks: Sequence[int] = ()
    # The one that stands at the position that the ids give.
    guess: int | None = None
    # Where the ids are near the end or the middle of one stream: the tasks there, in their order.
    stretch: Sequence[int] = ()


def find_tasks(log: Log, sink: Sink, first_ranks: Sequence[int] = ()) -> Candidates | None:
    """None if the log speaks of no task. The failures of `first_ranks` come first."""
    finder = _Finder(sink)
    failures = sorted(log.failures, key=lambda pair: pair[0].rank not in first_ranks)
    # The failure of a rank that waits in a call is that wait.
    failures = [(p, f) for p, f in failures if f.names or not p.waits][:_MOST_FAILURES]
    named = [finder.by_names(*pair) for pair in failures if pair[1].names or pair[1].origins]
    if failures and not (failures[0][1].severity or log.is_excerpt):
        named = [
            replace(found, basis="guess", note=_ONLY_MENTIONED)
            for found in named
            if found and found.tasks
        ]
    if sure := [found for found in named if found and found.basis == "log" and found.tasks]:
        tasks = list({task: None for found in sure for task in found.tasks})
        more = " The others failed later, or on other ranks." * (len(tasks) > len(sure[0].tasks))
        if sure[0] is not named[0]:
            more += " The first failure in the log is not of a task here."
        return Candidates("log", sure[0].note + more, tasks)
    by_ids = next((finder.by_ids(*pair) for pair in failures if pair[1].task is not None), None)
    if not named and not log.waits:
        if reported := finder.mentioned(log, _reports(log)):
            return Candidates("log", "Named in the log.", reported)
        if mentioned := finder.mentioned(
            log, [x for x in log.error_lines if not WARNING.search(x)]
        ):
            near = [task for task in by_ids.tasks if task not in mentioned] if by_ids else []
            note = _ONLY_MENTIONED + " The others only fit the ids." * bool(near)
            return Candidates("guess", note, mentioned + near)
    if found := next((found for found in named if found and found.tasks), None):
        return found
    if log.waits:
        waits = sorted(log.waits, key=lambda pair: pair[0].rank not in first_ranks)
        return finder.by_call(*waits[0])
    if named and named[0]:
        return named[0]
    return by_ids


def _reports(log: Log) -> list[str]:
    """The lines that are about the failure itself: if it has ids, those that give them."""
    lines = [line for line in log.error_lines if not WARNING.search(line)]
    if ids := {str(f.task) for _, f in log.failures if f.severity and f.task is not None}:
        return [line for line in lines if not ids.isdisjoint(_TASK_ID.findall(line))]
    return [line for line in lines if log.is_excerpt or _FAILURE.search(line)]


def is_marker(task: TaskInfo) -> bool:
    """A task of an `.om` file, such as FusionStart, that only borrows the name of an operator."""
    return task.is_opaque and task.cost_us == 0 and not (task.reads or task.writes)


def _computes(task: TaskInfo) -> bool:
    """The copies of an `.om` file are opaque kernels here, but run on no core."""
    return task.type == "kernel" and not task.op_type.lower().startswith("memcpy")


class _Finder:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._named: defaultdict[str, list[int]] = defaultdict(list)
        self._typed: defaultdict[str, list[int]] = defaultdict(list)
        self._binaries = Binaries()
        for index, task in enumerate(sink.tasks):
            if is_marker(task):
                continue
            stub, binary = (
                (task.stub, task.binary) if isinstance(task, KernelTaskInfo) else ("", "")
            )
            for name in {sink.task_name(index), task.source, stub} - {""}:
                self._named[name].append(index)
            self._typed[task.op_type.lower()].append(index)
            self._binaries.add(binary, index)

    def by_names(self, process: Process, failure: Failure) -> Candidates | None:
        """None if the log has only a binary's name, and the sink has none to compare it with."""
        names = failure.names
        ops = self._own(process, next(filter(None, map(self._op_named, names)), []))
        ops = ops or self._own(process, (i for n in failure.origins for i in self._op_named(n)))
        users = self._own(process, next(filter(None, map(self._binaries.users, names)), []))
        binaries = list(filter(is_binary, names))
        # A bare type, as the AI CPU gives, is not the name of an operator.
        alike = self._of_type(process, {op_type_in(name) for name in names})
        absent = [n for n in names if not is_binary(n) and not self._of_type(process, {n.lower()})]
        if failure.is_named_by_id and (ops or users):
            note = "A guess: an earlier line launches it under the failed ids, which are reused."
            return Candidates("guess", note, ops or users)
        if ops and binaries and not users and any(self._binaries.has(index) for index in ops):
            note = "A guess: the name fits, but the binary differs. Is this the model that ran?"
            return Candidates("guess", note, ops)
        if ops:
            return Candidates("log", "Named in the log.", [i for i in ops if i in users] or ops)
        if users and not absent:
            shared = f" {len(users):,} tasks share it, and any of them may have failed."
            note = "The log names its binary." + shared * (len(users) > 1)
            return Candidates("log", note, self._nearest_first(users, failure))
        if absent or (binaries and self._binaries):
            name = (absent or binaries or names)[0]
            note = f"Nothing in this model is named {name[:200]!r}. Is this the model that ran?"
            return Candidates("log", note)
        if alike:
            note = "A guess: the log gives only the kind of operator, and these are of that kind."
            return Candidates("guess", note, self._nearest_first(alike, failure))
        return None

    def mentioned(self, log: Log, lines: list[str]) -> list[int]:
        """The tasks whose names stand in `lines`, with no key that says so."""
        found = (index for line in lines for index in self._mentioned_in(line))
        alone = log.processes[0] if len(log.processes) == 1 else Process(file="")
        return self._own(alone, found)

    def by_call(self, process: Process, wait: Wait) -> Candidates:
        op = wait.call.op.lower().replace("recv", "receive")
        tasks = self._sink.tasks
        calls = self._own(process, (i for i, t in enumerate(tasks) if t.is_call or t.is_collective))
        calls = [i for i in calls if op in ("", tasks[i].op_type.lower().removeprefix("hcom"))]
        if not calls:
            return Candidates("guess", f"This model has no {wait.call.op or 'HCCL'} call.")
        in_group = [i for i in calls if getattr(tasks[i], "group", None) == wait.group]
        note = f"A guess: HCCL's ids are its own, so these are the {wait.call.op or 'HCCL'} calls."
        return Candidates("guess", note, in_group or calls)

    def by_ids(self, process: Process, failure: Failure) -> Candidates:
        sink, position = self._sink, failure.task or 0
        streams = {s: own for s, own in sink.stream_tasks.items() if self._own(process, own[:1])}
        stream = self._stream_id(process, failure.stream)
        kernels_only = failure.severity == Severity.KERNEL_FAULT
        own = streams.get(stream, []) if stream is not None else []
        if position < len(own) and (near := self._around(own, position, kernels_only)):
            lead = f"position {position} of stream {stream}, counted from 0, and its neighbours"
            return Candidates("guess", f"A guess: {lead}. {_DOUBT}", near, near[0], sorted(near))
        fitting = [tasks for tasks in streams.values() if position < len(tasks) + _NEIGHBOURS]
        fitting.sort(key=len, reverse=True)
        nears = list(filter(None, (self._around(t, position, kernels_only) for t in fitting)))
        if not nears:
            last = self._around(own, len(own) - 1, kernels_only) if own else []
            note = f"No stream of this model has a position {position}. {_DOUBT}"
            return Candidates("guess", note, stretch=sorted(last))
        tasks = [near[0] for near in nears] + [task for near in nears for task in near[1:]]
        where = "the model's only stream" if len(streams) == 1 else "each stream that is so long"
        note = f"A guess: the tasks near position {position} of {where}. {_DOUBT}"
        is_one = len(nears) == 1 and position < len(fitting[0])
        return Candidates("guess", note, tasks, tasks[0] if is_one else None)

    def _around(self, stream: list[int], position: int, kernels_only: bool) -> list[int]:
        """The task at a position, or the operator that its marker stands for, then neighbours."""
        tasks = self._sink.tasks
        places = [
            place
            for place, index in enumerate(stream)
            if not (is_marker(tasks[index]) or (tasks[index].ends_graph and self._binaries))
            and (not kernels_only or _computes(tasks[index]))
        ]
        if not places:
            return []
        marked = tasks[stream[min(position, len(stream) - 1)]].name
        middle = min(
            range(len(places)),
            key=lambda n: (
                not marked or tasks[stream[places[n]]].name != marked,
                abs(places[n] - position),
                places[n] < position,
            ),
        )
        near = range(max(0, middle - _NEIGHBOURS), min(len(places), middle + _NEIGHBOURS + 1))
        return [stream[places[n]] for n in sorted(near, key=lambda n: abs(n - middle))]

    def _stream_id(self, process: Process, stream: int | None) -> int | None:
        """A rank's log calls stream 3 what the job calls stream 203."""
        if stream is None or process.rank not in self._sink.ranks:
            return stream
        own = (other for other, device in self._sink.devices.items() if device == process.rank)
        pattern = f"{process.rank}0*{stream:02}"
        return next((other for other in own if re.fullmatch(pattern, str(other))), stream)

    def _nearest_first(self, tasks: list[int], failure: Failure) -> list[int]:
        if (position := failure.task) is None:
            return tasks
        sink = self._sink
        places = {i: place for own in sink.stream_tasks.values() for place, i in enumerate(own)}
        return sorted(tasks, key=lambda index: abs(places[index] - position))

    def _op_named(self, logged: str) -> list[int]:
        names = readings(logged, has_unique_id=not self._binaries)
        found = next((self._named[name] for name in names if name in self._named), [])
        # A clean or an event may be made for the same node.
        return sorted(found, key=lambda index: self._sink.tasks[index].type != "kernel")

    def _of_type(self, process: Process, types: set[str]) -> list[int]:
        return self._own(process, sorted(i for op in types for i in self._typed.get(op, ())))

    def _mentioned_in(self, line: str) -> Iterator[int]:
        for word in _WORD.finditer(line):
            bare = word[0].rstrip(".:!")
            for name in dict.fromkeys((word[0], bare, bare.partition(":")[2])):
                before = line[max(0, word.start() - _INTRODUCTION_LENGTH) : word.start()]
                before += word[0][: word[0].rfind(name)]
                is_prose = name.isalpha() or not re.search("[^0-9_.:-]", name)
                if not is_prose or _INTRODUCTION.search(before):
                    yield from self._op_named(name) or self._binaries.users(name)

    def _own(self, process: Process, tasks: Iterable[int]) -> list[int]:
        """Those of the process's rank, if the sink is a job that has it."""
        sink, distinct = self._sink, list(dict.fromkeys(tasks))
        if process.rank not in sink.ranks:
            return distinct
        return [index for index in distinct if sink.rank_of(index) == process.rank]
