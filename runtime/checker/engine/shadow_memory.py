"""Shadow memory: the tensor that last wrote each byte range."""

from collections.abc import Hashable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from runtime.checker.engine.accesses import NO_ACCESSES, AccessTable, Operand
from runtime.checker.findings import Key
from runtime.device.stream import POSTED

# In place of a task: the host, which writes at load and reads the outputs at the end.
HOST = -1


class Writer(Struct, frozen=True, gc=False):
    root: str
    name: str
    task: int
    step: int
    accumulated: bool = False
    # It was a workspace, which is left as junk.
    is_junk: bool = False
    is_clean: bool = False

    def serves(self, operand: Operand) -> bool:
        return self.root == operand.root and not self.is_junk


@dataclass(frozen=True, slots=True)
class BadRead:
    kind: Literal["clobbered", "uninitialized_read", "missing_clean", "stale_accumulation"]
    task: int
    step: int
    operand: Operand
    # Whose data it found, and the last write of the tensor that it wanted.
    found: Writer | None
    wanted: Writer | None

    @property
    def key(self) -> Key:
        writer = self.found.task if self.kind == "clobbered" and self.found else HOST
        return self.kind, tuple(task for task in (writer, self.task) if task != HOST)


class ShadowMemory:
    def __init__(self, table: AccessTable) -> None:
        self._table = table
        self.writers: list[Writer | None] = [None] * table.segment_count
        self.last_writes: dict[str, Writer] = {}
        # The segments that each tensor has ever held.
        self._held: dict[str, tuple[range, ...]] = {}
        sink = table.sink
        loaded = [name for name, tensor in sink.tensors.items() if tensor.is_loaded]
        for operand in table.operands_of([*loaded, *sink.inputs]):
            self._write(operand, Writer(operand.root, operand.name, HOST, 0))

    def copy(self) -> "ShadowMemory":
        twin = copy(self)
        twin.writers, twin.last_writes = self.writers.copy(), self.last_writes.copy()
        twin._held = self._held.copy()
        return twin

    def key(self) -> Hashable:
        """Equal for two states in which the same later reads would be errors."""
        return hash(tuple(w and not w.is_junk and (w.root, w.is_clean) for w in self.writers))

    def apply(self, task: int, step: int, outcome: int) -> list[BadRead]:
        """A call reads at its post, and writes at its completion."""
        accesses = self._table.of[task]
        if accesses is NO_ACCESSES:
            return []
        bad_reads = []
        is_completion = outcome != POSTED and self._table.sink.tasks[task].is_call
        for operand in () if is_completion else accesses.reads:
            bad_reads += self._read(task, step, operand)
        if outcome == POSTED:
            return bad_reads
        for operand in accesses.accumulates:
            bad_reads += self._accumulation(task, step, operand, operand in accesses.scratch)
        for operand in accesses.writes:
            kinds = operand in accesses.accumulates, operand in accesses.scratch, accesses.is_clean
            self._write(operand, Writer(operand.root, operand.name, task, step, *kinds))
        for operand in accesses.frees:
            self.writers[operand.segments.start] = None
        return bad_reads

    def read_outputs(self, step: int) -> Iterator[BadRead]:
        for operand in self._table.operands_of(self._table.sink.outputs):
            yield from self._read(HOST, step, operand)

    def _write(self, operand: Operand, writer: Writer) -> None:
        segments = operand.segments
        self.writers[segments.start : segments.stop] = [writer] * len(segments)
        if not writer.is_junk:
            self.last_writes[operand.root] = writer
            if segments not in (held := self._held.get(operand.root, ())):
                self._held[operand.root] = (*held, segments)

    def _read(self, task: int, step: int, operand: Operand) -> list[BadRead]:
        wanted, unwritten = self.last_writes.get(operand.root), []
        for segment in operand.segments:
            found = self.writers[segment]
            if found is None or not found.serves(operand):
                if found and any(segment in held for held in self._held.get(operand.root, ())):
                    return [BadRead("clobbered", task, step, operand, found, wanted)]
                unwritten.append(found)
        may_be_oversized = "sizes" in self._table.sink.omits
        if not unwritten or (may_be_oversized and len(unwritten) < len(operand.segments)):
            return []
        return [BadRead("uninitialized_read", task, step, operand, unwritten[0], wanted)]

    def _accumulation(
        self, task: int, step: int, operand: Operand, is_workspace: bool
    ) -> list[BadRead]:
        """An output may add to its own earlier value. A workspace needs zeros."""
        wanted, stale = self.last_writes.get(operand.root), []
        for found in self.writers[operand.segments.start : operand.segments.stop]:
            if not (found and (found.is_clean or (found.serves(operand) and not is_workspace))):
                return [BadRead("missing_clean", task, step, operand, found, wanted)]
            if found.accumulated and found.task == task:
                stale = [BadRead("stale_accumulation", task, step, operand, found, wanted)]
        return stale
