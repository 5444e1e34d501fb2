"""Dimension names that are arithmetic on other dimensions, such as `past + sequence`."""

import ast
import math
import operator
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

_LONGEST_NAME = 200
_LARGEST_SIZE = 2**40
_LARGEST_POWER = 8
# Reads as a word, like `batch-size`, unless its parts are dimensions too.
_HYPHENATED = re.compile(r"\w+([-/]\w+)+")
_IDENTIFIER = re.compile(r"[^\W\d]\w*")


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    is_large = max(abs(base.numerator), base.denominator) > _LARGEST_SIZE
    if is_large or exponent.denominator != 1 or abs(exponent) > _LARGEST_POWER:
        raise OverflowError
    return base ** int(exponent)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
}
# In SymPy's and PyTorch's spellings, which exporters write out. Case does not count.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("floor", "floortoint"), math.floor),
    **dict.fromkeys(("ceil", "ceiling", "ceiltoint"), math.ceil),
    **dict.fromkeys(("mod", "pythonmod"), operator.mod),
    "floordiv": operator.floordiv,
    "inttruediv": operator.truediv,
    "min": min,
    "max": max,
}


@dataclass(frozen=True, slots=True)
class Expression:
    text: str
    variables: tuple[str, ...]
    tree: ast.expr = field(repr=False)

    def size(self, sizes: Mapping[str, int]) -> int | None:
        """Rounded down, and perhaps negative. None if it has no value, as after a division by 0."""
        try:
            return math.floor(_value(self.tree, sizes))
        except (ArithmeticError, TypeError):
            return None

    def solutions(self, variable: str, size: int, sizes: Mapping[str, int]) -> range:
        """The values of `variable` that give `size`, if it only rises or only falls with them."""

        def at(value: int) -> int:
            return self.size({**sizes, variable: value}) or 0

        values, sign = range(_LARGEST_SIZE), 1 if at(_LARGEST_SIZE) >= at(1) else -1
        lowest = int(self.size({**sizes, variable: 0}) is None)
        start, stop = (
            bisect_left(values, sign * size + step, lowest, key=lambda value: sign * at(value))
            for step in (0, 1)
        )
        return values[start:stop] if at(start) == size else range(0)

    def with_sizes(self, sizes: Mapping[str, int]) -> str:
        """Its name, with numbers for the variables that are in `sizes`."""
        known = {name: str(sizes[name]) for name in self.variables if name in sizes}
        if not known:
            return self.text
        return _IDENTIFIER.sub(lambda word: known.get(word[0], word[0]), ast.unparse(self.tree))


def expression_in(name: str, dims: Collection[str]) -> Expression | None:
    """None if `name`, which is one of a model's `dims`, is only a name."""
    if name.isidentifier() or len(name) > _LONGEST_NAME:
        return None
    try:
        tree = ast.parse(name.strip(), mode="eval").body
        variables = tuple(dict.fromkeys(_variables(tree)))
    except (SyntaxError, ValueError):
        return None
    is_word = _HYPHENATED.fullmatch(name) and not (variables and all(v in dims for v in variables))
    if is_word or not isinstance(tree, ast.BinOp | ast.Call):
        return None
    return Expression(name, variables, tree)


def _application(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], [operand]
        case ast.Call(ast.Name(name), args, []) if name.lower() in _FUNCTIONS:
            return _FUNCTIONS[name.lower()], args
    raise ValueError("it is not arithmetic")


def _variables(node: ast.expr) -> list[str]:
    match node:
        case ast.Name(name):
            return [name]
        case ast.Constant(int() | float() as number) if number < _LARGEST_SIZE:
            return []
    return [name for operand in _application(node)[1] for name in _variables(operand)]


def _value(node: ast.expr, sizes: Mapping[str, int]) -> Fraction:
    match node:
        case ast.Name(name):
            return Fraction(sizes[name])
        case ast.Constant(int() | float() as number):
            return Fraction(number).limit_denominator()
    function, operands = _application(node)
    return Fraction(function(*(_value(operand, sizes) for operand in operands)))
