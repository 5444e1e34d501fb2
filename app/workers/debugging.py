"""The debugger's calls that take more than one method of a run."""

from dataclasses import replace

from runtime.errors import InputError
from runtime.run.breakpoints import tasks_of
from runtime.run.execution import Execution
from runtime.run.run import Run
from runtime.run.state import Breakpoint
from runtime.views.passes import PassPage, pass_page

MOST_BREAKPOINTS = 256


def edit_breakpoints(run: Execution, remove: list[Breakpoint], add: list[Breakpoint]) -> None:
    """As a move, it sees the list that the run's earlier moves left, so no edit undoes another."""

    def key(point: Breakpoint) -> Breakpoint:
        return replace(point, enabled=True)

    removed = set(map(key, remove))
    kept = [point for point in run.breakpoints if key(point) not in removed]
    points = {key(point): point for point in (*kept, *add)}
    if len(points) > MOST_BREAKPOINTS:
        problem = f"a run has at most {MOST_BREAKPOINTS}, and this would make {len(points)}"
        raise InputError("The breakpoints", problem, "Remove some first.")
    run.set_breakpoints(list(points.values()))


def passes(run: Run, kind: str, target: int | str, offset: int, limit: int) -> PassPage:
    return pass_page(run, tasks_of(run.sink, kind, target), offset, limit)
