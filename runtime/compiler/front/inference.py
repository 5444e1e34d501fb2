"""Type inference with conditional constant propagation, by a worklist of blocks.

It is optimistic and then widens. So a loop-carried value keeps a static shape unless an iteration
changes it, and a branch that a constant condition rules out is never visited.
"""

from collections import defaultdict
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count, takewhile
from typing import NamedTuple

from runtime.compiler.front.abstract_values import AbstractValue
from runtime.compiler.front.evaluation import Evaluator
from runtime.errors import InputError, OperandError
from runtime.graph.blocks import Block, Exit, Jump, Program, Switch
from runtime.graph.dims import defaults_advice
from runtime.graph.model import Node
from runtime.graph.op_traits import ASSIGN_OPS


class _Fault(NamedTuple):
    block: Block
    # Of the node in that block.
    position: int
    error: InputError


def infer_and_fold(program: Program, *, is_specialized: bool) -> None:
    """Give every value a type, turn folded nodes into constants, and drop unreachable blocks.

    In a graph whose open dimensions we have fixed, a branch may be meant for other sizes. A fault
    in one becomes a task that fails only if it is reached.
    """
    deferred: list[InputError] = []
    new_ids = count(max(program.blocks) + 1)
    inference = _Inference(program)
    faults = inference.solve()
    while faults:
        # A fault outside a branch may be out of reach once those before it are failures.
        failing = [*takewhile(lambda fault: is_specialized and fault.block.is_conditional, faults)]
        if not failing:
            raise next(iter(deferred), faults[0].error)
        for fault in failing:
            _fail_at(program, fault, next(new_ids))
        inference = _Inference(program)
        faults = inference.solve()
        deferred += (fault.error for fault in failing if fault.block.id in inference.reached)
    if not inference.reaches_exit:
        problem = "its functions call each other for ever, so it has no outputs"
        endless = InputError(f"Graph {program.name!r}", problem, "Give them a way to return.")
        raise next(iter(deferred), endless)
    advice = f" {defaults_advice(program.default_dims)}" if program.default_dims else ""
    for error in deferred:
        failure = f"{error.place}: {error.problem}."
        program.notices.append(f"A branch fails if it is taken. {failure}{advice}")
    inference.rewrite()


def _fail_at(program: Program, fault: _Fault, new_id: int) -> None:
    block, position, error = fault
    node = block.nodes[position]
    op = (node.origin or node).op
    attrs = {
        "problem": f"its {op} does not fit the sizes that were compiled in: {error.problem}",
        "cure": "Give other inputs, or keep those dimensions dynamic.",
    }
    block.nodes[position:] = [
        Node(op="Fail", inputs=(), outputs=(), name=node.name, attrs=attrs, origin=node.origin)
    ]
    # Nothing follows a failure, so the block leads nowhere.
    nowhere = Block(id=new_id, origin=block.origin)
    block.end = nowhere.end = Jump(nowhere.id)
    program.blocks[nowhere.id] = nowhere


