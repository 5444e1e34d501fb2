"""Operators that move, pick or make elements."""

import numpy as np
import pytest


def any_tensor(draw, fewest=1, smallest=1):
    dtype = draw.pick("float32", "int64", "bool")
    return draw.tensor(draw.shape(fewest, smallest=smallest), dtype, -99, 99)


def test_reshaping(draws, compare):
    for draw in draws:
        x = any_tensor(draw)
        compare("Reshape", x, draw.pick([-1], [0, -1], [1, *x.shape[::-1]]))
        compare("Flatten", x, axis=draw.int(-x.ndim, x.ndim))
        axes = draw.axes(x.ndim + 1)[:1]
        compare("Unsqueeze", x, axes)
        compare("Unsqueeze", x, axes=axes, opset=11)
        compare("Squeeze", np.expand_dims(x, axes), draw.pick(axes, None))
        compare("Squeeze", np.expand_dims(x, axes), axes=axes, opset=11)
        compare("Shape", x, start=draw.int(-5, 1), end=draw.int(1, 5))
        compare("Size", x)
        compare("Dropout", draw.tensor(x.shape), outputs=draw.int(1, 2))
    compare("Reshape", np.ones((0, 3), np.float32), [3, 0], allowzero=1)


def test_rearranging(draws, compare):
    for draw in draws:
        x = any_tensor(draw, smallest=0)
        compare(
            "Transpose", x, **draw.pick({}, {"perm": draw.generator.permutation(x.ndim).tolist()})
        )
        compare("Expand", any_tensor(draw, 0)[..., None], [draw.int(1, 3)])
        compare("Tile", x, draw.ints(x.ndim, 0, 3))
        compare("Trilu", any_tensor(draw, 2), np.array(draw.int(-3, 3)), upper=draw.int(0, 1))
        image = draw.tensor((2, 8, 4, 6))
        compare("DepthToSpace", image, blocksize=2, mode=draw.pick("DCR", "CRD"))
        compare("SpaceToDepth", image, blocksize=2)


def test_splitting_and_joining(draws, compare):
    for draw in draws:
        x = any_tensor(draw)
        axis = draw.axis(x.ndim)
        first = draw.int(0, x.shape[axis])
        lengths = [first, x.shape[axis] - first]
        compare("Split", x, lengths, axis=axis, outputs=2)
        compare("Split", x, split=lengths, axis=axis, outputs=2, opset=11)
        compare("Concat", *(part.copy() for part in np.split(x, [first], axis)), x, axis=axis)
    compare("Split", np.arange(7), num_outputs=3, outputs=3)
    compare("Split", np.arange(6), outputs=3, opset=13)


def test_slices_clamp_their_bounds(draws, compare):
    for draw in draws * 3:
        x = any_tensor(draw)
        axes = draw.axes(x.ndim)
        starts, ends = (draw.ints(len(axes), -7, 7) for _ in range(2))
        compare("Slice", x, starts, ends, axes, [draw.pick(1, 2, -1, -3) for _ in axes])
        compare("Slice", x, starts=starts, ends=ends, opset=9)
    compare("Slice", np.arange(5), [-1], [-(2**63)], None, [-1])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_padding(mode, draws, compare):
    for draw in draws:
        x = draw.tensor(draw.shape(1, smallest=3))
        axes = draw.axes(x.ndim)
        pads = draw.ints(2 * len(axes), -1 if mode in ("constant", "edge") else 0, 2)
        compare("Pad", x, pads, draw.pick(None, draw.tensor(())), axes, mode=mode)
        if mode != "wrap":
            compare("Pad", x, pads=draw.ints(2 * x.ndim, 0, 2), value=1.5, mode=mode, opset=9)


