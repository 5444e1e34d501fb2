"""A figure beside its peer, and how two actions are timed."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from time import perf_counter, process_time


@dataclass(frozen=True, slots=True)
class Ratio:
    name: str
    ours: float
    peer: float
    unit: str
    # The most that ours / peer may be.
    target: float

    @property
    def is_missed(self) -> bool:
        return self.ours > self.target * self.peer

    def __str__(self) -> str:
        cells = (
            self.name,
            f"{self.ours:,.1f} {self.unit}",
            f"{self.peer:,.1f} {self.unit}",
            f"{self.ours / self.peer:.{2 if self.target > 0.01 else 3}f}",
            f"{self.target:g}{' missed' * self.is_missed}",
        )
        return f"| {' | '.join(cells)} |"


def processor_ms(action: Callable[[], object]) -> float:
    began = process_time()
    action()
    return 1000 * (process_time() - began)


def race(
    ours: Callable[[], object],
    peer: Callable[[], object],
    runs: int,
    clock: Callable[[], float] = perf_counter,
) -> tuple[float, float]:
    """The median milliseconds of each. They take turns, so that load on the machine hits both."""
    times: tuple[list[float], list[float]] = [], []
    for _ in range(runs + 1):
        for action, samples in zip((ours, peer), times, strict=True):
            began = clock()
            action()
            samples.append(1000 * (clock() - began))
    # The first turn only warms up.
    return median(times[0][1:]), median(times[1][1:])
