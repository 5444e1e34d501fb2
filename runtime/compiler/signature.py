"""A graph's inputs and outputs. Symbolic dimensions are fixed by arrays, an option or a default."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from runtime.errors import InputError, OperandError, listing, suggest
from runtime.graph.blocks import Program
from runtime.graph.inputs import by_name, default_size, note_dims
from runtime.graph.model import Graph
from runtime.graph.types import Array, Dim, ValueType


def specialize(
    graph: Graph,
    executions: Sequence[Mapping[str, ArrayLike]],
    dims: Mapping[str, int],
    dynamic: Collection[str],
) -> tuple[Graph, list[str]]:
    """The graph with concrete input types, and a notice if any size is a default.

    A dimension stays open if it is in `dynamic`, or if `executions` give it different sizes.
    """
    given = [
        by_name(arrays, graph.inputs + graph.overridable, graph.queues) for arrays in executions
    ]
    supplied = {name for arrays in given for name in arrays}
    inputs = graph.inputs + tuple(name for name in graph.overridable if name in supplied)
    types = {name: _named_type(graph, name, given) for name in inputs}
    axes = {
        dim: axis
        for declared in reversed(types.values())
        for axis, dim in enumerate(declared.shape or ())
        if isinstance(dim, str)
    }
    _check_options(dims, dynamic, axes)
    sizes: dict[str, set[int]] = {dim: {size} for dim, size in dims.items()}
    for arrays in given or [{}]:
        found = dict(dims)
        for name, declared in types.items():
            if (array := arrays.get(name, graph.values.get(name))) is not None:
                note_dims(name, declared, array.shape, found)
        for dim, size in found.items():
            sizes.setdefault(dim, set()).add(size)
    open_dims = {*dynamic, *(dim for dim, seen in sizes.items() if len(seen) > 1)}
    settled = open_dims.union(sizes)
    defaults = {dim: default_size(axis) for dim, axis in axes.items() if dim not in settled}
    fixed = {dim: min(seen) for dim, seen in sizes.items() if dim not in open_dims} | defaults

    def concrete(dim: Dim) -> Dim:
        return fixed.get(dim, dim) if isinstance(dim, str) else dim

    types = {
        name: replace(declared, shape=declared.shape and tuple(map(concrete, declared.shape)))
        for name, declared in {**graph.types, **types}.items()
    }
    for name in inputs:
        try:
            types[name].check_size()
        except OperandError as error:
            raise error.at(f"Input {name!r}") from None
    assumed = ", ".join(f"{dim} = {size}" for dim, size in defaults.items())
    notices = [f"Default sizes were used: {assumed}. Give inputs or dimensions to change them."]
    graph = replace(graph, inputs=inputs, overridable=(), types=types)
    return graph, notices if defaults else []


def _named_type(graph: Graph, name: str, given: list[dict[str, Array]]) -> ValueType:
    """An input's type, in which every open dimension has a name."""
    place = f"Input {name!r}"
    declared = graph.types.get(name)
    if declared is None or declared.sequence:
        cure = suggest(name, graph.types.keys() - {name}, "Declare it with a dtype and a shape.")
        raise InputError(place, "it is not declared as a tensor", cure)
    shape = declared.shape
    if shape is None:
        example = next((arrays[name] for arrays in [*given, graph.values] if name in arrays), None)
        if example is None:
            raise InputError(place, "its rank is unknown", "Give an array for it as an input.")
        shape = (None,) * example.ndim
    named = (f"{name}:{axis}" if dim is None else dim for axis, dim in enumerate(shape))
    return replace(declared, shape=tuple(named))


def _check_options(
    dims: Mapping[str, int], dynamic: Collection[str], known: Collection[str]
) -> None:
    for dim in (*dims, *dynamic):
        place = f"Dimension {dim!r}"
        if dim not in known:
            cure = suggest(dim, known, f"The model's open dimensions are: {listing(known)}.")
            raise InputError(place, "no input has it", cure)
        if dim in dims and dim in dynamic:
            raise InputError(place, "it is both fixed and dynamic", "Choose one.")
        if not 0 <= dims.get(dim, 0) < 2**62:
            raise InputError(place, f"{dims[dim]} is not a size", "Give a whole number from 0 up.")


def misdeclared_notices(program: Program) -> list[str]:
    """Exporters are careless with declared shapes, so a result that differs is no error."""
    differences = {
        name: f"{name!r} is declared as {declared}, but is {found}"
        for name, declared in program.declared.items()
        if (found := program.types.get(name)) and not declared.can_hold(found)
    }
    outputs = [differences.pop(name) for name in program.outputs if name in differences]
    notices = [f"Output {difference}." for difference in outputs]
    if differences:
        first, *others = differences.values()
        notices.append(f"Tensor {first}{f'; {len(others):,} more differ too' * bool(others)}.")
    return notices
