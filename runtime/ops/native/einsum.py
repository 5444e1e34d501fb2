"""Einsum, as a series of matrix products."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from math import prod
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Shape, ValueType
from runtime.ops.kernel import Kernel, Launch, OpCall
from runtime.ops.operands import input_shapes, shared_dtype
from runtime.ops.registry import NUMBERS, operator
from runtime.ops.steps import Steps, stepped
from runtime.text import counted

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def _terms(equation: str, shapes: Sequence[Shape]) -> tuple[list[str], str]:
    """The labels of each input and of the result, with letters in the place of an ellipsis."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")

    def refuse(problem: str) -> OperandError:
        return OperandError(
            f"the equation {equation!r} {problem}",
            "Give each axis of each input a letter, as in 'bij,bjk->bik'.",
        )

    if len(terms) != len(shapes) or not all(map(_TERM.fullmatch, (*terms, result))):
        raise refuse(f"is not one for {counted(len(shapes), 'input')}")
    spare = "".join(letter for letter in ascii_letters if letter not in equation)
    hidden = [len(s) - len(term.replace("...", "")) for s, term in zip(shapes, terms, strict=True)]
    for index, (term, count) in enumerate(zip(terms, hidden, strict=True)):
        if not 0 <= count <= (len(spare) if "..." in term else 0):
            raise refuse(f"does not fit input {index}, which has rank {len(shapes[index])}")
        terms[index] = term.replace("...", spare[:count][::-1])
    if not arrow:
        result = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    result = result.replace("...", spare[: max(hidden)][::-1])
    if len(set(result)) < len(result) or not set(result) <= set("".join(terms)):
        raise refuse("has a letter in its result that is repeated, or is in no input")
    return terms, result


def _label_sizes(terms: Sequence[str], shapes: Sequence[Shape]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for index, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        for axis, (label, size) in enumerate(zip(term, shape, strict=True)):
            known = sizes.get(label, 1)
            if size != shape[term.index(label)] or (size != known and 1 not in (size, known)):
                raise OperandError(
                    f"axis {axis} of input {index} has {size} elements, but another axis "
                    f"with its label has {known}",
                    "Give the axes that share a label the same size.",
                )
            sizes[label] = size if known == 1 else known
    return sizes


def _only(term: str, labels: str) -> str:
    return "".join(dict.fromkeys(label for label in term if label in labels))


def _without(term: str, labels: str) -> str:
    return "".join(label for label in term if label not in labels)


class _Operand(NamedTuple):
    # Its place among the kernel's inputs, output and workspaces.
    slot: int
    term: str


class _Stage(NamedTuple):
    sources: tuple[_Operand, ...]
    target: _Operand
    # For a matrix product: the labels of its batch, rows, depth and columns.
    roles: tuple[str, str, str, str] | None = None


class _Plan:
    """Contracts two operands at a time, first the pair that leaves the least behind."""

    def __init__(self, terms: Sequence[str], result: str, sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self.terms = [*terms, result]
        self.stages: list[_Stage] = []
        self.flops = 0
        *pending, out = (_Operand(*entry) for entry in enumerate(self.terms))
        while len(pending) > 2:
            pair, rest, term = min(self._pairs(pending, result), key=lambda c: self.size(c[2]))
            pending = [*rest, self._workspace(term)]
            self._contract(*pair, pending[-1])
        if len(pending) == 2:
            self._contract(pending[0], pending[1], out)
        else:
            self._add(_Stage(tuple(pending), out))

    def size(self, term: str) -> int:
        return prod(self.shape(term))

    def shape(self, term: str) -> Shape:
        return tuple(self.sizes[label] for label in term)

    @staticmethod
    def _pairs(
        pending: Sequence[_Operand], result: str
    ) -> Iterator[tuple[tuple[_Operand, _Operand], list[_Operand], str]]:
        for pair in combinations(pending, 2):
            rest = [operand for operand in pending if operand not in pair]
            needed = result + "".join(operand.term for operand in rest)
            yield pair, rest, _only(pair[0].term + pair[1].term, needed)

    def _workspace(self, term: str) -> _Operand:
        self.terms.append(term)
        return _Operand(len(self.terms) - 1, term)

    def _add(self, stage: _Stage) -> None:
        labels = {label for source in stage.sources for label in source.term}
        self.flops += len(stage.sources) * self.size("".join(labels))
        self.stages.append(stage)

    def _contract(self, left: _Operand, right: _Operand, out: _Operand) -> None:
        if out.term and out.term[-1] in _without(left.term, right.term):
            left, right = right, left
        shared = _only(left.term, right.term)
        batch, depth = _only(out.term, shared), _without(shared, out.term)
        rows, columns = (_without(_only(side.term, out.term), shared) for side in (left, right))
        if not depth or not rows + columns:
            self._add(_Stage((left, right), out))
            return
        sources = (
            self._arranged(left, batch, rows, depth),
            self._arranged(right, batch, depth, columns),
        )
        is_direct = _is_matrices(out.term, batch, rows, columns)
        target = out if is_direct else self._workspace(batch + rows + columns)
        self._add(_Stage(sources, target, (batch, rows, depth, columns)))
        if not is_direct:
            self._add(_Stage((target,), out))

    def _arranged(self, operand: _Operand, batch: str, rows: str, columns: str) -> _Operand:
        if _is_matrices(operand.term, batch, rows, columns):
            return operand
        staged = self._workspace(batch + rows + columns)
        self._add(_Stage((operand,), staged))
        return staged

    def step(self, stage: _Stage, views: Sequence[Array]) -> Launch:
        if stage.roles is None:
            equation = f"{','.join(source.term for source in stage.sources)}->{stage.target.term}"
            sources = (views[source.slot] for source in stage.sources)
            return partial(np.einsum, equation, *sources, out=views[stage.target.slot])
        batch, rows, depth, columns = stage.roles

        def matrices(operand: _Operand, first: str, second: str) -> Array:
            view = views[operand.slot].transpose([*map(operand.term.index, batch + first + second)])
            return view.reshape(*self.shape(batch), self.size(first), self.size(second))

        left, right = stage.sources
        factors = matrices(left, rows, depth), matrices(right, depth, columns)
        return partial(np.matmul, *factors, matrices(stage.target, rows, columns))


def _is_matrices(term: str, batch: str, rows: str, columns: str) -> bool:
    """Whether a tensor can be viewed as a batch of matrices that BLAS takes without a copy."""
    is_whole = len(term) == len(batch + rows + columns)
    return is_whole and rows in term and columns in term and term[-1:] in rows + columns


@operator("Einsum", inputs=(1, None), kinds=NUMBERS)
def einsum(call: OpCall) -> Kernel:
    dtype, shapes = shared_dtype(call), input_shapes(call)
    terms, result = _terms(call.required_attr("equation"), shapes)
    sizes = _label_sizes(terms, shapes)
    shapes.append(tuple(sizes[label] for label in result))
    # Leaving out the axes of one element also takes care of broadcasting.
    *squeezed, squeezed_result = (
        "".join(label for label, size in zip(term, shape, strict=True) if size != 1)
        for term, shape in zip((*terms, result), shapes, strict=True)
    )
    plan = _Plan(squeezed, squeezed_result, sizes)

    def steps(*buffers: Array) -> Steps:
        views = [buffer.squeeze() for buffer in buffers]
        return [plan.step(stage, views) for stage in plan.stages]

    scratch = [ValueType(dtype, plan.shape(term)) for term in plan.terms[len(shapes) :]]
    output = ValueType(dtype, shapes[-1])
    return stepped(steps, output, reads=len(terms), scratch=scratch, flops=plan.flops)
