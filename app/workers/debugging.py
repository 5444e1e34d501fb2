"""The debugger's moves and questions, as a worker makes them on either kind of run."""

from dataclasses import replace

from runtime.errors import InputError
from runtime.run.breakpoints import tasks_of
from runtime.run.execution import Execution, Progress, step_limit
from runtime.run.run import Run, require_sink_run
from runtime.run.state import Breakpoint, Length
from runtime.views.passes import PassPage, pass_page

MOST_BREAKPOINTS = 256


def resume(
    run: Execution,
    *,
    backwards: bool,
    task: int | None,
    max_steps: int | None,
    progress: Progress | None = None,
) -> None:
    if isinstance(run, Run) or task is not None:
        require_sink_run(run, "Field 'task'").run_to_stop(
            backwards=backwards, task=task, max_steps=max_steps, progress=progress
        )
    elif backwards:
        run.step(-step_limit(max_steps), progress=progress)
    else:
        run.resume(max_steps=max_steps, progress=progress)


def step_stream(run: Execution, stream: int) -> None:
    require_sink_run(run, "Stepping one stream").step_stream(stream)


def take_branch(run: Execution, branch: int) -> None:
    require_sink_run(run, "Picking a branch").take_branch(branch)


def set_breakpoints(run: Execution, points: list[Breakpoint]) -> None:
    require_sink_run(run, "A breakpoint").set_breakpoints(points)


def edit_breakpoints(run: Execution, remove: list[Breakpoint], add: list[Breakpoint]) -> None:
    """As a move, it sees the list that the run's earlier moves left, so no edit undoes another."""

    def key(point: Breakpoint) -> Breakpoint:
        return replace(point, enabled=True)

    run = require_sink_run(run, "A breakpoint")
    removed = set(map(key, remove))
    kept = [point for point in run.stops.points if key(point) not in removed]
    points = {key(point): point for point in (*kept, *add)}
    if len(points) > MOST_BREAKPOINTS:
        problem = f"a run has at most {MOST_BREAKPOINTS}, and this would make {len(points)}"
        raise InputError("The breakpoints", problem, "Remove some first.")
    run.set_breakpoints(list(points.values()))


def length(run: Execution, seconds: float | None, progress: Progress | None = None) -> Length:
    if isinstance(run, Run):
        return run.length(seconds, progress)
    # An eager run has no checkpoints, so coming back would cost a replay from the start.
    return Length(run.furthest, complete=run.status != "paused")


def passes(run: Execution, kind: str, target: int | str, offset: int, limit: int) -> PassPage:
    run = require_sink_run(run, "A history of passes")
    return pass_page(run, tasks_of(run.sink, kind, target), offset, limit)
