"""Translates MindIR's functions into a `Graph`, by partial evaluation.

Tuples, effect tokens and closures are evaluated away. A function is specialized for each structure
of its arguments, so parameters go by reference and `Switch` becomes an `If` around two calls.
"""

from collections import ChainMap
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from runtime.errors import InputError, OperandError, errors_at
from runtime.graph.model import Graph, Node
from runtime.graph.names import Names
from runtime.graph.op_traits import CONTROL_OPS
from runtime.graph.types import Array, ValueType
from runtime.readers.bundle import Bundle, File
from runtime.readers.limits import ValueBudget, check_node_limit
from runtime.readers.mindir import wire
from runtime.readers.mindir.by_reference import WRITE_IT_ANEW, FunctionReferences, ModelReferences
from runtime.readers.mindir.emitter import Call, Emitter, Tensor, dtype_of
from runtime.readers.mindir.groups import with_groups
from runtime.readers.mindir.in_place import OUT_OF_PLACE
from runtime.readers.mindir.primitive_dispatch import Dispatcher
from runtime.readers.mindir.structured_values import (
    Closure,
    Either,
    data_in,
    flattened,
    is_data,
    leaf_types,
    matched,
    structure_of,
    unflattened,
    with_data,
)
from runtime.readers.mindir.wire import Declared, Token
from runtime.readers.protobuf_schema import EXPORT_AGAIN, text_of

_MOST_FUNCTIONS = 20_000


def read_mindir(file: File, bundle: Bundle) -> Graph:
    try:
        model = wire.Model.FromString(file.read())
    except DecodeError:
        model = None
    if model is None or not model.graph.output:
        raise InputError(
            file.place, "it begins like MindIR, but is damaged or cut short", EXPORT_AGAIN
        )
    check_node_limit(sum(len(graph.node) for graph in (model.graph, *model.functions)), file.place)
    return with_groups(_Translator(model, file, bundle).graph(), model)


