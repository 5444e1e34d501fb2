"""The models that eager mode takes, and how the host sees one."""

from runtime.errors import InputError
from runtime.graph.blocks import Program
from runtime.graph.model import Graph
from runtime.graph.op_traits import COMMUNICATION_OPS
from runtime.ops.cost import Profile
from runtime.run.inputs import paced
from runtime.sink.jobs import Job
from runtime.sink.sink import Sink
from runtime.sink.tensor import Tensor


def interface_of(program: Program, host_interval_us: float | None, profile: Profile) -> Sink:
    """The model as the host sees it from outside: inputs and queues, and no tasks."""
    queues = program.queues
    return Sink(
        name=program.name,
        tensors={
            name: Tensor(type=program.types[name], value=program.values.get(name))
            for name in program.inputs
        },
        inputs=tuple(program.inputs),
        queues=queues if host_interval_us is None else paced(queues, host_interval_us),
        tasks=(),
        profile=profile,
        default_dims=program.default_dims,
    )


def require_graph(model: Graph | Sink | Job) -> Graph:
    if isinstance(model, Job):
        raise InputError("Eager mode", "it runs one device, and this is a job", "Run it as a sink.")
    if isinstance(model, Sink):
        problem = "it runs a graph, and this file is a task list"
        raise InputError("Eager mode", problem, "Give the graph that the sink was compiled from.")
    return model


def refuse_communication(graph: Graph | Job) -> None:
    cure = "Run it in sink mode."
    if isinstance(graph, Job):
        raise InputError("The job", "eager mode runs one device only", cure)
    for node in graph.walk():
        if node.op in COMMUNICATION_OPS:
            raise InputError(node.place, "eager mode has no other ranks to communicate with", cure)
