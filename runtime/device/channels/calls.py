"""A collective, a send or a receive: it posts to its communicator, and later completes."""

import numpy as np

from runtime.device.channels.communicators import Communicators, Match, Post
from runtime.device.context import ModelContext
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.stream import NEVER, NO_OUTCOME, POSTED, Command
from runtime.errors import OperandError
from runtime.graph.types import ValueType
from runtime.sink.call_validation import result_type
from runtime.sink.call_wording import Signature
from runtime.sink.calls import (
    REDUCING_OPS,
    ROOTED_OPS,
    CallTaskInfo,
    CollectiveTaskInfo,
    RecvTaskInfo,
    SendTaskInfo,
    ring_us,
)


@TASK_FACTORY.register(CollectiveTaskInfo)
@TASK_FACTORY.register(SendTaskInfo)
@TASK_FACTORY.register(RecvTaskInfo)
class CallTask(Task[CallTaskInfo]):
    def __init__(self, context: ModelContext, info: CallTaskInfo, index: int) -> None:
        super().__init__(context, info, index)
        self._kind, self._lane = context.channel_kind(Communicators), self.stream.lane

    def distribute(self) -> None:
        # Its completion bears its cost.
        self.stream.append(Command(effect=self._step, gate=self._gate, cost_us=0.0))

    def _gate(self) -> float:
        kind = self._kind
        if match := kind.matches.get(self._lane):
            return match.time
        if self._lane in kind.posts:
            return NEVER
        earlier = kind.issued_after.get(self.index)
        return 0.0 if earlier is None else kind.completed.get(earlier, NEVER)

    def _step(self, time: float) -> int:
        self._kind.woken.clear()
        if self._lane in self._kind.matches:
            self._complete(self._kind.matches.pop(self._lane), time)
            return NO_OUTCOME
        if lack := self.context.sink.lack_of_peers(self.index):
            raise OperandError(lack, "Give the file of each rank, or run copies with --ranks.")
        self.context.control.cursors[self._lane] = self.index
        self._kind.post(self._lane, self._post(time))
        return POSTED

    def _post(self, time: float) -> Post:
        call, context = self.info, self.context
        arrays = None
        types = [context.sink.tensors[name].type for name in call.reads or call.writes]
        if context.memory.holds_values and not any(name in context.unknown for name in call.reads):
            arrays = tuple(np.array(context.memory.load(name)) for name in call.reads)
            types = list(map(ValueType.of, arrays)) or types
        counts = tuple(operand.size if operand.is_static else None for operand in types)
        dtypes = tuple(operand.dtype.name for operand in types)
        if context.sink.capture:
            counts, dtypes = (call.count,), (call.dtype,)
        signature = Signature("transfer", counts, dtypes)
        if isinstance(call, CollectiveTaskInfo):
            for operand in types if arrays else ():
                result_type(call.op, operand, len(context.sink.members(call.group)))
            reduction = call.reduction if call.op in REDUCING_OPS else ""
            signature = Signature(
                call.op, counts, dtypes, reduction, call.root * (call.op in ROOTED_OPS)
            )
        return Post(self.index, signature, arrays, time)

    def _complete(self, match: Match, time: float) -> None:
        call, kind, context = self.info, self._kind, self.context
        sink = context.sink
        for place, name in enumerate(call.writes if context.memory.holds_values else ()):
            if match.arrays is not None:
                planned, result = sink.tensors[name].type, match.arrays[place]
                fits = planned.is_static and planned.size == result.size
                context.memory.store(name, result.reshape(planned.dims) if fits else result)
            context.unknown.mark(name, match.arrays is None)
        cost = sink.cost_us(self.index)
        if call.cost_us is None and sink.kernels.is_dynamic(self.index):
            size = len(sink.participants(self.index))
            moved = sum(array.nbytes for array in match.arrays or ()) * (
                size if call.operation == "reduce_scatter" else 1
            )
            cost += ring_us(sink.profile, call.operation, size, moved)
        context.control.clocks[self._lane] = time + cost
        if later := kind.issued_before.get(self.index):
            kind.completed[self.index] = time + cost
            kind.woken.append(sink.lanes[later])
