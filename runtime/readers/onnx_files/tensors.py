"""Reads ONNX's tensors: stored in the model, in an external file, or sparse."""

from collections.abc import Callable
from math import prod

import numpy as np
import onnx
from onnx import numpy_helper

from runtime.errors import InputError, OperandError
from runtime.graph.types import Array, DType
from runtime.ops.onnx_types import dtype_of
from runtime.readers.bundle import File
from runtime.readers.limits import ValueBudget
from runtime.readers.protobuf_schema import EXPORT_AGAIN

# The types that ONNX packs into less than a byte, by the start of their names.
_PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4": 4, "float6": 6}


class TensorReader:
    """`find_file` gives the file for the location of an external tensor."""

    def __init__(self, find_file: Callable[[str], File]) -> None:
        self._find_file = find_file
        self._budget = ValueBudget()

    def array(self, tensor: onnx.TensorProto) -> Array:
        place = f"Tensor {tensor.name!r}"
        try:
            dtype = dtype_of(tensor.data_type)
            self._budget.take(_element_count(tensor) * dtype.itemsize)
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                raw = self._external_bytes(tensor, dtype)
                tensor = onnx.TensorProto(
                    dims=tensor.dims, data_type=tensor.data_type, raw_data=raw
                )
            array = np.asarray(numpy_helper.to_array(tensor), order="C")
        except OperandError as error:
            raise error.at(place) from None
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            problem = f"its data does not fit its shape {list(tensor.dims)} ({error})"
            raise InputError(place, problem, EXPORT_AGAIN) from None
        array.flags.writeable = False
        return array

    def dense(self, sparse: onnx.SparseTensorProto) -> Array:
        values = self.array(sparse.values)
        # A tensor of zeros may leave its indices out.
        indices = self.array(sparse.indices) if values.size else np.empty(0, np.int64)
        place = f"Sparse tensor {sparse.values.name!r}"
        try:
            self._budget.take(_element_count(sparse) * values.itemsize)
            dense = np.zeros(sparse.dims, values.dtype)
            if values.ndim != 1 or indices.shape[:1] != values.shape:
                raise ValueError(f"they are {list(indices.shape)} for {values.size} values")
            if indices.ndim > 1:
                indices = np.asarray(np.ravel_multi_index(tuple(indices.T), dense.shape))
            if (indices < 0).any():
                raise ValueError("one is negative")
            dense.reshape(-1)[indices] = values
        except OperandError as error:
            raise error.at(place) from None
        except (ValueError, TypeError, IndexError) as error:
            problem = f"its indices do not fit its shape ({error})"
            raise InputError(place, problem, EXPORT_AGAIN) from None
        dense.flags.writeable = False
        return dense

    def _external_bytes(self, tensor: onnx.TensorProto, dtype: DType) -> bytes:
        """The shape says how many to read, since other tensors may follow in the file."""
        fields = {entry.key: entry.value for entry in tensor.external_data}
        if not fields.get("location"):
            raise OperandError("its data is external, but it names no file", EXPORT_AGAIN)
        bits = _PACKED_BITS.get(dtype.name.partition("_")[0], 8 * dtype.itemsize)
        needed = (prod(tensor.dims) * bits + 7) // 8
        # As in onnxruntime, a length of 0 is no length.
        if (length := int(fields.get("length", 0))) not in (0, needed):
            raise ValueError(f"it takes {needed:,} bytes, and its length is given as {length:,}")
        return self._find_file(fields["location"]).read_part(int(fields.get("offset", 0)), needed)


def _element_count(tensor: onnx.TensorProto | onnx.SparseTensorProto) -> int:
    if min(tensor.dims, default=0) < 0:
        raise OperandError(f"its shape is {list(tensor.dims)}", EXPORT_AGAIN)
    return prod(tensor.dims)
