"""One dumped tensor in MindSpore's format: its file name, its .npy, and its statistics row."""

import re
from dataclasses import dataclass

from runtime.dumps.arrays import portable
from runtime.graph.types import Array
from runtime.run.statistics import statistics_of

STATISTICS_HEADER = (
    "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,"
    "Min Value,Avg Value,Count,Negative Zero Count,Positive Zero Count,NaN Count,"
    "Negative Inf Count,Positive Inf Count,Zero Count\n"
)
# Beside the files of each pass: the whole names of their tasks and tensors.
NAMES_FILE = "names.json"
_NPY_START = b"\x93NUMPY\x01\x00"
_LONGEST_NAME_BYTES = 80


def file_part(name: str) -> str:
    """`name` made safe as one field of a file name and of a CSV row, on every system."""
    tail = re.sub(r"[^\w-]", "_", name).encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
    # Last, since the cut may leave a minus in front, which begins a formula.
    return re.sub("^-", "_", tail) or "_"


def scoped_name(name: str) -> str:
    """A task's name with its scopes, but for the outermost, which all tasks share."""
    return name.removeprefix("Default/").lstrip("/")


@dataclass(frozen=True, slots=True, kw_only=True)
class DumpedTensor:
    op_type: str
    op_name: str
    tensor: str
    task: int
    stream: int
    timestamp: int
    io: str
    slot: int
    value: Array

    @property
    def _fields(self) -> list[str]:
        names = (self.op_type, scoped_name(self.op_name))
        return [
            *map(file_part, names),
            *map(str, (self.task, self.stream, self.timestamp, self.io, self.slot)),
        ]

    @property
    def file_name(self) -> str:
        return ".".join((*self._fields, "DefaultFormat", "npy"))

    def npy(self) -> bytes:
        array = portable(self.value)
        shape = "".join(f"{dim}," for dim in array.shape)
        header = f"{{'descr': '{array.dtype.str}', 'fortran_order': False, 'shape': ({shape}), }}"
        header += " " * (-(len(_NPY_START) + 2 + len(header) + 1) % 64) + "\n"
        return _NPY_START + len(header).to_bytes(2, "little") + header.encode() + array.tobytes()

    def statistics_row(self) -> str:
        value, found = self.value, statistics_of(self.value)
        cells = (
            *self._fields,
            value.nbytes,
            value.dtype.name,
            f'"({",".join(map(str, value.shape))})"',
            *(
                "null" if figure is None else f"{figure:g}"
                for figure in (found.max, found.min, found.mean)
            ),
            value.size,
            # Despite their headings, these count the negative and the positive values.
            found.negatives,
            found.positives,
            found.nans,
            found.negative_infinities,
            found.positive_infinities,
            found.zeros,
        )
        return ",".join(map(str, cells)) + "\n"
