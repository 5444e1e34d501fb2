"""The arrays that one execution starts from."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from runtime.errors import InputError, OperandError, listing
from runtime.graph.dims import Dims, format_dims, with_defaults_named
from runtime.graph.groups import on_rank, split_by_rank
from runtime.graph.inputs import (
    arrays_by_rank,
    by_name,
    converted,
    feed_names,
    generated,
    note_dims,
    with_named_dims,
)
from runtime.graph.model import Queue
from runtime.graph.types import Array, ValueType
from runtime.sink.sink import Sink

_MOST_COMPARED = 100


class Feed(dict[str, Array]):
    """All inputs of an execution, with a record of which values and sizes were generated."""

    generated: tuple[str, ...] = ()
    # Those of the compiler, and those of the generated inputs.
    default_dims: Mapping[str, int]


def checked_inputs(sink: Sink, given: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """`given` by name and in the sink's dtypes. Raises if an array does not fit."""
    return _checked(sink, _by_name(sink, given), {})


def complete_inputs(sink: Sink, given: Mapping[str, ArrayLike]) -> tuple[Feed, list[str]]:
    """Every input that has no default, and notices of those that were rounded or generated."""
    dims: dict[str, int] = {}
    named = _by_name(sink, given)
    inputs = Feed(_checked(sink, named, dims))
    notices = [
        f"Input {name!r} is rounded from {array.dtype.name} to {inputs[name].dtype.name}."
        for name, array in named.items()
        if _loses_digits(array, inputs[name])
    ]
    missing = [n for n in sink.inputs if n not in inputs and not _is_loaded(sink, n)]
    inputs.generated, inputs.default_dims = tuple(missing), sink.default_dims
    if isinstance(given, Feed) and not missing:
        inputs.generated, inputs.default_dims = given.generated, given.default_dims
    if missing:
        notices.append(f"No values were given for {listing(missing)}, so they are generated.")
        if defaults := _generate(sink, inputs, dims):
            notices[-1] += f" Their open dimensions have default sizes: {format_dims(defaults)}."
    return inputs, notices


def renamed_inputs(before: Sink, after: Sink) -> dict[str, str]:
    """The new names of the inputs that kept their position and type."""
    old_names, new_names = set(before.inputs), set(after.inputs)
    return {
        old: new
        for old, new in zip(before.inputs, after.inputs, strict=False)
        if old not in new_names and new not in old_names
        if before.tensors[old].type == after.tensors[new].type
    }


def carried_inputs(
    before: Sink, after: Sink, given: Mapping[str, ArrayLike]
) -> tuple[dict[str, Array], list[str]]:
    """What `before` was given, for its edited form `after`, and the names that no longer fit."""
    renamed = renamed_inputs(before, after)
    named = {renamed.get(name, name): array for name, array in _by_name(before, given).items()}
    types = {name: after.tensors[name].type for name in after.inputs}
    for name, queue in after.queues.items():
        types |= _feed_types(name, queue, named)
    kept = {n: a for n, a in named.items() if n in types and types[n].admits(a.shape)}
    checked_inputs(after, kept)
    return kept, [name for name in named if name not in kept]


def _by_name(sink: Sink, given: Mapping[str, ArrayLike]) -> dict[str, Array]:
    if not sink.ranks:
        return by_name(given, sink.inputs, sink.queues)
    inputs = split_by_rank(dict.fromkeys(sink.inputs), sink.ranks)
    queues, named = split_by_rank(sink.queues, sink.ranks), dict[str, Array]()
    for rank, arrays in arrays_by_rank(given, inputs, queues).items():
        named |= {on_rank(rank, name): array for name, array in arrays.items()}
    return named


def _generate(sink: Sink, feed: Feed, dims: Mapping[str, int]) -> dict[str, int]:
    """Add the generated inputs to `feed`, and give the default sizes that they took."""
    types = {name: with_named_dims(name, sink.tensors[name].type) for name in feed.generated}
    others = (sink.tensors[name].type for name in sink.inputs if name in feed)
    sizes, defaults = Dims([*types.values(), *others]).sizes(dims)
    feed.default_dims = {**sink.default_dims, **defaults}
    try:
        feed.update(generated({name: t.with_dims(sizes) for name, t in types.items()}))
    except InputError as error:
        raise with_defaults_named(error, feed.default_dims) from None
    return defaults


def _loses_digits(given: Array, kept: Array) -> bool:
    """Whether a value prints differently after conversion. 0.1 in float32 does not."""
    if given.dtype == kept.dtype or given.dtype.kind != "f" or kept.dtype.kind == "c":
        return False
    changed = (given != kept) & np.isfinite(given)
    pairs = zip(given[changed][:_MOST_COMPARED], kept[changed], strict=False)
    return any(float(str(wide)) != float(str(narrow)) for wide, narrow in pairs)


def _is_loaded(sink: Sink, name: str) -> bool:
    return sink.tensors[name].value is not None or sink.tensors[sink.layout.root[name]].unknown


def _checked(sink: Sink, named: Mapping[str, Array], dims: dict[str, int]) -> dict[str, Array]:
    inputs = dict(named)
    types = {name: sink.tensors[name].type for name in sink.inputs}
    for name, queue in sink.queues.items():
        types |= _feed_types(name, queue, inputs)
    # Each rank may give a dimension a size of its own.
    by_rank: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for name, array in inputs.items():
        if name in sink.tensors and sink.tensors[sink.layout.root[name]].unknown:
            problem = "this task list has no values, so an array would have no effect"
            raise InputError(f"Input {name!r}", problem, "Leave the inputs out.")
        try:
            own = by_rank[name.partition("/")[0]] if sink.ranks else dims
            note_dims(name, types[name], array.shape, own)
            dims |= own
        except InputError as error:
            raise with_defaults_named(error, sink.default_dims) from None
        try:
            inputs[name] = converted(array, types[name].dtype)
        except OperandError as error:
            raise error.at(f"Input {name!r}") from None
    return inputs


def _feed_types(name: str, queue: Queue, inputs: Mapping[str, Array]) -> dict[str, ValueType]:
    feeds = feed_names(name, queue)
    missing = [feed for feed in feeds if feed not in inputs]
    if missing == feeds:
        return {}
    if queue.drain:
        raise InputError(f"Queue {name!r}", "the host drains it", f"Leave out {listing(feeds)}.")
    if missing:
        problem = f"an entry has {len(feeds)} tensors, and only some are given"
        raise InputError(f"Queue {name!r}", problem, f"Add {listing(missing)} to the inputs.")
    entries = f"entries of {name}"
    shapes = zip(feeds, queue.shapes, strict=True)
    return {feed: ValueType(queue.dtype, (entries, *shape)) for feed, shape in shapes}


def paced(queues: Mapping[str, Queue], host_interval_us: float) -> dict[str, Queue]:
    if not 0 <= host_interval_us <= 1e15:
        problem = f"{host_interval_us} is not a length of time"
        raise InputError("Option 'host_interval_us'", problem, "Give microseconds, from 0 up.")
    return {
        name: replace(queue, host_interval_us=host_interval_us) for name, queue in queues.items()
    }
