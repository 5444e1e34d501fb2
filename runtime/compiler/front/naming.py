"""Gives every node a unique name, in MindSpore's style where the user gave none."""

from dataclasses import replace

from runtime.compiler.front.lowering.builder import label_of
from runtime.graph.blocks import Program
from runtime.graph.names import Names


def name_nodes(program: Program) -> None:
    names, number = Names(), 0
    for block in program.blocks.values():
        for position, node in enumerate(block.nodes):
            scope = label_of(node.origin) if node.origin else "Default"
            name = names.fresh(node.name or f"{scope}/{node.op}-op{number}")
            if name != node.name:
                block.nodes[position] = replace(node, name=name)
            number += 1
