"""The tensors of a compiled model: their offsets, and which of them alias each other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from runtime.graph.types import ValueType, raw_bytes
from runtime.readers.ascend.memory_types import Memory, output_memory, workspace_memory
from runtime.readers.ascend.model import CompiledModel, Descriptor, Op
from runtime.sink.layout import Region
from runtime.sink.tensor import Tensor
from runtime.text import counted

_CONSTANT_OPS = ("Const", "Constant", "FileConstant")
_INPUT_OPS = ("Data", "AippData", "RefData")
_SHARED_MEMORIES = (Memory.PEER_TO_PEER, Memory.SESSION, Memory.AI_CPU)


@dataclass(frozen=True, slots=True)
class Operands:
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    workspaces: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _Buffer:
    type: ValueType
    # None for a tensor outside the feature-map space.
    offset: int | None
    # For such a tensor, its offset in its own space.
    other_offset: int | None = None
    memory: Memory = Memory.FEATURE_MAP

    def span(self) -> range:
        start = self.offset
        return range(0) if start is None else range(start, start + self.type.nbytes)

    def overlaps(self, other: "_Buffer") -> bool:
        if self.other_offset is not None:
            return (self.memory, self.other_offset) == (other.memory, other.other_offset)
        mine, theirs = self.span(), other.span()
        return max(mine.start, theirs.start) < min(mine.stop, theirs.stop)


class TensorTable:
    """Tensors are named `op:output`. Those that share bytes on purpose get one parent."""

    def __init__(self, model: CompiledModel) -> None:
        self._ops = {op.name: op for op in model.ops}
        self._variable_space = model.size("task_gen_variable_addr") or 2**62
        self._feature_map_bytes = model.size("memory_size") or 2**62
        self._buffers: dict[str, _Buffer] = {}
        self._weights: dict[str, Tensor] = {}
        # A union-find forest of the tensors that share bytes on purpose.
        self._parents: dict[str, str] = {}
        # The tensor that each half is cut from, and which of its bytes the half has.
        self._halves: dict[str, tuple[str, range]] = {}
        self._graphs: defaultdict[str | None, list[Op]] = defaultdict(list)
        for op in model.ops:
            self._graphs[op.graph].append(op)
            offsets = [] if op.type in _CONSTANT_OPS else op.output_offsets
            for slot, (out, offset) in enumerate(zip(op.output_descriptors, offsets, strict=False)):
                self._place(f"{op.name}:{slot}", output_memory(op, slot), out.type, offset)
        self._of = {op.name: self._operands(op) for op in model.ops}
        self._join_shared(model)
        self._join_same_places()
        self.inputs, self.outputs = self._boundary(None)

    def of(self, op: Op) -> Operands:
        return self._of[op.name]

    def halves(self, op: Op) -> tuple[Operands, Operands]:
        """The operands of two tasks that share an op's work.

        Each writes its own blocks. The file does not say which, so each is given half of the bytes.
        """
        own = self.of(op)
        written = [self._buffers[name] for name in own.outputs + own.workspaces]
        in_place = {
            name
            for name in own.inputs
            if name in self._buffers and any(map(self._buffers[name].overlaps, written))
        }
        first, second = (
            Operands(
                tuple(self._half(name, side) if name in in_place else name for name in own.inputs),
                tuple(self._half(name, side) for name in own.outputs),
                tuple(self._half(name, side) for name in own.workspaces),
            )
            for side in (0, 1)
        )
        return first, second

    def has_unknown_memory(self, operands: Operands) -> bool:
        written = self._wholes(operands.outputs + operands.workspaces)
        return any(self._buffers[name].memory is Memory.UNKNOWN for name in written)

    def tensors(self, used: set[str], written: set[str]) -> dict[str, Tensor]:
        """The sink's tensors. One that no task writes is taken as initialised by the host."""
        used, written = self._wholes(used), self._wholes(written)
        members: defaultdict[str, list[str]] = defaultdict(list)
        for name in self._buffers:
            if name in used:
                members[self._find(name)].append(name)
        tensors = {name: tensor for name, tensor in self._weights.items() if name in used}
        for names in members.values():
            names.sort(key=lambda name: -self._buffers[name].type.nbytes)
            spans = [self._buffers[name].span() for name in names]
            whole = range(min(span.start for span in spans), max(span.stop for span in spans))
            root = next(
                (n for n, span in zip(names, spans, strict=True) if span == whole),
                f"{names[0]} and neighbours",
            )
            buffer = self._buffers.get(root) or _Buffer(raw_bytes(len(whole)), whole.start)
            is_loaded = written.isdisjoint(names) or not set(names).isdisjoint(self.inputs)
            tensors[root] = Tensor(type=buffer.type, offset=buffer.offset, unknown=is_loaded)
            for name in names:
                part = self._buffers[name]
                tensors.setdefault(name, Tensor(type=part.type, offset=part.offset, alias_of=root))
        for name, (parent, half) in self._halves.items():
            offset = (tensors[parent].offset or 0) + half.start
            tensors[name] = Tensor(type=raw_bytes(len(half)), offset=offset, alias_of=parent)
        return tensors

    def notices(self, used: set[str]) -> Iterator[str]:
        used = self._wholes(used)
        buffers = {name: buffer for name, buffer in self._buffers.items() if name in used}
        moved = [
            name
            for name, buffer in buffers.items()
            if buffer.memory not in (Memory.FEATURE_MAP, Memory.VARIABLES)
        ]
        if moved:
            yield (
                f"The reuse of other memories than the feature map is not checked. They hold "
                f"{counted(len(moved), 'tensor')}, such as {moved[0]!r}."
            )
        beyond = [
            n for n, buffer in buffers.items() if buffer.span().stop > self._feature_map_bytes
        ]
        if beyond:
            yield (
                f"The file states {self._feature_map_bytes:,} bytes of feature map, but places "
                f"{counted(len(beyond), 'tensor')} beyond that, such as {beyond[0]!r}."
            )

    def _place(self, name: str, memory: Memory, planned: ValueType, offset: int) -> None:
        if offset < 0:
            self._buffers[name] = _Buffer(planned, None)
        elif memory is not Memory.FEATURE_MAP:
            self._buffers[name] = _Buffer(planned, None, offset, memory)
        elif offset >= self._variable_space:
            self._buffers[name] = _Buffer(planned, None, offset, Memory.VARIABLES)
        else:
            self._buffers[name] = _Buffer(planned, offset)

    def _half(self, name: str, side: int) -> str:
        size = self._buffers[name].type.nbytes
        half = range(size // 2, size) if side else range(size // 2)
        half_name = f"{name} ({'second' if side else 'first'} half)"
        self._halves[half_name] = name, half
        return half_name

    def _wholes(self, names: Iterable[str]) -> set[str]:
        return {self._halves[name][0] if name in self._halves else name for name in names}

    def _operands(self, op: Op) -> Operands:
        sources = [source for source in op.sources if not source.endswith(":-1")]
        offsets, inputs = iter(op.input_offsets), []
        described = zip(sources, op.input_descriptors, strict=False)
        for slot, (source, descriptor) in enumerate(described):
            if not source:
                continue
            offset, producer = next(offsets, None), self._ops.get(source.rpartition(":")[0])
            is_marked = any(op.is_constant[slot : slot + 1])
            if is_marked or (producer and producer.type in _CONSTANT_OPS):
                inputs.append(self._weight(source, descriptor))
            else:
                inputs.append(self._read(source, descriptor.type, offset))
        workspaces = []
        for slot, (offset, size) in enumerate(op.workspaces):
            if size > 0:
                workspaces.append(f"{op.name}:workspace_{slot}")
                self._place(workspaces[-1], workspace_memory(op, slot), raw_bytes(size), offset)
        outputs = (f"{op.name}:{slot}" for slot in range(len(op.output_offsets)))
        return Operands(
            tuple(inputs), tuple(filter(self._buffers.__contains__, outputs)), tuple(workspaces)
        )

    def _weight(self, source: str, descriptor: Descriptor) -> str:
        name = f"{source} (weight)" if source in self._buffers else source
        offset = descriptor.weight_offset
        address = None if offset is None or offset < 0 else Region.WEIGHTS.base + offset
        self._weights.setdefault(name, Tensor(type=descriptor.type, unknown=True, address=address))
        return name

    def _read(self, source: str, planned: ValueType, offset: int | None) -> str:
        """A read is limited to what its producer's output covers."""
        made = self._buffers.setdefault(source, _Buffer(planned, offset))
        start = made.offset if offset is None else offset
        if start is None or start not in made.span():
            return source
        size = min(planned.nbytes or made.type.nbytes, made.span().stop - start)
        if (start, size) == (made.offset, made.type.nbytes):
            return source
        name = f"{source}[{start - made.span().start}:+{size}]"
        self._buffers[name] = _Buffer(planned if size == planned.nbytes else raw_bytes(size), start)
        self._union(name, source)
        return name

    def _boundary(self, graph: str | None) -> tuple[list[str], list[str]]:
        """The tensors that a graph takes, and those that it gives."""
        ops = self._graphs[graph]
        taken = [name for op in ops if op.type in _INPUT_OPS for name in self.of(op).outputs[:1]]
        given = [name for op in ops if op.type == "NetOutput" for name in self.of(op).inputs]
        return taken, given

    def _join_shared(self, model: CompiledModel) -> None:
        """Ops that work in place, only regroup bytes, or hand them to and from a subgraph."""
        with_tasks = {r.op.name for r in model.records if r.op and r.is_launch}
        for op in model.ops:
            own = self.of(op)
            if op.name not in with_tasks or op.attrs.get("reference") or op.attrs.get("_no_task"):
                self._join_overlapping(own.outputs, own.inputs)
            for graph in op.subgraphs:
                taken, given = self._boundary(graph)
                self._join_overlapping(taken, own.inputs)
                self._join_overlapping(given, own.outputs)

    def _join_overlapping(self, names: Iterable[str], others: Iterable[str]) -> None:
        for name, other in product(names, others):
            buffers = self._buffers
            if name in buffers and other in buffers and buffers[name].overlaps(buffers[other]):
                self._union(other, name)

    def _join_same_places(self) -> None:
        """Aliases the variables at one offset, and so the workspaces in a shared memory."""
        workspaces = {name for own in self._of.values() for name in own.workspaces}
        first_at: dict[tuple[Memory, int | None], str] = {}
        for name, buffer in self._buffers.items():
            is_shared = name in workspaces and buffer.memory in _SHARED_MEMORIES
            if is_shared or buffer.memory is Memory.VARIABLES:
                self._union(name, first_at.setdefault((buffer.memory, buffer.other_offset), name))

    def _find(self, name: str) -> str:
        while name in self._parents:
            name = self._parents[name]
        return name

    def _union(self, one: str, other: str) -> None:
        if (one := self._find(one)) != (other := self._find(other)):
            self._parents[one] = other
