"""The result of an execution, as JSON data and as terminal text."""

from typing import Any

from app.cli.debugging import stop_words
from app.cli.output import say, say_some
from runtime.run.execution import Execution, history_notice
from runtime.run.run import Run
from runtime.text import counted

_MOST_OUTPUTS_OF_JOB = 16


def outcome_of(run: Execution) -> dict[str, Any]:
    state = run.state(most=0)
    blocked = [
        {
            "stream": stream.id,
            "device": stream.device,
            "task": stream.task,
            "name": run.task_name(stream.task),
            "waits_for": stream.waits_for,
        }
        for stream in state.streams
        if stream.task is not None and state.status == "deadlocked"
    ]
    hang = None
    if blocked and isinstance(run, Run):
        from runtime.checker.rules.deadlocks import explain_hang

        hang = explain_hang(run)
    return {
        "status": state.status,
        "steps": state.step,
        "mode": state.mode,
        "seed": state.seed,
        "usage": state.usage,
        "simulated_time_us": state.time_us,
        "failure": state.failure,
        "blocked": blocked,
        "hang": hang,
        "pending_branch": state.pending_branch,
        "hits": [state.breakpoints[index] for index in state.hits],
        "outputs": run.output_states(),
        "notices": state.notices,
    }


def show_outcome(run: Execution, outcome: dict[str, Any]) -> None:
    status, steps = outcome["status"], counted(outcome["steps"], "step")
    say(f"{status} after {steps} ({outcome['simulated_time_us']:,.1f} us of simulated time)")
    if outcome["failure"]:
        say(f"  {outcome['failure'].message}")
    if outcome["hang"] and isinstance(run, Run):
        from app.cli.diagnostics import show_finding

        show_finding(run.sink, outcome["hang"])
    for stream in () if outcome["hang"] else outcome["blocked"]:
        say("  stream {stream} is blocked at task {task} ({name}), on {waits_for}".format(**stream))
    if pending := outcome["pending_branch"]:
        ways = ", ".join(f"{number} ({way})" for number, way in enumerate(pending.options))
        say(f"  Task {pending.task} switches on an unknown value. Pick with --branch: {ways}.")
    elif outcome["hits"]:
        say(f"  {stop_words(run, outcome['hits'][0])}")
    elif status == "paused" and run.is_at_history_limit:
        say(f"  {history_notice()}")
    elif status == "paused":
        say("  The step limit was reached: the model may loop for ever. See --max-steps.")
    if status == "finished":
        is_job = isinstance(run, Run) and run.sink.ranks
        lines = [f"  {output.name}: {output.summary}" for output in outcome["outputs"]]
        say_some(lines, _MOST_OUTPUTS_OF_JOB if is_job else None)
