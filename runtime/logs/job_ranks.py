"""Tells which rank of the job each process of a log is. HCCL counts ranks within a group."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from runtime.logs.hccl_errors import WORLD
from runtime.logs.records import Membership, Process

_NAMED = re.compile(r"(?<![a-z])(?<!node_)(?:rank|worker)[_-]?(\d{1,6})(?!\d)", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(?<!\d)(\d{1,4})\D*$")
# CANN writes a process's errors under debug/, and its calls under run/.
_PLOG = re.compile(r"(.*?)(?:(?:run|debug)/)?(?:plog/)?plog-(\d+)_[^/]*")


def assign_ranks(found: list[Process]) -> list[Process]:
    """One process for each rank, and for each writer whose rank is not known."""
    processes = _merged(list(dict.fromkeys(found)), _plog_key)
    busy = Counter(process.file for process in processes if _has_news(process))
    processes = [
        p for p in processes if _has_news(p) or p.codes or p.rank is not None or not busy[p.file]
    ]
    # One rank's output has lines with its prefix, and CANN's without.
    unranked = Counter(p.file for p in processes if p.rank is None and _has_news(p))
    prefixes = Counter(p.file for p in processes if p.rank is not None and _has_news(p))
    for process in processes:
        is_own_file = max(unranked[process.file], prefixes[process.file]) <= 1
        named = _NAMED.findall(process.file) if is_own_file else []
        world = process.groups.get(WORLD, Membership()).rank
        known = process.rank, world, *map(int, named[-1:])
        process.rank = next((rank for rank in known if rank is not None), None)
    if all(process.rank is None for process in processes if process.groups):
        _rank_by_largest_group(processes)
    _rank_by_file_number(processes, busy)
    for process in processes:
        if process.rank is None and len(process.named_ranks) == 1:
            process.rank = min(process.named_ranks)
    return _merged(processes, lambda process: process if process.rank is None else process.rank)


def _has_news(process: Process) -> bool:
    return bool(process.failures or process.waits or process.groups or process.exception)


def _plog_key(process: Process) -> object:
    plog = _PLOG.fullmatch(process.file)
    return (plog[1], process.pid or int(plog[2]), process.rank) if plog else process


def _rank_by_largest_group(processes: list[Process]) -> None:
    """It is taken for the whole job, unless another is as large and numbers its ranks otherwise."""
    sizes: dict[str, int] = {}
    for process in processes:
        for group, member in process.groups.items():
            sizes[group] = max(sizes.get(group, 0), member.size or 0)
    largest = {group for group, size in sizes.items() if size == max(sizes.values())}
    ranks = {
        process: {m.rank for g, m in process.groups.items() if g in largest and m.rank is not None}
        for process in processes
        if process.rank is None
    }
    if any(p.rank is not None and p.rank >= max(sizes.values(), default=0) for p in processes):
        return
    taken = [rank for own in ranks.values() for rank in own]
    in_groups = sum(bool(process.groups) for process in processes)
    is_whole = len(largest) == len(sizes) == 1 or in_groups <= max(sizes.values(), default=0)
    if is_whole and (len(largest) == 1 or len(set(taken)) == len(taken)):
        for process, own in ranks.items():
            process.rank = min(own) if len(own) == 1 else None


def _rank_by_file_number(processes: list[Process], busy: Counter[str]) -> None:
    """As in train_3.log, where the files differ in nothing else and no line says otherwise."""
    numbers = {process: _LAST_NUMBER.search(process.file) for process in processes}
    files = {process.file for process in processes}
    if len(files) < 2 or len({_LAST_NUMBER.sub("", file) for file in files}) > 1:
        return
    if max(busy.values(), default=0) > 1 or any(map(_PLOG.fullmatch, files)):
        return
    if all(found and p.rank in (None, int(found[1])) for p, found in numbers.items()):
        for process, found in numbers.items():
            process.rank = int(found[1]) if found else None


def _merged(processes: list[Process], key: Callable[[Process], object]) -> list[Process]:
    alike: defaultdict[object, list[Process]] = defaultdict(list)
    for process in processes:
        alike[key(process)].append(process)
    for first, *others in alike.values():
        # A traceback with a rank's prefix was caught, if CANN's lines go on to further calls.
        for raiser in (one for one in (first, *others) if one.exception):
            beside = (one for one in (first, *others) if one.file == raiser.file)
            if any(one.last_call_line > raiser.exception_line for one in beside):
                raiser.exception = ""
        for other in others:
            if first.pid and other.pid and _has_news(first) and _has_news(other):
                first.is_mixed |= first.pid != other.pid
            first.pid = first.pid or other.pid
            first.failures += other.failures
            first.waits += other.waits
            first.codes |= other.codes
            first.named_ranks |= other.named_ranks
            first.exception = first.exception or other.exception
            for group, member in other.groups.items():
                own = first.groups.setdefault(group, Membership())
                own.rank = member.rank if own.rank is None else own.rank
                own.size = own.size or member.size
                own.has_start |= member.has_start and not own.calls
                own.calls += member.calls
    return [first for first, *_ in alike.values()]
