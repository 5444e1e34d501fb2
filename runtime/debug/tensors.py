"""A tensor at one step of a run: its bytes, and whether they are really its value."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from runtime.debug.statistics import HEAD_LENGTH, json_numbers, statistics_of
from runtime.debug.views import Content, Occurrence, TensorState
from runtime.device.model import RuntimeModel
from runtime.errors import InputError, OperandError, suggest
from runtime.graph.types import Array, Value, ValueType
from runtime.tasks.layout import Placement

if TYPE_CHECKING:
    from runtime.debug.run import Run


def value_of(model: RuntimeModel, name: str) -> Value:
    require_tensor(name, model.sink.tensors)
    place = f"Tensor {name!r}"
    if name in model.unknown:
        problem = "it has no value, since the kernels that would make one do not run here"
        raise InputError(place, problem, "Only its address and size can be shown.")
    try:
        value = model.memory.load(name)
    except OperandError:
        problem = "it is not in the pool at this step"
        raise InputError(
            place, problem, "Go to a step between its writer and its last reader."
        ) from None
    return value if isinstance(value, tuple) else value.copy()


def tensor_state(run: "Run", name: str) -> TensorState:
    require_tensor(name, run.sink.tensors)
    content, last_write = _content(run, name)
    try:
        value = run.model.memory.load(name)
    except OperandError:
        value, content = (), "freed" if content == "valid" else content
    planned, placement = run.sink.tensors[name].type, run.model.memory.placement(name)
    return state_of(name, planned, value, placement, content, last_write)


def host_state(name: str, array: Array) -> TensorState:
    """An array that the host holds, such as the entries drained from a queue."""
    return state_of(name, ValueType.of(array), array, None, "valid", None)


def state_of(
    name: str,
    planned: ValueType,
    value: Value,
    placement: Placement | None,
    content: Content,
    last_write: Occurrence | None,
) -> TensorState:
    array = None if isinstance(value, tuple) else value
    shown = array.reshape(-1) if array is not None and content == "valid" else np.empty(0)
    figures = statistics_of(shown)
    return TensorState(
        name=name,
        dtype=planned.dtype.name,
        shape=None if array is None else list(array.shape),
        address=placement.address if placement else None,
        size=placement.size if placement else None,
        content=content,
        last_write=last_write,
        head=json_numbers(shown[:HEAD_LENGTH]),
        min=figures.min,
        max=figures.max,
        mean=figures.mean,
        nans=figures.nans,
        infinities=figures.negative_infinities + figures.positive_infinities,
    )


def require_tensor(name: str, known: Collection[str]) -> None:
    if name not in known:
        cure = suggest(name, known, "Use a name from a task's inputs or outputs.")
        raise InputError(f"Tensor {name!r}", "there is no such tensor", cure)


def _content(run: "Run", name: str) -> tuple[Content, Occurrence | None]:
    sink, layout = run.sink, run.sink.layout
    past = run.past(with_failure=False)
    stored = layout.backing(name)[0]
    own, others = sink.writers.of(stored)
    mine, foreign = past.latest(own), past.latest(others)
    last_write = past.latest([*own, *others])
    root = layout.root[stored]
    is_loaded = sink.tensors[root].is_loaded or root in map(layout.root.get, sink.inputs)
    if mine is None and not is_loaded:
        return "unwritten", last_write
    if foreign and (mine is None or foreign.step > mine.step):
        return "overwritten", last_write
    return "unknown" if name in run.model.unknown else "valid", last_write
