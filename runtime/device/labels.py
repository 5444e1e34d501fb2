"""Labels, and the jump tables that refer to them from device memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from runtime.device.memory import Block, DeviceMemory
from runtime.device.stream import Stream
from runtime.graph.types import Array

# An entry is 16 bytes, as in MindSpore: model id, stream id, label id and padding.
_ENTRY_WORDS = 4
_LABEL_WORD = 2


@dataclass(frozen=True, slots=True)
class Label:
    id: int
    stream: Stream
    # The index of its `label_set`.
    task: int


@dataclass(frozen=True, slots=True)
class LabelTable:
    labels: tuple[int, ...]
    block: Block
    entries: Array

    def select(self, index: int) -> int:
        """The id of the label at `index`. An index outside the table selects the last one."""
        row = index if 0 <= index < len(self.labels) else -1
        label: int = self.entries.item(row, _LABEL_WORD)
        return label


class LabelManager:
    """Gives all jumps to the same labels one table, which is freed with its last user."""

    def __init__(self, memory: DeviceMemory, model_id: int) -> None:
        self._memory = memory
        self._model_id = model_id
        self._tables: dict[tuple[int, ...], LabelTable] = {}
        self._users: Counter[tuple[int, ...]] = Counter()

    def get_label_info(self, labels: Sequence[Label]) -> LabelTable:
        key = tuple(label.id for label in labels)
        if key not in self._tables:
            block = self._memory.malloc(len(labels) * _ENTRY_WORDS * 4, "A jump table")
            entries = block.data.view("<u4").reshape(-1, _ENTRY_WORDS)
            entries[:] = [(self._model_id, label.stream.id, label.id, 0) for label in labels]
            self._tables[key] = LabelTable(key, block, entries)
        self._users[key] += 1
        return self._tables[key]

    def release(self, table: LabelTable) -> None:
        self._users[table.labels] -= 1
        if not self._users[table.labels]:
            self._memory.release(self._tables.pop(table.labels).block)
