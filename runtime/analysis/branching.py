"""The ways through a sink whose switches depend on unknown values."""

from collections import Counter

from runtime.analysis.subject import Subject
from runtime.debug.run import Run
from runtime.debug.views import Choice

MOST_WAYS = 64
# A loop on an unknown value could go round any number of times.
MOST_PICKS_OF_A_SWITCH = 3


def ways_through(subject: Subject) -> tuple[list[list[Choice]], bool]:
    """The picks of each way, as far as it is followed, and whether those are all the ways."""
    if not subject.sink.has_unknowns:
        return [[]], True
    is_complete = True
    ways: list[list[Choice]] = []
    pending: list[tuple[list[Choice], Counter[int]]] = [([], Counter())]
    for _ in range(4 * MOST_WAYS):
        if not pending or len(ways) >= MOST_WAYS:
            break
        picks, switches = pending.pop()
        with Run(subject.sink, subject.inputs, choices=picks) as run:
            run.resume(max_steps=subject.max_steps, progress=subject.progress)
            branch = run.pending_branch
        if branch is None:
            ways.append(picks)
        elif switches[branch.task] >= MOST_PICKS_OF_A_SWITCH:
            ways.append(picks)
            is_complete = False
        else:
            stream, seen = subject.sink.tasks[branch.task].stream, switches + Counter([branch.task])
            options = sorted(
                {branch.options.index(option) for option in branch.options}, reverse=True
            )
            pending += (([*picks, Choice(0, stream, 0, option)], seen) for option in options)
    return ways or [[]], is_complete and not pending
