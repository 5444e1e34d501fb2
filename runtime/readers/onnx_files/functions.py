"""ONNX's local functions, and the scope in which the body of one is read at each call.

The `onnx` package's inliner is not used: it drops the defaults of attributes, and converts a body
to the model's opset, where our nodes can keep their own.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count, zip_longest
from sys import intern
from typing import TypeAlias

import onnx

from runtime.errors import InputError, OperandError
from runtime.graph.names import Names
from runtime.ops.bridge.schemas import find_schema
from runtime.readers.protobuf_schema import EXPORT_AGAIN, text_of

# Domain, name and overload.
FunctionId: TypeAlias = tuple[str, str, str]


@lru_cache(1024)
def domain_of(spelling: str) -> str:
    return "" if spelling == "ai.onnx" else text_of(spelling)


@lru_cache(1024)
def op_name(domain: str, op_type: str) -> str:
    return f"{domain}.{text_of(op_type)}" if domain else text_of(op_type)


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    """A domain that is imported twice has the highest of its versions."""
    ascending = sorted(imports, key=lambda entry: entry.version)
    return {domain_of(entry.domain): entry.version for entry in ascending}


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    """Resolves names, attribute references and opsets, in the model or in one inlined call."""

    opsets: Mapping[str, int]
    # The call's attributes, each with the scope that it was written in.
    attrs: "dict[str, tuple[onnx.AttributeProto, Scope]]" = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    # Sets the names of one call apart from those of the next. Empty outside functions.
    suffix: str = ""
    callers: tuple[FunctionId, ...] = ()

    def names(self, written: Sequence[str]) -> tuple[str, ...]:
        # Protobuf copies a slice much faster than it iterates.
        return tuple([self.name(name) for name in written[:]])

    def name(self, written: str) -> str:
        name = intern(text_of(written))
        if name and self.suffix and name not in self.renamed:
            place = f"Function {self.callers[-1][1]!r}"
            raise InputError(place, f"nothing in it defines {name!r}", EXPORT_AGAIN)
        return self.renamed.get(name, name)

    def attributes(self, node: onnx.NodeProto) -> "dict[str, tuple[onnx.AttributeProto, Scope]]":
        """With references resolved. One that has neither a value nor a default is left out."""
        found = {}
        for attr in node.attribute:
            name, referred = text_of(attr.name), text_of(attr.ref_attr_name)
            if name in found:
                raise OperandError(f"it has the attribute {name!r} twice", EXPORT_AGAIN)
            if not referred:
                found[name] = attr, self
            elif not self.callers:
                problem = f"its attribute {name!r} refers to {referred!r}, outside any function"
                raise OperandError(problem, EXPORT_AGAIN)
            elif referred in self.attrs:
                found[name] = self.attrs[referred]
        return found


class Functions:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._by_id: dict[FunctionId, onnx.FunctionProto] = {}
        for function in model.functions:
            if self._by_id.setdefault(_id_of(function), function) != function:
                place = f"Function {function.name!r}"
                raise InputError(place, "it has two different definitions", EXPORT_AGAIN)
        self._names = Names(_all_names(model.graph) if model.functions else ())
        self._calls = count(1)

    def called_by(self, node: onnx.NodeProto, scope: Scope) -> onnx.FunctionProto | None:
        """As in onnxruntime, a standard operator comes before a function of the same name."""
        if not self._by_id:
            return None
        domain, name, _ = key = _called_id(node)
        function = self._by_id.get(key)
        if function is None or find_schema(op_name(domain, name), scope.opsets.get(domain, 0)):
            return None
        return function

    def call_scope(self, node: onnx.NodeProto, function: onnx.FunctionProto, outer: Scope) -> Scope:
        """Inputs are the caller's tensors, as are outputs that a node of the body makes."""
        if _id_of(function) in outer.callers:
            raise OperandError("its function calls itself, which ONNX forbids", EXPORT_AGAIN)
        for role, actual, formal in (
            ("inputs", node.input, function.input),
            ("outputs", node.output, function.output),
        ):
            if len(actual) > len(formal):
                problem = f"it has {len(actual)} {role}, and its function has {len(formal)}"
                raise OperandError(problem, EXPORT_AGAIN)
        suffix = f"__{next(self._calls)}"
        results = zip(function.output, node.output, strict=False)
        renamed = {text_of(formal): outer.name(actual) for formal, actual in results if actual}
        made = {text_of(name): None for inner in function.node for name in inner.output if name}
        renamed = {name: renamed.get(name) or self._names.fresh(name + suffix) for name in made}
        arguments = zip_longest(function.input, node.input, fillvalue="")
        renamed |= {text_of(formal): outer.name(actual) for formal, actual in arguments}
        scope = Scope(
            opsets={**outer.opsets, **opsets_of(function.opset_import)},
            renamed=renamed,
            suffix=suffix,
            callers=(*outer.callers, _id_of(function)),
        )
        scope.attrs.update((text_of(attr.name), (attr, scope)) for attr in function.attribute_proto)
        scope.attrs.update(outer.attributes(node))
        return scope

    def graph_scope(self, graph: onnx.GraphProto, outer: Scope) -> Scope:
        """A subgraph of a function gets new names, so that it hides none of the caller's."""
        if not outer.suffix:
            return outer
        own = {name: self._names.fresh(name + outer.suffix) for name in _own_names(graph)}
        return replace(outer, renamed={**outer.renamed, **own})

    def inlined_count(self) -> int:
        """The model's nodes once calls are inlined. Calls of calls make that grow exponentially."""
        counts: dict[FunctionId, int] = {}

        def count_of(node: onnx.NodeProto) -> int:
            own = 1
            if self._by_id and (key := _called_id(node)) in self._by_id:
                if key not in counts:
                    counts[key] = 1  # While it is counted; recursion is refused later.
                    counts[key] = sum(map(count_of, self._by_id[key].node)) or 1
                own = counts[key]
            for attr in node.attribute[:]:
                own += sum(map(count_of, attr.g.node))
            return own

        return sum(map(count_of, self._model.graph.node))


def _id_of(function: onnx.FunctionProto) -> FunctionId:
    return domain_of(function.domain), function.name, function.overload


def _called_id(node: onnx.NodeProto) -> FunctionId:
    return domain_of(node.domain), node.op_type, node.overload


def _own_names(graph: onnx.GraphProto) -> list[str]:
    names = [
        *(info.name for info in graph.input),
        *(tensor.name for tensor in graph.initializer),
        *(sparse.values.name for sparse in graph.sparse_initializer),
        *(name for node in graph.node for name in node.output),
    ]
    return [text_of(name) for name in dict.fromkeys(names) if name]


def _all_names(graph: onnx.GraphProto) -> Iterator[str]:
    yield from _own_names(graph)
    for node in graph.node:
        for attr in node.attribute:
            if attr.HasField("g"):
                yield from _all_names(attr.g)
