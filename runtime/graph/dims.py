"""Solves for the symbolic dimensions of a model's inputs, and chooses defaults for the rest."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from operator import itemgetter

from runtime.errors import InputError
from runtime.graph.dim_expressions import Expression, expression_in
from runtime.graph.types import Dim, ValueType

FIRST_AXIS_DEFAULT = 1
OTHER_AXIS_DEFAULT = 8
# Tried in place of a default that an expression rules out.
_OTHER_DEFAULTS = (4, 2, 1, *(2**power for power in range(3, 13)), 0)
_MOST_NAMED = 8


class Dims:
    """The named dimensions of `types`, and the variables of those that are expressions."""

    def __init__(self, types: Iterable[ValueType]) -> None:
        # Each with the axis that it first appears on.
        self.axes: dict[str, int] = {}
        for declared in types:
            for axis, dim in enumerate(declared.shape or ()):
                if isinstance(dim, str):
                    self.axes.setdefault(dim, axis)
        parsed = (expression_in(dim, self.axes) for dim in self.axes)
        self.expressions = {found.text: found for found in parsed if found}
        self._on_axes = frozenset(self.axes)
        self._users: defaultdict[str, list[Expression]] = defaultdict(list)
        for dim, expression in self.expressions.items():
            for variable in expression.variables:
                self._users[variable].append(expression)
                self.axes.setdefault(variable, self.axes[dim])

    def sizes(self, given: Mapping[str, int]) -> tuple[dict[str, int], dict[str, int]]:
        """A size for each dimension, and those of them that are defaults.

        A size that is given holds, whatever its name says: exporters are careless with names.
        """
        sizes = certain = self.worked_out(given)
        for dim in self.axes:
            if dim not in sizes and dim not in self.expressions:
                sizes = self._with_default(dim, sizes)
        guessed = set(self._on_axes - certain.keys())
        for dim in guessed & self.expressions.keys():
            guessed.remove(dim)
            guessed.update(set(self.expressions[dim].variables) - certain.keys())
        defaults = {dim: sizes[dim] for dim in self.axes if dim in guessed}
        for dim, expression in self.expressions.items():
            if dim not in sizes:
                terms = format_dims({name: sizes[name] for name in expression.variables})
                problem = f"it has no size where {terms}" if terms else "it is no size"
                raise InputError(f"Dimension {dim!r}", problem, "Give other sizes with --dims.")
        return sizes, defaults

    def left_open(self, asked: Collection[str], given: Collection[str]) -> set[str]:
        """The dimensions that stay dynamic: `asked`, and those that expressions tie to them."""
        found = set(asked)
        for dim, expression in self.expressions.items():
            if dim in asked and found.isdisjoint(expression.variables):
                found.update(name for name in expression.variables if name not in given)
        varying = (e for e in self.expressions.values() if found.intersection(e.variables))
        return found.union(expression.text for expression in varying)

    def worked_out(self, given: Mapping[str, int]) -> dict[str, int]:
        """`given`, and what follows from it. An expression is solved for a single unknown."""
        return self._propagated(dict(given), self.expressions.values())

    def _propagated(self, sizes: dict[str, int], touched: Iterable[Expression]) -> dict[str, int]:
        pending = deque(touched)
        while pending:
            expression = pending.popleft()
            dim, unknown = expression.text, [n for n in expression.variables if n not in sizes]
            if dim not in sizes and not unknown:
                if (size := expression.size(sizes)) is not None and size >= 0:
                    sizes[dim] = size
            elif dim in sizes and len(unknown) == 1:
                values = expression.solutions(unknown[0], sizes[dim], sizes)
                if len(values) == 1:
                    sizes[unknown[0]] = values[0]
                    pending += self._users[unknown[0]]
        return sizes

    def _with_default(self, dim: str, sizes: dict[str, int]) -> dict[str, int]:
        """The usual default, unless another suits the expressions that `dim` is a part of."""
        users = self._users[dim]
        solved = (_first_solution(expression, dim, sizes) for expression in users)
        usual = default_size(self.axes[dim])
        trials = []
        for size in [usual, *(size for size in solved if size is not None), *_OTHER_DEFAULTS]:
            trial = self._propagated(sizes | {dim: size}, users)
            # An empty tensor is a poor example, though it is better than a contradiction.
            has_empty = 0 in islice(reversed(trial.values()), len(trial) - len(sizes))
            faults = sum(_is_broken(expression, trial) for expression in users), has_empty
            if not any(faults):
                return trial
            trials.append((faults, trial))
        return min(trials, key=itemgetter(0))[1]


def _first_solution(expression: Expression, dim: str, sizes: Mapping[str, int]) -> int | None:
    """The smallest size for `dim` that gives the expression its size, if both are possible."""
    with suppress(KeyError):
        return next(iter(expression.solutions(dim, sizes[expression.text], sizes)), None)
    return None


def _is_broken(expression: Expression, sizes: Mapping[str, int]) -> bool:
    """Whether `sizes` rule it out, as far as can be told while some are missing."""
    unknown = [name for name in expression.variables if name not in sizes]
    if not unknown:
        return expression.size(sizes) != sizes.get(expression.text, "no size")
    if len(unknown) == 1 and expression.text in sizes:
        return not expression.solutions(unknown[0], sizes[expression.text], sizes)
    return False


def evaluated(shape: Iterable[Dim], sizes: Mapping[str, int]) -> dict[str, int]:
    """The expressions in `shape` that `sizes` give a size to, though they do not list them."""
    found = {}
    for dim in shape:
        expression = isinstance(dim, str) and dim not in sizes and expression_in(dim, sizes)
        if expression and all(name in sizes for name in expression.variables):
            found[expression.text] = expression.size(sizes)
    return {dim: size for dim, size in found.items() if size is not None and size >= 0}


def default_size(axis: int) -> int:
    return FIRST_AXIS_DEFAULT if axis == 0 else OTHER_AXIS_DEFAULT


def format_dims(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{dim} = {size}" for dim, size in sizes.items())


def defaults_advice(defaults: Mapping[str, int]) -> str:
    """The cure for an error that default sizes may have caused."""
    (first, size), *others = defaults.items()
    parts = [f"{first!r} was defaulted to {size}"]
    parts += (f"{dim!r} to {size}" for dim, size in others[: _MOST_NAMED - 1])
    if more := len(others[_MOST_NAMED - 1 :]):
        parts.append(f"{more:,} more likewise")
    listed = f"{', '.join(parts[:-1])} and {parts[-1]}" if others else parts[0]
    return f"For want of a size, {listed}. Give real sizes with --dims NAME=SIZE, or give inputs."


def with_defaults_named(error: InputError, defaults: Mapping[str, int]) -> InputError:
    """`error`, with advice on the default sizes added to its cure."""
    cure = f"{error.cure} {defaults_advice(defaults)}" if defaults else error.cure
    return InputError(error.place, error.problem, cure)
