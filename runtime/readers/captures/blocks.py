"""A capture's blocks, and the views of them that operators use, as the tensors of a sink."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from itertools import accumulate
from operator import attrgetter, mul

from runtime.errors import OperandError
from runtime.graph.types import DTYPE_NAMES, Shape, ValueType, dtype_named, raw_bytes
from runtime.readers.captures.lines import DAMAGE_CURE
from runtime.readers.captures.records import Block, Operand
from runtime.sink.layout import padded_size
from runtime.sink.strides import byte_axes, extent
from runtime.sink.tensor import Tensor

_BY_ITEMSIZE = {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64", 16: "complex128"}


class Blocks:
    """A block becomes a tensor when it is first used. Views of it are aliases."""

    def __init__(self, blocks: Iterable[Block], variables: Mapping[int, tuple[str, str]]) -> None:
        """`variables` has, by block, its name and the `file:line` at which that holds."""
        self.declared = {block.id: block for block in blocks}
        self.tensors: dict[str, Tensor] = {}
        # By block, for those that are used.
        self.roots: dict[int, str] = {}
        self._variables = variables
        self._offsets = _offsets(self.declared.values())
        self._names: dict[Operand, str] = {}
        self._views: defaultdict[int, int] = defaultdict(int)
        self._layout_of = cache(_layout)

    def names(self, operands: Iterable[Operand]) -> tuple[str, ...]:
        """Of those that are not empty."""
        return tuple([self._names.get(o) or self._add(o) for o in operands if 0 not in o.shape])

    def _add(self, operand: Operand) -> str:
        block = self.declared[operand.block]
        held, strides, size = self._layout_of(
            operand.dtype, operand.itemsize, operand.shape, operand.strides
        )
        if operand.offset + size > block.size:
            problem = f"an operand goes past the {block.size:,} bytes of block {block.id}"
            raise OperandError(problem, DAMAGE_CURE)
        is_whole = strides is None and size == block.size and block.id not in self.roots
        name = root = self.root(block, held if is_whole else None)
        if not is_whole:
            self._views[block.id] += 1
            name = f"{root}.{self._views[block.id]}"
            offset = self._offsets[block.id] + operand.offset
            self.tensors[name] = Tensor(type=held, offset=offset, alias_of=root, strides=strides)
        self._names[operand] = name
        return name

    def root(self, block: Block, held: ValueType | None = None) -> str:
        if block.id not in self.roots:
            variable, named_at = self._variables.get(block.id, ("", ""))
            name = self.roots[block.id] = f"{variable or 'tensor'}#{block.id}"
            self.tensors[name] = Tensor(
                type=held or raw_bytes(block.size),
                offset=self._offsets[block.id],
                address=block.address,
                graph=block.graph,
                variable=variable,
                named_at=named_at,
            )
        return self.roots[block.id]


def _layout(
    dtype: str, itemsize: int, shape: Shape, strides: Shape
) -> tuple[ValueType, Shape | None, int]:
    """A view's type, its strides unless it is contiguous, and its extent."""
    if len(strides) != len(shape):
        raise OperandError("an operand's shape and strides differ in length", DAMAGE_CURE)
    is_known = dtype in DTYPE_NAMES and dtype_named(dtype).itemsize == itemsize
    held = ValueType(dtype_named(dtype if is_known else _BY_ITEMSIZE[itemsize]), shape)
    held.check_size()
    packed = accumulate(reversed(shape), mul, initial=1)
    axes = zip(reversed(shape), reversed(strides), packed, strict=False)
    is_contiguous = all(count == 1 or stride == wanted for count, stride, wanted in axes)
    return held, None if is_contiguous else strides, extent(byte_axes(shape, strides, itemsize))


def _offsets(blocks: Iterable[Block]) -> dict[int, int]:
    """Blocks share offsets where they share addresses and a pool.

    Memory passes between pools only by way of the driver, which waits for the device. The pinned
    allocator holds a block back until its copies are done.
    """
    pools: defaultdict[Hashable, list[Block]] = defaultdict(list)
    for block in blocks:
        pool = ("pinned", block.id) if block.stream is None else block.stream
        pools[pool if block.graph is None else "graphs"].append(block)
    offsets, size = {}, 0
    for members in pools.values():
        end = shift = -1
        for block in sorted(members, key=attrgetter("address")):
            if block.address >= end:
                shift = padded_size(size) - block.address
            end = max(end, block.address + block.size)
            offsets[block.id], size = block.address + shift, end + shift
    return offsets
