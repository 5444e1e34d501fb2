"""Reads ONNX models, in the binary and the text form."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, inliner, numpy_helper, parser

from runtime.errors import InputError, OperandError
from runtime.formats.allowance import ValueAllowance, require_few_nodes
from runtime.formats.bundle import Bundle, File
from runtime.formats.node_attrs import with_checked_attrs
from runtime.formats.protobuf_schema import text_of
from runtime.graph.model import Graph, Node
from runtime.graph.order import program_order
from runtime.graph.types import Array, Dim, ValueType
from runtime.ops.onnx_types import dtype_of
from runtime.text import decoded

_DEFAULT_DOMAINS = ("", "ai.onnx")
# What some exporters write for a dimension that they know nothing about.
_NAMELESS_DIMS = ("", "?", "*", "-1", "None")
_EXPORT_AGAIN = "Download or export the model again."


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
        raise InputError(file.place, problem, _EXPORT_AGAIN) from None
    if not model.HasField("graph") or not model.opset_import:
        problem = "it has no graph or names no opset, so it may be cut short"
        raise InputError(file.place, problem, _EXPORT_AGAIN)
    # Exporters give every graph the same name, so the file's says more.
    return replace(graph_of(model, lambda location: bundle.weights(location, file)), name="")


def graph_of(model: onnx.ModelProto, find_file: Callable[[str], File]) -> Graph:
    """`find_file` gives the file for the location of an external weight."""
    opsets = [entry for function in model.functions for entry in function.opset_import]
    opsets += model.opset_import
    require_few_nodes(_inlined_count(model), "The model")
    if model.functions:
        try:
            model = inliner.inline_local_functions(model, convert_version=True)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            problem = f"they cannot be inlined ({error})"
            raise InputError("The model's functions", problem, _EXPORT_AGAIN) from None
    versions = {_prefix(entry.domain): entry.version for entry in opsets}
    graph = _Reader(versions, find_file, ValueAllowance()).graph(model.graph)
    # Old models list every weight as an input. They stay constants unless a value is given.
    return replace(
        graph,
        inputs=tuple(name for name in graph.inputs if name not in graph.values),
        overridable=tuple(name for name in graph.inputs if name in graph.values),
    )


def _inlined_count(model: onnx.ModelProto) -> int:
    """Its nodes once its functions are inlined. Calls of calls make that grow exponentially."""
    functions = {(entry.domain, entry.name, entry.overload): entry for entry in model.functions}
    counts: dict[tuple[str, str, str], int] = {}

    def count_of(node: onnx.NodeProto) -> int:
        key = node.domain, node.op_type, node.overload
        if key in functions and key not in counts:
            counts[key] = 1  # While it is counted; the inliner refuses recursion.
            counts[key] = sum(map(count_of, functions[key].node))
        inner = (inner for attr in node.attribute for inner in attr.g.node)
        return counts.get(key, 1) + sum(map(count_of, inner))

    return sum(map(count_of, model.graph.node))


def _prefix(domain: str) -> str:
    return "" if domain in _DEFAULT_DOMAINS else f"{domain}."


@dataclass(frozen=True, slots=True)
class _Reader:
    versions: dict[str, int]
    find_file: Callable[[str], File]
    allowance: ValueAllowance

    def graph(self, proto: onnx.GraphProto) -> Graph:
        values = {text_of(tensor.name): self.array(tensor) for tensor in proto.initializer}
        values |= {
            text_of(sparse.values.name): self.dense(sparse) for sparse in proto.sparse_initializer
        }
        described = (*proto.value_info, *proto.output, *proto.input)
        types = {text_of(info.name): _value_type(info) for info in described}
        return Graph(
            name=text_of(proto.name),
            inputs=tuple(text_of(info.name) for info in proto.input),
            outputs=tuple(text_of(info.name) for info in proto.output),
            nodes=program_order([self.node(node) for node in proto.node]),
            types={name: found for name, found in types.items() if found},
            values=values,
        )

    def node(self, proto: onnx.NodeProto) -> Node:
        prefix = _prefix(text_of(proto.domain))
        node = Node(
            op=prefix + text_of(proto.op_type),
            inputs=tuple(map(text_of, proto.input)),
            outputs=tuple(map(text_of, proto.output)),
            name=text_of(proto.name),
            attrs={text_of(attr.name): self.attr(attr) for attr in proto.attribute},
            opset=self.versions.get(prefix, 0),
        )
        if not 0 < node.opset < 2**31:
            problem = f"the model names no valid opset for its domain {proto.domain!r}"
            raise InputError(node.place, problem, _EXPORT_AGAIN)
        return with_checked_attrs(node)

    def attr(self, proto: AttributeProto) -> Any:
        try:
            value = onnx.helper.get_attribute_value(proto)
        except ValueError as error:
            problem = "it has no value of a known type"
            raise InputError(f"Attribute {proto.name!r}", problem, _EXPORT_AGAIN) from error
        return list(map(self.plain, value)) if isinstance(value, list) else self.plain(value)

    def plain(self, value: Any) -> Any:
        match value:
            case bytes():
                return text_of(value)
            case onnx.TensorProto():
                return self.array(value)
            case onnx.SparseTensorProto():
                return self.dense(value)
            case onnx.GraphProto():
                return self.graph(value)
        return value

    def array(self, tensor: onnx.TensorProto) -> Array:
        place = f"Tensor {tensor.name!r}"
        try:
            self.allowance.take(prod(tensor.dims) * dtype_of(tensor.data_type).itemsize)
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                raw = self.external_bytes(
                    {entry.key: entry.value for entry in tensor.external_data}
                )
                tensor = onnx.TensorProto(
                    dims=tensor.dims, data_type=tensor.data_type, raw_data=raw
                )
            array = np.asarray(numpy_helper.to_array(tensor), order="C")
        except OperandError as error:
            raise error.at(place) from None
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            problem = f"its data does not fit its shape {list(tensor.dims)} ({error})"
            raise InputError(place, problem, _EXPORT_AGAIN) from None
        array.flags.writeable = False
        return array

    def external_bytes(self, fields: dict[str, str]) -> bytes:
        length = int(fields["length"]) if "length" in fields else None
        return self.find_file(fields["location"]).read_part(int(fields.get("offset", 0)), length)

    def dense(self, sparse: onnx.SparseTensorProto) -> Array:
        values, indices = self.array(sparse.values), self.array(sparse.indices)
        place = f"Sparse tensor {sparse.values.name!r}"
        try:
            self.allowance.take(prod(sparse.dims) * values.itemsize)
            dense = np.zeros(sparse.dims, values.dtype)
            if indices.ndim == 1:
                dense.flat[indices] = values
            else:
                dense[tuple(indices.T)] = values
        except OperandError as error:
            raise error.at(place) from None
        except (ValueError, IndexError) as error:
            problem = f"its indices do not fit its shape ({error})"
            raise InputError(place, problem, _EXPORT_AGAIN) from None
        return dense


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
