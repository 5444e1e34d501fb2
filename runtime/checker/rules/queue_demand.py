"""How many entries a starved queue would have had to supply."""

from dataclasses import replace

from runtime.checker.engine.accesses import AccessTable
from runtime.checker.engine.control_slice import ControlSlice
from runtime.device.model import RuntimeModel
from runtime.device.stream import Command
from runtime.run.run import Run
from runtime.sink import info

# The answer should come at once, so the trial is cut short by steps and by simulated work.
_MOST_STEPS = 100_000
_MOST_SIMULATED_US = 500_000
_SLICE = 256


class _NeverStarved(Run):
    """A trial in which a get from an empty queue passes, and leaves its outputs as they were."""

    def __init__(self, starved: Run, queue: str) -> None:
        self._queue = queue
        super().__init__(starved.sink, starved.inputs)

    def _watched(self, model: RuntimeModel, index: int, command: Command) -> Command:
        task = model.sink.tasks[index]
        if not isinstance(task, info.QueueGetTaskInfo) or task.queue != self._queue:
            return command
        return replace(command, gate=None)


def entries_wanted(run: Run, queue: str) -> int | None:
    """None if the count cannot be had quickly, or depends on the entries' values."""
    sink = run.sink
    users = ((index, sink.tasks[index]) for index in sink.queue_tasks[queue])
    pops = [index for index, task in users if isinstance(task, info.QueueGetTaskInfo) and task.pop]
    if sink.loop and not sink.label_tasks:
        return sink.loop.size * len(pops)
    if queue in ControlSlice(AccessTable(sink)).queues:
        return None
    with _NeverStarved(run, queue) as trial:
        for _ in range(_MOST_STEPS // _SLICE):
            trial.resume(max_steps=_SLICE)
            if trial.status != "paused" or max(trial.model.control.clocks) > _MOST_SIMULATED_US:
                break
        return int(trial.past().passes[pops].sum()) if trial.status == "finished" else None
