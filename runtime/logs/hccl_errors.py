"""Reads HCCL's lines: calls that timed out, calls that were issued, and groups that were made."""

import re
from functools import lru_cache

from runtime.logs.records import Call, Log, Membership, Process, Wait

WORLD = "hccl_world_group"
# Their ranks need not agree on a count, or do not all take part.
UNEVEN_OPS = ("AlltoAllVC", "AlltoAllV", "AllGatherV", "ReduceScatterV")
PEER_OPS = ("BatchSendRecv", "SendRecv", "Send", "Receive", "Recv")
_EVEN_OPS = "AllReduce AllGather ReduceScatter Broadcast Reduce AlltoAll Scatter Gather Barrier"
_OPS = {op.lower(): op for op in (*UNEVEN_OPS, *PEER_OPS, *_EVEN_OPS.split())}
_TAG = re.compile(rf"(Hcom|Hccl)?({'|'.join(_OPS)})(?:_(.*))?", re.IGNORECASE)
# Newer versions append the algorithm to the group's name.
_ALGORITHM = re.compile(r"(?<=\d)[A-Za-z]{3,}\w*_(?:device|host)$")
_FIELD = re.compile(r"(remote rank|\b[A-Za-z]+) ?:? ?\[([^\[\]]{0,300})\]")
_ENTRY = re.compile(r"Entry-Hc(?:cl|om)(\w+)")
_LONGEST_ENTRY = 2000
_ADDRESS = re.compile(r"\[0x[0-9a-f]*\]")
_PEER = re.compile(r"(?:waiting peer(?: end| rank)?|remote rank)[ :\[]{1,4}(\d{1,6})\b", re.I)
_REPORT = re.compile(
    r"ei0002|notify register|notify record from|(?:base|para|grouprank|opdata|group) information"
)
_NOT_A_WAIT = re.compile(r"ei001[23]|sdma|tasktype:?\[(?:memcpy|reduce|rdma)")
_ABNORMAL = re.compile(
    r"(?:Location ?\[IP/ID\]: ?\[([^\]/]{1,60})/(\d+)\]"
    r"|serverId\[([^\]]{1,60})\], deviceId\[(\d+)\])"
    r".{0,200}?(Heartbeat Lost|Stuck|Error cqe) Occurred",
    re.IGNORECASE,
)
_STATES = {
    "heartbeat lost": "lost its heartbeat: its process has exited, or the network is down",
    "stuck": "is stuck, on the host or on the device",
    "error cqe": "has a network fault",
}
_CONFLICT = re.compile(
    r"(?:parameter[ \[]|CMD information )(\w+)(?:\]| check fail)?[.,] local(?: end)?[ \[]{1,2}"
    r"([^\],]{1,200})\]?, remote(?: end)?[ \[]{1,2}([^\],\s]{0,199}[^\],\s.])"
)


def read_entry(line: str, line_number: int, process: Process, numbers: dict[Call, int]) -> None:
    """`numbers` gives each distinct call a number, so that a million calls take little room."""
    # Without their addresses, most calls repeat an earlier one.
    entry = _parsed_entry(_ADDRESS.sub("", line[line.index("Entry-H") :][:_LONGEST_ENTRY]))
    if entry is None:
        return
    group, rank, size, call = entry
    member = process.groups.get(group) or process.groups.setdefault(group, Membership())
    if call is None:
        member.rank, member.size, member.has_start = rank, size, not member.calls
    else:
        member.rank = rank if member.rank is None else member.rank
        # It went on, so it has caught what it raised.
        process.exception, process.is_exception_signed = "", False
        process.last_call_line = line_number
        member.calls.append(numbers.setdefault(call, len(numbers)))


@lru_cache(maxsize=4096)
def _parsed_entry(text: str) -> tuple[str, int | None, int | None, Call | None] | None:
    """The group, the rank in it, and its size if the line makes it, or else the call."""
    entry, fields = _ENTRY.match(text), dict(_FIELD.findall(text))
    if "identifier" in fields and "ranks" in fields:
        return fields["identifier"], _number(fields.get("rank")), _number(fields["ranks"]), None
    op = _OPS.get(entry[1].lower().removesuffix("inner")) if entry else None
    if not op or op in PEER_OPS:
        return None
    group = fields.get("group") or _split_tag(fields.get("tag", ""))[1]
    return group, _number(fields.get("localRank")), None, _call(op, fields)


def is_report(lowered: str) -> bool:
    """Its stream and task ids are HCCL's own, and are in no model."""
    return bool(_REPORT.search(lowered))


def read_report(line: str, lowered: str, waits: list[Wait], blank: Wait) -> int | None:
    """Adds to the last of `waits`, or begins another. Gives the group's size, if it is stated."""
    fields = dict(reversed(_FIELD.findall(line)))
    op, tagged_group = _split_tag(fields.get("tag", ""))
    has_begun = bool(waits) and not (waits[-1].call.op and "tag" in fields)
    if "ei0002" in lowered or not has_begun:
        waits.append(blank)
    wait = waits[-1]
    if _NOT_A_WAIT.search(lowered):
        wait.call = Call("copy")
    given = _call(op or wait.call.op, fields)
    wait.call = Call(*(old or new for old, new in zip(wait.call, given, strict=True)))
    wait.group = fields.get("group") or wait.group or tagged_group
    if peer := _PEER.search(line):
        wait.peer = int(peer[1])
    if "index" in fields:
        wait.index = _number(fields["index"])
    size = _number(fields.get("rankSize")) or None
    if "rankId" in fields and fields.get("rankSize") != "0":
        wait.rank = _number(fields["rankId"])
    return size


def read_remarks(line: str, log: Log) -> None:
    for found in _ABNORMAL.finditer(line):
        device = f"device {found[2] or found[4]} of host {found[1] or found[3]}"
        log.abnormal_devices.setdefault(device, _STATES[found[5].lower()])
    for name, own, other in _CONFLICT.findall(line):
        log.remarks[f"Two ranks disagree on a call's {name}: {own} against {other}."] = None


def _split_tag(tag: str) -> tuple[str, str]:
    """The op, and the group if the tag has it. A graph's tags have a hash in its place."""
    found = _TAG.fullmatch(tag)
    if not found:
        return "", ""
    return _OPS[found[2].lower()], "" if found[1] else _ALGORITHM.sub("", found[3] or "")


def _call(op: str, fields: dict[str, str]) -> Call:
    count = fields.get("count") or fields.get("sendCount") or fields.get("recvCount") or ""
    reduction = fields.get("reduceType") or fields.get("op") or ""
    return Call(
        op,
        "" if op in UNEVEN_OPS else count,
        fields.get("dataType", ""),
        reduction if "Reduce" in op or not op else "",
        fields.get("root", "") if op in ("Broadcast", "Reduce", "Scatter") else "",
    )


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None
