"""Takes a run step by step, and shows each value to a judge as it comes to be."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from runtime.compare.judge import Judge
from runtime.compare.table import Place
from runtime.device.stream import POSTED
from runtime.errors import OperandError
from runtime.graph.model import Node
from runtime.graph.types import Array
from runtime.run.execution import MOST_STUDIED_STEPS, Progress
from runtime.run.run import Run
from runtime.sink.calls import CallTaskInfo
from runtime.sink.info import TaskInfo

_PROGRESS_STEPS = 16


class Walk:
    """An alias has no task. It is seen when it is first read after a write of its bytes."""

    def __init__(self, run: Run, judge: Judge, makers: Mapping[str, Node]) -> None:
        self._run, self._sink, self._judge, self._makers = run, run.sink, judge, makers
        self._passes = Counter[int]()
        self._written = {name for task in run.sink.tasks for name in task.writes}
        # By the owner of some bytes: the task that last wrote them, and the position after it.
        self._writes: dict[str, tuple[int, int]] = {}
        # By alias: the writes that it was last seen after.
        self._seen: dict[str, list[object]] = {}
        # Under isolation: the aliases whose counterparts differ from their parents'.
        self._overrides: dict[str, Array] = {}
        # By group: what the ranks have posted to it since its last completion.
        self._posted: dict[str, list[str]] = {}
        self._is_open: set[str] = set()

    def to_end(self, progress: Progress | None) -> None:
        run = self._run
        for name in self._sink.inputs:
            if name not in run.variables and not self._sink.layout.is_constant(name):
                self._see_stored(Place(tensor=name), (), None)
        for name in sorted(run.variables):
            if not self._sink.writers.of(name)[0]:
                self._see_stored(Place(tensor=name), (), None)
        while (task := run.next_task) is not None and run.position < MOST_STUDIED_STEPS:
            before = run.position
            self._step(task)
            if run.position == before:
                return
            if progress and not run.position % _PROGRESS_STEPS:
                progress(run.position)
        if run.status == "finished":
            for name in self._sink.outputs:
                _restore(self._see_aliases(name))
            for name, entries in run.drained().items():
                self._judge.see(Place(tensor=name, step=run.position), entries, self._sink.queues)

    def _step(self, index: int) -> None:
        run, task, before = self._run, self._sink.tasks[index], self._run.position
        saved = [each for name in task.reads for each in self._see_aliases(name)]
        run.step()
        if run.failure or run.position == before:
            return
        written = run.last_writes()
        results = [value for name in written if (value := self._value(name)) is not None]
        _restore([s for s in saved if not any(np.shares_memory(s[0], r) for r in results)])
        is_post = run.history.outcomes[before] == POSTED
        sources = self._sources(task, is_post=is_post)
        for name in written:
            self._writes[self._sink.layout.root[name]] = index, run.position
            self._see_stored(self._place(name, index), sources, (index, self._passes[index]))
        self._passes[index] += not is_post

    def _sources(self, task: TaskInfo, *, is_post: bool) -> tuple[str, ...]:
        """What a task's results are made of. For a call, that is on the other ranks too."""
        if not isinstance(task, CallTaskInfo):
            return (*self._sink.data_reads(task), *task.accumulates)
        if is_post and task.group not in self._is_open:
            self._posted[task.group] = []
        (self._is_open.add if is_post else self._is_open.discard)(task.group)
        posted = self._posted.setdefault(task.group, [])
        posted += task.reads if is_post else ()
        return (*task.reads, *posted)

    def _place(self, tensor: str, task: int) -> Place:
        name, op = self._sink.task_name(task), self._sink.tasks[task].op_type
        return Place(tensor=tensor, task=task, name=name, op=op, step=self._run.position)

    def _value(self, name: str) -> Array | None:
        device = self._run.device
        try:
            value = None if device.is_unknown(name) else device.value(name)
        except OperandError:  # A result that nothing keeps.
            return None
        return value if isinstance(value, np.ndarray) else None

    def _see_stored(
        self, place: Place, sources: tuple[str, ...], writer: tuple[int, int] | None
    ) -> None:
        theirs = self._judge.see(place, self._value(place.tensor), sources, writer)
        if theirs is not None:
            self._run.model.overwrite(place.tensor, theirs)

    def _see_aliases(self, name: str) -> list[tuple[Array, Array]]:
        """Gives the bytes that it has replaced for one reader, each with what they held."""
        layout, saved = self._sink.layout, []
        for alias, parent in self._chain(name):
            writes: list[object] = [self._writes.get(layout.root[n]) for n in layout.backing(alias)]
            value = self._value(alias)
            # In a hand-written sink a task may write an alias itself.
            if self._seen.get(alias) != writes and alias not in self._written:
                self._seen[alias] = writes
                self._overrides.pop(alias, None)
                theirs = self._judge.see(self._alias_place(alias), value, [parent])
                if not (theirs is None or value is None or np.array_equal(theirs, value)):
                    self._overrides[alias] = theirs
            if alias in self._overrides and value is not None and value.flags.writeable:
                saved.append((value, value.copy()))
                value[...] = self._overrides[alias]
        return saved

    def _chain(self, name: str) -> list[tuple[str, str]]:
        """The aliases that reading `name` goes through, with their parents, the farthest first."""
        chain, pending = {}, [name]
        while pending:
            tensor = self._sink.tensors[alias := pending.pop()]
            if tensor.alias_of is not None and not self._sink.layout.is_constant(alias):
                chain[alias] = tensor.alias_of
                operands = tensor.view.inputs if tensor.view else ()
                pending += (n for n in (tensor.alias_of, *operands) if n and n not in chain)
        return list(chain.items())[::-1]

    def _alias_place(self, alias: str) -> Place:
        """Its bytes' writer answers for it, unless those were compared under another name."""
        parents = (parent for _, parent in self._chain(alias))
        write = self._writes.get(self._sink.layout.root[alias])
        if write and self._judge.paired.isdisjoint(parents):
            return self._place(alias, write[0])
        node, step = self._makers.get(alias), self._run.position
        return Place(
            tensor=alias, name=node.name if node else "", op=node.op if node else "", step=step
        )


def _restore(saved: list[tuple[Array, Array]]) -> None:
    for array, content in reversed(saved):
        array[...] = content
