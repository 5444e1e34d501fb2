"""The memory layout: each tensor's region and address."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from runtime.errors import suggest
from runtime.sink.info import TaskInfo
from runtime.sink.strides import Axes, byte_axes, extent, share_bytes
from runtime.sink.tensor import Tensor, View, tensor_error

ALIGNMENT = 512


class Region(StrEnum):
    # Tensors with an `offset`, which may share bytes.
    DYNAMIC = "dynamic"
    # Tensors with a block of their own.
    STATIC = "static"
    # Own blocks that hold a value and that nothing writes.
    WEIGHTS = "weights"
    # Blocks handed out at load and at run time.
    POOL = "pool"

    @property
    def base(self) -> int:
        return _BASES[self]


_BASES = {region: (1 << 32) + (number << 36) for number, region in enumerate(Region)}


def padded_size(nbytes: int) -> int:
    """MindSpore's block size: 32 spare bytes, rounded up to 512."""
    return (nbytes + 32 + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT


class Placement(Struct, frozen=True, gc=False):
    region: Region
    offset: int
    size: int
    # The address of offset 0, if it is not the region's.
    base: int | None = None
    # For a strided view with gaps, which `size` spans.
    axes: Axes = ()

    @property
    def address(self) -> int:
        return (self.region.base if self.base is None else self.base) + self.offset

    @property
    def end(self) -> int:
        return self.offset + self.size

    def overlaps(self, other: "Placement") -> bool:
        shift = other.offset - self.offset
        is_near = -other.size < shift < self.size and self.region is other.region
        if not (is_near and self.size and other.size):
            return False
        if not (self.axes or other.axes):
            return True
        mine, theirs = (place.axes or ((place.size, 1),) for place in (self, other))
        return share_bytes(mine, theirs, shift)


class Layout:
    """Addresses for the static tensors, and the tensor that owns each alias's bytes."""

    def __init__(self, tensors: Mapping[str, Tensor], written: Iterable[str]) -> None:
        self._tensors = tensors
        self.root: dict[str, str] = {}
        # Slots and views have no entry.
        self.placements: dict[str, Placement] = {}
        self.sizes = dict.fromkeys((Region.DYNAMIC, Region.STATIC, Region.WEIGHTS), 0)
        for name, tensor in tensors.items():
            if tensor.alias_of is None:
                self.root[name] = name
            else:
                self._find_root(name)
        written_roots = {self.root[name] for name in written}
        for name in self.root:  # Parents come before their aliases.
            tensor = tensors[name]
            if tensor.alias_of is not None:
                self._place_alias(name, tensor, tensor.alias_of)
            elif tensor.type.is_static:
                self._place_root(name, tensor, name in written_roots)
        weights = Region.WEIGHTS
        self.constants = {n for n, place in self.placements.items() if place.region is weights}

    def is_constant(self, name: str) -> bool:
        return name in self.constants

    def may_overlap_itself(self, task: TaskInfo) -> bool:
        """False only if what it writes surely meets none of its other operands."""
        written = task.writes + task.scratch
        places = [self.placements.get(name) for name in written + task.reads]
        for position in range(len(written)):
            mine = places[position]
            for other in places[position + 1 :]:
                if mine is None or other is None or mine.overlaps(other):
                    return True
        return False

    def written(self, task: TaskInfo, name: str) -> Placement | None:
        """The bytes of its output `name` that a task writes. A copy may fill only the start."""
        target = self.placements.get(name)
        source = None if task.copy_source is None else self.placements.get(task.copy_source)
        return replace(target, size=source.size) if target and source else target

    def view_chain(self, name: str) -> list[tuple[str, View]]:
        """The nop nodes that lead to `name`, each with its output, the farthest first."""
        chain = []
        while (tensor := self._tensors[name]).view and tensor.alias_of is not None:
            chain.append((name, tensor.view))
            name = tensor.alias_of
        return chain[::-1]

    def views_behind(self, name: str) -> list[tuple[str, str, View]]:
        """Each view that reading `name` infers, with its parent, after the views that it uses."""
        found = []
        for behind in self._behind(name):
            tensor = self._tensors[behind]
            if tensor.view and tensor.alias_of is not None:
                found.append((behind, tensor.alias_of, tensor.view))
        return found

    def backing(self, name: str) -> list[str]:
        """The static tensors and slots that reading `name` touches, its own bytes first."""
        if not self._tensors[name].view:
            return [name]
        return [behind for behind in self._behind(name) if not self._tensors[behind].view]

    def _behind(self, name: str) -> dict[str, None]:
        """`name` and all that it is inferred from, each once and after its own sources."""
        done: dict[str, None] = {}
        pending = [name]
        while pending:
            tensor = self._tensors[pending[-1]]
            sources = (tensor.alias_of, *tensor.view.inputs) if tensor.view else ()
            if missing := [source for source in sources if source and source not in done]:
                pending += reversed(missing)
            else:
                done[pending.pop()] = None
        return done

    def _find_root(self, name: str) -> None:
        chain: dict[str, None] = {}
        while name not in self.root:
            parent = self._tensors[name].alias_of
            if parent is None:
                self.root[name] = name
                break
            if name in chain:
                problem = "following alias_of leads back to it"
                raise tensor_error(name, problem, "End the chain at a real tensor.")
            if parent not in self._tensors:
                cure = suggest(parent, self._tensors, "Add it to 'tensors'.")
                raise tensor_error(name, f"its parent {parent!r} is unknown", cure)
            chain[name] = None
            name = parent
        self.root.update(dict.fromkeys(reversed(chain), self.root[name]))

    def _place_root(self, name: str, tensor: Tensor, is_written: bool) -> None:
        size = tensor.type.nbytes
        if tensor.offset is not None:
            region, offset = Region.DYNAMIC, tensor.offset
        else:
            region = Region.WEIGHTS if tensor.is_loaded and not is_written else Region.STATIC
            offset = self.sizes[region]
        base = None if tensor.address is None else tensor.address - offset
        self.placements[name] = Placement(region, offset, size, base)
        self.sizes[region] = max(self.sizes[region], offset + padded_size(size))

    def _place_alias(self, name: str, tensor: Tensor, parent_name: str) -> None:
        if tensor.view:
            return
        parent = self.placements.get(parent_name)
        if parent is None or not tensor.type.is_static:
            problem = f"it or its parent {parent_name!r} has a shape that is not fixed"
            raise tensor_error(name, problem, "Give both fixed shapes, or give it a 'view'.")
        root = self.placements[self.root[name]]
        origin = 0 if root.region is Region.DYNAMIC else root.offset
        offset = parent.offset if tensor.offset is None else origin + tensor.offset
        placement = Placement(parent.region, offset, tensor.type.nbytes, parent.base)
        if tensor.strides is not None:
            if len(tensor.strides) != len(tensor.type.dims):
                raise tensor_error(
                    name, "its strides do not match its shape", "Give each axis one."
                )
            axes = byte_axes(tensor.type.dims, tensor.strides, tensor.type.dtype.itemsize)
            placement = replace(placement, size=extent(axes), axes=axes if axes[1:] else ())
        if placement.offset < parent.offset or placement.end > parent.end:
            problem = (
                f"its bytes {placement.offset - origin} to {placement.end - origin} are not inside "
                f"those of {parent_name!r}, {parent.offset - origin} to {parent.end - origin}"
            )
            raise tensor_error(name, problem, "Change its shape or its offset.")
        self.placements[name] = placement