def test_gathers(draws, compare):
    for draw in draws:
        x = any_tensor(draw)
        axis = draw.axis(x.ndim)
        bounds = draw.pick("int32", "int64"), -x.shape[axis], x.shape[axis] - 1
        compare("Gather", x, draw.tensor(draw.shape(0, 2, smallest=0), *bounds), axis=axis)
        picks = [draw.int(1, size) for size in x.shape]
        compare("GatherElements", x, draw.tensor(picks, *bounds), axis=axis)
        batch = draw.int(0, x.ndim - 1)
        indexed, picks = x.shape[batch : draw.int(batch + 1, x.ndim)], draw.shape(0, 2)
        columns = [draw.tensor(x.shape[:batch] + picks, "int64", -n, n - 1) for n in indexed]
        compare("GatherND", x, np.stack(columns, -1), batch_dims=batch)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatters(reduction, draws, compare):
    for draw in draws:
        x = draw.tensor(draw.shape(1))
        axis = draw.axis(x.ndim)
        # Only a reduction may hit one place twice.
        indices = draw.tensor(x.shape).argsort(axis) // (1 if reduction == "none" else 2)
        updates = draw.tensor(x.shape)
        compare("ScatterElements", x, indices, updates, axis=axis, reduction=reduction)
        rows = draw.generator.permutation(len(x))[:, None] // (1 if reduction == "none" else 2)
        compare("ScatterND", x, rows - draw.pick(0, len(x)), updates, reduction=reduction)


def test_generators(draws, compare):
    for draw in draws:
        dtype = draw.pick("int64", "int32", "float32")
        step = np.array(draw.pick(1, 3, -2), dtype)
        compare("Range", draw.tensor((), dtype, -9, 9), draw.tensor((), dtype, -9, 9), step)
        compare("ConstantOfShape", list(draw.shape(smallest=0)), value=draw.tensor(1, dtype))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing(mode, draws, compare):
    for draw in draws:
        x = draw.tensor((1, 2, *draw.ints(2, 4, 7)))
        scales = np.float32([1, 1, draw.pick(0.5, 1.5, 2), draw.pick(0.75, 2, 4)])
        transform = draw.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
        attrs = {"mode": mode, "coordinate_transformation_mode": transform}
        compare("Resize", x, None, scales, nearest_mode=draw.pick("floor", "ceil"), **attrs)
        compare("Resize", x, None, None, [1, 2, *draw.ints(2, 1, 12)], **attrs)
        if mode != "cubic":
            compare("Resize", x, scales, mode=mode, opset=10)
            compare("Upsample", x, scales.clip(1), mode=mode, opset=9)


def test_resized_lengths_are_rounded_in_float32(draws, compare):
    compare("Resize", draws[0].tensor((1, 1, 10, 10)), None, np.float32([1, 1, 0.7, 1.3]))


def test_sizes_that_depend_on_the_data(draws, compare):
    for draw in draws:
        x = draw.tensor(draw.shape(1, 3), "int64", 0, 2)
        axis = draw.pick({}, {"axis": draw.axis(x.ndim)})
        flags = draw.tensor(x.shape[axis["axis"]] if axis else x.size, "bool")
        compare("NonZero", x, engine="aicpu")
        compare("Compress", x, flags, engine="aicpu", **axis)
        outputs = draw.pick(1, 4)
        compare("Unique", x, sorted=draw.int(0, 1), outputs=outputs, engine="aicpu", **axis)
        boxes, scores = draw.tensor((2, 20, 4), low=0), draw.tensor((2, 3, 20))
        limits = [draw.int(0, 9)], np.float32([0.2]), draw.pick(None, np.float32([1]))
        attrs = {"center_point_box": draw.int(0, 1)}
        compare("NonMaxSuppression", boxes, scores, *limits, engine="aicpu", **attrs)


@pytest.mark.parametrize("shape", [(70, 600), (9000, 3), (1, 20000)])
def test_a_large_matrix_is_transposed(shape, compare):
    compare("Transpose", np.arange(np.prod(shape)).reshape(shape))
