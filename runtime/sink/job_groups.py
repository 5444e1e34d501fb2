"""The groups of a job, from what the files of its ranks say of them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

from runtime.errors import InputError, listing
from runtime.graph.group_inference import infer_members
from runtime.graph.groups import WORLD, CommGroup
from runtime.graph.model import Graph
from runtime.graph.op_traits import COMMUNICATION_OPS
from runtime.sink.sink import Sink

Models: TypeAlias = Mapping[int, Graph | Sink]


def job_groups(models: Models) -> tuple[dict[str, CommGroup], list[str]]:
    """Those that a file declares and those that are inferred, with a notice of any guesses."""
    groups = _declared(models)
    users: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for rank in sorted(models):
        for name, size in models[rank].unlisted_groups.items():
            if name not in groups:
                users[name][rank] = size
    world, guesses = _world_size(models, groups), list[str]()
    for name, sizes in users.items():
        members, guess = infer_members(name, list(sizes), max(sizes.values()), world)
        groups[name] = CommGroup(members)
        guesses += filter(None, [guess])
    more = f"; and {len(guesses) - 4:,} more" * (len(guesses) > 4)
    notice = (
        f"The files do not list the ranks of each group. They were taken, in this order, for "
        f"{'; '.join(guesses[:4])}{more}. A member that never uses its group may go unseen."
    )
    return groups, [notice] if guesses else []


def group_sizes(models: Models) -> dict[str, int]:
    """The number of ranks in each group that one of the graphs uses."""
    groups, _ = job_groups(models)
    world = _world_size(models, groups)
    graphs = {id(model): model for model in models.values() if isinstance(model, Graph)}
    nodes = (node for graph in graphs.values() for node in graph.walk())
    used = {str(node.attrs.get("group", WORLD)) for node in nodes if node.op in COMMUNICATION_OPS}
    return {name: len(groups[name].ranks) if name in groups else world for name in used}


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