class _Inference:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._evaluator = Evaluator(program)
        self._facts = {
            name: AbstractValue.unknown(program.declared[name]) for name in program.inputs
        }
        for name, value in program.values.items():
            fact = AbstractValue.of(value)
            self._facts.setdefault(
                name, AbstractValue(fact.type) if name in program.variables else fact
            )
        self._blocks = list(program.blocks.values())
        self._ranks = {block.id: rank for rank, block in enumerate(self._blocks)}
        self._users: defaultdict[str, set[int]] = defaultdict(set)
        self.reached: set[int] = set()
        self._pending: list[int] = []
        self._queued: set[int] = set()
        # By calling block: the returns to visit again once that call is found reachable.
        self._awaiting: defaultdict[int, set[int]] = defaultdict(set)
        self._seen_inputs: dict[tuple[int, int], list[AbstractValue | None]] = {}
        # A fault under facts that later widen may be no fault, so it waits for the fixed point.
        self._faults: dict[tuple[int, int], InputError] = {}

    def solve(self) -> list[_Fault]:
        """The first node that is at fault in each block, in the blocks' order."""
        self._reach(self._program.entry.id)
        while self._pending:
            block = self._blocks[heappop(self._pending)]
            self._queued.remove(block.id)
            for position, node in enumerate(block.nodes):
                self._visit_node(block, position, node)
            self._visit_end(block)
        firsts: dict[int, _Fault] = {}
        for (rank, position), error in sorted(self._faults.items()):
            firsts.setdefault(rank, _Fault(self._blocks[rank], position, error))
        return [*firsts.values()] or self._untyped_scans()

    @property
    def reaches_exit(self) -> bool:
        return any(isinstance(self._program.blocks[i].end, Exit) for i in self.reached)

    def rewrite(self) -> None:
        program, facts = self._program, self._facts
        program.types = {name: fact.type for name, fact in facts.items()}
        program.values |= {name: f.value for name, f in facts.items() if f.value is not None}
        folded = {"", *(name for name, fact in facts.items() if fact.value is not None)}
        program.blocks = {i: block for i, block in program.blocks.items() if i in self.reached}
        for block in program.blocks.values():
            block.nodes = [
                _with_types_known(node, program)
                for node in block.nodes
                if node.must_run or not folded.issuperset(node.outputs)
            ]
            if isinstance(end := block.end, Switch):
                targets = [target for target in end.targets if target in self.reached]
                if len(set(targets)) == 1:
                    block.end = Jump(targets[0])
                else:
                    live = (t if t in self.reached else targets[-1] for t in end.targets)
                    block.end = Switch(end.index, tuple(live))

    def _untyped_scans(self) -> list[_Fault]:
        """A scan output takes its type from the end of the body, which may be out of reach."""
        faults, problem = [], "its body never ends a pass, so its scan outputs have no type"
        for block in self._blocks:
            for position, node in enumerate(block.nodes if block.id in self.reached else ()):
                if node.op == "ScanStart" and node.outputs[0] not in self._facts:
                    error = InputError(node.place, problem, "Let the body end.")
                    faults.append(_Fault(block, position, error))
                    break
        return faults

    def _reach(self, block_id: int) -> None:
        if block_id not in self.reached:
            self.reached.add(block_id)
            for revisited in (block_id, *self._awaiting.pop(block_id, ())):
                self._enqueue(revisited)

    def _enqueue(self, block_id: int) -> None:
        if block_id not in self._queued:
            self._queued.add(block_id)
            heappush(self._pending, self._ranks[block_id])

    def _fact(self, name: str, user: Block) -> AbstractValue | None:
        self._users[name].add(user.id)
        return self._facts.get(name)

    def _update(self, name: str, fact: AbstractValue) -> None:
        if name not in self._facts or not self._facts[name].same(fact):
            self._facts[name] = fact
            for user in self._users.get(name, ()):
                self._enqueue(user)

    def _visit_node(self, block: Block, position: int, node: Node) -> None:
        key = self._ranks[block.id], position
        inputs = [self._fact(name, block) if name else None for name in node.inputs]
        is_ready = inputs.count(None) == node.inputs.count("")
        if not is_ready or self._seen_inputs.get(key) == inputs:
            return
        self._seen_inputs[key] = inputs
        self._faults.pop(key, None)
        try:
            outputs = self._evaluator.outputs(node, inputs)
        except OperandError as error:
            self._faults[key] = error.at(node.place)
            return
        if node.op not in ASSIGN_OPS:
            for name, fact in zip(node.outputs, outputs, strict=False):
                if name and fact:
                    self._update(name, fact)

    def _visit_end(self, block: Block) -> None:
        if isinstance(end := block.end, Jump):
            target = self._program.blocks[end.target]
            for param, arg in zip(target.params, end.args, strict=True):
                if fact := self._fact(arg, block):
                    try:
                        self._update(param, self._facts.get(param, fact).joined(fact))
                    except OperandError as error:
                        raise error.at(_place(target)) from None
            self._reach(target.id)
        elif isinstance(end, Switch):
            for target_id in (*self._possible_targets(block, end), *end.kept):
                caller = self._program.blocks[target_id].caller
                if caller is None or caller in self.reached:
                    self._reach(target_id)
                else:
                    self._awaiting[caller].add(block.id)

    def _possible_targets(self, block: Block, switch: Switch) -> tuple[int, ...]:
        index = self._fact(switch.index, block)
        if index is None:
            return ()
        first = self._program.blocks[switch.targets[0]]
        is_return = first.caller is not None
        if not is_return and not (index.type.dtype.kind == "b" and index.type.may_be_single):
            problem = f"its condition is {index.type}"
            raise InputError(_place(first), problem, "Give it one bool, as from a comparison.")
        if index.value is None:
            return switch.targets
        return (switch.targets[min(int(index.value.item()), len(switch.targets) - 1)],)


def _with_types_known(node: Node, program: Program) -> Node:
    """The node as it runs, now that types are known."""
    if node.op == "ScanEnd":
        return replace(node, inputs=node.inputs[:1])
    if node.op in ("Cast", "CastLike"):
        given, made = program.types[node.inputs[0]], program.types[node.outputs[0]]
        if given.dtype == made.dtype:
            return replace(node, op="Identity", inputs=node.inputs[:1], attrs={})
    return node


def _place(block: Block) -> str:
    return block.origin.place if block.origin else "The graph"
