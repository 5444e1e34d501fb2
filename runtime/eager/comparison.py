"""What the same work costs as a sink and op by op."""

import numpy as np

from runtime.eager.state import Comparison, ModeCost
from runtime.graph.types import Array, is_float
from runtime.run.execution import MOST_STUDIED_STEPS, Execution, Progress


def compare_modes(
    sink_run: Execution, eager_run: Execution, progress: Progress | None = None
) -> Comparison:
    costs = []
    for run in (sink_run, eager_run):
        run.resume(max_steps=MOST_STUDIED_STEPS, progress=progress)
        state = run.state(most=0)
        costs.append(
            ModeCost(mode=state.mode, status=state.status, time_us=state.time_us, usage=state.usage)
        )
    same = None
    if sink_run.status == eager_run.status == "finished":
        mine, theirs = sink_run.outputs().values(), eager_run.outputs().values()
        same = len(mine) == len(theirs) and all(map(_is_close, mine, theirs))
    return Comparison(sink=costs[0], eager=costs[1], same_outputs=same)


def _is_close(one: Array, other: Array) -> bool:
    if one.shape != other.shape or not is_float(one.dtype):
        return np.array_equal(one, other)
    return np.allclose(one.astype(float), other.astype(float), 1e-3, 1e-5, equal_nan=True)
