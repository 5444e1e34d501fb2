"""The steps of an eager run. A launch writes whole tensors, so an address knows its writer."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from runtime.device.queues import DeviceQueue
from runtime.eager.address import DeviceAddress
from runtime.eager.kernel_task import KernelTask
from runtime.eager.run import EagerRun
from runtime.graph.inputs import feed_names
from runtime.graph.types import Value
from runtime.nan_trace.elements import has_nan, index_of
from runtime.nan_trace.steps import Cause, Operand, QueueLog, Source, Step, Steps, owned_bytes
from runtime.ops import dispatch
from runtime.ops.kernel import OpCall
from runtime.run.execution import Progress
from runtime.run.executions import Recipe
from runtime.run.statistics import is_finite


class _Held(NamedTuple):
    name: str
    value: Value
    writer: tuple[int, int] | None


class EagerSteps(Steps):
    """Only launches whose results are not finite are recorded."""

    def __init__(self, run: EagerRun, name: str, progress: Progress | None) -> None:
        super().__init__(run.recipes(), progress)
        self._original, self._name, self._program = run, name, run.program
        self._constants = run.program.constants()
        self._run: EagerRun | None = None
        self._at_end: dict[str, _Held] = {}

    def close(self) -> None:
        if self._run:
            self._run.close()

    def tensor(self, name: str, value: Value, *, as_written: bool) -> Operand:
        self._open(self.last_execution)
        return self._operand(self._at_end[name])

    @property
    def _queues(self) -> Mapping[str, DeviceQueue]:
        return cast(EagerRun, self._run).queues

    def _replay(self, recipe: Recipe[Any]) -> tuple[Iterable[Value], int]:
        self._first_nan = recipe.steps + 1
        run = self._record_until(recipe.steps)
        self._logs = self._new_logs
        addresses = {
            name: run.last_address(name) for name in (self._name, *self._program.variables)
        }
        self._at_end = {name: self._held(a) for name, a in addresses.items() if a}
        return recipe.state.values.values(), self._first_nan

    def _record_until(self, step: int) -> EagerRun:
        self.close()
        self._number = 0
        self._new_logs = {name: QueueLog() for name in self._program.queues}
        recipe = self._recipes[self._execution]
        run = self._run = self._original.replica(recipe, self._name, self._launch)
        run.replay(step, self._progress)
        return run

    def _launch(self, task: KernelTask) -> None:
        operands = [address and self._held(address) for address in task.sources]
        task.launch()
        self._number += 1
        node, entry = task.node, 0
        for slot, address in enumerate(task.targets):
            if address:
                address.writer = self._number, slot
        results = [address and self._held(address) for address in task.targets]
        if task.kind == "queue":
            queue = self._queues[node.attrs["queue"]]
            pops, entry = bool(node.attrs.get("pop", True)), queue.last_turn[1]
            self._new_logs[queue.name].note(queue, node.op, pops, self._number)
            results = results or operands
        values = [held.value for held in results if held]
        if not all(map(is_finite, values)):
            if self._number < self._first_nan and any(map(has_nan, values)):
                self._first_nan = self._number
            values += (held.value for held in operands if held and held.name not in self._constants)
            record = node, task.kind, operands, results, entry
            self._records.add(self._number, record, owned_bytes(node.op, values))

    def _held(self, address: DeviceAddress) -> _Held:
        value = cast(Value, address.value)
        is_variable = address.name in self._program.variables
        return _Held(address.name, np.array(value) if is_variable else value, address.writer)

    def _step(self, number: int) -> Step:
        if self._records.get(number) is None:
            self._record_until(number)
            self.work += 100 * number
        node, kind, operands, results, entry = self._records.get(number)
        step = Step(
            task=number - 1,
            name=node.name,
            op={"contiguous": "Contiguous", "copy": "Copy"}.get(kind, node.op),
            operands=[held and self._operand(held) for held in operands],
            names=[held.name if held else "" for held in results],
            results=[held and held.value for held in results],
            attrs=node.attrs,
        )
        if node.op == "Assign" and kind == "copy":
            step.op = node.op
        elif kind in ("kernel", "view"):
            types = (None if o is None else dispatch.type_of(o.value, None) for o in step.operands)
            call = OpCall(
                op=node.op,
                opset=node.opset,
                attrs=node.attrs,
                inputs=tuple(types),
                values=(),
                wanted=tuple(map(bool, results)),
            )
            step.evaluate = partial(dispatch.evaluate, call)
        elif kind == "queue" and operands:
            step.names = feed_names(node.attrs["queue"], self._program.queues[node.attrs["queue"]])
        elif kind == "queue":
            step.operands = self._got(node.attrs["queue"], entry, step.results)
        return step

    def _operand(self, held: _Held) -> Operand:
        return Operand(held.name, held.value, partial(self._source, self._execution, held))

    def _source(self, execution: int, held: _Held, element: int) -> Source:
        if held.writer:
            return Source(execution, *held.writer, element)
        self._open(execution)
        cause: Cause = "input" if held.name in self._program.inputs else "weight"
        return self._loaded(held.name, element, index_of(held.value, element), cause)

    def _is_variable(self, name: str) -> bool:
        return name in self._program.variables

    def _variable_at_end(self, name: str, element: int) -> Source:
        return self._source(self._execution, self._at_end[name], element)
