"""What it takes to run an execution again, kept while a variable carries a NaN out of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from runtime.device.snapshots import Snapshot
from runtime.graph.types import Value
from runtime.limits import max_checkpoint_bytes
from runtime.run.inputs import Feed
from runtime.run.state import Choice
from runtime.run.statistics import is_finite

State = TypeVar("State")
# The state of a run of a sink.
Beginning: TypeAlias = tuple[Snapshot, list[Choice]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe(Generic[State]):
    # Counted from 1.
    number: int
    inputs: Feed
    # The device before the first step, and its size.
    state: State
    nbytes: int
    # The steps that took effect.
    steps: int


def still_needed(recipes: list[Recipe[State]], variables: Iterable[Value]) -> list[Recipe[State]]:
    """The latest that fit the checkpoints' budget, or none if the variables are all finite."""
    if all(map(is_finite, variables)):
        return []
    room = max_checkpoint_bytes()
    for count, recipe in enumerate(reversed(recipes)):
        room -= recipe.nbytes + sum(array.nbytes for array in recipe.inputs.values())
        if room < 0:
            return recipes[len(recipes) - count :]
    return recipes
