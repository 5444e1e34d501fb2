"""Lowers Loop and Scan to a header block that tests, a body that jumps back, and an exit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from runtime.compiler.front.lowering.builder import Builder, check_attrs, int_list, subgraph
from runtime.errors import InputError
from runtime.graph.blocks import Jump, Switch
from runtime.graph.model import Graph, Node
from runtime.graph.types import MOST_AXES, Dim, int_if_whole

# Lowers a subgraph into the current block, from its arguments to its results.
Inline: TypeAlias = Callable[[Graph, Sequence[str]], list[str]]
_SCAN_LISTS = (
    "scan_input_axes",
    "scan_input_directions",
    "scan_output_axes",
    "scan_output_directions",
)


@dataclass(frozen=True, slots=True)
class Iteration:
    """The results of one iteration of a body."""

    condition: str
    carried: list[str]
    scanned: list[str]


def lower_loop(builder: Builder, node: Node, inline: Inline) -> None:
    check_attrs(node, "body")
    trips, condition = (*node.inputs, "", "")[:2]
    carried = node.inputs[2:]
    body = subgraph(node, "body", 2 + len(carried), None)
    _check_results(node, len(carried), len(body.outputs) - 1)

    def as_declared(scalar: str, formal: str) -> str:
        declared = body.types.get(formal)
        if declared is None or not declared.shape:
            return scalar
        return builder.emit(node, "Reshape", scalar, builder.constant(node, "one_element", [1]))

    def run_body(counter: str, going: str, values: list[str]) -> Iteration:
        head = [as_declared(counter, body.inputs[0]), as_declared(going, body.inputs[1])]
        again, *results = inline(body, [*head, *values])
        return Iteration(
            builder.scalar(node, again), results[: len(values)], results[len(values) :]
        )

    # As in onnxruntime, the body's condition counts even where the node has none to start with.
    first = builder.scalar(node, condition) if condition else builder.constant(node, "true", True)
    scans: list[dict[str, Any]] = [{} for _ in body.outputs[1 + len(carried) :]]
    limit = builder.scalar(node, trips) if trips else ""
    _build(builder, node, limit, first, carried, scans, run_body)


def lower_scan(builder: Builder, node: Node, inline: Inline) -> None:
    if node.opset < 9:
        raise InputError(node.place, "Scan is supported from opset 9", "Export with a newer opset.")
    check_attrs(node, "body", "num_scan_inputs", *_SCAN_LISTS)
    scanned_count = int_if_whole(node.attrs.get("num_scan_inputs"))
    if not isinstance(scanned_count, int) or not 0 < scanned_count <= len(node.inputs):
        problem = f"'num_scan_inputs' is {scanned_count}"
        raise InputError(node.place, problem, f"Give a number from 1 to {len(node.inputs)}.")
    carried, sources = list(node.inputs[:-scanned_count]), node.inputs[-scanned_count:]
    body = subgraph(node, "body", len(node.inputs), None)
    _check_results(node, len(carried), len(body.outputs))
    axes, directions = _axes_and_directions(node, "input", len(sources))
    stacking = _axes_and_directions(node, "output", len(body.outputs) - len(carried))
    scans = [{"axis": axis, "reverse": reverse} for axis, reverse in zip(*stacking, strict=True)]
    # An alias, unless it is of a variable: the body's assignments must not change what is scanned.
    sources = tuple(builder.emit(node, "Identity", source) for source in sources)
    lengths = []
    for source, axis in zip(sources, axes, strict=True):
        shape = builder.emit(node, "Shape", source)
        index = builder.constant(node, "axis", np.int64(axis))
        lengths.append(builder.emit(node, "Gather", shape, index))
    # If the lengths differ, the shortest fails when it runs out, and none is silently cut.
    trips = builder.emit(node, "Max", *lengths) if len(lengths) > 1 else lengths[0]
    minus_one = builder.constant(node, "minus_one", np.int64(-1))

    def run_body(counter: str, going: str, values: list[str]) -> Iteration:
        from_end = builder.emit(node, "Sub", minus_one, counter)
        items = [
            builder.emit(node, "Gather", source, from_end if backwards else counter, axis=axis)
            for source, axis, backwards in zip(sources, axes, directions, strict=True)
        ]
        results = inline(body, [*values, *items])
        return Iteration(going, results[: len(values)], results[len(values) :])

    _build(builder, node, trips, builder.constant(node, "true", True), carried, scans, run_body)


def _axes_and_directions(node: Node, side: str, count: int) -> tuple[list[int], list[int]]:
    attr = f"scan_{side}_directions"
    directions = _per_tensor(node, attr, count)
    if not set(directions) <= {0, 1}:
        cure = "Give 0 for forwards or 1 for backwards."
        raise InputError(node.place, f"{attr!r} is {directions}", cure)
    return _per_tensor(node, f"scan_{side}_axes", count), directions


def _per_tensor(node: Node, attr: str, length: int) -> list[int]:
    given = node.attrs.get(attr, [0] * length)
    items = int_list(given)
    if items is None or len(items) != length or any(abs(item) > MOST_AXES for item in items):
        raise InputError(node.place, f"{attr!r} is {given!r}", f"Give {length} small integers.")
    return items


def _check_results(node: Node, carried: int, results: int) -> None:
    if results < max(carried, len(node.outputs)):
        problem = (
            f"it carries {carried} values and has {len(node.outputs)} outputs, "
            f"but its body gives {max(results, 0)} results"
        )
        cure = "Have the body give a Loop's condition, each carried value, then each scan output."
        raise InputError(node.place, problem, cure)


def _build(
    builder: Builder,
    node: Node,
    trips: str,
    condition: str,
    carried: Sequence[str],
    scans: list[dict[str, Any]],
    run_body: Callable[[str, str, list[str]], Iteration],
) -> None:
    if "" in carried:
        raise InputError(node.place, "a carried value has no name", "Name its first value.")
    counter, going = builder.derived(node, "pass"), builder.derived(node, "condition")
    values = [builder.derived(node, f"carried_{position}") for position in range(len(carried))]
    rows = [builder.derived(node, f"scan_{position}") for position in range(len(scans))]
    header = builder.new_block(node, [counter, going, *values, *rows])
    body, exit_block, before = builder.new_block(node), builder.new_block(node), builder.current

    builder.enter(header)
    test = going
    if trips:
        test = builder.emit(node, "And", builder.emit(node, "Less", counter, trips), going)
    # An endless loop still needs its exit, and scan outputs get their types from the body.
    kept = (exit_block.id, body.id) if scans else (exit_block.id,)
    builder.end(Switch(test, (exit_block.id, body.id), kept))

    builder.enter(body)
    result = run_body(counter, going, values)
    pairs = list(zip(rows, result.scanned, strict=True))
    grown = [builder.emit(node, "ScanAppend", *pair) for pair in pairs]
    following = builder.emit(node, "Add", counter, builder.constant(node, "one", np.int64(1)))
    builder.end(Jump(header.id, (following, result.condition, *result.carried, *grown)))

    # ScanStart and ScanEnd name the body's item for its type alone; inference drops the reference.
    builder.current = before
    empty = [
        _no_rows(builder, node, item, _declared_item(builder, node, scans, position))
        for position, item in enumerate(result.scanned)
    ]
    zero = builder.constant(node, "zero", np.int64(0))
    builder.end(Jump(header.id, (zero, condition, *carried, *empty)))

    builder.enter(exit_block)
    for output, value in zip(node.outputs, values, strict=False):
        builder.emit(node, "Identity", value, output=output)
    for output, pair, attrs in zip(node.outputs[len(values) :], pairs, scans, strict=False):
        builder.emit(node, "ScanEnd", *pair, trips, going, output=output, **attrs)


def _declared_item(
    builder: Builder, node: Node, scans: list[dict[str, Any]], position: int
) -> list[Dim] | None:
    """The shape that the body declares for a row of a scan output, or else the node does."""
    body: Graph = node.attrs["body"]
    index = len(body.outputs) - len(scans) + position
    if (item := body.types.get(body.outputs[index])) and item.shape is not None:
        return list(item.with_dims(builder.dims).shape or ())
    # A Loop's body gives its condition first.
    index -= node.op == "Loop"
    whole = builder.program.declared.get(node.outputs[index]) if index < len(node.outputs) else None
    if whole is None or not whole.shape:
        return None
    shape = list(whole.with_dims(builder.dims).shape or ())
    del shape[scans[position].get("axis", 0) % len(shape)]
    return shape


def _no_rows(builder: Builder, node: Node, item: str, declared: list[Dim] | None) -> str:
    """A scan output before the first iteration, which is the result if there is none."""
    program = builder.program
    empty = builder.emit(node, "ScanStart", item, declared=declared)
    carriers = {
        dim: (name, axis)
        for name in program.inputs
        for axis, dim in enumerate(program.declared[name].shape or ())
        if isinstance(dim, str)
    }
    for axis, dim in enumerate(declared or (), 1):
        if dim in carriers:
            source, source_axis = carriers[dim]
            empty = builder.emit(
                node, "ScanShape", empty, source, axis=axis, source_axis=source_axis
            )
    return empty
