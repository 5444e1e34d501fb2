"""Translates a call of a primitive: by its rule, as an in-place write, or as unsupported."""

from dataclasses import replace
from typing import Any

from runtime.graph.op_traits import ASSIGN_OPS, is_collective_op
from runtime.graph.types import ValueType
from runtime.readers.mindir import primitives  # noqa: F401 - fills RULES
from runtime.readers.mindir.emitter import RULES, Call, Emitter, Tensor
from runtime.readers.mindir.in_place import OUT_OF_PLACE, Versions, is_view
from runtime.readers.mindir.structured_values import flattened, leaf_types, unflattened
from runtime.readers.mindir.wire import Declared


class Dispatcher:
    """`types` gets the declared type of each result."""

    def __init__(self, emit: Emitter, types: dict[str, ValueType]) -> None:
        self.emit, self._types = emit, types
        self.versions = Versions(emit, self._by_rule)

    def apply(self, call: Call) -> Any:
        versions, target = self.versions, next(iter(call.inputs), None)
        is_assignment = call.op in ASSIGN_OPS and isinstance(target, Tensor) and target.is_parameter
        if call.op in OUT_OF_PLACE and not is_assignment:
            versions.write(target, self._by_rule(replace(call, op=OUT_OF_PLACE[call.op])))
            return versions.current(target)
        value = self._by_rule(call) if call.op in RULES else self._unsupported(call)
        if call.op in RULES and is_view(call.op):
            versions.add_views(call, value)
        elif call.attrs.get("side_effect_mem"):
            versions.parameter_writes += 1
        return value

    def _by_rule(self, call: Call) -> Any:
        emit, first = self.emit, len(self.emit.nodes)
        value = RULES[call.op](emit, call)
        if len(emit.nodes) > first:
            # The last node gives the result, so it carries the user's name for the whole.
            emit.nodes[-1] = replace(emit.nodes[-1], name=emit.scope)
        return self._typed(value, call.result)

    def _typed(self, value: Any, declared: Declared) -> Any:
        """A rule's new tensors, cast to the dtypes that the file declares."""
        if isinstance(value, tuple) and isinstance(declared, tuple) and len(value) == len(declared):
            return tuple(map(self._typed, value, declared))
        if isinstance(value, Tensor) and value.declared is None and isinstance(declared, ValueType):
            value = Tensor(self.emit.cast(value, declared.dtype).name, declared)
            # The compiler gives a notice if the shape turns out to be another.
            self._types[value.name] = declared
        return value

    def _unsupported(self, call: Call) -> Any:
        """An opaque node. If it writes memory, it may change its first input and parameters."""
        emit, writes = self.emit, bool(call.attrs.get("side_effect_mem"))
        operands = [part for part in flattened(call.inputs) if isinstance(part, Tensor)]
        written = {
            operand: operand.declared
            for operand in operands
            if writes and operand.declared and (operand.is_parameter or operand is call.inputs[0])
        }
        types = [*written.values(), *leaf_types(call.result)]
        made = emit.multi(f"mindspore.{call.op}", len(types), *operands)
        has_side_effect = (
            writes or bool(call.attrs.get("side_effect_io")) or is_collective_op(call.op)
        )
        emit.nodes[-1] = replace(emit.nodes[-1], name=emit.scope, has_side_effect=has_side_effect)
        names = [tensor.name for tensor in made]
        self._types.update(zip(names, types, strict=True))
        for operand, name in zip(written, names, strict=False):
            self.versions.write(operand, Tensor(name, operand.declared))
        return unflattened(call.result, iter(names[len(written) :]))