class _Translator:
    def __init__(self, model: Any, file: File, bundle: Bundle) -> None:
        self._model, self._file, self._bundle = model, file, bundle
        self._names, self._budget = Names(), ValueBudget()
        self._references = ModelReferences(model, self._budget)
        self._graphs, self._primitives = self._references.graphs, self._references.primitives
        self._values: dict[str, Array] = {}
        self._types: dict[str, ValueType] = {}
        # Parameters and functions, and constants: one graph lists each, and all may use it.
        self._globals: dict[bytes, Any] = {name: Closure(name) for name in self._graphs}
        self._constants = {
            node.output[0]: node.attribute[0]
            for graph in (model.graph, *model.functions)
            for node in graph.node
            if node.op_type == b"Constant" and node.output and node.attribute
        }
        self._instances: dict[Hashable, str] = {}
        self._pending: list[tuple[str, Closure, Declared]] = []

    def graph(self) -> Graph:
        entry, inputs, scope = self._model.graph, [], {}
        for formal in entry.input:
            readable = text_of(formal.name).rpartition(":")[2]
            with errors_at(f"Input {readable!r}"):
                declared = wire.formal_type(formal)
            names = [self._names.fresh(readable) for _ in leaf_types(declared)]
            self._types.update(zip(names, leaf_types(declared), strict=True))
            scope[formal.name] = unflattened(declared, iter(names))
            inputs += names
        for parameter in entry.parameter:
            self._add_parameter(parameter)
        emit = Emitter(self._names, self._values)
        result = self._body(entry, scope, emit)
        outputs = [self._names.fresh(str(position)) for position, _ in enumerate(flattened(result))]
        for name, value in zip(outputs, flattened(result), strict=True):
            with errors_at(f"Output {name}"):
                emit.nodes.append(
                    Node(op="Identity", inputs=(emit.tensor(value).name,), outputs=(name,))
                )
        functions = {}
        while self._pending:
            name, closure, declared = self._pending.pop()
            functions[name] = self._function(name, closure, declared)
        return Graph(
            inputs=tuple(inputs),
            outputs=tuple(outputs),
            nodes=tuple(emit.nodes),
            types=self._types,
            values=self._values,
            functions=functions,
            notices=self._references.notices(),
        )

    def _add_parameter(self, parameter: Any) -> None:
        name = self._names.fresh(text_of(parameter.ref_key or parameter.name))
        raw, external = parameter.raw_data, parameter.external
        if external.location:
            file = self._bundle.weights(text_of(external.location), self._file)
            raw = file.read_part(external.offset, external.length)
        with errors_at(f"Parameter {name!r}"):
            self._budget.take(len(raw))
            value = self._values[name] = wire.array_of(parameter, raw)
        self._globals[parameter.name] = Tensor(name, ValueType.of(value), is_parameter=True)

    def _function(self, name: str, closure: Closure, result: Declared) -> Graph:
        proto, emit = self._graphs[closure.graph], Emitter(self._names, self._values, scope=name)
        inputs, scope = [], {}
        for formal, argument in zip(proto.input, closure.bound, strict=True):
            readable = text_of(formal.name).rpartition(":")[2]
            names = [self._names.fresh(readable) for _ in data_in(argument)]
            types = leaf_types(wire.formal_type(formal))
            if len(types) != len(names):
                types = [ValueType(dtype_of(part), None) for part in data_in(argument)]
            scope[formal.name] = with_data(argument, map(Tensor, names, types))
            inputs += names
        value = self._body(proto, scope, emit)
        try:
            outputs = tuple(
                emit.cast(part, kind.dtype).name for part, kind in matched(value, result)
            )
        except (OperandError, TypeError, ValueError):
            raise InputError(
                f"Function {name!r}", "its result is not what its caller takes", EXPORT_AGAIN
            ) from None
        # Work that nothing uses must not stand between a tail call and the end.
        while (
            emit.nodes
            and emit.nodes[-1].op not in CONTROL_OPS
            and not emit.nodes[-1].must_run
            and not set(outputs) & set(emit.nodes[-1].outputs)
        ):
            emit.nodes.pop()
        made = (output for node in emit.nodes for output in node.outputs)
        return Graph(
            name=name,
            inputs=tuple(inputs),
            outputs=outputs,
            nodes=tuple(emit.nodes),
            types={output: self._types[output] for output in made if output in self._types},
        )

    def _body(self, proto: Any, scope: dict[bytes, Any], emit: Emitter) -> Any:
        place = f"Function {text_of(proto.name)!r}"
        dispatcher = Dispatcher(emit, self._types)
        known = ChainMap(scope, self._globals)
        references = FunctionReferences(self._references, proto, known, emit, dispatcher.versions)
        try:
            for references.position, node in enumerate(proto.node):
                if node.op_type != b"Constant":
                    emit.scope = text_of(node.scope or node.output[0])
                    place = f"Node {emit.scope!r}"
                    scope[node.output[0]] = self._node(node, scope, dispatcher, references)
            result = dispatcher.versions.current(self._look_up(proto.output[0].name, scope))
            if proto.name in self._graphs:
                references.before_return(result)
            return result
        except OperandError as error:
            raise error.at(place) from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            problem = f"its operands are not in a form that tasksink knows ({error!r})"
            raise InputError(place, problem, "Export it with MindSpore 2.0 to 2.10.") from error

    def _look_up(self, name: bytes, scope: dict[bytes, Any]) -> Any:
        if name in scope:
            return scope[name]
        if name not in self._globals:
            if name not in self._constants:
                raise OperandError(f"nothing defines {text_of(name)!r}", EXPORT_AGAIN)
            self._globals[name] = wire.constant_of(self._constants[name])
        return self._globals[name]

    def _node(
        self,
        node: Any,
        scope: dict[bytes, Any],
        dispatcher: Dispatcher,
        references: FunctionReferences,
    ) -> Any:
        target, current = node.op_type.removeprefix(b"REF::"), dispatcher.versions.current
        inputs = current(tuple(self._look_up(name, scope) for name in node.input))
        result = wire.declared_type(node.attribute[0]) if node.attribute else None
        if target not in self._primitives:
            callee = current(self._look_up(target, scope))
            variables = references.before_call(callee, inputs)
            names = self._call(current(callee), current(inputs), result, dispatcher.emit)
            references.after_call(variables)
            return unflattened(result, iter(names))
        entry = self._primitives[target]
        op = text_of(entry.op_type)
        if op in _FUNCTION_VALUES:
            return _FUNCTION_VALUES[op](dispatcher.emit, *inputs)
        if op in OUT_OF_PLACE and isinstance(inputs[0], np.ndarray):
            references.before_write_to_constant(inputs[0])
        attrs = {text_of(attr.name): wire.constant_of(attr) for attr in entry.attribute}
        has_token = op not in ("MakeTuple", "Depend") and inputs and isinstance(inputs[-1], Token)
        return dispatcher.apply(Call(op, inputs[:-1] if has_token else inputs, attrs, result))

    def _call(
        self, callee: Any, args: tuple[Any, ...], result: Declared, emit: Emitter
    ) -> tuple[str, ...]:
        count = len(leaf_types(result))
        if isinstance(callee, Either):
            arms = {}
            for attr, arm in (("then_branch", callee.if_true), ("else_branch", callee.if_false)):
                inner = Emitter(self._names, self._values, scope=emit.scope)
                outputs = self._call(arm, args, result, inner)
                arms[attr] = Graph(outputs=outputs, nodes=tuple(inner.nodes))
            made = emit.multi("If", count, emit.cast(callee.condition, bool), **arms)
        elif isinstance(callee, Closure):
            whole = self._conformed(replace(callee, bound=callee.bound + args), emit)
            made = emit.multi(
                "Call", count, *data_in(whole), function=self._instance(whole, result)
            )
        else:
            raise OperandError("it calls a value that is not a function", EXPORT_AGAIN)
        return tuple(tensor.name for tensor in made)

    def _conformed(self, call: Closure, emit: Emitter) -> Closure:
        """Casts the arguments to the formals' types, such as a constant range to a vector."""
        inputs = self._graphs[call.graph].input
        mutable = [
            argument.name
            for argument, formal in zip(call.bound, inputs, strict=True)
            if isinstance(argument, Tensor)
            and is_data(argument)
            and formal.tensor
            and formal.tensor[0].ref_key
        ]
        if len(set(mutable)) < len(mutable):
            problem = "a tensor that is changed in place enters a loop or branch under two names"
            raise OperandError(problem, WRITE_IT_ANEW)
        formals = map(wire.formal_type, inputs)
        bound = (
            emit.cast(argument, formal.dtype)
            if isinstance(formal, ValueType) and (is_data(argument) or isinstance(argument, tuple))
            else argument
            for argument, formal in zip(call.bound, formals, strict=True)
        )
        return replace(call, bound=tuple(bound))

    def _instance(self, call: Closure, result: Declared) -> str:
        key = structure_of(call)
        if key not in self._instances:
            if len(self._instances) >= _MOST_FUNCTIONS:
                raise OperandError(
                    "its functions nest without end", "Pass tuples of a fixed depth."
                )
            self._instances[key] = self._names.fresh(text_of(call.graph))
            self._pending.append((self._instances[key], call, result))
        return self._instances[key]


def _switch(emit: Emitter, condition: Any, if_true: Any, if_false: Any) -> Any:
    if isinstance(if_true, Closure | Either):
        return Either(condition, if_true, if_false)
    chosen = emit.op("Where", emit.cast(condition, bool), if_true, if_false)
    return Tensor(chosen.name, emit.tensor(if_true).declared)


def _switch_layer(emit: Emitter, index: Any, layers: tuple[Any, ...]) -> Any:
    # Gather counts a negative index from the end, and fails on one that is out of range.
    position, choice = emit.op("Gather", tuple(range(len(layers))), index), layers[-1]
    for number in reversed(range(len(layers) - 1)):
        choice = Either(emit.op("Equal", position, number), layers[number], choice)
    return choice


def _partial(emit: Emitter, function: Any, *args: Any) -> Any:
    if isinstance(function, Either):
        arms = (_partial(emit, arm, *args) for arm in (function.if_true, function.if_false))
        return Either(function.condition, *arms)
    return replace(function, bound=function.bound + args)


_FUNCTION_VALUES: dict[str, Any] = {
    "Switch": _switch,
    "switch_layer": _switch_layer,
    "SwitchLayer": _switch_layer,
    "Partial": _partial,
}
