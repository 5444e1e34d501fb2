"""Whose data each byte holds, and the reads that find someone else's or none."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from runtime.analysis.accesses import AccessTable, Operand

# In place of a task: the host, which writes at load and reads the outputs at the end.
HOST = -1


class Writer(NamedTuple):
    root: str
    name: str
    task: int
    step: int
    accumulated: bool = False


@dataclass(frozen=True, slots=True)
class Misread:
    kind: Literal["clobbered", "uninitialized_read", "missing_clean", "stale_accumulation"]
    task: int
    step: int
    operand: Operand
    # Whose data it found, and the last write of the tensor that it wanted.
    found: Writer | None
    wanted: Writer | None


class Contents:
    def __init__(self, table: AccessTable) -> None:
        self._table = table
        self.writers: list[Writer | None] = [None] * table.segment_count
        self.last_writes: dict[str, Writer] = {}
        sink = table.sink
        loaded = [name for name, tensor in sink.tensors.items() if tensor.value is not None]
        for operand in table.operands_of([*loaded, *sink.inputs]):
            self._write(operand, Writer(operand.root, operand.name, HOST, 0))

    def copy(self) -> "Contents":
        twin = object.__new__(Contents)
        twin._table, twin.writers, twin.last_writes = (
            self._table,
            self.writers.copy(),
            self.last_writes.copy(),
        )
        return twin

    def owners(self) -> tuple[str | None, ...]:
        return tuple(writer.root if writer else None for writer in self.writers)

    def apply(self, task: int, step: int) -> list[Misread]:
        accesses, writers, misreads = self._table.of[task], self.writers, []
        for operand in accesses.reads:
            for segment in operand.segments:
                if (found := writers[segment]) is None or found.root != operand.root:
                    misreads.append(self._misread(task, step, operand, found))
                    break
        for operand in accesses.accumulates:
            misreads += self._accumulation(task, step, operand)
        for operand in accesses.writes:
            self._write(
                operand,
                Writer(operand.root, operand.name, task, step, operand in accesses.accumulates),
            )
        for operand in accesses.frees:
            writers[operand.segments.start] = None
        return misreads

    def read_outputs(self, step: int) -> Iterator[Misread]:
        for operand in self._table.operands_of(self._table.sink.outputs):
            strangers = [
                w for w in self._writers_of(operand) if w is None or w.root != operand.root
            ]
            if strangers:
                yield self._misread(HOST, step, operand, strangers[0])

    def _writers_of(self, operand: Operand) -> list[Writer | None]:
        return self.writers[operand.segments.start : operand.segments.stop]

    def _write(self, operand: Operand, writer: Writer) -> None:
        self.writers[operand.segments.start : operand.segments.stop] = [writer] * len(
            operand.segments
        )
        self.last_writes[operand.root] = writer

    def _misread(self, task: int, step: int, operand: Operand, found: Writer | None) -> Misread:
        wanted = self.last_writes.get(operand.root)
        # With its last write after the stranger's, only a part of the tensor was ever written.
        is_clobbered = found and wanted and wanted.step <= found.step
        return Misread(
            "clobbered" if is_clobbered else "uninitialized_read",
            task,
            step,
            operand,
            found,
            wanted,
        )

    def _accumulation(self, task: int, step: int, operand: Operand) -> list[Misread]:
        wanted, writers = self.last_writes.get(operand.root), self._writers_of(operand)
        for found in writers:
            if found is None or found.root != operand.root:
                return [Misread("missing_clean", task, step, operand, found, wanted)]
        stale = [found for found in writers if found and found.accumulated and found.task == task]
        return [
            Misread("stale_accumulation", task, step, operand, found, wanted) for found in stale[:1]
        ]
