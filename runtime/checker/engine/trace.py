"""One schedule of a sink, run to its end."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from runtime.checker.engine.context import CheckContext
from runtime.checker.engine.cycles import Runner
from runtime.checker.engine.value_monitor import Observation, ValueMonitor
from runtime.checker.findings import Witness
from runtime.device.past import Past
from runtime.device.stream import POSTED
from runtime.graph.types import Array
from runtime.run.execution import MOST_STUDIED_STEPS
from runtime.run.run import Run
from runtime.run.state import Choice


class Trace:
    """Steps count from 1: step k is `tasks[k - 1]`."""

    def __init__(
        self,
        context: CheckContext,
        picks: Sequence[Choice],
        choices: Sequence[Choice],
        max_steps: int,
    ) -> None:
        self.context = context
        self.sink = context.sink
        self.picks, self.choices = list(picks), list(choices)
        idle = context.idle_kernels
        self.monitor = ValueMonitor(context.sink, idle)
        run = self.run = Run(
            context.sink,
            context.inputs,
            choices=[*picks, *choices],
            observers=[self.monitor],
            idle=idle,
        )
        self.cycle = Runner(context, run, forced_length(choices)).run_to_end(max_steps)
        run.model.release_tasks()
        self.status = run.status
        is_endless = self.cycle is not None and self.cycle.is_endless
        is_cut_short = self.is_cut_short = self.status == "paused" and not is_endless
        # Of a run that does not end, only the beginning is examined.
        length = min(run.position, MOST_STUDIED_STEPS) if is_cut_short else run.position
        self.task_array = run.history.task_column(length)
        self.tasks: list[int] = self.task_array.tolist()
        self.outcome_array = run.history.outcome_column(length)
        self.outcomes: list[int] = self.outcome_array.tolist()
        self.reached = np.zeros(len(self.sink.tasks), bool)
        self.reached[run.history.task_column(run.position)] = True
        # Those that are blocked where it ends, or where it has begun to repeat itself.
        self.blocked = [] if is_cut_short or run.failure else run.blocked_tasks
        self.past = Past(run.history, length, len(self.sink.tasks), self.blocked)
        context.charge_for(run)

    @cached_property
    def lanes(self) -> Array:
        return np.array(self.context.table.lanes, np.int64)[self.task_array]

    def step_of(self, observation: Observation) -> int | None:
        steps = np.flatnonzero(self.task_array == observation.task)
        return (
            int(steps[observation.pass_number - 1]) + 1
            if observation.pass_number <= len(steps)
            else None
        )

    def pass_of(self, step: int) -> int:
        """A call's post and its completion are one pass."""
        earlier = self.outcome_array[: step - 1][
            self.task_array[: step - 1] == self.tasks[step - 1]
        ]
        return int(np.count_nonzero(earlier != POSTED)) + 1

    def before(self, step: int) -> Witness:
        """This same schedule, stopped just before `step`."""
        return Witness(step=max(step - 1, 0), choices=[*self.picks, *self.choices])

    def reordered(self, schedule: ArrayLike) -> list[Choice]:
        """The choices that make a run begin with these lanes."""
        lanes, shared = np.asarray(schedule, np.int64), 0
        if not self.choices:
            length = min(len(lanes), len(self.lanes))
            differing = np.flatnonzero(lanes[:length] != self.lanes[:length])
            shared = int(differing[0]) if differing.size else length
        return [*self.picks, *choices_for(self.context, lanes, shared)]

    def brings_up(self, lead: Array, tasks: Iterable[int]) -> bool:
        """Whether `tasks` are next on their streams after the schedule `lead`."""
        context = self.context
        with Run(context.sink, context.inputs, choices=self.reordered(lead)) as run:
            run.resume(max_steps=len(lead), progress=context.progress)
            context.charge_for(run)
            is_there = run.position == len(lead) and not run.failure
            return is_there and set(tasks) <= set(run.device.cursors)


def forced_length(choices: Sequence[Choice]) -> int:
    """The position from which the seed decides again."""
    return choices[-1].step + choices[-1].count if choices else 0


def choices_for(context: CheckContext, lanes: Array, start: int = 0) -> list[Choice]:
    """Choices that force `lanes[start:]`, one for each stretch of a single stream."""
    streams = list(context.sink.stream_tasks)
    begins = (start + np.flatnonzero(np.diff(lanes[start:], prepend=-1))).tolist()
    stretches = zip(begins, [*begins[1:], len(lanes)], strict=False)
    return [Choice(begin, streams[lanes[begin]], end - begin) for begin, end in stretches]
