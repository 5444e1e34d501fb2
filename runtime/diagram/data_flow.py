"""Data and reuse edges, from the checker's read and write sets."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from runtime.checker.engine.accesses import AccessTable, Operand, overlap, share_bytes
from runtime.diagram.edges import EdgeKind, Edges

# The cost of following jumps grows with this times the number of tasks.
_MOST_DEFINITIONS = 4096


@dataclass(slots=True, eq=False)
class _Write:
    # None for the content at load.
    task: int | None
    operand: Operand
    # The earlier writes that show through the gaps of a strided one.
    under: tuple["_Write", ...] = ()
    # By lane and tensor: its latest reader.
    readers: dict[tuple[int, str], tuple[int, Operand]] = field(default_factory=dict)


class DataFlow:
    """One sweep over the tasks in `order`, which is exact without jumps and races."""

    def __init__(
        self, table: AccessTable, order: list[int], control: dict[EdgeKind, Edges], with_reuse: bool
    ) -> None:
        self._table, self._with_reuse, sink = table, with_reuse, table.sink
        self.data: Edges = {}
        # From the last users of some bytes to the task that writes over them.
        self.reuse: Edges = {}
        self.ignores_jumps = False
        self._latest: list[_Write | None] = [None] * table.segment_count
        self._by_address = "tensors" in sink.omits
        # By root.
        self._writes: defaultdict[str, list[tuple[int, Operand]]] = defaultdict(list)
        # The reads that find no write of their own tensor.
        self._unfed: list[tuple[int, Operand]] = []
        for task in order:
            accesses = table.of[task]
            for operand in accesses.reads + accesses.accumulates:
                self._read(task, operand)
            for operand in accesses.writes:
                self._write(task, operand)
        if control["jump"]:
            self._follow_jumps(order, control)
        self._feed_faulty_reads()
        for pair in self.reuse.keys() & self.data.keys():
            del self.reuse[pair]

    def _writes_at(self, operand: Operand) -> list[_Write]:
        span = self._latest[operand.segments.start : operand.segments.stop]
        if len(span) == 1 and (only := span[0]) and only.operand is operand and not only.under:
            return [only]
        found = list(filter(None, dict.fromkeys(span)))
        found = list(dict.fromkeys(chain(found, *(write.under for write in found))))
        return [w for w in found if w.task is None or share_bytes(w.operand, operand)]

    def _read(self, task: int, operand: Operand) -> None:
        start, stop = operand.segments.start, operand.segments.stop
        if self._with_reuse and None in self._latest[start:stop]:
            loaded = _Write(None, operand)
            self._latest[start:stop] = [write or loaded for write in self._latest[start:stop]]
        is_fed = False
        for write in self._writes_at(operand):
            if self._with_reuse:
                write.readers[self._table.lanes[task], operand.name] = task, operand
            if write.task is not None and (write.operand.root == operand.root or self._by_address):
                self.data.setdefault((write.task, task), operand.name)
                is_fed = True
        if not is_fed:
            self._unfed.append((task, operand))

    def _write(self, task: int, operand: Operand) -> None:
        for write in self._writes_at(operand) if self._with_reuse else ():
            users = [user for user, read in write.readers.values() if share_bytes(read, operand)]
            for user in users if users or write.task is None else [write.task]:
                if user != task:
                    self.reuse.setdefault((user, task), operand.name)
        written, start, stop = _Write(task, operand), operand.segments.start, operand.segments.stop
        if operand.placement and operand.placement.axes:
            tops = list(filter(None, dict.fromkeys(self._latest[start:stop])))
            under = dict.fromkeys(chain(tops, *(write.under for write in tops)))
            written.under = tuple(w for w in under if w.operand.placement != operand.placement)
        self._latest[start:stop] = [written] * (stop - start)
        self._writes[operand.root].append((task, operand))

    def _feed_faulty_reads(self) -> None:
        """A read that comes too early, or after its bytes were reused, still has its producer."""
        sink, lanes = self._table.sink, self._table.lanes
        given = {sink.layout.root[name] for name in sink.inputs}
        fed = {(task, name) for (_, task), name in self.data.items()} if self._unfed else set()
        for task, read in self._unfed:
            has_content = read.root in given or sink.tensors[read.root].is_loaded
            if not has_content and (task, read.name) not in fed:
                for writer, written in self._writes.get(read.root, [])[:1]:
                    is_later = lanes[writer] == lanes[task] and writer >= task
                    if not is_later and share_bytes(written, read):
                        self.data[writer, task] = read.name

    def _follow_jumps(self, order: list[int], control: dict[EdgeKind, Edges]) -> None:
        """Reaching definitions, for the tensors whose writer depends on the way taken."""
        table = self._table
        roots = {root for root, writes in self._writes.items() if len(writes) > 1}
        roots |= self._writes.keys() & {read.root for _, read in self._unfed}
        writes = {root: self._writes[root] for root in roots}
        if sum(map(len, writes.values())) > _MOST_DEFINITIONS:
            self.ignores_jumps = True
            return
        self.data = {
            (writer, task): name
            for (writer, task), name in self.data.items()
            if table.operands[name].root not in roots or table.lanes[writer] != table.lanes[task]
        }
        sources = defaultdict(list)
        for source, target in chain(*(control[k] for k in ("stream", "jump", "event", "queue"))):
            sources[target].append(source)
        reaching = _Definitions(writes, order, sources)
        for task in order:
            for read in table.of[task].reads + table.of[task].accumulates:
                for writer, written in reaching.at(task, read.root) if read.root in roots else ():
                    if writer != task and share_bytes(written, read):
                        self.data.setdefault((writer, task), read.name)


class _Definitions:
    """The writes that can reach each task. A set of writes is an integer with a bit for each."""

    def __init__(
        self,
        writes: dict[str, list[tuple[int, Operand]]],
        order: list[int],
        sources: dict[int, list[int]],
    ) -> None:
        self._writes, self._first = writes, dict[str, int]()
        # By task: the first bit of a tensor, the bits from there that it kills, and its own.
        effects, count = defaultdict(list), 0
        for root, own in writes.items():
            self._first[root], by_operand = count, defaultdict[Operand, int](int)
            for place, (_, operand) in enumerate(own):
                by_operand[operand] |= 1 << place
            kills = {
                operand: sum(bits for other, bits in by_operand.items() if _covers(operand, other))
                for operand in by_operand
            }
            for place, (task, operand) in enumerate(own):
                effects[task].append((count, kills[operand], count + place))
            count += len(own)
        self._entering, leaving = [0] * len(order), [0] * len(order)
        has_changed = True
        while has_changed:
            has_changed = False
            for task in order:
                bits = 0
                for source in sources.get(task, ()):
                    bits = bits | leaving[source] if bits else leaving[source]
                self._entering[task] = bits
                for first, killed, own_bit in effects.get(task, ()):
                    bits = bits & ~(killed << first) | 1 << own_bit
                has_changed |= bits != leaving[task]
                leaving[task] = bits

    def at(self, task: int, root: str) -> Iterable[tuple[int, Operand]]:
        own = self._writes[root]
        bits = self._entering[task] >> self._first[root] & (1 << len(own)) - 1
        while bits:
            yield own[place := bits.bit_length() - 1]
            bits ^= 1 << place


def _covers(one: Operand, other: Operand) -> bool:
    return one == other or overlap(one.segments, other.segments) == other.segments
