"""Reads `"format": "tasksink.graph"`."""

from dataclasses import dataclass, replace
from typing import Any

from runtime.errors import InputError, JsonPath
from runtime.graph.model import Graph, Node
from runtime.graph.op_traits import COMMUNICATION_OPS
from runtime.graph.topological_sort import program_order
from runtime.readers.bundle import Bundle, File
from runtime.readers.json_files.documents import GraphDocument, NodeEntry, SubgraphEntry
from runtime.readers.json_files.entries import ValueReader, read_queues
from runtime.readers.json_files.typed import typed
from runtime.readers.node_attrs import with_checked_attrs
from runtime.readers.op_names import proper_op


def read_graph(raw: dict[str, Any], file: File, bundle: Bundle) -> Graph:
    document = typed(raw, GraphDocument)
    calls = {"Call"} if _communicates(raw.get("functions")) else set()
    reader = _Reader(document.opset, ValueReader(document, file, bundle), COMMUNICATION_OPS | calls)
    functions = {
        name: replace(reader.graph(entry, ("functions", name)), name=name)
        for name, entry in document.functions.items()
    }
    graph = reader.graph(document, ())
    queues = read_queues(document.queues)
    return replace(graph, functions=functions, queues=queues, groups=document.groups)


def _communicates(functions: dict[str, Any] | None) -> bool:
    """Whether a function has a communication operator. Subgraphs are not validated yet."""
    pending = list((functions or {}).values())
    while pending:
        nodes = pending.pop().get("nodes")
        for node in nodes if isinstance(nodes, list) else ():
            match node:
                case {"op": str(op)} if proper_op(op) in COMMUNICATION_OPS:
                    return True
                case {"attrs": dict(attrs)}:
                    pending += (attr for attr in attrs.values() if isinstance(attr, dict))
    return False


@dataclass(frozen=True, slots=True)
class _Reader:
    opset: int
    values: ValueReader
    # The operators that may communicate.
    communicating: frozenset[str]

    def graph(self, entry: GraphDocument | SubgraphEntry, where: JsonPath) -> Graph:
        types, values = {}, {}
        for name, tensor in entry.tensors.items():
            placement = (tensor.offset, tensor.alias_of, tensor.view, tensor.address)
            if tensor.unknown or any(given is not None for given in placement):
                problem = "a graph's tensors are placed by the compiler"
                cure = "Keep only 'dtype', 'shape' and 'value', or write a sink instead."
                raise InputError(f"Tensor {name!r}", problem, cure)
            types[name], value = self.values.tensor(name, tensor)
            if value is not None:
                values[name] = value
        nodes = [
            self.node(node, (*where, "nodes", index)) for index, node in enumerate(entry.nodes)
        ]
        return Graph(
            name=entry.name,
            inputs=entry.inputs,
            outputs=entry.outputs,
            nodes=program_order(nodes, self.communicating),
            types=types,
            values=values,
        )

    def node(self, entry: NodeEntry, where: JsonPath) -> Node:
        node = Node(
            op=proper_op(entry.op),
            inputs=entry.inputs,
            outputs=entry.outputs,
            name=entry.name,
            attrs={key: self.attr(raw, (*where, "attrs", key)) for key, raw in entry.attrs.items()},
            opset=self.opset,
            stream=entry.stream,
            dump=entry.dump,
            after=entry.after,
        )
        return with_checked_attrs(node)

    def attr(self, raw: Any, where: JsonPath) -> Any:
        if isinstance(raw, dict) and "dtype" not in raw:
            return self.graph(typed(raw, SubgraphEntry, where), where)
        return self.values.attr(raw, where)
