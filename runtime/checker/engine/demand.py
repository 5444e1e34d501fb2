"""A run's demand on a channel, measured by a trial in which that channel never blocks."""

import numpy as np

from runtime.checker.engine.accesses import AccessTable
from runtime.checker.engine.control_slice import ControlSlice
from runtime.device.history import History
from runtime.device.model import RuntimeModel
from runtime.device.past import Past
from runtime.device.scheduler import TaskFailedError
from runtime.graph.types import Array
from runtime.limits import max_history_steps
from runtime.run.run import Run
from runtime.sink.channels import Channel

# The answer should come at once, so the trial is cut short by steps and by simulated work.
_MOST_STEPS = 100_000
_MOST_SIMULATED_US = 500_000
_SLICE = 256


def passes_without(run: Run, channel: Channel) -> Array | None:
    """How often each waiter would run. None if the channel's data decides, or it takes long."""
    sink = run.sink
    if sink.loop and not sink.label_tasks:
        return np.full(len(sink.tasks), sink.loop.size)
    if channel in ControlSlice(AccessTable(sink)).channels:
        return None
    model, log = RuntimeModel(sink, unblocked=channel), History()
    try:
        model.begin(run.inputs)
        device = model.state
        while device.ready_lanes() and (left := min(_MOST_STEPS, max_history_steps()) - len(log)):
            if max(device.clocks) > _MOST_SIMULATED_US:
                break
            model.advance(min(_SLICE, left), log)
    except TaskFailedError:
        return None
    finally:
        model.unload()
    return Past(log, len(log), len(sink.tasks)).passes if max(device.cursors) < 0 else None
