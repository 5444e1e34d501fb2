"""The steps of a run of a sink. An element's source is the last write to its bytes."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from runtime.device.collectives import exchange
from runtime.device.memory import as_bytes, as_tensor
from runtime.device.queues import DeviceQueue
from runtime.graph.inputs import feed_names
from runtime.graph.types import Array, Value
from runtime.nan_trace.byte_sources import ByteSources, Read, result_names
from runtime.nan_trace.recorder import Record, Recorder
from runtime.nan_trace.steps import Operand, QueueLog, Source, Step, Steps
from runtime.ops import dispatch
from runtime.run.execution import Progress
from runtime.run.executions import Recipe
from runtime.run.run import Run
from runtime.sink.calls import CollectiveTaskInfo
from runtime.sink.info import KernelTaskInfo, QueueGetTaskInfo, QueuePutTaskInfo

# The recorded steps of one replay. The windows grow, so that a near origin is cheap.
_FIRST_WINDOW, _LONGEST_WINDOW = 256, 1 << 15


class SinkSteps(Steps):
    def __init__(self, run: Run, progress: Progress | None) -> None:
        super().__init__(run.recipes(), progress)
        self._sink = run.sink
        self._recorder = Recorder(run.sink)
        self._run = Run(run.sink, run.inputs, seed=run.seed, observers=[self._recorder])
        self._evaluators: dict[int, Callable[..., Any]] = {}

    def close(self) -> None:
        self._run.close()

    def tensor(self, name: str, value: Value, *, as_written: bool) -> Operand:
        self._open(self.last_execution)
        return self._operand(name, value, self._end, is_own=as_written)

    @property
    def _queues(self) -> Mapping[str, DeviceQueue]:
        return self._run.queues

    def _replay(self, recipe: Recipe[Any]) -> tuple[Iterable[Value], int]:
        run, recorder, sink = self._run, self._recorder, self._sink
        run.begin_as(recipe)
        loaded = [
            np.array(run.device.value(name)) if self._is_variable(name) else tensor.value
            for name, tensor in sink.tensors.items()
            if tensor.value is not None
        ]
        logs = self._logs = {name: QueueLog() for name in sink.queues}
        with recorder.surveying(logs):
            self._advance(recipe.steps)
        self._past, self._end = run.past(), recipe.steps + 1
        # The recorder numbers only the steps that it watches.
        self._watched = (np.flatnonzero(recorder.watched[self._past.tasks]) + 1).data
        for log in logs.values():
            log.steps = [self._watched[number] for number in log.steps]
        self._bytes = ByteSources(sink, self._past, recipe, self._loaded)
        self._window = _FIRST_WINDOW
        self._posts = {
            end + 1: (member, [post + 1 for post in posts])
            for posts, ends in run.device.communicators.matched_steps(self._past)
            for member, end in enumerate(ends)
            if end is not None
        }
        first = recorder.first_nan
        return loaded, self._end if first is None else self._watched[first]

    def _advance(self, target: int) -> None:
        for _ in self._run.slices(target):
            if self._progress:
                self._progress(self._run.position)

    def _record(self, step: int) -> Record:
        number = bisect_left(self._watched, step)
        if (record := self._records.get(number)) is None:
            first = max(0, number + 1 - self._window)
            self._run.seek(self._watched[first] - 1, progress=self._progress)
            with self._recorder.recording(self._records, first):
                self._advance(step)
            self.work += step - self._watched[first] + 1000
            self._window = min(2 * self._window, len(self._records), _LONGEST_WINDOW)
            record = self._records.get(number)
        return cast(Record, record)

    def _step(self, number: int) -> Step:
        sink, index = self._sink, self._run.history.tasks[number - 1]
        task, record = sink.tasks[index], self._record(number)
        step = Step(
            task=index,
            name=sink.task_name(index),
            op=task.op_type,
            rank=sink.rank_of(index) if sink.ranks else None,
            operands=(),
            names=result_names(task),
            results=record.results,
        )
        if isinstance(task, KernelTaskInfo):
            self._add_kernel(step, task, record, number)
        elif isinstance(task, QueueGetTaskInfo):
            step.operands = self._got(task.queue, record.entry, record.results)
        elif isinstance(task, QueuePutTaskInfo):
            step.operands = self._operands(task.reads, record.operands, number)
            step.names = feed_names(task.queue, sink.queues[task.queue])
            step.results = record.operands
        elif task.is_call:
            self._add_call(step, number)
        else:
            # A copy moves bytes, so its source is read with its target's type.
            step.operands = self._operands(task.reads, record.results, number)
        return step

    def _add_kernel(self, step: Step, task: KernelTaskInfo, record: Record, number: int) -> None:
        kernels = self._sink.kernels
        if step.task not in self._evaluators:
            call = replace(kernels.call(task), values=())
            self._evaluators[step.task] = partial(dispatch.evaluate, call)
        step.evaluate, step.attrs = self._evaluators[step.task], task.attrs
        step.operands = self._operands(task.inputs, record.operands, number)
        if not record.sums:
            return
        held = dict(zip(task.accumulates, record.sums, strict=True))
        step.sums = self._operands(task.outputs, list(map(held.get, task.outputs)), number, True)
        kernel = kernels.static(step.task)
        step.workspaces = [
            self._operand(name, as_tensor(raw, need.type), number, is_sum=True)
            for name, need in zip(
                task.workspaces, kernel.workspaces if kernel else (), strict=False
            )
            if need.atomic
            and name in held
            and (raw := as_bytes(cast(Array, held[name]))).size >= need.type.nbytes
        ]

    def _add_call(self, step: Step, number: int) -> None:
        """Its operands are what its members posted."""
        sink, tasks = self._sink, self._run.history.tasks
        call, (member, posts) = sink.tasks[step.task], self._posts[number]

        def posted(post: int) -> list[Operand | None]:
            reads = sink.tasks[tasks[post - 1]].reads
            return self._operands(reads, self._record(post).operands, post)

        if not isinstance(call, CollectiveTaskInfo) or call.op == "broadcast":
            step.operands = posted(posts[getattr(call, "root", 0)])
            return
        step.operands = [operand for post in posts for operand in posted(post)]
        count = len(call.reads)
        step.evaluate = lambda arrays: [
            exchange(call, cast(list[Array], arrays[slot::count]))[member] for slot in range(count)
        ]

    def _operands(
        self, names: Sequence[str], values: Sequence[Value | None], step: int, is_sum: bool = False
    ) -> list[Operand | None]:
        return [
            None if value is None else self._operand(name, value, step, is_sum=is_sum)
            for name, value in zip(names, values, strict=True)
        ]

    def _operand(
        self, name: str, value: Value, step: int, *, is_own: bool = False, is_sum: bool = False
    ) -> Operand:
        read = Read(name, value, step, is_own, is_sum)
        return Operand(name, value, partial(self._source, self._execution, read))

    def _source(self, execution: int, read: Read, element: int) -> Source:
        self._open(execution)
        return self._bytes.source(read, element)

    def _is_variable(self, name: str) -> bool:
        return name in self._run.variables

    def _variable_at_end(self, name: str, element: int) -> Source:
        value = cast(Array, self._sink.tensors[name].value)
        return self._bytes.source(Read(name, value, self._end), element)
