"""Adds advice to a failure that a default size or a generated input may have caused."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from runtime.errors import OperandError, listing
from runtime.graph.blocks import Jump, Program, Switch
from runtime.graph.dims import defaults_advice
from runtime.graph.model import Node
from runtime.graph.types import ValueType, is_float
from runtime.ops import dispatch
from runtime.run.inputs import Feed
from runtime.run.state import Failure
from runtime.sink.info import KernelTaskInfo
from runtime.sink.sink import Sink

# A queue's name, apart from those of tensors.
_QUEUE = "\0queue "


def with_input_advice(
    failure: Failure, cause: BaseException | None, feed: Feed, sources: Collection[str]
) -> Failure:
    """`sources` are the tensors in the backward slice of the failure.

    Every default size is suspect, since folded shapes leave no trace of where they came from.
    """
    advice = [defaults_advice(feed.default_dims)] if feed.default_dims else []
    generated = [name for name in feed.generated if name in sources]
    has_integers = not all(is_float(feed[name].dtype) for name in generated)
    # Floats mostly matter by their shapes, which the advice on defaults covers.
    if has_integers or (generated and not advice):
        advice.append(
            f"It depends on {listing(generated)}, whose values were generated"
            f"{' (integers are 0 or 1)' * has_integers}. Give real ones with --inputs."
        )
    if not advice:
        return failure
    # The kernel's cure changes the model, so it comes last.
    problem = f"{failure.message}."
    if isinstance(cause, OperandError):
        problem = failure.message.removesuffix(f" {cause.cure}")
        advice.append(f"If it fails with real ones too: {cause.cure}")
    message = " ".join([problem, "The model may not be at fault.", *advice])
    return replace(failure, message=message, may_be_spurious=True)


def task_sources(sink: Sink, index: int, ran: Iterable[int]) -> set[str]:
    """The backward slice of a failed task, and of the switches among the tasks that `ran`."""
    edges: defaultdict[str, list[str]] = defaultdict(list)
    for name, tensor in sink.tensors.items():
        if tensor.alias_of is not None:
            edges[name] += [tensor.alias_of, *(tensor.view.inputs if tensor.view else ())]
            edges[tensor.alias_of].append(name)
    failed = sink.tasks[index]
    starts = list(failed.reads)
    if isinstance(failed, KernelTaskInfo):
        types = {name: sink.tensors[name].type for name in failed.reads}
        starts = _decisive(failed.op, failed.opset or sink.opset, failed.inputs, types)
    for task in (sink.tasks[position] for position in ran):
        queue = [f"{_QUEUE}{channel.whole}" for channel in task.channels]
        for name in (*task.writes, *queue):
            edges[name] += (*task.reads, *queue)
        if task.branches:
            starts += task.reads
    return _reachable(starts, edges)


def node_sources(program: Program, failed: Node) -> set[str]:
    """The same for a node that failed in eager mode, with every switch of the program."""
    edges: defaultdict[str, list[str]] = defaultdict(list)
    starts = _decisive(failed.op, failed.opset, failed.inputs, program.types)
    for block in program.blocks.values():
        for node in block.nodes:
            queue = [f"{_QUEUE}{node.attrs['queue']}"] if "queue" in node.attrs else []
            for name in filter(None, (*node.outputs, *queue)):
                edges[name] += (*node.inputs, *queue)
        if isinstance(end := block.end, Jump):
            for param, arg in zip(program.blocks[end.target].params, end.args, strict=True):
                edges[param].append(arg)
        elif isinstance(end, Switch):
            starts.append(end.index)
    return _reachable(starts, edges)


def _decisive(
    op: str, opset: int, inputs: Sequence[str], types: Mapping[str, ValueType]
) -> list[str]:
    """The operands that can fail a kernel: open shapes, values that set shapes, indices, divisors.

    Floats and the first of several operands are data, whose values fail nothing.
    """
    depends = dispatch.depend_list(op, opset)
    return [
        name
        for position, name in enumerate(inputs)
        if (planned := types.get(name))
        and (
            not planned.is_static
            or position in depends
            or not (is_float(planned.dtype) or position == 0 < len(inputs) - 1)
        )
    ]


def _reachable(starts: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    found, pending = set(), list(starts)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += edges.get(name, ())
    return found
