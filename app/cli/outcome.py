"""How an execution ended, as data and as text."""

from typing import Any

from app.cli.output import say
from runtime.debug.execution import Execution
from runtime.debug.views import TensorState
from runtime.text import counted

_SHOWN_VALUES = 6


def outcome_of(run: Execution) -> dict[str, Any]:
    state = run.state(most=0)
    blocked = [
        {
            "stream": stream.id,
            "task": stream.task,
            "name": run.task_name(stream.task),
            "waits_for": stream.waits_for,
        }
        for stream in state.streams
        if stream.task is not None and state.status == "deadlocked"
    ]
    return {
        "status": state.status,
        "steps": state.step,
        "mode": state.mode,
        "seed": state.seed,
        "usage": state.usage,
        "simulated_time_us": state.time_us,
        "failure": state.failure,
        "blocked": blocked,
        "outputs": run.output_states(),
        "notices": state.notices,
    }


def show_outcome(outcome: dict[str, Any]) -> None:
    status, steps = outcome["status"], counted(outcome["steps"], "step")
    say(f"{status} after {steps} ({outcome['simulated_time_us']:,.1f} us of simulated time)")
    if outcome["failure"]:
        say(f"  {outcome['failure'].message}")
    for stream in outcome["blocked"]:
        say("  stream {stream} is blocked at task {task} ({name}), on {waits_for}".format(**stream))
    if status == "paused":
        say("  The step limit was reached: the model may loop for ever. See --max-steps.")
    if status == "finished":
        for output in outcome["outputs"]:
            say(f"  {output.name}: {_described(output)}")


def _described(tensor: TensorState) -> str:
    if tensor.content != "valid" or tensor.shape is None:
        return "a sequence" if tensor.content == "valid" else tensor.content
    values = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in tensor.head]
    shown = ", ".join(values[:_SHOWN_VALUES] + ["..."] * (len(values) > _SHOWN_VALUES))
    return f"{tensor.dtype}{tensor.shape} = [{shown}]"
