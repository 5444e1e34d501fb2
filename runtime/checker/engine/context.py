"""What all parts of one check share: the sink, its inputs, and the effort spent so far."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from msgspec.structs import replace as with_fields

from runtime.checker.engine.accesses import AccessTable
from runtime.checker.engine.control_slice import ControlSlice
from runtime.checker.engine.task_risks import is_harmless, may_fail
from runtime.graph.types import Array
from runtime.run.execution import Progress
from runtime.run.run import Run
from runtime.sink.info import KernelTaskInfo
from runtime.sink.sink import Sink

# Effort is counted, not timed, so that a report is the same on any machine.
# One unit is roughly a microsecond of the host's time.
STEP_EFFORT = 10
LOAD_EFFORT = 100
_BYTES_PER_UNIT = 2_000
_FLOPS_PER_UNIT = 50_000


class CheckContext:
    def __init__(
        self, sink: Sink, inputs: Mapping[str, Array], max_steps: int, progress: Progress | None
    ) -> None:
        self.sink = sink = _passable(sink)
        self.inputs = inputs
        self.max_steps = max_steps
        self.table = AccessTable(sink)
        self.effort = 0
        self.progress = progress

    @cached_property
    def control_slice(self) -> ControlSlice:
        return ControlSlice(self.table)

    @cached_property
    def fault_slice(self) -> ControlSlice:
        """With the values that could make a task fail: all that can cause a fault."""
        indices = range(len(self.sink.tasks))
        return ControlSlice(self.table, (i for i in indices if may_fail(self.sink, i)))

    @cached_property
    def idle_kernels(self) -> set[int]:
        """Those that a trace need not compute: no switch, failure or first NaN depends on them."""
        sink = self.sink
        readers = [i for i, task in enumerate(sink.tasks) if task.reads and not task.is_opaque]
        harmless = {index for index in readers if is_harmless(sink, index)}
        # A copy that cannot fail matters only if what it writes does.
        copies = {i for i in readers if sink.tasks[i].copy_source and not may_fail(sink, i)}
        others = (i for i in readers if i not in harmless and i not in copies)
        return harmless and harmless - ControlSlice(self.table, others).tasks

    @cached_property
    def task_efforts(self) -> Array:
        sink = self.sink
        efforts = [STEP_EFFORT] * len(sink.tasks)
        for index, task in enumerate(sink.tasks):
            if not (task.writes or task.reads or isinstance(task, KernelTaskInfo)):
                continue
            kernel = sink.kernels.static(index)
            moved = kernel.bytes_moved if kernel else 0 if "values" in sink.omits else None
            if moved is None:
                places = map(sink.layout.placements.get, task.reads + task.writes)
                moved = sum([place.size for place in places if place])
            flops = kernel.flops if kernel else 0
            driven = LOAD_EFFORT * sink.kernels.is_dynamic(index)
            efforts[index] += driven + moved // _BYTES_PER_UNIT + flops // _FLOPS_PER_UNIT
        return np.array(efforts, np.int64)

    def charge_for(self, run: Run) -> None:
        steps = self.task_efforts[run.history.task_column(run.position)].sum()
        self.effort += LOAD_EFFORT * (10 + len(self.sink.tasks)) + int(steps)


def _passable(sink: Sink) -> Sink:
    """A run stops at an unsupported kernel, or a call that lacks its peers. A check goes past."""
    tasks = list(sink.tasks)
    for index, task in enumerate(tasks):
        if task.is_unsupported:
            tasks[index] = with_fields(task, unsupported=False)
        elif task.is_call and sink.lack_of_peers(index):
            tasks[index] = KernelTaskInfo(
                stream=task.stream,
                name=task.name,
                frees=task.frees,
                op=task.op_type,
                inputs=task.reads,
                outputs=task.writes,
                workspaces=task.scratch,
                opaque=True,
                attrs={"group": str(task.waits_on[0].key)},
            )
    return sink if tuple(tasks) == sink.tasks else replace(sink, tasks=tuple(tasks))
