"""Writes a call as an ONNX model of one node."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from runtime.graph.types import ValueType
from runtime.ops.bridge.attributes import coerced_attrs
from runtime.ops.bridge.schemas import schema_of
from runtime.ops.kernel import OpCall
from runtime.ops.onnx_types import elem_type_of
from runtime.ops.operands import check_count

_UNBOUNDED = 2**31 - 1


def input_name(index: int) -> str:
    return f"input_{index}"


def output_name(index: int) -> str:
    return f"output_{index}"


def model_of(call: OpCall) -> onnx.ModelProto:
    """The node with its inputs' types. The graph lists the wanted outputs, without types."""
    node = _node_of(call)
    graph = helper.make_graph(
        [node],
        "call",
        [
            helper.make_value_info(input_name(index), _type_proto(given))
            for index, given in enumerate(call.inputs)
            if given is not None
        ],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
    )
    opsets = {"": onnx.defs.onnx_opset_version(), node.domain: call.opset}
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()]
    )


def _node_of(call: OpCall) -> onnx.NodeProto:
    schema = schema_of(call.op, call.opset)
    inputs = [input_name(index) if given else "" for index, given in enumerate(call.inputs)]
    outputs = [output_name(index) if wanted else "" for index, wanted in enumerate(call.wanted)]
    for noun, names, fewest, most in (
        ("input", inputs, schema.min_input, schema.max_input),
        ("output", outputs, schema.min_output, schema.max_output),
    ):
        while len(names) > fewest and not names[-1]:
            names.pop()
        check_count(noun, len(names), fewest, None if most == _UNBOUNDED else most)
    for index, formal in enumerate(schema.inputs):
        if formal.option == schema.FormalParameterOption.Single:
            call.input(index)
    node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain)
    for name, value in coerced_attrs(schema, call.opset, call.attrs).items():
        attr_type: Any = schema.attributes[name].type
        held = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        node.attribute.append(helper.make_attribute(name, held, attr_type=attr_type.value))
    if schema.has_function:  # type: ignore[attr-defined]
        # Inference through a function's body does not apply the defaults by itself.
        for name, declared in sorted(schema.attributes.items()):
            if name not in call.attrs and declared.default_value.name:
                node.attribute.append(declared.default_value)
    return node


def _type_proto(given: ValueType) -> onnx.TypeProto:
    # Names are dropped, so that equal calls give equal models.
    shape = given.shape and tuple(dim if isinstance(dim, int) else None for dim in given.shape)
    tensor = helper.make_tensor_type_proto(elem_type_of(given.dtype), shape)
    return helper.make_sequence_type_proto(tensor) if given.sequence else tensor
