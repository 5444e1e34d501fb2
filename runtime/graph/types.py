"""Values and their types."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from runtime.errors import OperandError, suggest
from runtime.graph.tensor_sequence import TensorSequence

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Value: TypeAlias = Array | TensorSequence
# A size, a symbolic name such as "batch", or None where nothing is known.
Dim: TypeAlias = int | str | None
Shape: TypeAlias = tuple[int, ...]

_NUMPY_DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
_ML_DTYPES = (
    *("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
    *("float8_e8m0fnu", "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"),
    *("int4", "uint4", "int2", "uint2"),
)
DTYPE_NAMES = _NUMPY_DTYPES + _ML_DTYPES
# They are only suggested, since libraries disagree on some of them.
_NICKNAMES = {"half": "float16", "float": "float32", "double": "float64", "long": "int64"}
_NICKNAMES |= {"fp16": "float16", "fp32": "float32", "bf16": "bfloat16", "int": "int32"}
# Far above any device. Below these, NumPy can make the array and sink JSON can describe it.
MOST_AXES = 32
MOST_TENSOR_BYTES = 2**50
_OPEN_DIMS = frozenset({str, type(None)})


def dtype_named(spelling: str) -> DType:
    """NumPy's name for it, in any letter case."""
    name = spelling.lower()
    if name in _NUMPY_DTYPES:
        return np.dtype(name)
    if name in _ML_DTYPES:
        import ml_dtypes

        return cast(DType, np.dtype(getattr(ml_dtypes, name)))
    cure = suggest(name, DTYPE_NAMES, "Use a NumPy name such as 'float32', 'int64' or 'bool'.")
    if name in _NICKNAMES:
        cure = f"Did you mean {_NICKNAMES[name]!r}?"
    raise OperandError(f"{name!r} is not a dtype that the device holds", cure)


def is_float(dtype: DType) -> bool:
    """True for NumPy's floats and for ml_dtypes', whose `kind` does not tell."""
    return dtype.kind == "f" or "float" in dtype.name


def int_if_whole(value: Any) -> Any:
    """2 for 2.0, since many JSON writers have one type of number. Anything else is unchanged."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


@dataclass(frozen=True, slots=True)
class ValueType:
    """A tensor's type, or that of a sequence's elements. A `shape` of None has unknown rank."""

    dtype: DType
    shape: tuple[Dim, ...] | None
    sequence: bool = False

    @classmethod
    def of(cls, array: Array) -> Self:
        return cls(array.dtype, array.shape)

    @property
    def is_static(self) -> bool:
        if self.sequence or self.shape is None:
            return False
        return _OPEN_DIMS.isdisjoint(map(type, self.shape))

    @property
    def dims(self) -> Shape:
        """The shape of a type that is known to be static."""
        return cast(Shape, self.shape)

    @property
    def size(self) -> int:
        return prod(self.dims)

    @property
    def nbytes(self) -> int:
        return prod(self.dims) * self.dtype.itemsize

    @property
    def may_be_single(self) -> bool:
        """Whether it can turn out to be a tensor of one element."""
        return self.size == 1 if self.is_static else not self.sequence

    def with_dims(self, meanings: Mapping[str, Dim]) -> Self:
        """With each name that is in `meanings` replaced."""
        shape = (meanings.get(d, d) if isinstance(d, str) else d for d in self.shape or ())
        return replace(self, shape=self.shape and tuple(shape))

    def is_same_kind(self, other: "ValueType") -> bool:
        """Whether the two differ at most in shape."""
        return (self.dtype, self.sequence) == (other.dtype, other.sequence)

    def can_hold(self, other: "ValueType") -> bool:
        """Whether a value of type `other` may fit. A dynamic shape is assumed to."""
        return self.is_same_kind(other) and (not other.is_static or self.admits(other.dims))

    def check_size(self) -> None:
        """Refuses too many axes or bytes. Empty axes count as 1, since strides must still fit."""
        shape = self.shape or ()
        if len(shape) > MOST_AXES:
            problem = f"a tensor has {len(shape)} axes, and the limit is {MOST_AXES}"
            raise OperandError(problem, "Merge some of them.")
        extent = prod([dim for dim in shape if dim and isinstance(dim, int)])
        if extent * self.dtype.itemsize > MOST_TENSOR_BYTES:
            problem = f"{self} is too large for any device"
            raise OperandError(problem, "Check the values that set its shape.")

    def admits(self, shape: Shape) -> bool:
        """Whether a tensor of `shape` agrees with every dimension that is known."""
        if self.shape is None:
            return True
        return len(shape) == len(self.shape) and all(
            not isinstance(known, int) or known == actual
            for known, actual in zip(self.shape, shape, strict=True)
        )

    def __str__(self) -> str:
        text = f"{self.dtype.name}{format_shape(self.shape)}"
        return f"sequence of {text}" if self.sequence else text


def raw_bytes(count: int | None) -> ValueType:
    """The type of memory whose dtype and shape are unknown."""
    return ValueType(np.dtype(np.uint8), (count,))


def require_device_bytes(nbytes: int, limit: int) -> None:
    if nbytes > limit:
        raise OperandError(
            f"it needs {nbytes:,} bytes of device memory, and the limit is {limit:,}",
            "Use smaller shapes, or raise TASKSINK_MAX_DEVICE_BYTES.",
        )


def single_number(name: str, value: Value) -> Any:
    """What a switch reads: the one element of a tensor whose shape may be open."""
    if isinstance(value, TensorSequence) or value.size != 1:
        found = "a sequence" if isinstance(value, TensorSequence) else ValueType.of(value)
        raise OperandError(f"{name!r} is {found}", "Switch on a tensor that holds one value.")
    return value.item()


def format_shape(shape: tuple[Dim, ...] | None) -> str:
    if shape is None:
        return "[...]"
    return "[" + ", ".join("?" if dim is None else str(dim) for dim in shape) + "]"
