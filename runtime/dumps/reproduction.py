"""The files and the command with which a dump reproduces its run."""

from dataclasses import replace

from runtime.readers.json_files.replay import Draws, Replay
from runtime.run.execution import require_array
from runtime.run.run import Run
from runtime.sink.sink import Sink


def starting_point(run: Run, sink: Sink) -> tuple[Sink, Replay]:
    """`sink` with its variables as earlier executions left them, and the run's replay file."""
    draws = tuple(Draws(*item) for item in sorted(run.first_draws.items()))
    replay = Replay(choices=tuple(run.choices), draws=draws)
    if not run.earlier_executions:
        return sink, replay
    position, tensors = run.position, dict(sink.tensors)
    try:
        run.seek(0)
        for name, tensor in sink.tensors.items():
            if tensor.value is None or sink.layout.is_constant(name):
                continue
            if run.device.is_unknown(name):
                tensors[name] = replace(tensor, value=None, unknown=True)
            else:
                tensors[name] = replace(tensor, value=require_array(name, run.value(name)))
    finally:
        run.seek(position)
    return replace(sink, tensors=tensors), replay


def ending(run: Run) -> str:
    """Continues "The run ..."."""
    return "was paused" if run.status == "paused" else run.status


def readme(run: Run, *, has_replay: bool, has_sink: bool) -> str:
    options = f"--seed {run.seed} --max-steps {run.position}" + " --replay replay.json" * has_replay
    lines = [
        f"The run {ending(run)} at step {run.position}. To reproduce it:",
        "",
        f"    tasksink run {'sink.json' if has_sink else 'MODEL'} --inputs inputs.npz {options}",
        "",
    ]
    if run.failure:
        lines.append(run.failure.message)
    if not has_sink:
        lines.append("The weights are left out. Give the model, and its options, for MODEL.")
    elif run.earlier_executions:
        lines.append(
            f"It was execution {run.earlier_executions + 1} of its model. "
            "sink.json has the variables as the one before left them."
        )
    lines.append("Timestamps are simulated microseconds. Folder N holds pass N of each task.")
    return "".join(f"{line}\n" for line in lines)
