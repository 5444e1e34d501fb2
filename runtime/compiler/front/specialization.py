"""Shape specialization: fixes symbolic dimensions from input arrays, options or defaults."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from runtime.errors import InputError, OperandError, listing, suggest
from runtime.graph.blocks import Program
from runtime.graph.dims import Dims, evaluated, format_dims, with_defaults_named
from runtime.graph.inputs import by_name, note_dims, with_named_dims
from runtime.graph.model import Graph
from runtime.graph.types import Array, Dim, ValueType


@dataclass(frozen=True, slots=True)
class Specialized:
    """A graph with concrete input types, but for the dimensions that stay open."""

    graph: Graph
    # What became of each dimension: its size, or the name under which it stays open.
    dims: dict[str, Dim]
    default_dims: dict[str, int]
    notices: list[str]


def specialize(
    graph: Graph,
    executions: Sequence[Mapping[str, ArrayLike]],
    dims: Mapping[str, int],
    dynamic: Collection[str],
) -> Specialized:
    """A dimension stays open if it is in `dynamic`, or if `executions` give it different sizes."""
    given = [
        by_name(arrays, graph.inputs + graph.overridable, graph.queues) for arrays in executions
    ]
    supplied = {name for arrays in given for name in arrays}
    inputs = graph.inputs + tuple(name for name in graph.overridable if name in supplied)
    types = {name: _named_type(graph, name, given) for name in inputs}
    symbols = Dims(types.values())
    _check_options(dims, dynamic, symbols.axes)
    seen: dict[str, set[int]] = {}
    for arrays in given or [{}]:
        found = dict(dims)
        for name, declared in types.items():
            if (array := arrays.get(name, graph.values.get(name))) is not None:
                note_dims(name, declared, array.shape, found)
        for dim, size in symbols.worked_out(found).items():
            seen.setdefault(dim, set()).add(size)
    varying = {*dynamic, *(dim for dim, sizes in seen.items() if len(sizes) > 1)}
    open_dims = symbols.left_open(varying, seen) - dims.keys()
    sizes, defaults = symbols.sizes({dim: min(sizes) for dim, sizes in seen.items()})
    fixed = {dim: size for dim, size in sizes.items() if dim not in open_dims}
    defaults = {dim: size for dim, size in defaults.items() if dim in fixed}
    # A run must be able to work an open expression out from the sink alone.
    meanings: dict[str, Dim] = {dim: dim for dim in open_dims}
    meanings |= {dim: found.with_sizes(fixed) for dim, found in symbols.expressions.items()}
    meanings |= fixed
    types = {**graph.types, **types, **_foreign_types(graph, fixed)}
    types = {name: declared.with_dims(meanings) for name, declared in types.items()}
    for name in inputs:
        try:
            types[name].check_size()
        except OperandError as error:
            raise with_defaults_named(error.at(f"Input {name!r}"), defaults) from None
    graph = replace(graph, inputs=inputs, overridable=(), types=types)
    return Specialized(graph, meanings, defaults, list(_notices(symbols, fixed, seen, defaults)))


def _foreign_types(graph: Graph, fixed: Mapping[str, int]) -> dict[str, ValueType]:
    """For an operator of another domain, the declared shapes of its outputs may be all there is."""
    made = (name for node in graph.nodes if "." in node.op for name in node.outputs)
    return {
        name: declared.with_dims(evaluated(declared.shape or (), fixed))
        for name in made
        if (declared := graph.types.get(name))
    }


def _notices(
    symbols: Dims, fixed: Mapping[str, int], given: Collection[str], defaults: Mapping[str, int]
) -> Iterator[str]:
    if defaults:
        yield (
            f"Default sizes were used: {format_dims(defaults)}. "
            "Give inputs or --dims to change them."
        )
    for dim, expression in symbols.expressions.items():
        is_known = all(name in given and name in fixed for name in (dim, *expression.variables))
        if is_known and expression.size(fixed) != fixed[dim]:
            terms = format_dims({name: fixed[name] for name in expression.variables})
            yield f"Dimension {dim!r} is given as {fixed[dim]}, which does not agree with {terms}."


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
    return with_named_dims(name, replace(declared, shape=shape))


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
