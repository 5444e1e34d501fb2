"""Turns MindIR's functions into a `Graph`, by evaluating all that is not data.

Tuples, tokens and function values exist only here. A function is translated once for each way that
it is called with them, so parameters go by reference and `Switch` becomes an `If` around two calls.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from google.protobuf.message import DecodeError

from runtime.errors import InputError, OperandError
from runtime.formats.allowance import ValueAllowance, require_few_nodes
from runtime.formats.bundle import Bundle, File
from runtime.formats.mindir import primitives, wire  # noqa: F401 - fills RULES
from runtime.formats.mindir.bundles import (
    Closure,
    Either,
    assembled,
    data_in,
    is_data,
    leaves,
    matched,
    skeleton,
    with_data,
)
from runtime.formats.mindir.emitter import RULES, Emitter, Tensor, Use, dtype_of
from runtime.formats.mindir.wire import Declared, Token
from runtime.formats.protobuf_schema import text_of
from runtime.graph.model import Graph, Node
from runtime.graph.names import Names
from runtime.graph.types import Array, ValueType
from runtime.graph.vocabulary import ASSIGN_OPS, CONTROL_OPS

_EXPORT_AGAIN = "Download or export the model again."
_MOST_FUNCTIONS = 20_000
_IN_PLACE_SPELLINGS = {
    # These two add to chosen rows, and are no spelling of Add and Sub.
    "InplaceAdd": "InplaceAdd",
    "InplaceSub": "InplaceSub",
    "InplaceAddsExt": "AddExt",
    "InplaceFloorDivide": "FloorDiv",
    "InplaceFloorDivides": "FloorDiv",
}


def read_mindir(file: File, bundle: Bundle) -> Graph:
    try:
        model = wire.Model.FromString(file.read())
    except DecodeError:
        model = None
    if model is None or not model.graph.output:
        raise InputError(
            file.place, "it begins like MindIR, but is damaged or cut short", _EXPORT_AGAIN
        )
    require_few_nodes(sum(len(graph.node) for graph in (model.graph, *model.functions)), file.place)
    return _Translator(model, file, bundle).graph()


class _Translator:
    def __init__(self, model: Any, file: File, bundle: Bundle) -> None:
        self._model, self._file, self._bundle = model, file, bundle
        self._graphs = {graph.name: graph for graph in model.functions}
        self._primitives = {entry.name: entry for entry in model.primitives}
        self._names, self._allowance = Names(), ValueAllowance()
        self._values: dict[str, Array] = {}
        self._types: dict[str, ValueType] = {}
        # Parameters and functions, and constants: one graph lists each, and all may use it.
        self._globals: dict[bytes, Any] = {name: Closure(name) for name in self._graphs}
        self._views: set[str] = set()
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
            try:
                declared = wire.formal_type(formal)
            except OperandError as error:
                raise error.at(f"Input {readable!r}") from None
            names = [self._names.fresh(readable) for _ in leaves(declared)]
            self._types.update(zip(names, leaves(declared), strict=True))
            scope[formal.name] = assembled(declared, iter(names))
            inputs += names
        for parameter in entry.parameter:
            self._add_parameter(parameter)
        emit = Emitter(self._names, self._values)
        result = self._body(entry, scope, emit)
        outputs = [self._names.fresh(str(position)) for position, _ in enumerate(_flat(result))]
        for name, value in zip(outputs, _flat(result), strict=True):
            try:
                emit.nodes.append(
                    Node(op="Identity", inputs=(emit.tensor(value).name,), outputs=(name,))
                )
            except OperandError as error:
                raise error.at(f"Output {name}") from None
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
        )

    def _add_parameter(self, parameter: Any) -> None:
        name = self._names.fresh(text_of(parameter.ref_key or parameter.name))
        raw, external = parameter.raw_data, parameter.external
        if external.location:
            file = self._bundle.weights(text_of(external.location), self._file)
            raw = file.read_part(external.offset, external.length)
        try:
            self._allowance.take(len(raw))
            value = self._values[name] = wire.array_of(parameter, raw)
        except OperandError as error:
            raise error.at(f"Parameter {name!r}") from None
        self._globals[parameter.name] = Tensor(name, ValueType.of(value), is_parameter=True)

    def _function(self, name: str, closure: Closure, result: Declared) -> Graph:
        proto, emit = self._graphs[closure.graph], Emitter(self._names, self._values, scope=name)
        inputs, scope = [], {}
        for formal, argument in zip(proto.input, closure.bound, strict=True):
            readable = text_of(formal.name).rpartition(":")[2]
            names = [self._names.fresh(readable) for _ in data_in(argument)]
            types = leaves(wire.formal_type(formal))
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
                f"Function {name!r}", "its result is not what its caller takes", _EXPORT_AGAIN
            ) from None
        # Work that nothing uses must not stand between a tail call and the end.
        while (
            emit.nodes
            and emit.nodes[-1].op not in ASSIGN_OPS | CONTROL_OPS
            and not set(outputs) & set(emit.nodes[-1].outputs)
        ):
            emit.nodes.pop()
        types_of = {
            n: self._types[n] for node in emit.nodes for n in node.outputs if n in self._types
        }
        return Graph(
            name=name,
            inputs=tuple(inputs),
            outputs=outputs,
            nodes=tuple(emit.nodes),
            types=types_of,
        )

    def _body(self, proto: Any, scope: dict[bytes, Any], emit: Emitter) -> Any:
        place = f"Function {text_of(proto.name)!r}"
        try:
            for node in proto.node:
                if node.op_type != b"Constant":
                    emit.scope = text_of(node.scope or node.output[0])
                    place = f"Node {emit.scope!r}"
                    scope[node.output[0]] = self._node(node, scope, emit)
            return self._look_up(proto.output[0].name, scope)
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
                raise OperandError(f"nothing defines {text_of(name)!r}", _EXPORT_AGAIN)
            self._globals[name] = wire.constant_of(self._constants[name])
        return self._globals[name]

    def _node(self, node: Any, scope: dict[bytes, Any], emit: Emitter) -> Any:
        target = node.op_type.removeprefix(b"REF::")
        inputs = tuple(self._look_up(name, scope) for name in node.input)
        result = wire.declared_type(node.attribute[0]) if node.attribute else None
        if target not in self._primitives:
            names = self._call(self._look_up(target, scope), inputs, result, emit)
            return assembled(result, iter(names))
        entry = self._primitives[target]
        op = text_of(entry.op_type)
        if op in _FUNCTION_VALUES:
            return _FUNCTION_VALUES[op](emit, *inputs)
        attrs = {text_of(attr.name): wire.constant_of(attr) for attr in entry.attribute}
        has_token = op not in ("MakeTuple", "Depend") and inputs and isinstance(inputs[-1], Token)
        use = Use(op, inputs[:-1] if has_token else inputs, attrs, result)
        plain = _IN_PLACE_SPELLINGS.get(op, op.removeprefix("Inplace"))
        if plain == op or plain not in RULES:
            value = self._apply(use, emit)
            if op.endswith("View") and isinstance(value, Tensor):
                self._views.add(value.name)
            return value
        old, new = inputs[0], self._apply(replace(use, op=plain), emit)
        if isinstance(old, Tensor) and old.name in self._views:
            problem = f"{op} writes through a view of another tensor, which is not supported"
            raise OperandError(problem, "Build the new tensor with an out-of-place operator.")
        if isinstance(old, Tensor) and old.is_parameter:
            return emit.assign("Assign", old, new)
        # Any other tensor is a value here, so each of its names moves on to the new one.
        scope.update((name, new) for name, value in list(scope.items()) if value is old)
        return new

    def _apply(self, use: Use, emit: Emitter) -> Any:
        first = len(emit.nodes)
        if use.op in RULES:
            value = RULES[use.op](emit, use)
        else:
            operands = [part for part in _flat(use.inputs) if isinstance(part, Tensor)]
            types = leaves(use.result)
            names = [made.name for made in emit.multi(f"mindspore.{use.op}", len(types), *operands)]
            self._types.update(zip(names, types, strict=True))
            value = assembled(use.result, iter(names))
        if len(emit.nodes) > first:
            # The last node gives the result, so it carries the user's name for the whole.
            emit.nodes[-1] = replace(emit.nodes[-1], name=emit.scope)
        return _typed(value, use.result, emit)

    def _call(
        self, callee: Any, args: tuple[Any, ...], result: Declared, emit: Emitter
    ) -> tuple[str, ...]:
        count = len(leaves(result))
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
            raise OperandError("it calls a value that is not a function", _EXPORT_AGAIN)
        return tuple(tensor.name for tensor in made)

    def _conformed(self, call: Closure, emit: Emitter) -> Closure:
        """The arguments as the formals have them: a constant range may stand for an open one."""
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
            raise OperandError(problem, "Write x = x + 1 rather than x += 1 there.")
        formals = map(wire.formal_type, inputs)
        bound = (
            emit.cast(argument, formal.dtype)
            if isinstance(formal, ValueType) and (is_data(argument) or isinstance(argument, tuple))
            else argument
            for argument, formal in zip(call.bound, formals, strict=True)
        )
        return replace(call, bound=tuple(bound))

    def _instance(self, call: Closure, result: Declared) -> str:
        key = skeleton(call)
        if key not in self._instances:
            if len(self._instances) >= _MOST_FUNCTIONS:
                raise OperandError(
                    "its functions nest without end", "Pass tuples of a fixed depth."
                )
            self._instances[key] = self._names.fresh(text_of(call.graph))
            self._pending.append((self._instances[key], call, result))
        return self._instances[key]


def _flat(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [leaf for part in value for leaf in _flat(part)]
    return [] if value is None or isinstance(value, Token) else [value]


def _typed(value: Any, declared: Declared, emit: Emitter) -> Any:
    """A rule's new tensors, cast to the dtypes that the file declares."""
    if isinstance(value, tuple) and isinstance(declared, tuple) and len(value) == len(declared):
        return tuple(_typed(*pair, emit) for pair in zip(value, declared, strict=True))
    if isinstance(value, Tensor) and value.declared is None and isinstance(declared, ValueType):
        return Tensor(emit.cast(value, declared.dtype).name, declared)
    return value


def _switch(emit: Emitter, condition: Any, if_true: Any, if_false: Any) -> Any:
    if isinstance(if_true, Closure | Either):
        return Either(condition, if_true, if_false)
    return Tensor(
        emit.op("Where", emit.cast(condition, bool), if_true, if_false).name,
        emit.tensor(if_true).declared,
    )


def _switch_layer(emit: Emitter, index: Any, layers: tuple[Any, ...]) -> Any:
    position, choice = emit.op("Mod", emit.cast(index, "int64"), len(layers)), layers[-1]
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
