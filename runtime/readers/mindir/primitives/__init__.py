"""MindSpore's primitives, in terms of our operators. Importing this package registers them all."""

from runtime.readers.mindir.primitives import (
    arithmetic,
    division,
    indexing,
    layers,
    optimizers,
    reductions,
    resizing,
    scatters,
    structure,
    training,
    windows,
)

__all__ = [
    "arithmetic",
    "division",
    "indexing",
    "layers",
    "optimizers",
    "reductions",
    "resizing",
    "scatters",
    "structure",
    "training",
    "windows",
]
