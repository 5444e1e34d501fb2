"""Applies primitives in one function: by their rules, in place, or as unsupported operators."""

from dataclasses import replace
from typing import Any

from runtime.graph.op_traits import ASSIGN_OPS
from runtime.graph.types import ValueType
from runtime.readers.mindir import primitives  # noqa: F401 - fills RULES
from runtime.readers.mindir.emitter import RULES, Emitter, Tensor, Use
from runtime.readers.mindir.in_place import OUT_OF_PLACE, Versions, is_view
from runtime.readers.mindir.structured_values import assembled, flattened, leaves
from runtime.readers.mindir.wire import Declared


class Applier:
    """`types` gets the declared type of each result."""

    def __init__(self, emit: Emitter, types: dict[str, ValueType]) -> None:
        self.emit, self._types = emit, types
        self.versions = Versions(emit, self._by_rule)

    def apply(self, use: Use) -> Any:
        versions, target = self.versions, next(iter(use.inputs), None)
        is_assignment = use.op in ASSIGN_OPS and isinstance(target, Tensor) and target.is_parameter
        if use.op in OUT_OF_PLACE and not is_assignment:
            versions.write(target, self._by_rule(replace(use, op=OUT_OF_PLACE[use.op])))
            return versions.current(target)
        value = self._by_rule(use) if use.op in RULES else self._unsupported(use)
        if use.op in RULES and is_view(use.op):
            versions.add_views(use, value)
        elif use.attrs.get("side_effect_mem"):
            versions.parameter_writes += 1
        return value

    def _by_rule(self, use: Use) -> Any:
        emit, first = self.emit, len(self.emit.nodes)
        value = RULES[use.op](emit, use)
        if len(emit.nodes) > first:
            # The last node gives the result, so it carries the user's name for the whole.
            emit.nodes[-1] = replace(emit.nodes[-1], name=emit.scope)
        return self._typed(value, use.result)

    def _typed(self, value: Any, declared: Declared) -> Any:
        """A rule's new tensors, cast to the dtypes that the file declares."""
        if isinstance(value, tuple) and isinstance(declared, tuple) and len(value) == len(declared):
            return tuple(map(self._typed, value, declared))
        if isinstance(value, Tensor) and value.declared is None and isinstance(declared, ValueType):
            value = Tensor(self.emit.cast(value, declared.dtype).name, declared)
            # The compiler gives a notice if the shape turns out to be another.
            self._types[value.name] = declared
        return value

    def _unsupported(self, use: Use) -> Any:
        """One that writes memory may change its first input, and any parameter that it is given."""
        emit, writes = self.emit, bool(use.attrs.get("side_effect_mem"))
        operands = [part for part in flattened(use.inputs) if isinstance(part, Tensor)]
        written = {
            operand: operand.declared
            for operand in operands
            if writes and operand.declared and (operand.is_parameter or operand is use.inputs[0])
        }
        types = [*written.values(), *leaves(use.result)]
        made = emit.multi(f"mindspore.{use.op}", len(types), *operands)
        has_side_effect = writes or bool(use.attrs.get("side_effect_io"))
        emit.nodes[-1] = replace(emit.nodes[-1], name=emit.scope, has_side_effect=has_side_effect)
        names = [tensor.name for tensor in made]
        self._types.update(zip(names, types, strict=True))
        for operand, name in zip(written, names, strict=False):
            self.versions.write(operand, Tensor(name, operand.declared))
        return assembled(use.result, iter(names[len(written) :]))
