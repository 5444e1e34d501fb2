"""The compiler's passes, in order."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from runtime.arguments import require, require_named, whole
from runtime.compiler.back.atomic_cleans import insert_atomic_cleans
from runtime.compiler.back.block_layout import lay_out
from runtime.compiler.back.events import insert_events
from runtime.compiler.back.kernel_graph import MAIN_STREAM, KernelGraph, runtime_node
from runtime.compiler.back.kernel_selection import select_kernels
from runtime.compiler.back.liveness import find_liveness
from runtime.compiler.back.memory_plan import plan_memory
from runtime.compiler.back.sink_loop import insert_sink_loop, take_fetches
from runtime.compiler.back.streams import assign_streams
from runtime.compiler.back.task_generator import TaskGenerator
from runtime.compiler.back.user_plan import Assignment, Offsets, pin_streams
from runtime.compiler.front.inference import infer_and_fold
from runtime.compiler.front.lowering.graphs import lower
from runtime.compiler.front.naming import name_nodes
from runtime.compiler.front.simplify import simplify
from runtime.compiler.front.specialization import Specialized, misdeclared_notices, specialize
from runtime.compiler.front.unsupported import find_unsupported, unsupported_notices
from runtime.errors import InputError
from runtime.gc_pause import gc_paused
from runtime.graph.blocks import Program
from runtime.graph.dims import defaults_advice
from runtime.graph.inputs import arrays_by_rank
from runtime.graph.model import Graph
from runtime.ops.cost import DEFAULT_PROFILE, Profile
from runtime.sink.job_groups import group_sizes
from runtime.sink.jobs import Job, join_ranks
from runtime.sink.sink import Sink

DEFAULT_STREAMS = 4
MAX_STREAMS = 1024
# Above every profile's budget, so that the checker can still warn of going over that.
MAX_PINNED_STREAMS = 2048
MAX_SINK_SIZE = 2**31 - 1
# The arrays of one execution, or of several.
Inputs: TypeAlias = Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]] | None


@gc_paused()
def compile_graph(
    graph: Graph | Job,
    *,
    inputs: Inputs = None,
    dims: Mapping[str, int] | None = None,
    dynamic: Collection[str] = (),
    streams: int = DEFAULT_STREAMS,
    sink_size: int = 1,
    profile: Profile | None = None,
    graph_id: int = 0,
    assign: Assignment | None = None,
    offsets: Offsets | None = None,
) -> Sink:
    """Compile `graph` for up to `streams` streams, and one more if it communicates.

    A symbolic dimension gets its size from `inputs` or `dims`, or else a default that the sink's
    notices state. It stays open if it is in `dynamic`, or differs among a list of `inputs`.
    One launch runs the graph `sink_size` times. A job gives one sink, with a device for each rank.

    `assign` has streams by node, and `offsets` has offsets by buffer. Either may be a function that
    makes them from views of the nodes or of the buffers. Both are taken as they are, safe or not.
    """
    require("graph", graph, (Graph, Job), "a Graph or a Job")
    graph_id = whole("graph_id", graph_id)
    plan = partial(
        plan_graph,
        dims=dims,
        dynamic=_names(dynamic),
        streams=streams,
        sink_size=sink_size,
        profile=profile,
        assign=assign,
        offsets=offsets,
    )
    if isinstance(graph, Graph):
        return TaskGenerator().gen_tasks(plan(graph, inputs=inputs), graph_id)
    return join_ranks(_compile_ranks(graph, inputs, plan, graph_id), graph.name)


def _compile_ranks(
    job: Job, inputs: Inputs, plan: Callable[..., KernelGraph], graph_id: int
) -> dict[int, Sink]:
    names = {rank: model.inputs for rank, model in job.ranks.items()}
    queues = {rank: model.queues for rank, model in job.ranks.items()}
    executions = [arrays_by_rank(given, names, queues) for given in executions_in(inputs)]
    sizes = group_sizes(job.ranks)
    compiled: dict[object, Sink] = {}
    sinks = {}
    for rank, model in job.ranks.items():
        if isinstance(model, Sink):
            sinks[rank] = model
            continue
        given = [arrays[rank] for arrays in executions]
        # Of the inputs, only the shapes matter, so copies of one graph mostly share their sink.
        key = id(model), *(frozenset((n, a.shape) for n, a in own.items()) for own in given)
        if key not in compiled:
            try:
                planned = plan(model, inputs=given, group_sizes=sizes)
            except InputError as error:
                place = f"{error.place} of rank {rank}"
                raise InputError(place, error.problem, error.cure) from None
            compiled[key] = TaskGenerator().gen_tasks(planned, graph_id)
        sinks[rank] = compiled[key]
    return sinks


def plan_graph(
    graph: Graph,
    *,
    inputs: Inputs = None,
    dims: Mapping[str, int] | None = None,
    dynamic: Collection[str] = (),
    streams: int = DEFAULT_STREAMS,
    sink_size: int = 1,
    profile: Profile | None = None,
    group_sizes: Mapping[str, int] | None = None,
    assign: Assignment | None = None,
    offsets: Offsets | None = None,
) -> KernelGraph:
    """All of `compile_graph` but the last step: the result is for `TaskGenerator.gen_tasks`.

    `group_sizes` has the number of ranks in each group that the graph does not declare.
    """
    if profile is not None:
        require("profile", profile, Profile)
    streams = in_range("streams", streams, MAX_STREAMS)
    sink_size = in_range("sink_size", sink_size, MAX_SINK_SIZE)
    program = build_program(graph, inputs, dims or {}, dynamic, group_sizes)
    _check_pinned_streams(program)
    planned = select_kernels(program, profile or DEFAULT_PROFILE)
    planned.has_unread_arrays = graph.has_unread_arrays
    planned.groups, planned.unlisted_groups = graph.groups, graph.unlisted_groups
    repeats = sink_size > 1
    fetches = take_fetches(planned) if repeats else []
    find_liveness(planned)
    if assign is not None:
        pin_streams(planned, assign, MAX_PINNED_STREAMS - 1)
    ordering = insert_events(planned, assign_streams(planned, streams), repeats=repeats)
    plan_memory(planned, ordering, offsets)
    lay_out(planned, ordering)
    if repeats:
        insert_sink_loop(planned, ordering, fetches, sink_size)
    else:
        planned.execution_order.append(runtime_node("EndGraph", MAIN_STREAM))
    insert_atomic_cleans(planned)
    return planned


def build_program(
    graph: Graph,
    inputs: Inputs,
    dims: Mapping[str, int],
    dynamic: Collection[str],
    group_sizes: Mapping[str, int] | None = None,
) -> Program:
    """The front end: typed basic blocks, with constants folded and dead code gone."""
    require("graph", graph, Graph)
    require_named("dims", dims, "sizes")
    dims = {name: whole(f"dims[{name}]", size) for name, size in dims.items()}
    dynamic = _names(dynamic)
    executions = executions_in(inputs)
    specialized = specialize(graph, executions, dims, dynamic)
    sizes = {name: len(group.ranks) for name, group in graph.groups.items()}
    sizes.update(group_sizes or {})
    program = _lowered(graph, specialized, sizes)
    find_unsupported(program)
    try:
        _infer(graph, specialized, program)
    except InputError as error:
        if not (defaults := specialized.default_dims):
            raise
        # A node that also fails with those dimensions left open would fail at any size.
        try:
            opened = specialize(graph, executions, dims, [*dynamic, *defaults])
            retried = _lowered(graph, opened, sizes)
            retried.unsupported = program.unsupported
            _infer(graph, opened, retried)
        except InputError as again:
            if again.place == error.place:
                raise error from None
        raise InputError(error.place, error.problem, defaults_advice(defaults)) from None
    program.notices += misdeclared_notices(program)
    simplify(program)
    program.notices += unsupported_notices(program)
    name_nodes(program)
    return program


def _lowered(graph: Graph, specialized: Specialized, group_sizes: Mapping[str, int]) -> Program:
    program = lower(specialized.graph, specialized.dims, group_sizes)
    program.notices = [*graph.notices, *specialized.notices]
    program.default_dims = specialized.default_dims
    return program


def _infer(graph: Graph, specialized: Specialized, program: Program) -> None:
    types = specialized.graph.types
    infer_and_fold(program, is_specialized=any(graph.types[n] != types[n] for n in graph.inputs))


def executions_in(inputs: Inputs) -> Sequence[Mapping[str, ArrayLike]]:
    if inputs is None:
        return []
    executions: Sequence[Any] = inputs if isinstance(inputs, list | tuple) else [inputs]
    for arrays in executions:
        require_named("inputs", arrays, "arrays")
    return executions


def _check_pinned_streams(program: Program) -> None:
    """Every task gets a clock for every stream, so their number has to be bounded."""
    pinned: set[int] = set()
    for node in program.nodes():
        if node.stream is not None:
            pinned.add(node.stream)
        if len(pinned) > MAX_PINNED_STREAMS:
            problem = f"it and the nodes before it are pinned to {len(pinned):,} different streams"
            raise InputError(node.place, problem, f"Use at most {MAX_PINNED_STREAMS:,}.")


def _names(dynamic: Collection[str]) -> list[str]:
    # A string of one letter is a collection of that name.
    is_word = isinstance(dynamic, str) and len(dynamic) > 1
    require("dynamic", dynamic, list if is_word else Iterable, "a list of names")
    return list(map(str, dynamic))


def in_range(option: str, number: int, most: int) -> int:
    number = whole(option, number)
    if not 1 <= number <= most:
        cure = f"Give a number from 1 to {most:,}."
        raise InputError(f"Option {option!r}", f"{number} is out of range", cure)
    return number
