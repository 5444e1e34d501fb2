"""Pass by reference, for tensors that a callee changes in place.

Our calls pass by value. So a tensor that the callee may change, and the caller reads later, is
moved into a variable during the call. Where that is not possible, the user gets a notice.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from runtime.graph.types import Array
from runtime.readers.limits import ValueBudget
from runtime.readers.mindir.emitter import Emitter, Tensor
from runtime.readers.mindir.in_place import Versions, is_view
from runtime.readers.mindir.structured_values import Closure, Either, data_in, tensors_in
from runtime.readers.protobuf_schema import text_of

WRITE_IT_ANEW = "Write x = x + 1 rather than x += 1 there."
# How many of their first inputs these read. The others only fix an order.
_READ_INPUTS = {b"UpdateState": 0, b"Depend": 1}


class ModelReferences:
    """The state that all functions of a model share, and its notices."""

    def __init__(self, model: Any, budget: ValueBudget) -> None:
        self.budget = budget
        self.graphs = {graph.name: graph for graph in model.functions}
        self.primitives = {entry.name: entry for entry in model.primitives}
        self.has_writes = any(
            _has_attr(entry, b"side_effect_mem") and not is_view(text_of(entry.op_type))
            for entry in model.primitives
        )
        # For each kind of write that may go unseen, the first node at which it occurs.
        self.unseen: dict[str, str] = {}

    def notices(self) -> tuple[str, ...]:
        return tuple(
            f"Values may differ from MindSpore's: at node {place!r}, {what}. {WRITE_IT_ANEW}"
            for what, place in self.unseen.items()
        )


class FunctionReferences:
    """Tracks the by-reference tensors of one function. `scope` has the value of each name."""

    def __init__(
        self,
        model: ModelReferences,
        proto: Any,
        scope: Mapping[bytes, Any],
        emit: Emitter,
        versions: Versions,
    ) -> None:
        self._model, self._proto, self._scope = model, proto, scope
        self._emit, self._versions = emit, versions
        # The index of the node that is being translated.
        self.position = 0

    def before_call(self, callee: Any, args: tuple[Any, ...]) -> list[Tensor]:
        """Gives the variables that now stand for arguments."""
        versions, variables = self._versions, []
        self._check_views((callee, args), "enters")
        references = {
            versions.storage(argument): argument
            for argument in _passed_by_reference(callee, args, self._model.graphs)
            if isinstance(argument, Tensor | np.ndarray) and not versions.is_view(argument)
        }
        for argument in references.values():
            if isinstance(argument, np.ndarray):
                self.before_write_to_constant(argument)
            elif self._is_read_later(argument):
                variables += self._moved_to_variable(argument)
            else:
                # If it is one of this function's own arguments, `before_return` has to know.
                versions.rebind(argument, argument)
        return variables

    def after_call(self, variables: list[Tensor]) -> None:
        self._versions.parameter_writes += 1
        for variable in variables:
            copy = self._emit.op("Identity", variable)
            self._versions.rebind(variable, Tensor(copy.name, variable.declared))

    def before_write_to_constant(self, constant: Array) -> None:
        if self._is_read_later(constant):
            self._report("a constant is changed in place and used again")

    def before_return(self, result: Any) -> None:
        by_value = (self._scope[one.name] for one in self._proto.input if not _is_reference(one))
        if any(map(self._versions.is_written, tensors_in(tuple(by_value)))):
            self._report("a function changes its argument, unseen by its caller")
        self._check_views(result, "leaves")

    def _check_views(self, value: Any, verb: str) -> None:
        if self._model.has_writes and any(map(self._versions.is_view, tensors_in(value))):
            self._report(f"a view {verb} a loop or branch as a copy, cut off from its base")

    def _report(self, what: str) -> None:
        self._model.unseen.setdefault(what, self._emit.scope)

    def _moved_to_variable(self, tensor: Tensor) -> list[Tensor]:
        emit, declared = self._emit, tensor.declared
        if not (declared and declared.is_static):
            self._report("a call may change a tensor of open shape, unseen by its caller")
            return []
        self._model.budget.take(declared.nbytes)
        variable = Tensor(emit.names.fresh(f"{tensor.name}/reference"), declared, is_parameter=True)
        emit.values[variable.name] = np.zeros(declared.dims, declared.dtype)
        emit.multi("Assign", 0, variable, tensor)
        self._versions.rebind(tensor, variable)
        return [variable]

    def _is_read_later(self, tensor: Any) -> bool:
        storage = self._versions.storage
        later = (name for name, last in self._last_reads.items() if last > self.position)
        return storage(tensor) in map(storage, tensors_in(tuple(map(self._scope.get, later))))

    @cached_property
    def _last_reads(self) -> dict[bytes, int]:
        """For each name that matters to the result or to an effect, the last node to read it."""
        last = {self._proto.output[0].name: len(self._proto.node)}
        for position, node in reversed(list(enumerate(self._proto.node))):
            target = node.op_type.removeprefix(b"REF::")
            if (entry := self._model.primitives.get(target)) is None:
                read = [target, *node.input]
            elif node.output[0] in last or _has_attr(entry, b"side_effect_mem", b"side_effect_io"):
                read = node.input[: _READ_INPUTS.get(entry.op_type)]
            else:
                continue
            for name in read:
                last.setdefault(name, position)
        return last


def _has_attr(entry: Any, *names: bytes) -> bool:
    return any(attr.name in names for attr in entry.attribute)


def _passed_by_reference(
    callee: Any, args: tuple[Any, ...], graphs: Mapping[bytes, Any]
) -> Iterator[Any]:
    if isinstance(callee, Either):
        for arm in (callee.if_true, callee.if_false):
            yield from _passed_by_reference(arm, args, graphs)
    elif isinstance(callee, Closure):
        for argument, formal in zip(callee.bound + args, graphs[callee.graph].input, strict=True):
            if _is_reference(formal):
                yield from data_in(argument)


def _is_reference(formal: Any) -> bool:
    """The exporter marks the formals that a function, or one that it calls, may write."""

    def holds_one(attr: Any) -> bool:
        return any(tensor.ref_key for tensor in attr.tensors) or any(map(holds_one, attr.values))

    return any(tensor.ref_key for tensor in formal.tensor) or holds_one(formal.attr_info)
