"""A tensor at one step of a run: its bytes, and whether they are really its value."""

from typing import TYPE_CHECKING

import numpy as np

from runtime.debug.past import Past
from runtime.debug.views import Content, Occurrence, TensorState
from runtime.device.model import RuntimeModel
from runtime.errors import InputError, OperandError, suggest
from runtime.graph.types import Array, is_float
from runtime.tasks.sink import Sink

if TYPE_CHECKING:
    from runtime.debug.run import Run

HEAD_LENGTH = 16


def value_of(model: RuntimeModel, name: str) -> Array:
    _require_tensor(model.sink, name)
    place = f"Tensor {name!r}"
    if name in model.unknown:
        problem = "it has no value, since it stems from an opaque kernel"
        raise InputError(place, problem, "Only its address and size can be shown.")
    try:
        value = model.memory.load(name)
    except OperandError:
        problem = "it is not in the pool at this step"
        raise InputError(
            place, problem, "Go to a step between its writer and its last reader."
        ) from None
    if isinstance(value, tuple):
        raise InputError(place, "it is a sequence", "Look at a tensor that is taken out of it.")
    return value.copy()


def tensor_state(run: "Run", name: str) -> TensorState:
    _require_tensor(run.sink, name)
    planned, placement = run.sink.tensors[name].type, run.model.memory.placement(name)
    content, last_write = _content(run, name)
    try:
        loaded = run.model.memory.load(name)
    except OperandError:
        loaded, content = (), "freed" if content == "valid" else content
    value = None if isinstance(loaded, tuple) else loaded
    shown = value.reshape(-1) if value is not None and content == "valid" else np.empty(0)
    numbers = np.abs(shown) if shown.dtype.kind == "c" else shown.astype(np.float64)
    finite = numbers[np.isfinite(numbers)]
    return TensorState(
        name=name,
        dtype=planned.dtype.name,
        shape=None if value is None else list(value.shape),
        address=placement.address if placement else None,
        size=placement.size if placement else None,
        content=content,
        last_write=last_write,
        head=json_numbers(shown[:HEAD_LENGTH]),
        min=float(finite.min()) if finite.size else None,
        max=float(finite.max()) if finite.size else None,
        mean=float((finite / finite.size).sum()) if finite.size else None,
        nans=int(np.isnan(numbers).sum()),
        infinities=int(np.isinf(numbers).sum()),
    )


def json_numbers(flat: Array) -> list[bool | int | float | str]:
    if flat.dtype.kind == "c":
        return [str(number) for number in flat]
    if not is_float(flat.dtype):
        return list(flat.tolist())
    # Through text, so that a float32 0.1 stays 0.1.
    return [float(str(number)) if np.isfinite(number) else str(float(number)) for number in flat]


def _require_tensor(sink: Sink, name: str) -> None:
    if name not in sink.tensors:
        cure = suggest(name, sink.tensors, "Use a name from a task's inputs or outputs.")
        raise InputError(f"Tensor {name!r}", "the sink has no such tensor", cure)


def _content(run: "Run", name: str) -> tuple[Content, Occurrence | None]:
    sink, layout = run.sink, run.sink.layout
    completed = run.position - bool(run.failure)
    past = Past(run.history, completed, len(sink.tasks))
    stored = layout.backing(name)[0]
    own, others = sink.writers.of(stored)
    mine, foreign = past.latest(own), past.latest(others)
    last_write = past.latest([*own, *others])
    root = layout.root[stored]
    is_loaded = sink.tensors[root].value is not None or root in map(layout.root.get, sink.inputs)
    if mine is None and not is_loaded:
        return "unwritten", last_write
    if foreign and (mine is None or foreign.step > mine.step):
        return "overwritten", last_write
    return "unknown" if name in run.model.unknown else "valid", last_write
