"""The dispatch mode, which sees each operator and writes its line."""

import threading
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode

from .calls import Calls
from .device import PAGEABLE, PINNED
from .recorder import Operand, Recorder
from .schemas import COPIES, READ_BACKS, Schema, schema_of


def blocks_host(source: int, target: int, non_blocking: bool) -> bool:
    """Whether the host waits for the end of a copy between two places."""
    if (source >= 0) == (target >= 0):
        return False
    return not non_blocking or target == PAGEABLE


class Operators(TorchDispatchMode):
    supports_higher_order_operators = True
    # Also seen by another copy of this package.
    is_recorder = True

    def __init__(self, recorder: Recorder, calls: Calls) -> None:
        super().__init__()
        self._recorder = recorder
        self._calls = calls
        self._thread = threading.get_ident()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Nothing is compiled under this mode, and the guard against it takes seconds to import.
        return False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) or FakeTensor in types:
            # PyTorch works out shapes with these. Nothing runs.
            return func(*args, **kwargs)
        if any(kind.__torch_dispatch__ is not Tensor.__torch_dispatch__ for kind in types):
            # A subclass turns the operator into plain ones, which come here in turn.
            return NotImplemented
        with torch._C.DisableTorchFunction():
            if not isinstance(func, torch._ops.OpOverload):
                self._recorder.writer.unseen(f"the work inside {func.name()}")
                return func(*args, **kwargs)
            schema = schema_of(func)
            if schema.composite_key is not None:
                return self._decompose(schema, args, kwargs)
            if schema.namespace == "c10d":
                return self._calls.run(schema, args, kwargs)
            result = self._run(schema, args, kwargs)
            if not schema.touches_nothing and self._recorder.writer.is_open:
                with self._recorder.writer.lock:
                    self._record(schema, schema.bind(args, kwargs), result)
            return result

    def _run(self, schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
        self._recorder.opaque = "" if schema.namespace == "aten" else schema.function.name()
        try:
            return self._recorder.device.run(schema, args, kwargs)
        finally:
            self._recorder.opaque = ""

    def _decompose(self, schema: Schema, args: Any, kwargs: dict[str, Any]) -> Any:
        torch._C._push_on_torch_dispatch_stack(self)
        try:
            return schema.function._op_dk(schema.composite_key, *args, **kwargs)
        finally:
            torch._C._pop_torch_dispatch_stack(None)

    def _record(self, schema: Schema, values: dict[str, Any], result: Any) -> None:
        recorder, name = self._recorder, schema.name
        reads = recorder.operands(schema.reads(values))
        writes = recorder.operands(schema.writes(values))
        new = recorder.operands(schema.new_tensors(result))
        if not schema.leaves_results_empty:
            old = {operand.block for operand in reads + writes}
            writes += [operand for operand in new if operand.block not in old]
        if not reads and not writes:
            return
        if schema.namespace != "aten":
            name = f"{schema.namespace}::{name}"
        device = max(_place(reads), _place(writes))
        if device < 0:
            recorder.access("op", None, reads, writes, name=name)
            return
        self._note_thread()
        if name in COPIES:
            self._copy(name, reads, writes, bool(values["non_blocking"]))
            return
        if pinned := [operand for operand in reads if operand.block.memory.place == PINNED]:
            # A scalar or an index, which the host reads as it launches the kernel.
            recorder.access("op", None, pinned, [], name=name)
            reads = [operand for operand in reads if operand not in pinned]
        stream = recorder.current_stream(device)
        recorder.access("op", stream, reads, writes, name=name)
        if name in READ_BACKS:
            recorder.synchronize([stream])

    def _copy(
        self, name: str, reads: list[Operand], writes: list[Operand], non_blocking: bool
    ) -> None:
        recorder = self._recorder
        source, target = _place(reads), _place(writes)
        stream = recorder.current_stream(source if source >= 0 else target)
        # A copy between devices runs on its source's stream, and holds up its target's.
        other = recorder.current_stream(target) if target >= 0 else stream
        if other != stream:
            recorder.order(other, stream)
        for block, _ in writes if target == PINNED else ():
            recorder.arrays.device_writes(block.id, is_waited_for=not non_blocking)
        if source == PINNED:
            recorder.arrays.find_writes()
        recorder.access("op", stream, reads, writes, name=name)
        if other != stream:
            recorder.order(stream, other)
        if blocks_host(source, target, non_blocking):
            recorder.synchronize([stream])

    def _note_thread(self) -> None:
        if threading.get_ident() != self._thread and torch._C._current_graph_task_id() == -1:
            self._recorder.writer.notice(
                "Several threads gave the device work. They count as one host, "
                "in the order in which they happened to run."
            )


def _place(operands: list[Operand]) -> int:
    return max((operand.block.memory.place for operand in operands), default=PAGEABLE)
