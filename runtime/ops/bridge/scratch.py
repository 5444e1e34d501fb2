"""An upper estimate of what a reference operator allocates, made before it is run.

Most make a few copies of their operands, in float64 or complex128. The table below has those that
also build something that is larger than any operand.
"""

from collections.abc import Callable, Sequence
from math import ceil, prod
from typing import Any, TypeAlias

import numpy as np

from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Shape, ValueType
from runtime.ops.kernel import OpCall
from runtime.ops.operands import ARRAY_OVERHEAD_BYTES

# Four complex128 temporaries, or eight of float64.
_BYTES_PER_ELEMENT = 64
# A small array or object for each item of a Python loop, counted in elements.
_OBJECT = 8
# They only copy their operands, however many elements those have.
_COPYING = frozenset({"ConcatFromSequence", "SequenceConstruct"})
_COPIES = 3
Inputs: TypeAlias = Sequence[Any]
Outputs: TypeAlias = Sequence[ValueType | None]


def scratch_bytes(call: OpCall, inputs: Inputs, outputs: Outputs) -> int:
    """`inputs` are the values of one launch. A tensor that is named twice counts twice."""
    parts: list[Array] = [
        part
        for value in inputs
        if value is not None
        for part in (value if isinstance(value, TensorSequence) else [value])
    ]
    if call.op in _COPYING:
        return sum(_COPIES * part.nbytes + ARRAY_OVERHEAD_BYTES for part in parts)
    shapes = [part.shape for part in parts] + [o.dims for o in outputs if o and o.is_static]
    elements = sum(map(_extent, shapes))
    if extra := _EXTRA_ELEMENTS.get(call.op.rpartition(".")[2]):
        elements += extra(call, [*inputs, None, None, None, None], outputs)
    return elements * _BYTES_PER_ELEMENT


def _extent(shape: Shape) -> int:
    """An empty tensor counts too, since index arrays and loops span its other axes."""
    return prod(size or 1 for size in shape)


def _number(value: Any, default: int = 0) -> int:
    return default if value is None or value.size != 1 else int(value.item())


