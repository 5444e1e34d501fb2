"""What one MindIR file says of its communication groups."""

from dataclasses import replace
from typing import Any

from runtime.graph.group_inference import stated_groups
from runtime.graph.model import Graph
from runtime.graph.op_traits import COMMUNICATION_OPS
from runtime.readers.mindir import wire
from runtime.readers.protobuf_schema import text_of


def with_groups(graph: Graph, model: Any) -> Graph:
    uses = [node.attrs for node in graph.walk() if node.op in COMMUNICATION_OPS]
    # Only the passes of MindSpore's own compiler list a group's ranks, on the primitive.
    for entry in model.primitives if uses else ():
        attrs = {
            text_of(attr.name): wire.constant_of(attr)
            for attr in entry.attribute
            if attr.name in (b"group", b"group_rank_ids")
        }
        if "group_rank_ids" in attrs:
            uses.append(attrs)
    groups, unlisted = stated_groups(uses)
    return replace(graph, groups=groups, unlisted_groups=unlisted)
