"""Finds the operators that have no kernel, and reports them all in one message."""

from collections.abc import Iterator

from runtime.errors import InputError, suggest
from runtime.graph.blocks import Program
from runtime.graph.model import Node
from runtime.graph.op_traits import COMMUNICATION_OPS, QUEUE_OPS, STRUCTURAL_OPS
from runtime.ops import dispatch
from runtime.ops.registry import DEFINE_IT


def find_unsupported(program: Program) -> None:
    """Those of other domains whose shapes the file declares become tasks. Any other is an error."""
    unknown = [nodes for key, nodes in _uses(program).items() if not dispatch.is_known(*key)]
    if all(_can_be_a_task(node, program) for nodes in unknown for node in nodes):
        program.unsupported = {nodes[0].op for nodes in unknown}
        return
    first, known = unknown[0][0], [*dispatch.known_operators(), *STRUCTURAL_OPS]
    if first.op in known:
        cure = f"{first.op} belongs to another opset than {first.opset}; change the opset."
    elif "." in first.op:
        # A near name is no help here: the operators of one domain all begin alike.
        cure = f"{DEFINE_IT} For a check alone, declared shapes of its outputs are enough."
    else:
        cure = suggest(first.op, known, f"Use an operator from the manual's table. {DEFINE_IT}")
    if len(unknown) == 1 and len(unknown[0]) == 1:
        raise InputError(first.place, f"there is no operator {first.op!r}", cure)
    problem = f"it uses unknown operators: {_listed(unknown)}"
    raise InputError(f"Graph {program.name!r}", problem, cure)


def leave_unsupported(program: Program, node: Node, problem: str) -> bool:
    """A form that its kernel refuses leaves an operator without one, if its shapes are declared."""
    if not all(_can_be_a_task(other, program) for other in program.nodes() if other.op == node.op):
        return False
    program.unsupported.add(node.op)
    program.notices.append(f"{node.place}: {problem}.")
    return True


def unsupported_notices(program: Program) -> Iterator[str]:
    """To be asked once dead code is gone, since a run never meets that."""
    uses = _uses(program).items() if program.unsupported else ()
    if left := [nodes for (op, _), nodes in uses if op in program.unsupported]:
        yield (
            f"These operators are not supported: {_listed(left)}. "
            "The sink can be inspected and checked, but a run stops at the first of them. "
            "To run it, define them with runtime.register_operator."
        )


def _uses(program: Program) -> dict[tuple[str, int], list[Node]]:
    uses: dict[tuple[str, int], list[Node]] = {}
    for node in program.nodes():
        if not node.origin and node.op not in QUEUE_OPS and node.op not in COMMUNICATION_OPS:
            uses.setdefault((node.op, node.opset), []).append(node)
    return uses


def _listed(groups: list[list[Node]]) -> str:
    return ", ".join(
        f"{nodes[0].op} ({len(nodes)}, as in {nodes[0].name or next(iter(nodes[0].outputs), '')!r})"
        for nodes in groups
    )


def _can_be_a_task(node: Node, program: Program) -> bool:
    types = [program.declared.get(name) for name in node.outputs if name]
    return "." in node.op and all(
        declared and (declared.is_static or node.has_side_effect) for declared in types
    )
