"""Reads a capture as a sink with no values, whose first stream is the host."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PureWindowsPath
from typing import Any, TypeVar

from runtime.errors import InputError, OperandError
from runtime.graph.groups import CommGroup
from runtime.limits import max_nodes
from runtime.readers.bundle import Bundle, File
from runtime.readers.captures import records as rec
from runtime.readers.captures.blocks import Blocks
from runtime.readers.captures.issuing import Issuer
from runtime.readers.captures.lines import DAMAGE_CURE, line_place, records_of
from runtime.sink.capture import Capture, CapturedStream, SourceLine
from runtime.sink.jobs import join_ranks
from runtime.sink.sink import Sink, StreamInfo
from runtime.sink.validation import validate

R = TypeVar("R", bound=rec.Record)
_MOST_UNSEEN, _MOST_CALLERS = 5, 64


def read_capture(file: File, _: Bundle) -> Sink:
    numbered = list(records_of(file))
    by_kind: defaultdict[type, list[Any]] = defaultdict(list)
    for _number, record in numbered:
        by_kind[type(record)].append(record)

    def each(kind: type[R]) -> Iterator[R]:
        return iter(by_kind[kind])

    start, end = [rec.Start(), *each(rec.Start)][-1], next(each(rec.End), None)
    lines, stacks = _frames(each(rec.Frame))
    groups = {group.name: CommGroup(group.ranks, "nccl") for group in each(rec.Group)}
    sources = {frame: "".join(stack[-1:]) for frame, stack in stacks.items()}
    variables = {name.block: (name.name, sources.get(name.frame, "")) for name in each(rec.Name)}
    blocks = Blocks(each(rec.Block), variables)
    streams = _streams(each(rec.Stream), each(rec.Alias), sources)
    issuer, limit = Issuer(blocks, streams, stacks, groups, start.rank or 0), max_nodes()
    for number, record in numbered:
        try:
            issuer.take(record)
        except KeyError as error:
            problem = f"it refers to {error}, which no line declares"
            raise InputError(line_place(file, number), problem, DAMAGE_CURE) from None
        except OperandError as error:
            raise error.at(line_place(file, number)) from None
        if len(issuer.host.tasks) > limit:
            problem = f"by here it has more than the limit of {limit:,} tasks"
            cure = "Record fewer operators, or raise TASKSINK_MAX_NODES."
            raise InputError(line_place(file, number), problem, cure)
    who = "the capture" if start.rank is None else f"the capture of rank {start.rank}"
    gaps = [*_cut(who, end), *_unseen(each(rec.Unseen), stacks)]
    notices = [notice.text for notice in each(rec.Notice)]
    sink = Sink(
        name=PureWindowsPath(start.script).name,
        tensors=blocks.tensors,
        streams=tuple(map(StreamInfo, issuer.host.streams)),
        tasks=tuple(issuer.host.tasks),
        groups=groups,
        omits=frozenset({"values"}),
        facts={"Recorded on": start.device or "the stand-in device"}
        | ({"PyTorch": start.torch} if start.torch else {}),
        notices=tuple(dict.fromkeys([*notices, *(f"T{gap[1:]}." for gap in gaps)])),
        capture=Capture(
            module=start.module,
            streams=issuer.host.streams,
            lines=lines,
            gaps=tuple(gaps),
            cut_ranks=(start.rank or 0,) * (end is None or end.status == "stopped"),
        ),
    )
    validate(sink)
    return join_ranks({0: sink}) if start.ranks == 1 and groups else sink


def _frames(
    frames: Iterable[rec.Frame],
) -> tuple[dict[str, SourceLine], dict[int | None, tuple[str, ...]]]:
    """The text of each line, and each frame's stack."""
    lines: dict[str, SourceLine] = {}
    stacks: dict[int | None, tuple[str, ...]] = {None: ()}
    for frame in frames:
        source = f"{frame.file}:{frame.line}"
        statement = f"{frame.file}:{frame.statement}" if frame.statement else ""
        if source not in lines or statement:
            lines[source] = SourceLine(frame.text.strip(), statement)
        stacks[frame.id] = (*stacks.get(frame.frame, ())[-_MOST_CALLERS:], source)
    return lines, stacks


def _streams(
    streams: Iterable[rec.Stream], aliases: Iterable[rec.Alias], sources: dict[int | None, str]
) -> dict[int, CapturedStream]:
    names: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for alias in aliases:
        names[alias.stream].setdefault(sources.get(alias.frame, ""), alias.name)
    return {s.id: CapturedStream(s.role, s.name, None, (*names[s.id].items(),)) for s in streams}


def _cut(who: str, end: rec.End | None) -> Iterator[str]:
    if end is None or end.status != "finished":
        cause = "the script was killed, or is still running"
        if end:
            cause = "the script failed" if end.status == "error" else "the recording was stopped"
            cause += f" ({end.message})" * bool(end.message)
        yield f"{who} is cut short: {cause}"


def _unseen(records: Iterable[rec.Unseen], stacks: dict[int | None, tuple[str, ...]]) -> list[str]:
    places = {record.text: stacks.get(record.frame, ())[-1:] for record in records}
    gaps = (f"{text}{''.join(f', at {at}' for at in place)}" for text, place in places.items())
    return [f"the recorder could not see {gap}" for gap in gaps][:_MOST_UNSEEN]
