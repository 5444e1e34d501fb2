"""A task as it stands at a run's position: all that its pane shows."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from runtime.run.dynamic import DynamicKernelState
from runtime.run.run import Run
from runtime.run.state import TensorState
from runtime.views.describe import task_view
from runtime.views.passes import Pass, pass_page
from runtime.views.sink_views import TaskView

# A task's index, or the task that runs next or has just run.
Selection: TypeAlias = int | Literal["next", "last"]


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskState:
    task: TaskView
    """The task itself."""
    tensors: list[TensorState]
    """Its inputs, outputs and workspaces at this step, each once."""
    latest_pass: Pass | None
    """Null if it has not run yet."""
    dynamic_kernel: DynamicKernelState | None
    """The phases of its latest launch, if it is a dynamic kernel."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Details:
    selected: TaskState | None
    """The task that was asked for; null if none is next, or none has run."""
    outputs: list[TensorState]
    """The outputs at this step, and then the arrays drained from queues."""


def task_state(run: Run, index: int) -> TaskState:
    task = task_view(run.sink, index)
    names = dict.fromkeys(tensor.name for tensor in (*task.inputs, *task.outputs, *task.workspaces))
    return TaskState(
        task=task,
        tensors=[run.tensor_state(name) for name in names],
        latest_pass=next(iter(pass_page(run, [index], 0, 1).items), None),
        dynamic_kernel=run.dynamic_kernel(index),
    )


def details_of(run: Run, selection: Selection) -> Details:
    if isinstance(selection, int):
        index: int | None = selection
    else:
        index = run.next_task if selection == "next" else run.last_task
    selected = None if index is None else task_state(run, index)
    return Details(selected=selected, outputs=run.output_states())
