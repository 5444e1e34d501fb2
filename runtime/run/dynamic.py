"""What each phase of a dynamic kernel found at its latest launch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from runtime.device.dynamic_kernel import DynamicLaunch
from runtime.device.past import Past
from runtime.device.state import DeviceState
from runtime.graph.types import Dim, ValueType
from runtime.run.statistics import HEAD_LENGTH, json_numbers
from runtime.sink.sink import Sink

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True, kw_only=True)
class DynamicOperand:
    """Planned against actual. A shape is null until the phase that finds it has been reached."""

    name: str
    """The tensor's name."""
    planned: list[Dim] | None
    """Its shape at compile time. A name or null is an open dimension."""
    inferred: list[Dim] | None
    """For an output: the shape that InferShape gave."""
    largest: list[int] | None
    """For an output whose size depends on the data: its largest shape."""
    actual: list[Dim] | None
    """Its shape in this launch."""
    address: int | None
    """For an output: its device address in this launch."""
    nops: list[str]
    """For an input: the nop nodes that its shape passed through, the farthest first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DynamicKernelState:
    """A dynamic kernel: what Initialize found, then what each phase of its latest launch did."""

    task: int
    """The task's index."""
    kernel_type: Literal["aicore", "aicpu"] | None
    """The engine that runs it."""
    is_input_dynamic_shape: bool
    """An input's shape is known only at run time."""
    is_output_dynamic_shape: bool
    """An output's shape is known only at run time."""
    have_depends: bool
    """InferShape needs the values of some inputs."""
    depend_list: list[int]
    """The positions of those inputs, from 0."""
    launches: int
    """How often it has been launched so far."""
    phase: Literal["infer_shape", "update_args", "execute", "post_execute", "done"] | None
    """Null before its first launch; `done`, or else the phase that failed."""
    read_back: dict[str, list[bool | int | float | str]]
    """The first elements of each tensor that InferShape read back from the device."""
    inputs: list[DynamicOperand]
    """Its inputs."""
    outputs: list[DynamicOperand]
    """Its outputs."""
    workspace_bytes: int
    """The workspace that the launch took."""
    host_us: float
    """The host's simulated time to prepare the launch, in microseconds."""
    readback_us: float
    """The simulated time spent reading back from the device, in microseconds."""
    kernel_us: float
    """The kernel's own simulated time, in microseconds."""


def dynamic_kernel_state(device: DeviceState, past: Past, index: int) -> DynamicKernelState | None:
    sink = device.sink
    if (kernel := device.dynamic_kernels.get(index)) is None:
        return None
    task, latest = sink.tasks[index], device.dynamic_launches.get(index)
    launch = latest or DynamicLaunch()
    return DynamicKernelState(
        task=index,
        kernel_type=launch.engine or kernel.kernel_type,
        is_input_dynamic_shape=kernel.is_input_dynamic_shape,
        is_output_dynamic_shape=kernel.is_output_dynamic_shape,
        have_depends=kernel.have_depends,
        depend_list=list(kernel.depend_list),
        launches=int(past.passes[index]),
        phase=latest.phase if latest else None,
        read_back={
            n: json_numbers(v.reshape(-1)[:HEAD_LENGTH]) for n, v in launch.read_back.items()
        },
        inputs=[
            _input(sink, name, _at(launch.inputs, slot)) for slot, name in enumerate(task.reads)
        ],
        outputs=[_output(sink, name, launch, slot) for slot, name in enumerate(task.writes)],
        workspace_bytes=launch.workspace_bytes,
        host_us=sink.cost_us(index),
        readback_us=launch.syncs * sink.profile.readback_us,
        kernel_us=launch.kernel_us,
    )


def _input(sink: Sink, name: str, actual: ValueType | None) -> DynamicOperand:
    nops = [f"{view.op} → {made}" for made, view in sink.layout.view_chain(name)]
    return DynamicOperand(
        name=name,
        planned=_shape(sink.tensors[name].type),
        inferred=None,
        largest=None,
        actual=_shape(actual),
        address=None,
        nops=nops,
    )


def _output(sink: Sink, name: str, launch: DynamicLaunch, slot: int) -> DynamicOperand:
    largest, placement = _at(launch.largest, slot), _at(launch.placements, slot)
    return DynamicOperand(
        name=name,
        planned=_shape(sink.tensors[name].type),
        inferred=_shape(_at(launch.inferred, slot)),
        largest=None if largest is None else list(largest),
        actual=_shape(_at(launch.actual, slot)),
        address=placement.address if placement else None,
        nops=[],
    )


def _at(items: Sequence[Item], position: int) -> Item | None:
    return items[position] if position < len(items) else None


def _shape(found: ValueType | None) -> list[Dim] | None:
    return None if found is None or found.shape is None else list(found.shape)
