"""What each phase of a dynamic kernel found at its latest launch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from runtime.debug.past import Past
from runtime.debug.statistics import HEAD_LENGTH, json_numbers
from runtime.debug.views import DynamicKernelState, DynamicOperand
from runtime.device.dynamic_kernel import DynamicLaunch
from runtime.device.task_types.data import KernelLaunchTask
from runtime.graph.types import Dim, ValueType
from runtime.tasks.sink import Sink

if TYPE_CHECKING:
    from runtime.debug.run import Run

Item = TypeVar("Item")


def dynamic_kernel_state(run: "Run", index: int) -> DynamicKernelState | None:
    sink = run.sink
    task = run.model.tasks[index] if 0 <= index < len(sink.tasks) else None
    if not isinstance(task, KernelLaunchTask) or task.dynamic_kernel is None:
        return None
    kernel, latest = task.dynamic_kernel, run.model.context.dynamic_launches.get(index)
    launch = latest or DynamicLaunch()
    return DynamicKernelState(
        task=index,
        kernel_type=launch.engine or kernel.kernel_type,
        is_input_dynamic_shape=kernel.is_input_dynamic_shape,
        is_output_dynamic_shape=kernel.is_output_dynamic_shape,
        have_depends=kernel.have_depends,
        depend_list=list(kernel.depend_list),
        launches=int(Past(run.history, run.position, len(sink.tasks)).passes[index]),
        phase=latest.phase if latest else None,
        read_back={
            n: json_numbers(v.reshape(-1)[:HEAD_LENGTH]) for n, v in launch.read_back.items()
        },
        inputs=[
            _input(sink, name, _at(launch.inputs, slot))
            for slot, name in enumerate(task.info.reads)
        ],
        outputs=[_output(sink, name, launch, slot) for slot, name in enumerate(task.info.writes)],
        workspace_bytes=launch.workspace_bytes,
        host_us=sink.kernels.cost_us(index),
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
