"""The records of a task-info dump, and the entries of an execution-order log."""

import re
from dataclasses import dataclass, replace

from runtime.errors import InputError
from runtime.readers.bundle import File
from runtime.sink.debug_info import Address, TaskDebugInfo
from runtime.text import decoded

_HEAD = re.compile(
    r"task_index:\d+\s+task_num:(\d{1,4})\s+task0_stream_id:(\d{1,9})"
    r"\s+task0_type:(\d{1,9})\s+task0_dump_flag:([01])"
)
_ADDRESSES = re.compile(
    r"(input|output|workspace) address:((?:\s*(?:0x)?[0-9a-fA-F]{1,15}\(\d{1,15}\))*)"
)
_HEADING = re.compile(r"Graph (\d{1,9}) execution order:")
_ENTRY = re.compile(
    r"Index\[(\d{1,9})\], node name\[(.{0,4000}?)\], logic id\[\d+\], "
    r"stream id\[(\d{1,9})\], node info\[(.*)"
)
_SUFFIX = re.compile(
    r", (event[ _]id|label[ _]id|active stream id|rank id)"
    r"\[((?:\d{1,9}+(?:, ?\d{1,9}+)*+)?)(?:, ?)?\]"
)
_PRIMITIVE = re.compile(r"ValueNode<\w*Primitive\w*> ([\w.]+)")


@dataclass(frozen=True, slots=True)
class LogEntry:
    name: str
    stream: int
    op: str
    # "event", "label" or "active", to the ids in that suffix.
    ids: dict[str, list[int]]


def is_task_info(head: bytes) -> bool:
    return decoded(head).lstrip().startswith("op_name:")


def is_order_log(file: File) -> bool:
    return _ENTRY.search(decoded(file.read())) is not None


def parse_task_info(file: File) -> list[TaskDebugInfo]:
    records: list[TaskDebugInfo] = []
    name = None
    lines = [line.strip() for line in decoded(file.read()).split("\n")]
    cut_short = InputError(
        file.place, "it ends inside a record, so it is cut short", "Copy it again."
    )
    for number, line in enumerate(lines, 1):
        if line.startswith("op_name:") and name is None:
            name = line.removeprefix("op_name:")
        elif (head := _HEAD.fullmatch(line)) and name is not None:
            count, stream, kind, dump = map(int, head.groups())
            records.append(
                TaskDebugInfo(
                    op_name=name, task_num=count, stream_id=stream, type=kind, dump_flag=bool(dump)
                )
            )
            name = None
        elif (listed := _ADDRESSES.fullmatch(line)) and records and name is None:
            pairs = re.findall(r"(\w+)\((\d+)\)", listed[2])
            addresses = tuple(Address(int(address, 16), int(size)) for address, size in pairs)
            records[-1] = replace(records[-1], **{f"{listed[1]}_addrs": addresses})  # type: ignore[arg-type]
        elif line and number == len(lines):
            raise cut_short
        elif line:
            problem = f"{line[:60]!r} is not a line that a task-info dump has there"
            raise InputError(
                f"{file.place}, line {number}", problem, "Give the dump as it was written."
            )
    if name is not None:
        raise cut_short
    return records


def parse_order_log(file: File) -> list[tuple[int, list[LogEntry]]]:
    """Each listing in the log, with its graph's id. Prefixes and other lines are passed over."""
    listings: list[tuple[int, list[LogEntry]]] = []
    graph_id = 0
    for line in decoded(file.read()).split("\n"):
        if entry := _ENTRY.search(line):
            if entry[1] == "0" or not listings:
                listings.append((graph_id, []))
            suffixes = _SUFFIX.findall(entry[4].rpartition("}")[2])
            ids = {
                re.split("[ _]", key)[0]: list(map(int, re.findall(r"\d+", given)))
                for key, given in suffixes
            }
            op = _PRIMITIVE.search(entry[4])
            listings[-1][1].append(LogEntry(entry[2], int(entry[3]), op[1] if op else "", ids))
        elif heading := _HEADING.search(line):
            graph_id = int(heading[1])
    return listings
