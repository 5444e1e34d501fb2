"""Chooses each node's kernel, workspaces and cost, and turns jump arguments into copies."""

from collections.abc import Hashable

from msgspec.structs import replace

from runtime.compiler.back.aliases import declare_tensors, needs_no_task
from runtime.compiler.back.kernel_graph import MAIN_STREAM, KernelBlock, KernelGraph, KernelNode
from runtime.compiler.front.abstract_values import AbstractValue, call_for, signature
from runtime.compiler.front.lowering.builder import label_of
from runtime.errors import InputError
from runtime.graph.blocks import Block, Jump, Program
from runtime.graph.model import Clean, Node
from runtime.graph.op_traits import COLLECTIVE_OPS, COMMUNICATION_OPS, QUEUE_OPS
from runtime.ops import dispatch
from runtime.ops.cost import Profile
from runtime.ops.kernel import Kernel
from runtime.sink.calls import ring_us
from runtime.text import counted


def select_kernels(program: Program, profile: Profile) -> KernelGraph:
    graph = KernelGraph(program, profile)
    declare_tensors(program, graph)
    kernels = _StaticKernels(program, profile)
    for block in program.blocks.values():
        selected = KernelBlock(id=block.id, source=_source(block), end=block.end)
        graph.blocks[block.id] = selected
        for node in block.nodes:
            if not needs_no_task(program, node):
                selected.nodes += _select(graph, node, kernels, node.op in program.unsupported)
            elif node.op == "Split":
                split = KernelNode(op=node.op, name=node.name, non_task=True)
                selected.splits.setdefault(graph.owners[node.inputs[0]][0], []).append(split)
        if isinstance(block.end, Jump):
            selected.nodes += _parallel_copy(
                graph, program.blocks[block.end.target], block.end.args
            )
    return graph


def _source(made: Block | Node) -> str:
    return label_of(made.origin) if made.origin else ""


def _select(
    graph: KernelGraph, node: Node, kernels: "_StaticKernels", is_unsupported: bool
) -> list[KernelNode]:
    selected = KernelNode(
        op=node.op,
        inputs=node.inputs,
        outputs=node.outputs,
        attrs=node.attrs,
        opset=node.opset,
        stream=node.stream,
    )
    before: list[KernelNode] = []
    if node.op == "Assign":
        selected = replace(graph.copy(node.inputs[1], node.outputs[0]), stream=node.stream)
    elif is_unsupported:
        selected.attrs, selected.unsupported = {}, True
        written = (graph.tensors[name].type for name in selected.written)
        written_bytes = sum(made.nbytes for made in written if made.is_static)
        selected.cost_us = graph.profile.copy_us(written_bytes)
    elif node.op in QUEUE_OPS:
        before = _static_queue_inputs(graph, selected)
    elif node.op in COMMUNICATION_OPS:
        selected.cost_us = _communication_us(graph, node)
    elif found := kernels.of(node):
        kernel, selected.cost_us = found
        selected.atomic = kernel.atomic
        for position, workspace in enumerate(kernel.workspaces):
            name = graph.new_tensor(f"{node.name}/workspace_{position}", workspace.type)
            selected.workspaces += (name,)
            selected.atomic_workspaces += (position,) * workspace.atomic
    if node.clean:
        _add_clean(node, node.clean, selected)
    # Dynamic kernels and the nodes that lowering added stay on the main stream.
    if selected.stream is None and (selected.cost_us is None or node.origin):
        selected.stream = MAIN_STREAM
    selected.name, selected.source, selected.dump = node.name, _source(node), node.dump
    return [*before, selected]


def _communication_us(graph: KernelGraph, node: Node) -> float:
    """An estimate for the scheduler. An open shape counts as empty, an unknown group as a pair."""
    sides = ([graph.tensors[name].type for name in names] for names in (node.inputs, node.outputs))
    nbytes = max(sum(operand.nbytes for operand in side if operand.is_static) for side in sides)
    members = graph.group_sizes.get(node.attrs["group"], 2)
    return ring_us(graph.profile, COLLECTIVE_OPS.get(node.op, "send"), members, nbytes)


