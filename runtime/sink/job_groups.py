"""The groups of a job, from what the files of its ranks say of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import asdict

from runtime.errors import InputError, listing
from runtime.graph.group_inference import infer_members
from runtime.graph.groups import WORLD, CommGroup
from runtime.graph.model import Graph
from runtime.graph.op_traits import COMMUNICATION_OPS
from runtime.sink.sink import Sink

Models: TypeAlias = Mapping[int, Graph | Sink]
_POSITIONS = ("peer", "root", "dest_rank", "root_rank", "src_rank")


class JobGroups(NamedTuple):
    # Those that a file declares, and those that are inferred.
    groups: dict[str, CommGroup]
    # Those whose members the files do not decide, each with its size or 0.
    unlisted: dict[str, int]
    notices: list[str]


def job_groups(models: Models) -> JobGroups:
    found, guesses = JobGroups(_declared(models), {}, []), list[str]()
    users: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for rank in sorted(models):
        for name, size in models[rank].unlisted_groups.items():
            if name not in found.groups:
                users[name][rank] = size
    world, least = _world_size(models, found.groups), _least_sizes(models) if users else {}
    for name, sizes in users.items():
        size = max(sizes.values())
        members, guess = infer_members(name, list(sizes), size, least.get(name, 0), world)
        if members:
            found.groups[name] = CommGroup(members, guessed=bool(guess))
            guesses += filter(None, [guess])
        else:
            found.unlisted[name] = size
    if guesses:
        more = f"; and {len(guesses) - 4:,} more" * (len(guesses) > 4)
        found.notices.append(
            f"The files do not list the ranks of every group. The job takes "
            f"{'; '.join(guesses[:4])}{more}. A member that never uses its group may go unseen."
        )
    return found


def group_sizes(models: Models) -> dict[str, int]:
    """The number of ranks in each group that is used, where that is known."""
    groups, unlisted, _ = job_groups(models)
    world = _world_size(models, groups)
    known = unlisted | {name: len(group.ranks) for name, group in groups.items()}
    return {name: size for name in _least_sizes(models) if (size := known.get(name, world))}


def _least_sizes(models: Models) -> dict[str, int]:
    """For each group that is used: the size that its peers and roots call for."""
    least: dict[str, int] = {}
    for model in {id(model): model for model in models.values()}.values():
        uses: Iterable[Mapping[str, Any]]
        if isinstance(model, Graph):
            uses = (node.attrs for node in model.walk() if node.op in COMMUNICATION_OPS)
        else:
            uses = (asdict(task) for task in model.tasks if task.is_call)
        for attrs in uses:
            name = str(attrs.get("group", WORLD))
            named = (given for key in _POSITIONS if isinstance(given := attrs.get(key), int))
            least[name] = max(least.get(name, 0), max(named, default=0) + 1)
    return least


def _world_size(models: Models, groups: Mapping[str, CommGroup]) -> int:
    return 1 + max([*models, *(max(group.ranks) for group in groups.values())])


def _declared(models: Models) -> dict[str, CommGroup]:
    declared: dict[str, tuple[int, CommGroup]] = {}
    for rank, model in models.items():
        for name, group in model.groups.items():
            other, known = declared.setdefault(name, (rank, group))
            if known != group:
                problem = (
                    f"rank {other} declares it as {listing(known.ranks)} with {known.library}, and "
                    f"rank {rank} as {listing(group.ranks)} with {group.library}"
                )
                raise InputError(f"Group {name!r}", problem, "Give each group a name of its own.")
    return {name: group for name, (_, group) in declared.items()}
