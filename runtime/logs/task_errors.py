"""Reads the ids and the names of failed tasks from a line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from runtime.logs.kernel_names import is_binary
from runtime.logs.lines import ERROR_WORDS, WARNING
from runtime.logs.records import Failure, Severity

_FIELD = re.compile(
    r"""(?<![a-z])(?:
      (?P<other>(?:report|first|last|notify|sub|max|next|prev|default)[ _]?)?(?P<model>model[ _]?)?
      (?P<id>stream|(?:fault_)?task)(?:[ _]?id)?(?:\(\w+\))?["'\s=:\[(#]{1,6}(?P<number>\d{1,10})\b
    | (?P<key>(?:origin_op|op|operator|node|kernel|func)[ _]?name|kernel[ ]info[ ]ext|dump[ ]node)
      ["']?[ ]?[=:\[(][ ]?["'\[]?(?!FUNC:|\w{1,40}=)
      (?P<name>(?:[^\s,\[\]()"']|\[\d*\]){1,2000})
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_KERNEL_FAULT = re.compile(
    r"(?<!de)fault[ _]?(?:kernel|op|task)|kernel execut\w+ failed|origin_op_name|dump node"
)
_LAUNCH = re.compile(r"""(?<![a-z])(?:task[ _]?)?type["' =:\[]{1,6}(?:13\b|model_execute)""")
# What stands where there is no name, and the entry point of all AI CPU kernels.
_NOT_NAMES = {"", "none", "null", "(null)", "unknown", "runcpukernel"}
_MOST_FIELDS = 1000
_LONGEST_LAUNCH = 1000
_LAUNCHED = re.compile(r"stream_id=(\d{1,9}),.{0,80}?task_id=(\d{1,9}),.*?kernel_name=([^\s,]+)")


def failures_in(line: str, lowered: str, blank: Failure) -> Iterator[Failure]:
    """Copies of `blank`, filled in. An id that comes again begins another."""
    if _KERNEL_FAULT.search(lowered):
        severity = Severity.KERNEL_FAULT
    else:
        is_error = ERROR_WORDS.search(lowered) and not WARNING.search(line)
        severity = Severity.ERROR if is_error else Severity.MENTION
    found: list[tuple[int, Failure]] = []
    for match in islice(_FIELD.finditer(line), _MOST_FIELDS):
        noun = "stream" if (match["id"] or "").lower() == "stream" else "task"
        if match["other"]:
            continue
        if not found or (match["id"] and getattr(found[-1][1], noun) is not None):
            found.append((match.start(), replace(blank, severity=severity, names=[], origins=[])))
        failure = found[-1][1]
        if match["id"]:
            setattr(failure, noun, int(match["number"]))
            failure.is_launch |= bool(match["model"])
        elif (name := match["name"].rstrip(".;}")).lower() not in _NOT_NAMES:
            is_origin = match["key"].lower().startswith("origin")
            (failure.origins if is_origin else failure.names).extend(name.split(";"))
    ends = [start for start, _ in found[1:]] + [len(line)]
    for (start, failure), end in zip(found, ends, strict=False):
        failure.is_launch |= bool(_LAUNCH.search(lowered, start if len(found) > 1 else 0, end))
        yield failure


def continues(earlier: Failure, later: Failure) -> bool:
    """Whether two neighbouring lines, as of indented JSON, give different parts of one report."""
    pairs = (earlier.stream, later.stream), (earlier.task, later.task)
    is_whole = later.stream is not None and later.task is not None
    return all(None in pair for pair in pairs) and not (is_whole and earlier.severity)


def merge(failure: Failure, more: Failure) -> None:
    failure.stream = more.stream if failure.stream is None else failure.stream
    failure.task = more.task if failure.task is None else failure.task
    failure.names = list(dict.fromkeys(failure.names + more.names))
    failure.origins = list(dict.fromkeys(failure.origins + more.origins))
    failure.severity = max(failure.severity, more.severity)
    failure.is_launch |= more.is_launch


def consolidated(reports: list[Failure]) -> list[Failure]:
    """One failure for each task. Ids that one line calls the launch's are so in the others too."""
    tasks: dict[object, Failure] = {}
    last: object = None
    for report in reports:
        is_whole = report.stream is not None and report.task is not None
        if is_whole:
            is_kernel = report.severity == Severity.KERNEL_FAULT and not report.is_launch
            key: object = report.stream, report.task
            if key in tasks and tasks[key].is_launch and is_kernel:
                key = key, "kernel"
        elif report.task is not None and report.severity == Severity.KERNEL_FAULT:
            alike = (k for k, one in tasks.items() if one.task == report.task and not one.is_launch)
            key = next(alike, report.task)
        elif report.names:
            # MindSpore gives the node's name on the line after its ids.
            key = last if last in tasks and _names_it(report, tasks[last]) else tuple(report.names)
        else:
            continue
        merge(tasks.setdefault(key, report), report)
        last = key
    return list(tasks.values())


def _names_it(report: Failure, earlier: Failure) -> bool:
    lacks_name = all(map(is_binary, earlier.names)) and not earlier.is_launch
    is_other_binary = earlier.names and any(map(is_binary, report.names))
    return lacks_name and not is_other_binary and report.severity > Severity.MENTION


def launched_kernel(line: str) -> tuple[int, int, str] | None:
    """The stream, task and kernel of a `TaskLaunched` line, which the log level INFO adds."""
    found = _LAUNCHED.search(line, 0, _LONGEST_LAUNCH)
    return (int(found[1]), int(found[2]), found[3].rstrip(".")) if found else None