def _add_clean(node: Node, clean: Clean, selected: KernelNode) -> None:
    if selected.cost_us is None:
        problem = "its buffers cannot be cleaned, since their shapes are known only at run time"
        raise InputError(node.place, problem, "Drop the clean: the host zeroes what it allocates.")
    for role, positions, count in (
        ("output", clean.outputs, len(selected.outputs)),
        ("workspace", clean.workspaces, len(selected.workspaces)),
    ):
        if any(position >= count for position in positions):
            problem = f"it has {counted(count, role)}, so {role} {max(positions)} cannot be cleaned"
            raise InputError(node.place, problem, "Give positions that count from 0.")
    selected.atomic |= bool(clean.outputs)
    selected.atomic_workspaces = tuple(sorted({*selected.atomic_workspaces, *clean.workspaces}))
    selected.clean_name = clean.name


class _StaticKernels:
    """The kernels that can be bound at load, with their costs. Nodes that are alike share one."""

    def __init__(self, program: Program, profile: Profile) -> None:
        self._profile = profile
        self._facts = {name: AbstractValue.unknown(made) for name, made in program.types.items()}
        for name, value in program.constants().items():
            self._facts[name] = AbstractValue(program.types[name], value)
        self._known: dict[Hashable, tuple[Kernel, float]] = {}

    def of(self, node: Node) -> tuple[Kernel, float] | None:
        facts = self._facts
        if not all(facts[name].type.is_static for name in node.outputs if name):
            return None
        inputs = [facts[name] if name else None for name in node.inputs]
        if known := self._known.get(key := signature(node, inputs)):
            return known
        call = call_for(node, inputs)
        is_fixed = all(fact.type.is_static for fact in inputs if fact)
        kernel = dispatch.prepare(call) if is_fixed and dispatch.is_concrete(call) else None
        if not isinstance(kernel, Kernel):
            return None
        found = kernel, self._profile.kernel_us(kernel, call.inputs)
        if key:
            self._known[key] = found
        return found


def _static_queue_inputs(graph: KernelGraph, node: KernelNode) -> list[KernelNode]:
    """A queue's slots have fixed shapes, so a value with an open shape is put through a copy."""
    copies, inputs = [], []
    for name, slot in zip(node.inputs, graph.queues[node.attrs["queue"]].entry, strict=False):
        if not graph.tensors[name].type.is_static:
            copies.append(graph.copy(name, graph.new_tensor(f"{name}/entry", slot)))
            name = copies[-1].outputs[0]
        inputs.append(name)
    node.inputs = tuple(inputs)
    return copies


def _parallel_copy(graph: KernelGraph, target: Block, args: tuple[str, ...]) -> list[KernelNode]:
    """Copies a jump's arguments. One that another copy would overwrite is saved first."""
    source = _source(target)
    moves = [
        (arg, param)
        for arg, param in zip(args, target.params, strict=True)
        if not _is_same(graph, arg, param)
    ]
    overwritten = {param for _, param in moves}
    saves, copies = [], []
    for arg, param in moves:
        if overwritten.intersection(graph.owners[arg]) - {param}:
            saved = graph.new_tensor(f"{arg}/saved", graph.tensors[arg].type)
            saves.append(graph.copy(arg, saved, source))
            arg = saved
        copies.append(graph.copy(arg, param, source))
    return saves + copies


def _is_same(graph: KernelGraph, arg: str, param: str) -> bool:
    while arg != param:
        tensor = graph.tensors[arg]
        if tensor.alias_of is None or (tensor.view and tensor.view.op != "Identity"):
            return False
        if tensor.type != graph.tensors[tensor.alias_of].type:
            return False
        arg = tensor.alias_of
    return True
