"""The paths through the switches on unknown values, under seed 0."""

from collections import deque
from typing import NamedTuple

from runtime.checker.engine.context import LOAD_EFFORT, CheckContext
from runtime.checker.engine.cycles import Runner
from runtime.checker.engine.path_condition import PathCondition
from runtime.limits import max_search_effort
from runtime.run.choices import Choices
from runtime.run.run import Run
from runtime.run.state import Choice

MOST_PATHS = 64
_MOST_PICKS = 2048


class BranchPath(NamedTuple):
    picks: tuple[Choice, ...] = ()
    # How many of them, from the first, some real values are known to take.
    feasible: int = 0

    @property
    def is_feasible(self) -> bool:
        return self.feasible == len(self.picks)


class BranchPaths(NamedTuple):
    paths: list[BranchPath]
    # No branch was left out, though a path may stop in a loop.
    has_every_branch: bool = True
    # And every path was followed to its end.
    is_complete: bool = True


class _Start(NamedTuple):
    """A path that is yet to be followed beyond its picks."""

    path: BranchPath
    condition: PathCondition
    # The step of its last pick.
    step: int


def branch_paths(context: CheckContext) -> BranchPaths:
    sink = context.sink
    if not sink.has_unknowns or not any(task.branches for task in sink.tasks):
        return BranchPaths([BranchPath()])
    paths, have_ended = list[BranchPath](), True
    # The oldest of more than these would never have its turn.
    pending = deque([_Start(BranchPath(), PathCondition(context), 0)], MOST_PATHS + 1)
    affordable = max_search_effort() // (4 * LOAD_EFFORT * len(sink.tasks)) + 1
    while pending and len(paths) < MOST_PATHS:
        # With this many to go there can be no proof, so further paths are worth only a budget.
        if len(paths) >= affordable and len(paths) + len(pending) > MOST_PATHS:
            break
        path, has_ended = _follow(context, pending)
        paths.append(path)
        have_ended &= has_ended
    return BranchPaths(paths, not pending, have_ended and not pending)


def _follow(context: CheckContext, pending: deque[_Start]) -> tuple[BranchPath, bool]:
    """Takes the last of `pending` on through each first branch, and adds the other branches."""
    path, condition, since = pending.pop()
    picks = Choices(path.picks).branches()
    with Run(context.sink, context.inputs) as run:
        # Picks are added in place. `take_branch` would go through all the earlier ones each time.
        run.model.set_picks(picks)
        runner = Runner(context, run)
        runner.run_to_end(context.max_steps)
        while (waiting := run.pending_branch) and len(path.picks) < _MOST_PICKS:
            condition = condition.after(run.history.tasks[since:])
            if not (branches := condition.branches(waiting.task, run.device)):
                break
            stream = context.sink.tasks[waiting.task].stream
            for branch, later in reversed(branches):
                longer = (*path.picks, Choice(0, stream, 0, branch))
                feasible = path.feasible + later.is_feasible
                pending.append(_Start(BranchPath(longer, feasible), later, run.position))
            path, condition, since = pending.pop()
            picks.setdefault(stream, []).append(branches[0][0])
            run.step()
            runner.run_to_end(context.max_steps)
    return path, waiting is None