def _attention(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """The scores, and the keys and values repeated for each head."""
    query, key, value = inputs[:3]
    heads = query.shape[1] if query.ndim == 4 else call.attrs.get("q_num_heads", 1)
    past = inputs[4] if call.op == "Attention" else None
    keys = key.shape[-2] + (0 if past is None else past.shape[-2])
    widths = (key.shape[-1] + value.shape[-1]) // (1 if query.ndim == 4 else max(heads, 1))
    # They stay in the operands' dtype, and few copies live at once.
    return _extent((query.shape[0], heads, keys, query.shape[-2] + widths)) // 3


def _linear_attention(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """A state of keys by values for each head."""
    query, _key, value = inputs[:3]
    kv_heads = max(call.attrs.get("kv_num_heads", 1), 1)
    return _extent((query.shape[0], query.shape[-1], value.shape[-1] // kv_heads))


def _grouped_product(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """A copy of a weight matrix for each selection, in the weights' own dtype."""
    copies = _extent((*inputs[2].shape, *inputs[1].shape[1:])) * inputs[1].itemsize
    return int(_COPIES * copies // _BYTES_PER_ELEMENT)


def _causal_convolution(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    data, taps = inputs[0].shape, inputs[1].shape[-1]
    return _extent((*data[:2], taps, data[-1] + call.attrs.get("dilation", 1)))


def _pooling(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """The padded input, and the indices of one window."""
    shape, window = inputs[0].shape, call.attrs["kernel_shape"]
    rank = len(window)
    pads = call.attrs.get("pads", [0] * 2 * rank)
    dilations = call.attrs.get("dilations", [1] * rank)
    spans = (taps * gap for taps, gap in zip(window, dilations, strict=False))
    padded = map(sum, zip(shape[2:], pads[:rank], pads[rank:], spans, strict=False))
    return _extent((*shape[:2], *padded)) + _OBJECT * _extent(window)


def _unpooling(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    return 0 if inputs[2] is None else _extent(inputs[2].ravel().tolist())


def _fourier(call: OpCall, inputs: Inputs, outputs: Outputs) -> int:
    """For a length with a large prime factor, NumPy works on several arrays of twice that."""
    return 4 * max(_number(inputs[1]), *inputs[0].shape)


def _mel_weights(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    return _extent((_number(inputs[0]), _number(inputs[1]) // 2 + 1))


def _resize(call: OpCall, inputs: Inputs, outputs: Outputs) -> int:
    """It scales an axis at a time, so it may enlarge one before it shrinks the next."""
    made, scales = outputs[0], inputs[2]
    sizes = [size or 0 for size in made.dims] if made and made.shape else inputs[0].shape
    largest = _extent(tuple(map(max, inputs[0].shape, sizes)))
    # An antialiasing filter widens as the scale falls.
    smallest = float(np.min(scales, initial=1, where=scales > 0)) if scales is not None else 1
    return 2 * largest + ceil(4 / smallest)


def _region_samples(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """An object for each sample of a box, whose number may follow from the box's size."""
    bins = [call.attrs.get(name, 1) for name in ("output_width", "output_height")]
    if (ratio := call.attrs.get("sampling_ratio", 0)) > 0:
        return int(2 * _OBJECT * ratio**2 * prod(bins))
    boxes = inputs[1].astype(float) * call.attrs.get("spatial_scale", 1)
    sides = np.nan_to_num(abs(boxes[:, 2:] - boxes[:, :2]), posinf=0).clip(max=2**62) + bins
    return 2 * _OBJECT * int(sides.prod(1).max(initial=0))


def _grid(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """A grid for each matrix, even where the size names fewer."""
    return _extent((inputs[0].shape[0], *inputs[1].ravel().tolist()[2:], 3))


def _broadcast(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """An optimizer's operands should have one shape, but nothing checks that they do."""
    shapes = [value.shape for value in inputs if value is not None]
    count = (len(shapes) - 2) // (4 if call.op.endswith("Adam") else 3)
    return sum(_extent(np.broadcast_shapes(*shapes[2 + i :: count])) for i in range(count))


def _groups(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """The packed axis, padded to a whole group."""
    shape = list(inputs[0].shape)
    shape[call.attrs.get("axis", -1)] = call.attrs.get("group_size", 1)
    return _extent(tuple(shape))


def _blocks(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """The scales, repeated over whole blocks."""
    return _extent((*inputs[1].shape, max(call.attrs.get("block_size", 1), 1)))


def _per_row(call: OpCall, inputs: Inputs, _: Outputs) -> int:
    """Classical models keep a number for each row and each tree, class, target or vector."""
    attrs = call.attrs
    widths = [attrs.get(name, 0) for name in ("n_targets", "targets", "n_supports")]
    widths += (len(attrs.get(name, ())) for name in ("tree_roots", "intercepts"))
    widths += [len(set(attrs.get("nodes_treeids", ()))), sum(attrs.get("inputdimensions", ()))]
    widths += [sum(attrs.get("vectors_per_class", ())), max(attrs.get("ngram_indexes", [0]))]
    classes = sum(len(value) for name, value in attrs.items() if name.startswith("classlabels"))
    pairs = classes**2 if "SVM" in call.op else classes
    rows = inputs[0].shape[0] if inputs[0].ndim > 1 else 1
    return int(rows * (pairs + sum(max(width, 0) for width in widths)))


# By operator, without its domain.
_EXTRA_ELEMENTS: dict[str, Callable[[OpCall, Inputs, Outputs], int]] = {
    "AffineGrid": _grid,
    "CausalConvWithState": _causal_convolution,
    "DFT": _fourier,
    "GroupedMatMul": _grouped_product,
    "LinearAttention": _linear_attention,
    "LpPool": _pooling,
    "MaxUnpool": _unpooling,
    "MelWeightMatrix": _mel_weights,
    "Resize": _resize,
    "RoiAlign": _region_samples,
    **dict.fromkeys(("Adagrad", "Adam", "Momentum"), _broadcast),
    **dict.fromkeys(("Pack", "Unpack"), _groups),
    **dict.fromkeys(("Attention", "FlexAttention"), _attention),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), _blocks),
    **dict.fromkeys(("FeatureVectorizer", "TfIdfVectorizer"), _per_row),
    **dict.fromkeys(("LinearClassifier", "LinearRegressor"), _per_row),
    **dict.fromkeys(("SVMClassifier", "SVMRegressor"), _per_row),
    **dict.fromkeys(("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"), _per_row),
}
