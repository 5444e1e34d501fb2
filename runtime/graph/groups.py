"""Communication groups, and how a job's ranks share its names and input arrays."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Literal, TypeAlias, TypeVar

from msgspec import Meta, Struct

from runtime.errors import InputError, listing

MAX_RANKS = 2**16
Rank: TypeAlias = Annotated[int, Meta(ge=0, lt=MAX_RANKS)]
# The group of a call that names none.
WORLD = "world"
T = TypeVar("T")


class CommGroup(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The ranks of one communicator, in the order in which `root` and `peer` count them."""

    ranks: Annotated[tuple[Rank, ...], Meta(min_length=1)]
    library: Literal["hccl", "nccl"] = "hccl"
    # No file lists its ranks, and they were guessed from its name or its users.
    guessed: bool = False


def on_rank(rank: int, name: str) -> str:
    """A rank's name for a tensor or a queue, as the job has it."""
    return f"rank_{rank}/{name}"


def split_by_rank(given: Mapping[str, T], ranks: Collection[int]) -> dict[int, dict[str, T]]:
    """Each rank's arrays: those keyed `rank_K/NAME`, and those that have no such prefix."""
    own: dict[int, dict[str, T]] = {rank: {} for rank in ranks}
    shared = {}
    for key, array in given.items():
        if not (prefixed := re.fullmatch(r"rank_(\d{1,9})/(.*)", key, re.DOTALL)):
            shared[key] = array
        elif (rank := int(prefixed[1])) in own:
            own[rank][prefixed[2]] = array
        else:
            cure = f"Its ranks are: {listing(ranks)}."
            raise InputError(f"Input {key!r}", f"the job has no rank {rank}", cure)
    return {rank: shared | arrays for rank, arrays in own.items()}
