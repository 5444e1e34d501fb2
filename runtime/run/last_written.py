"""A tensor's value as it was last written, recovered by replay if its bytes have been reused."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from runtime.device.memory import POISON, as_tensor
from runtime.device.views import value_of_view
from runtime.errors import OperandError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value
from runtime.run import tensors
from runtime.run.byte_ranges import NEVER, ByteRange, byte_ranges, unwritten_bytes
from runtime.run.execution import Progress
from runtime.run.replay import Replay
from runtime.run.state import Content, TensorState


class _NoValueError(Exception):
    def __init__(self, content: Content) -> None:
        self.content = content


def recover(run: Replay, name: str, progress: Progress | None) -> tuple[TensorState, Value | None]:
    """The run is back at its position afterwards, also if `progress` raises."""
    sink, position = run.sink, run.position
    tensors.require_tensor(name, sink.tensors)
    past, backing = run.past(with_failure=False), sink.layout.backing(name)
    ranges = {stored: byte_ranges(sink, past, stored) for stored in backing}
    last_write = past.at(max(0, *(part.written for part in ranges[backing[0]])))
    state_of = partial(tensors.state_of, name, sink.tensors[name].type)
    try:
        values = {}
        for stored in backing:
            run.seek(position, progress=progress)
            values[stored] = _stored(run, stored, ranges[stored], progress)
        value = (
            values[name] if name in values else value_of_view(sink.layout, name, values.__getitem__)
        )
    except _NoValueError as error:
        return state_of(TensorSequence(), None, error.content, last_write), None
    except OperandError as error:
        raise error.at(f"Tensor {name!r}") from None
    finally:
        run.seek(position)
    state = state_of(value, run.device.placement(name), "valid", last_write)
    return replace(state, unwritten_bytes=unwritten_bytes(ranges[backing[0]])), value


def _stored(run: Replay, name: str, ranges: list[ByteRange], progress: Progress | None) -> Value:
    if all(part.written == NEVER for part in ranges):
        raise _NoValueError("unwritten")
    if name in run.sink.layout.placements:
        return _placed(run, name, ranges, progress)
    return _pooled(run, name, ranges[0].written, progress)


def _placed(run: Replay, name: str, ranges: list[ByteRange], progress: Progress | None) -> Array:
    """Each range is read at a step when it held the tensor's own data."""
    by_step = defaultdict(list)
    for part in ranges:
        if part.written != NEVER:
            by_step[part.written if part.is_overwritten else run.position].append(part)
    if "values" in run.sink.omits:
        raise _NoValueError("unknown")
    planned = run.sink.tensors[name].type
    gathered = np.full(planned.nbytes, POISON, np.uint8)
    for step in sorted(by_step, key=lambda step: (step != run.position, step)):
        run.seek(step, progress=progress)
        if run.device.is_unknown(name):
            raise _NoValueError("unknown")
        held = run.device.bytes_of(name)
        for part in by_step[step]:
            gathered[part.start : part.end] = held[part.start : part.end]
    return as_tensor(gathered, planned)


def _pooled(run: Replay, name: str, step: int, progress: Progress | None) -> Value:
    slot = run.device.slots.get(name)
    value = slot.value if slot else run.slot_after(step, name, progress)
    if run.device.is_unknown(name):
        raise _NoValueError("unknown")
    if value is None:
        raise _NoValueError("unwritten")
    return value if isinstance(value, TensorSequence) else value.copy()
