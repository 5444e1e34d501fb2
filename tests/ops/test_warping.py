"""Reading an image at given coordinates."""

import numpy as np
import pytest

from runtime.errors import OperandError, OutOfRangeError


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(padding, rank, draws, compare):
    for draw in draws:
        x = draw.tensor((*draw.ints(2, 1, 3), *draw.ints(rank, 2, 6)))
        grid = draw.tensor((len(x), *draw.ints(rank, 1, 5), rank)) * draw.pick(0.3, 1)
        attrs = {"mode": draw.pick("linear", "nearest"), "align_corners": draw.int(0, 1)}
        compare("GridSample", x, grid, padding_mode=padding, **attrs)


def test_grid_sample_in_blocks_of_channels(draws, compare):
    x, grid = draws[0].tensor((2, 7, 9, 9)), draws[0].tensor((2, 150, 140, 2), low=-1.2, high=1.2)
    compare("GridSample", x, grid, mode="bilinear", opset=16)


def test_deformable_convolution(draws, compare):
    for draw in draws:
        (groups, offset_groups, depth, filters), kernel = draw.ints(4, 1, 3), draw.ints(2, 1, 3)
        x = draw.tensor((draw.int(1, 2), groups * offset_groups * depth, *draw.ints(2, 5, 8)))
        w = draw.tensor((groups * filters, offset_groups * depth, *kernel))
        strides, dilations, pads = draw.ints(2, 1, 2), draw.ints(2, 1, 2), draw.ints(4, 0, 2)
        room = np.add(x.shape[2:], pads[:2]) + pads[2:] - np.subtract(kernel, 1) * dilations - 1
        taps, positions = offset_groups * w[0, 0].size, room // strides + 1
        offsets, mask = (draw.tensor((len(x), count * taps, *positions)) for count in (2, 1))
        optional = draw.pick(None, draw.tensor(len(w))), draw.pick(None, mask)
        attrs = {"strides": strides, "dilations": dilations, "pads": pads, "group": groups}
        compare("DeformConv", x, w, offsets, *optional, offset_group=offset_groups, **attrs)


def test_roi_align(draws, compare):
    for draw in draws:
        x, count = draw.tensor((2, 3, *draw.ints(2, 1, 12))), draw.int(1, 6)
        starts = draw.tensor((count, 2), low=-6, high=14)
        boxes = np.hstack([starts, starts + draw.tensor((count, 2), low=0, high=12)])
        attrs = draw.pick(
            {"opset": 10}, {}, {"coordinate_transformation_mode": "output_half_pixel"}
        )
        attrs |= {"output_height": draw.int(1, 4), "output_width": draw.int(1, 4)}
        attrs |= {"sampling_ratio": draw.int(0, 3), "spatial_scale": draw.pick(1.0, 0.25)}
        compare("RoiAlign", x, boxes, draw.tensor(count, "int64", 0, 1), **attrs)


def test_roi_align_refuses_boxes_that_it_cannot_place(run):
    x = np.ones((1, 1, 4, 4), np.float32)
    with pytest.raises(OutOfRangeError, match="from 0 to 0"):
        run("RoiAlign", x, np.float32([[0, 0, 2, 2]]), [1])
    for edge in (np.nan, 1e12):
        with pytest.raises(OperandError, match="Clip the boxes"):
            run("RoiAlign", x, np.float32([[0, 0, 2, edge]]), [0])
