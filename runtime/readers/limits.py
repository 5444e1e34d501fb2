"""Size limits on files. Each is checked before the work that it bounds."""

from runtime.errors import InputError, OperandError
from runtime.graph.model import Graph
from runtime.limits import max_device_bytes, max_nesting, max_nodes


def check_node_limit(count: int, place: str, noun: str = "nodes") -> None:
    if count > max_nodes():
        problem = f"it has {count:,} {noun}, and the limit is {max_nodes():,}"
        raise InputError(place, problem, "Give a part of the model, or raise TASKSINK_MAX_NODES.")


def check_graph_limits(graph: Graph, place: str) -> None:
    level, count = [graph, *graph.functions.values()], 0
    for _ in range(max_nesting() + 1):
        count += sum(len(member.nodes) for member in level)
        level = [inner for member in level for node in member.nodes for inner in node.subgraphs()]
        if not level:
            check_node_limit(count, place)
            return
    problem = f"its subgraphs nest deeper than the limit of {max_nesting():,}"
    raise InputError(place, problem, "Flatten it, or raise TASKSINK_MAX_NESTING.")


class ValueBudget:
    """The bytes that a file's values may take. A small file can describe very large ones."""

    def __init__(self) -> None:
        self._limit = self._left = max_device_bytes()

    def take(self, nbytes: int) -> None:
        self._left -= nbytes
        if self._left < 0:
            raise OperandError(
                f"with its {nbytes:,} bytes, the model's values pass the limit of {self._limit:,}",
                "Use smaller shapes, or raise TASKSINK_MAX_DEVICE_BYTES.",
            )
