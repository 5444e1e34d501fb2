"""Type rules for the queue operators, which have no kernel."""

from collections.abc import Mapping
from dataclasses import replace

from runtime.errors import OperandError, suggest
from runtime.graph.model import QUEUE_SIZE_TYPE, Node, Queue
from runtime.graph.types import ValueType
from runtime.ops.operands import require_known_attrs


def queue_output_types(
    node: Node, given: list[ValueType], queues: Mapping[str, Queue]
) -> list[ValueType]:
    name = _queue_name(node, queues)
    entry = queues[name].entry
    taken = entry if node.op == "TensorsQueuePut" else []
    made = entry if node.op in ("GetNext", "TensorsQueueGet") else []
    if node.op == "TensorsQueueSize":
        made = [QUEUE_SIZE_TYPE]
    has_right_counts = len(node.inputs) == len(taken) and len(node.outputs) == len(made)
    if not has_right_counts or "" in node.inputs + node.outputs:
        problem = f"on queue {name!r} it has {len(taken)} inputs and {len(made)} outputs"
        raise OperandError(problem, "Name that many of each.")
    for result in made:
        result.check_size()
    if taken:
        queues[name].check_entry(name, list(map(_assuming_slot_shape, given, taken)))
    return made


def _assuming_slot_shape(given: ValueType, slot: ValueType) -> ValueType:
    """An open shape is checked when the task runs."""
    return replace(given, shape=slot.shape) if given.admits(slot.dims) else given


def _queue_name(node: Node, queues: Mapping[str, Queue]) -> str:
    known = ("queue", "pop") if node.op == "TensorsQueueGet" else ("queue",)
    require_known_attrs(node.attrs, known)
    pop = node.attrs.get("pop", True)
    if not isinstance(pop, int) or pop not in (0, 1):
        raise OperandError(f"its attribute 'pop' is {pop!r}", "Give true or false.")
    name = node.attrs.get("queue")
    if not isinstance(name, str) or name not in queues:
        cure = suggest(str(name), queues, "Name one that is declared in 'queues'.")
        raise OperandError(f"its attribute 'queue' names no queue: {name!r}", cure)
    return name
