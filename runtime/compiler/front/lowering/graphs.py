"""Lowers a graph and its subgraphs to basic blocks, resolving names by lexical scope."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from runtime.compiler.front.lowering.atomic_cleans import resolve_cleans
from runtime.compiler.front.lowering.builder import (
    Builder,
    Scope,
    check_attrs,
    look_up,
    subgraph,
    undefined,
)
from runtime.compiler.front.lowering.communication import lower_communication
from runtime.compiler.front.lowering.functions import Function, Functions
from runtime.compiler.front.lowering.loops import lower_loop, lower_scan
from runtime.errors import InputError
from runtime.graph.blocks import Jump, Program, Switch
from runtime.graph.model import Graph, Node
from runtime.graph.op_traits import ASSIGN_OPS, COMMUNICATION_OPS
from runtime.graph.types import Dim

_CONSTANT_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def lower(graph: Graph, dims: Mapping[str, Dim], group_sizes: Mapping[str, int]) -> Program:
    try:
        return _Lowering(graph, dims).program(group_sizes)
    except RecursionError:
        problem = "its branches and loops lie too deep inside each other"
        raise InputError(f"Graph {graph.name!r}", problem, "Nest fewer of them.") from None


class _Lowering:
    def __init__(self, graph: Graph, dims: Mapping[str, Dim]) -> None:
        self._graph = graph
        self._builder = Builder(graph, dims)
        self._functions = Functions(self._builder, dict(graph.functions))
        self._function: Function | None = None
        self._constant_nodes: set[str] = set()

    def program(self, group_sizes: Mapping[str, int]) -> Program:
        graph, builder, program = self._graph, self._builder, self._builder.program
        program.inputs, program.outputs = list(graph.inputs), graph.outputs
        program.values.update(graph.values)
        program.declared.update(graph.types)
        program.group_sizes.update(group_sizes)
        everywhere = {name: name for name in (*graph.inputs, *graph.values)}
        scope = ChainMap(everywhere.copy())
        for node in resolve_cleans(graph):
            self._node(node, graph, scope)
        for name in dict.fromkeys(graph.outputs):
            # The output of an assignment is the variable itself, which has another name.
            if (value := look_up(scope, name, f"Output {name!r}")) != name:
                builder.current.nodes.append(Node(op="Identity", inputs=(value,), outputs=(name,)))
        exit_block = builder.current
        while self._functions.pending:
            function = self._function = self._functions.pending.popleft()
            builder.enter(function.entry)
            self._subgraph(
                function.graph, ChainMap(everywhere), function.entry.params[:-1], function
            )
        self._functions.link_returns()
        # The exit falls off the end of the task list.
        program.blocks[exit_block.id] = program.blocks.pop(exit_block.id)
        return program

    def _subgraph(
        self, graph: Graph, outer: Scope, args: Sequence[str], returning: Function | None = None
    ) -> list[str]:
        """Lower `graph` and give its results. In tail position of `returning`, emit a return."""
        builder = self._builder
        scope = outer.new_child()
        for name, value in graph.values.items():
            scope[name] = builder.names.fresh(name)
            builder.program.values[scope[name]] = value
        scope.update(zip(graph.inputs, args, strict=True))
        nodes = resolve_cleans(graph)
        last = nodes[-1] if nodes else None
        if returning and last and last.op in ("Call", "If") and last.outputs == graph.outputs:
            for node in nodes[:-1]:
                self._node(node, graph, scope)
            last = replace(last, inputs=self._inputs(last, scope))
            if last.op == "Call":
                self._functions.tail_call(last, returning)
            else:
                self._branch(last, scope, returning)
            return []
        for node in nodes:
            self._node(node, graph, scope)
        place = f"The outputs of subgraph {graph.name!r}" if graph.name else "A subgraph's outputs"
        results = [look_up(scope, name, place) for name in graph.outputs]
        if returning:
            returning.returns.append((builder.current, tuple(results)))
        return results

    def _node(self, source: Node, graph: Graph, scope: Scope) -> None:
        builder = self._builder
        inputs = self._inputs(source, scope)
        outputs: tuple[str, ...]
        if source.op in ASSIGN_OPS:
            outputs = (self._variable(source, inputs),)
        else:
            outputs = tuple([self._define(source, name, graph) for name in source.outputs])
        is_renamed = inputs != source.inputs or outputs != source.outputs
        node = replace(source, inputs=inputs, outputs=outputs) if is_renamed else source
        if node.op == "Constant":
            self._constant(node)
        elif node.op == "Depend":
            check_attrs(node)
            # Its second input has done its work by fixing the program order.
            builder.current.nodes.append(replace(node, op="Identity", inputs=inputs[:1]))
        elif node.op == "If":
            self._branch(self._all_named(node), scope, None)
        elif node.op == "Call":
            self._functions.call(self._all_named(node), self._function)
        elif node.op in ("Loop", "Scan"):
            lower_repeat = lower_loop if node.op == "Loop" else lower_scan
            lower_repeat(builder, node, lambda body, args: self._subgraph(body, scope, args))
        elif node.op in COMMUNICATION_OPS:
            lower_communication(builder, node)
        elif node.attrs and node.subgraphs():
            problem = "subgraphs are supported only in If, Loop and Scan"
            raise InputError(node.place, problem, "Write it as a Loop.")
        else:
            builder.current.nodes.append(node)
        for name, made in zip(source.outputs, outputs, strict=False):
            if name:
                scope[name] = made

    def _inputs(self, node: Node, scope: Scope) -> tuple[str, ...]:
        # The Scan of opset 8 has an optional input, and is refused for its age instead.
        needs_all = node.op in ("Call", "If") or (node.op == "Scan" and node.opset > 8)
        if needs_all and "" in node.inputs:
            raise InputError(node.place, "one of its inputs has no name", "Name each of them.")
        try:
            return tuple([name and scope[name] for name in node.inputs])
        except KeyError as error:
            raise undefined(error.args[0], scope, node.place) from None

    def _define(self, node: Node, name: str, graph: Graph) -> str:
        if name in graph.values or name in graph.inputs:
            problem = f"its output {name!r} is also an input or a constant"
            raise InputError(node.place, problem, "Rename the output; to update it, use Assign.")
        made = name if not name or graph is self._graph else self._builder.names.fresh(name)
        if name in graph.types:
            self._builder.program.declared[made] = graph.types[name]
        return made

    def _all_named(self, node: Node) -> Node:
        named = (name or self._builder.derived(node, "unused") for name in node.outputs)
        return replace(node, outputs=tuple(named))

    def _variable(self, node: Node, inputs: tuple[str, ...]) -> str:
        program, target = self._builder.program, next(iter(inputs), "")
        is_declared = target in program.values or target in program.inputs
        if not is_declared or target in self._constant_nodes:
            problem = f"its first input {next(iter(node.inputs), '')!r} is not a variable"
            raise InputError(
                node.place, problem, "Assign to a tensor that is declared with a value."
            )
        if len(node.outputs) > 1:
            raise InputError(node.place, "it has several outputs", "Give it one or none.")
        program.variables.add(target)
        return target

    def _constant(self, node: Node) -> None:
        check_attrs(node, "value", "sparse_value", *_CONSTANT_DTYPES)
        try:
            ((key, given),), (name,) = node.attrs.items(), node.outputs
            value = np.array(given, _CONSTANT_DTYPES[key]) if key in _CONSTANT_DTYPES else given
            if not isinstance(value, np.ndarray):
                raise TypeError
        except (ValueError, TypeError, OverflowError):
            cure = 'Give it one output, and a "value" with "dtype", "shape" and "value".'
            raise InputError(node.place, "it has no single tensor value", cure) from None
        self._builder.program.values[name] = value
        self._constant_nodes.add(name)

    def _branch(self, node: Node, scope: Scope, returning: Function | None) -> None:
        builder = self._builder
        check_attrs(node, "then_branch", "else_branch")
        if len(node.inputs) != 1:
            problem = f"it has {len(node.inputs)} inputs"
            raise InputError(
                node.place, problem, "Give the condition alone; branches capture the rest."
            )
        if_true, if_false = builder.new_block(node), builder.new_block(node)
        join = builder.new_block(node, node.outputs)
        builder.end(Switch(node.inputs[0], (if_false.id, if_true.id)))
        builder.branch_depth += 1
        for block, attr in ((if_true, "then_branch"), (if_false, "else_branch")):
            builder.enter(block)
            results = self._subgraph(
                subgraph(node, attr, 0, len(node.outputs)), scope, (), returning
            )
            if not returning:
                builder.end(Jump(join.id, tuple(results)))
        builder.branch_depth -= 1
        if not returning:
            builder.enter(join)
