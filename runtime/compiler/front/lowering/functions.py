"""Lowers calls to jumps, since the device has no stack.

A function is emitted once. It takes a return index as an argument, and ends in a switch on it.
"""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from runtime.compiler.front.lowering.builder import Builder, check_arity, check_attrs
from runtime.errors import InputError, listing, suggest
from runtime.graph.blocks import Block, Jump, Switch
from runtime.graph.model import Graph, Node
from runtime.graph.strong_components import strong_components


@dataclass(slots=True, eq=False)
class Function:
    graph: Graph
    entry: Block
    # The parameter that says which call is to be returned to.
    return_index: str
    returns: list[tuple[Block, tuple[str, ...]]] = field(default_factory=list)
    tail_calls: list["Function"] = field(default_factory=list)
    calls: list["Function"] = field(default_factory=list)
    # The calls that it may return to, by the value of `return_index`.
    sites: dict[int, "CallSite"] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class CallSite:
    node: Node
    caller: Function | None
    callee: Function
    block: Block
    resume: Block
    # The constant that it passes as the callee's `return_index`.
    number: str


class Functions:
    def __init__(self, builder: Builder, graphs: dict[str, Graph]) -> None:
        self._builder = builder
        self._graphs = graphs
        self._known: dict[str, Function] = {}
        self._sites: list[CallSite] = []
        # Called, but not lowered yet.
        self.pending: deque[Function] = deque()

    def tail_call(self, node: Node, caller: Function) -> None:
        callee = self._callee(node)
        caller.tail_calls.append(callee)
        self._builder.end(Jump(callee.entry.id, (*node.inputs, caller.return_index)))

    def call(self, node: Node, caller: Function | None) -> None:
        builder, callee = self._builder, self._callee(node)
        number = builder.constant(node, "way_back", np.int32(0))
        resume = builder.new_block(node, node.outputs)
        resume.is_return_point = True
        self._sites.append(CallSite(node, caller, callee, builder.current, resume, number))
        if caller:
            caller.calls.append(callee)
        builder.end(Jump(callee.entry.id, (*node.inputs, number)))
        builder.enter(resume)

    def link_returns(self) -> None:
        """End each returning block with a switch over the calls that can lead to it."""
        self._refuse_recursion()
        for site in self._sites:
            self._number(site)
        for function in self._known.values():
            for block, results in function.returns:
                landings = {n: self._landing(site, results) for n, site in function.sites.items()}
                last = max(landings)
                targets = (landings.get(number, landings[last]) for number in range(last + 1))
                block.end = Switch(function.return_index, tuple(targets))

    def _refuse_recursion(self) -> None:
        """A cycle of calls needs a stack, unless all of them are tail calls."""
        cycle_of = strong_components({f: f.calls + f.tail_calls for f in self._known.values()})
        for site in self._sites:
            if site.caller and cycle_of[site.caller] is cycle_of[site.callee]:
                name = site.callee.graph.name
                problem = f"function {name!r} calls itself, and not as its last act"
                cure = "Make it a tail call, whose outputs are the function's own, or use a Loop."
                raise InputError(site.node.place, problem, cure)

    def _number(self, site: CallSite) -> None:
        """Give it a number that is free in each function that may return to it."""
        returning = [function for function in _tail_called(site.callee) if function.returns]
        number = 1 + max((next(reversed(f.sites), -1) for f in returning), default=-1)
        self._builder.program.values[site.number] = np.array(number, np.int32)
        for function in returning:
            function.sites[number] = site

    def _landing(self, site: CallSite, results: tuple[str, ...]) -> int:
        self._builder.enter(landing := self._builder.new_block(site.node))
        landing.caller, landing.end = site.block.id, Jump(site.resume.id, results)
        return landing.id

    def _callee(self, node: Node) -> Function:
        check_attrs(node, "function")
        name = node.attrs.get("function")
        if not isinstance(name, str) or name not in self._graphs:
            cure = suggest(str(name), self._graphs, f"The functions are: {listing(self._graphs)}.")
            raise InputError(node.place, f"its attribute 'function' names none: {name!r}", cure)
        graph = self._graphs[name]
        check_arity(node, f"function {name!r}", graph, len(node.inputs), len(node.outputs))
        if name not in self._known:
            fresh = self._builder.names.fresh
            params = [fresh(f"{name}/{param}") for param in (*graph.inputs, "way_back")]
            self._known[name] = Function(graph, self._builder.new_block(node, params), params[-1])
            self.pending.append(self._known[name])
        return self._known[name]


def _tail_called(start: Function) -> set[Function]:
    found, pending = {start}, [start]
    while pending:
        callees = set(pending.pop().tail_calls) - found
        pending += callees
        found |= callees
    return found
