import sys

import click

from benchmarks.peers.captures import measure_captures
from benchmarks.peers.checking import measure_loading, measure_streams
from benchmarks.peers.control_flow import measure_control_flow
from benchmarks.peers.jobs import measure_dumps, measure_ranks
from benchmarks.peers.networks import measure_plans, measure_speed
from benchmarks.peers.processes import measure_footprint, measure_growth
from benchmarks.peers.quantized import measure_quantized
from benchmarks.peers.recording import measure_recording
from benchmarks.peers.sequences import measure_sequences
from benchmarks.peers.small_tasks import measure_small_tasks
from benchmarks.peers.verdicts import measure_verdicts
from benchmarks.table import print_table

PARTS = {
    "speed": measure_speed,
    "quantized": measure_quantized,
    "plans": measure_plans,
    "tasks": measure_small_tasks,
    "growth": measure_growth,
    "sequences": measure_sequences,
    "footprint": measure_footprint,
    "loading": measure_loading,
    "streams": measure_streams,
    "control": measure_control_flow,
    "verdicts": measure_verdicts,
    "dumps": measure_dumps,
    "ranks": measure_ranks,
    "recording": measure_recording,
    "captures": measure_captures,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    """Measure PARTS, or else all. The exit status is 1 if a target is missed."""
    ratios = (ratio for part in parts or PARTS for ratio in PARTS[part]())
    has_missed = print_table(("Figure", "tasksink", "Peer", "Ratio", "Target"), ratios)
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
