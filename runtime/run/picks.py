"""The branches that were picked for a run's switches on unknown values."""

from runtime.run.replay import Replay
from runtime.run.state import Pick

_MOST_PICKS = 3


def latest_picks(run: Replay) -> list[Pick]:
    """The last few up to the position, with that of the next task if it has one from before."""
    picked = [choice for choice in run.choices if choice.branch is not None]
    # A witness's picks all stand at step 0, wherever their switches are.
    places = {
        choice.step: (run.history.tasks[choice.step], choice.branch)
        for choice in reversed(picked)
        if choice.step < run.position
        and run.sink.tasks[run.history.tasks[choice.step]].stream == choice.stream
    }
    if picked and (index := run.next_task) is not None:
        task = run.sink.tasks[index]
        own = [choice.branch for choice in picked if choice.stream == task.stream]
        unused = own[run.device.picks_used[task.stream] :]
        if unused and any(map(run.device.is_unknown, task.reads)):
            places[run.position] = index, unused[0]
    picks = [
        Pick(step=step, task=index, options=options, branch=branch or 0)
        for step, (index, branch) in sorted(places.items())
        if (options := run.sink.tasks[index].branches)
    ]
    return picks[-_MOST_PICKS:]
