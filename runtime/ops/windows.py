"""The geometry of a window that slides over the spatial axes, for convolution and pooling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from runtime.errors import OperandError
from runtime.graph.types import Shape, format_shape
from runtime.ops.kernel import OpCall
from runtime.ops.operands import choice

# Each tap is a step of the kernel, even one that meets only padding.
_MOST_TAPS = 2**16


@dataclass(frozen=True, slots=True, kw_only=True)
class Window:
    """A window of `taps` elements that takes `count` positions along an axis of `size`."""

    size: int
    taps: int
    count: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def overlaps(self) -> Iterator[tuple[slice, slice]]:
        """For each tap: the positions at which it is off the padding, and the elements it meets."""
        if self.taps > max(self.size, _MOST_TAPS):
            problem = f"a window of {self.taps:,} elements slides over an axis of {self.size:,}"
            raise OperandError(problem, "Use a smaller window.")
        for tap in range(self.taps):
            offset = tap * self.dilation - self.before
            first = max(0, -(offset // self.stride))
            stop = max(first, min(self.count, (self.size - 1 - offset) // self.stride + 1))
            start = offset + first * self.stride
            yield (
                slice(first, stop),
                slice(start, start + (stop - first) * self.stride, self.stride),
            )


def per_axis(call: OpCall, name: str, length: int, least: int) -> Sequence[int]:
    """A list attribute whose entries are at least `least`, which is also their default."""
    values: Sequence[int] = call.attrs.get(name) or [least] * length
    if len(values) != length or min(values) < least:
        raise OperandError(
            f"the attribute {name!r} is {list(values)}, which does not suit {call.input(0)}",
            f"Give {length} integers, each {least} or more.",
        )
    return values


def auto_pad(call: OpCall) -> str:
    return choice(call, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def split_padding(total: int, mode: str) -> tuple[int, int]:
    before = total // 2 if mode == "SAME_UPPER" else total - total // 2
    return before, total - before


def declared_windows(call: OpCall, kernel: Sequence[int]) -> Iterator[Window]:
    """Each spatial axis as the attributes give it, before its positions are counted."""
    rank = len(kernel)
    strides, dilations = per_axis(call, "strides", rank, 1), per_axis(call, "dilations", rank, 1)
    pads = per_axis(call, "pads", 2 * rank, 0) if auto_pad(call) == "NOTSET" else [0] * 2 * rank
    for axis, size in enumerate(call.input(0).dims[2:]):
        yield Window(
            size=size,
            taps=kernel[axis],
            count=0,
            stride=strides[axis],
            dilation=dilations[axis],
            before=pads[axis],
            after=pads[rank + axis],
        )


def sliding_windows(call: OpCall, kernel: Sequence[int]) -> list[Window]:
    windows = [_placed(call, window) for window in declared_windows(call, kernel)]
    if any(window.count < 1 and window.size for window in windows):
        raise OperandError(
            f"the window {format_shape(tuple(kernel))} does not fit in {call.input(0)}",
            "Add pads, or use a smaller kernel or dilation.",
        )
    return windows


def _placed(call: OpCall, window: Window) -> Window:
    size, stride, before, after = window.size, window.stride, window.before, window.after
    if (mode := auto_pad(call)).startswith("SAME"):
        count = -(-size // stride)
        before, after = split_padding(max(0, (count - 1) * stride + window.span - size), mode)
    elif call.attrs.get("ceil_mode"):
        count = -((window.span - before - size - after) // stride) + 1
        # A last window that would start in the padding is left out.
        count -= (count - 1) * stride >= before + size
    else:
        count = (before + size + after - window.span) // stride + 1
    return replace(window, count=max(0, count), before=before, after=after)


def counts(windows: Sequence[Window]) -> Shape:
    return tuple(window.count for window in windows)
