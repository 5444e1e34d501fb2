"""What each collective computes from its members' arrays."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from runtime.graph.types import Array
from runtime.sink.calls import CollectiveTaskInfo

_REDUCTIONS = {"sum": np.add, "max": np.maximum, "min": np.minimum, "prod": np.multiply}


def exchange(call: CollectiveTaskInfo, arrays: Sequence[Array]) -> list[Array]:
    """Each member's result, from each member's array."""
    size = len(arrays)
    # Members agree on the count, and need not on the shape.
    arrays = [array.reshape(arrays[0].shape) for array in arrays]
    if call.op == "all_gather":
        return [np.concatenate([np.atleast_1d(array) for array in arrays])] * size
    if call.op == "all_to_all":
        parts = zip(*(np.split(np.atleast_1d(array), size) for array in arrays), strict=True)
        return [np.concatenate(received) for received in parts]
    # In the group's order, so that rounding does not depend on the schedule.
    total = np.asarray(reduce(_REDUCTIONS[call.reduction], arrays))
    if call.op == "reduce_scatter":
        return np.split(np.atleast_1d(total), size)
    if call.op == "reduce":
        return [total if member == call.root else own for member, own in enumerate(arrays)]
    return [total] * size
