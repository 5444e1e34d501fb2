"""Reads ONNX models, in the binary and the text form."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, parser

from runtime.errors import InputError, OperandError
from runtime.graph.model import Graph, Node
from runtime.graph.topological_sort import program_order
from runtime.graph.types import Dim, ValueType
from runtime.ops.bridge.schemas import newest_opset
from runtime.ops.onnx_types import dtype_of
from runtime.readers.bundle import Bundle, File
from runtime.readers.limits import check_node_limit
from runtime.readers.node_attrs import with_checked_attrs
from runtime.readers.onnx_files.functions import Functions, Scope, domain_of, op_name, opsets_of
from runtime.readers.onnx_files.tensors import TensorReader
from runtime.readers.protobuf_schema import EXPORT_AGAIN, text_of
from runtime.text import decoded

# What some exporters write for a dimension that they know nothing about.
_NAMELESS_DIMS = ("", "?", "*", "-1", "None")
# Before this IR version, a graph had to list each initializer among its inputs.
_IR_WITH_CONSTANTS = 4


def read_onnx(file: File, bundle: Bundle, *, is_text: bool) -> Graph:
    try:
        if is_text:
            model = parser.parse_model(decoded(file.read()))
        else:
            model = onnx.ModelProto.FromString(file.read())
    except parser.ParseError as error:
        detail = text_of(error.args[0]) if isinstance(error.args[0], bytes) else str(error)
        problem = f"it is not valid ONNX text ({' '.join(detail.split())})"
        raise InputError(file.place, problem, "Correct it there.") from None
    except DecodeError:
        problem = "it begins like an ONNX model, but is damaged or cut short"
        raise InputError(file.place, problem, EXPORT_AGAIN) from None
    if not model.HasField("graph") or not model.opset_import:
        problem = "it has no graph or names no opset, so it may be cut short"
        raise InputError(file.place, problem, EXPORT_AGAIN)
    # Exporters give every graph the same name, so the file's says more.
    return replace(graph_of(model, lambda location: bundle.weights(location, file)), name="")


def graph_of(model: onnx.ModelProto, find_file: Callable[[str], File]) -> Graph:
    """`find_file` gives the file for the location of an external weight."""
    reader = _Reader(model, find_file)
    graph = reader.graph(model.graph, Scope(opsets=opsets_of(model.opset_import)))
    notices = [
        f"The model uses opset {version} of {domain or 'ai.onnx'}, and the newest known here is "
        f"{newest_opset(domain)}. Its operators run as that one defines them."
        for domain, version in reader.newer_opsets.items()
    ]
    if model.training_info:
        notices.append("The model's training_info is not read: only its inference graph runs.")
    # Old models list every weight as an input. They stay constants unless a value is given.
    return replace(
        _without_initialized_inputs(graph),
        overridable=tuple(name for name in graph.inputs if name in graph.values),
        notices=tuple(notices),
    )


def _without_initialized_inputs(graph: Graph) -> Graph:
    return replace(graph, inputs=tuple(name for name in graph.inputs if name not in graph.values))


class _Reader:
    def __init__(self, model: onnx.ModelProto, find_file: Callable[[str], File]) -> None:
        self._ir_version = model.ir_version
        self._tensors = TensorReader(find_file)
        self._functions = Functions(model)
        check_node_limit(self._functions.inlined_count(), "The model")
        self._passed_nodes = 0
        self.newer_opsets: dict[str, int] = {}

    def graph(self, proto: onnx.GraphProto, outer: Scope) -> Graph:
        scope, tensors = self._functions.graph_scope(proto, outer), self._tensors
        values = {scope.name(tensor.name): tensors.array(tensor) for tensor in proto.initializer}
        values |= {scope.name(s.values.name): tensors.dense(s) for s in proto.sparse_initializer}
        types: dict[str, ValueType] = {}
        nodes = list(self._nodes(proto.node, scope, types))
        types |= _types((*proto.value_info, *proto.output, *proto.input), scope)
        return Graph(
            name=text_of(proto.name),
            inputs=tuple(scope.name(info.name) for info in proto.input),
            outputs=tuple(scope.name(info.name) for info in proto.output),
            nodes=program_order(nodes),
            types=types,
            values=values,
        )

    def _nodes(
        self, protos: Iterable[onnx.NodeProto], scope: Scope, types: dict[str, ValueType]
    ) -> Iterator[Node]:
        """Calls are inlined, and add the types that their functions declare to `types`."""
        for proto in protos:
            domain = domain_of(proto.domain)
            op, name = op_name(domain, proto.op_type), text_of(proto.name)
            name = name and name + scope.suffix
            inputs, outputs = scope.names(proto.input), scope.names(proto.output)
            try:
                if function := self._functions.called_by(proto, scope):
                    inner = self._functions.call_scope(proto, function, scope)
                    types |= _types(function.value_info, inner)
                    yield from self._nodes(function.node, inner, types)
                    for result, output in zip(function.output, outputs, strict=False):
                        # The function returns one of its inputs, or one tensor twice.
                        if output and (made := inner.name(result)) != output:
                            yield Node(op="Identity", inputs=(made,), outputs=(output,))
                    continue
                opset = self._opset(domain, scope)
                attrs = self._attrs(proto, scope) if proto.attribute else {}
                yield with_checked_attrs(
                    Node(op=op, inputs=inputs, outputs=outputs, name=name, opset=opset, attrs=attrs)
                )
            except OperandError as error:
                place = Node(op=op, inputs=inputs, outputs=outputs, name=name).place
                raise error.at(place) from None

    def _opset(self, domain: str, scope: Scope) -> int:
        version = scope.opsets.get(domain, 0)
        if not 0 < version < 2**31:
            problem = f"the model names no valid opset for its domain {domain!r}"
            raise OperandError(problem, EXPORT_AGAIN)
        newest = newest_opset(domain) or version
        if version > newest:
            self.newer_opsets[domain] = max(version, self.newer_opsets.get(domain, 0))
        return min(version, newest)

    def _attrs(self, node: onnx.NodeProto, scope: Scope) -> dict[str, Any]:
        attrs = {}
        for name, (proto, written_in) in scope.attributes(node).items():
            # ONNX leaves such names to the tools that annotate a model.
            if name.startswith("__"):
                continue
            if proto.type == AttributeProto.UNDEFINED or proto.ref_attr_name:
                problem = f"its attribute {name!r} has no value of a known type"
                raise OperandError(problem, EXPORT_AGAIN)
            if written_in is not scope and proto.HasField("g"):
                # A graph that is handed to a function is read at each use, so it too can multiply.
                self._passed_nodes += len(proto.g.node)
                check_node_limit(self._passed_nodes, "The model")
            value = onnx.helper.get_attribute_value(proto)
            if isinstance(value, list):
                attrs[name] = [self._plain(item, written_in) for item in value]
            else:
                attrs[name] = self._plain(value, written_in)
        return attrs

    def _plain(self, value: Any, scope: Scope) -> Any:
        match value:
            case bytes():
                return text_of(value)
            case onnx.TensorProto():
                return self._tensors.array(value)
            case onnx.SparseTensorProto():
                return self._tensors.dense(value)
            case onnx.GraphProto():
                graph = self.graph(value, scope)
                is_old = self._ir_version < _IR_WITH_CONSTANTS
                return _without_initialized_inputs(graph) if is_old else graph
        return value


def _types(described: Iterable[onnx.ValueInfoProto], scope: Scope) -> dict[str, ValueType]:
    """An entry may be left over from a tensor that is gone, or give a dtype and no shape."""
    types: dict[str, ValueType] = {}
    for info in described:
        name = text_of(info.name)
        name = scope.renamed.get(name, "" if scope.suffix else name)
        if name and (found := _value_type(info)) and (found.shape is not None or name not in types):
            types[name] = found
    return types


def _value_type(info: onnx.ValueInfoProto) -> ValueType | None:
    is_sequence = info.type.HasField("sequence_type")
    tensor = (info.type.sequence_type.elem_type if is_sequence else info.type).tensor_type
    if not tensor.elem_type:
        return None
    try:
        dtype = dtype_of(tensor.elem_type)
    except OperandError as error:
        raise error.at(f"Tensor {info.name!r}") from None
    shape = tuple(map(_dim, tensor.shape.dim)) if tensor.HasField("shape") else None
    return ValueType(dtype, shape, is_sequence)


def _dim(dim: onnx.TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if dim.dim_param in _NAMELESS_DIMS else text_of(dim.dim_param)
