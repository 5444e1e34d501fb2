"""Removes redundant block parameters and dead code, and merges straight-line blocks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from runtime.graph.blocks import Block, Jump, Program, Switch, successors
from runtime.graph.model import Node


def simplify(program: Program) -> None:
    callers: defaultdict[int, list[Block]] = defaultdict(list)
    for block in program.blocks.values():
        if isinstance(block.end, Jump):
            callers[block.end.target].append(block)
    _alias_unchanging_params(program, callers)
    _drop_unused(program, callers)
    _merge_blocks(program)


def _args(callers: list[Block], position: int) -> list[str]:
    return [block.end.args[position] for block in callers if isinstance(block.end, Jump)]


def _keep_params(block: Block, callers: list[Block], kept: list[int]) -> None:
    block.params = [block.params[position] for position in kept]
    for caller in callers:
        if isinstance(end := caller.end, Jump):
            caller.end = replace(end, args=tuple(end.args[position] for position in kept))


def _alias_unchanging_params(program: Program, callers: dict[int, list[Block]]) -> None:
    """Trivial phi elimination: a parameter that only gets one value becomes its alias."""
    constants = program.constants()
    same_as = {
        node.outputs[0]: node.inputs[0]
        for node in program.nodes()
        if node.op == "Identity" and node.inputs[0] not in program.variables
    }

    def origin(name: str) -> str:
        while name in same_as:
            name = same_as[name]
        return name

    changed = True
    while changed:
        changed = False
        for block in program.blocks.values():
            kept = []
            for position, param in enumerate(block.params):
                if param in constants:
                    continue
                sources = set(map(origin, _args(callers[block.id], position))) - {param}
                if len(sources) != 1 or sources & program.variables or block.is_return_point:
                    kept.append(position)
                    continue
                source = same_as[param] = sources.pop()
                alias = Node(op="Identity", inputs=(source,), outputs=(param,), origin=block.origin)
                block.nodes.insert(0, alias)
                changed = True
            _keep_params(block, callers[block.id], kept)


def _drop_unused(program: Program, callers: dict[int, list[Block]]) -> None:
    sources: dict[str, Sequence[str]] = {}
    pending = list(program.outputs)
    for block in program.blocks.values():
        for position, param in enumerate(block.params):
            sources[param] = _args(callers[block.id], position)
        for node in block.nodes:
            if node.must_run:
                pending += node.inputs + node.outputs
            else:
                sources.update(dict.fromkeys(node.outputs, node.inputs))
        if isinstance(block.end, Switch):
            pending.append(block.end.index)
    used = set()
    while pending:
        if (name := pending.pop()) and name not in used:
            used.add(name)
            pending += sources.get(name, ())
    for block in program.blocks.values():
        block.nodes = [n for n in block.nodes if n.must_run or not used.isdisjoint(n.outputs)]
        kept = [position for position, param in enumerate(block.params) if param in used]
        _keep_params(block, callers[block.id], kept)
    # A node's other outputs still need a place to go.
    used.update(program.inputs, (name for node in program.nodes() for name in node.outputs))
    program.types = {name: found for name, found in program.types.items() if name in used}
    program.values = {name: value for name, value in program.values.items() if name in used}


def _merge_blocks(program: Program) -> None:
    """Longer blocks give the stream scheduler more parallelism."""
    blocks = program.blocks
    in_degree = Counter(target for block in blocks.values() for target in successors(block.end))
    for block in list(blocks.values()):
        while block.id in blocks and isinstance(block.end, Jump):
            target = blocks[block.end.target]
            if in_degree[target.id] > 1 or target.params or target is block:
                break
            block.nodes += target.nodes
            block.end = blocks.pop(target.id).end
    # The exit may have moved into a block that is not last.
    last = next(block for block in blocks.values() if not successors(block.end))
    blocks[last.id] = blocks.pop(last.id)
