"""The state that decides which tasks run: what switches read, at any remove."""

from collections import defaultdict
from hashlib import blake2b

from runtime.checker.engine.accesses import AccessTable
from runtime.device.memory import as_bytes
from runtime.device.model import RuntimeModel
from runtime.device.stream import NEVER
from runtime.graph.types import Array
from runtime.ops import dispatch
from runtime.sink import info


class ControlSlice:
    def __init__(self, table: AccessTable) -> None:
        sink = table.sink
        writers: defaultdict[int, list[int]] = defaultdict(list)
        putters: defaultdict[str, list[int]] = defaultdict(list)
        switches = [
            i
            for i, t in enumerate(sink.tasks)
            if isinstance(t, info.JumpTaskInfo | info.StartTaskInfo)
        ]
        for index, task in enumerate(sink.tasks if switches else ()):
            for operand in table.of[index].changes:
                for segment in operand.segments:
                    writers[segment].append(index)
            if isinstance(task, info.QueuePutTaskInfo):
                putters[task.queue].append(index)
        self.tasks, pending = set(switches), switches
        self.tensors: dict[str, None] = {}
        self.queues: dict[str, None] = {}
        while pending:
            index = pending.pop()
            task = sink.tasks[index]
            sources: list[int] = []
            for operand in table.of[index].reads + table.of[index].accumulates:
                self.tensors[operand.name] = None
                sources += (writer for s in operand.segments for writer in writers.pop(s, ()))
            if isinstance(task, info.QueueGetTaskInfo):
                self.queues[task.queue] = None
                sources += putters.pop(task.queue, ())
            pending += set(sources) - self.tasks
            self.tasks.update(sources)
        self._with_values = () if sink.is_valueless else self.tensors
        self._random = [
            index
            for index in self.tasks
            if isinstance(task := sink.tasks[index], info.KernelTaskInfo)
            and dispatch.is_random(task.op, len(task.inputs))
        ]

    def fingerprint(self, model: RuntimeModel, *, with_all_data: bool = False) -> bytes:
        """Equal for two states whose futures run the same tasks, where time does not count."""
        memory, queues, unknown = model.memory, model.context.queues, model.unknown
        arrays: list[Array] = []
        if with_all_data:
            arrays += (*memory.arenas.values(), *unknown.flags.values())
        held = {}
        for name in sorted(memory.slots) if with_all_data else self._with_values:
            if name in memory.slots or name in model.sink.layout.placements:
                value = memory.load(name)
                parts = value if isinstance(value, tuple) else (value,)
                arrays += (*parts, unknown.flags_of(name))
                held[name] = len(parts)
        for name in queues if with_all_data else self.queues:
            arrays += (tensor for entry in queues[name].entries() for tensor in entry)
        draws = model.context.draws
        control = (
            [max(cursor, -1) for cursor in model.control.cursors],
            bytes([time != NEVER for time in model.control.set_at]),
            [(queue.available_size(), queue.unfed) for queue in queues.values()],
            sorted(draws.items()) if with_all_data else [draws[task] for task in self._random],
            held,
            [array.shape for array in arrays],
            sorted(unknown.slots),
            sorted((name, entry - queues[name].pops, at) for name, entry, at in unknown.queued),
            sorted(unknown.picks_used.items()),
        )
        digest = blake2b(repr(control).encode(), digest_size=16)
        for array in arrays:
            digest.update(as_bytes(array).data)
        return digest.digest()
