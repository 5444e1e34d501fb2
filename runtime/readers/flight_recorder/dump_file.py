"""One rank's dump, as JSON or a pickle, with the fields that are read."""

import re
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Meta, Struct, field

from runtime.errors import InputError
from runtime.limits import max_unpacked_bytes
from runtime.readers.bundle import File
from runtime.readers.flight_recorder.plain_pickle import load_plain
from runtime.readers.limits import check_node_limit
from runtime.text import decoded

_USUAL_NAME = r"(trace|dump|rank)_?[0-9]+$"
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]")
_KEYS = "pg_config|pg_status|collective_seq_id|profiling_name|comm_lib_version|nccl_comm_state"
Name: TypeAlias = Annotated[str, Meta(max_length=1000)]
Count: TypeAlias = Annotated[int, Meta(ge=-1, lt=2**63 - 1)]
Shape: TypeAlias = Annotated[tuple[Count, ...], Meta(max_length=64)]


class Entry(Struct, gc=False):
    # Its name and its description.
    process_group: tuple[Name, Name]
    collective_seq_id: Count
    profiling_name: Name
    record_id: Count = -1
    pg_id: Count = -1
    p2p_seq_id: Count = 0
    op_id: Count = 0
    input_sizes: tuple[Shape, ...] = ()
    input_dtypes: tuple[Name, ...] = ()
    state: Name = ""
    retired: bool = False
    # The innermost first. They are most of a dump, so they are left as they are.
    frames: list[Any] = field(default_factory=list)


class GroupConfig(Struct):
    desc: Name = ""
    # A list, written as a string.
    ranks: str | tuple[int, ...] = ""


class GroupStatus(Struct):
    last_enqueued_collective: Count = -1
    last_completed_collective: Count = -1


class Dump(Struct):
    entries: list[Entry] = field(default_factory=list)
    # By name.
    pg_config: dict[Name, GroupConfig] = field(default_factory=dict)
    # By `pg_id`, which each process counts for itself.
    pg_status: dict[int, GroupStatus] = field(default_factory=dict)


def is_dump(file: File) -> bool:
    if _PICKLE_START.match(head := file.head()):
        return bool(re.search(_KEYS.encode(), head) or re.search(_USUAL_NAME, file.name))
    text = decoded(head)
    return bool(re.match(rf'\s*{{.*"({_KEYS})"\s*:', text, re.DOTALL)) and "tasksink." not in text


def read_dump(file: File) -> Dump | None:
    """None if the file is cut short or damaged, as it is when a rank is killed while it writes."""
    content = _content(file)
    try:
        # Not strict, since the JSON has its counters as strings.
        if _PICKLE_START.match(content):
            dump = msgspec.convert(load_plain(content, file.place), Dump, strict=False)
        else:
            dump = msgspec.json.decode(decoded(content), type=Dump, strict=False)
    except msgspec.ValidationError as error:
        problem = f"it is not a flight-recorder dump that can be read ({error})"
        raise InputError(file.place, problem, "Give the file as PyTorch wrote it.") from None
    except RecursionError:
        raise InputError(file.place, "it is nested too deeply", "Leave it out.") from None
    except (msgspec.DecodeError, ValueError):
        return None
    check_node_limit(len(dump.entries), file.place, "entries")
    return dump


def _content(file: File) -> bytes:
    with file.open() as stream:
        size = 0 if file.is_packed else stream.seek(0, 2)
    if size > max_unpacked_bytes():
        problem = f"it has {size:,} bytes, and the limit is {max_unpacked_bytes():,}"
        raise InputError(file.place, problem, "Raise TASKSINK_MAX_UNPACKED_BYTES.")
    return file.read()
