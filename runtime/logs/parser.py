"""Reads logs line by line into a `Log`, and tells which process wrote each line."""

import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from io import StringIO
from typing import TextIO

from runtime.logs import hccl_errors, task_errors
from runtime.logs.codes import codes_in
from runtime.logs.job_ranks import assign_ranks
from runtime.logs.lines import ERROR_WORDS, LEVEL, QUIET, RANK_PREFIX, WARNING, numbered_lines
from runtime.logs.records import Call, Failure, Log, Membership, Process, Severity, Wait

# A flood of errors is no news after its first lines.
_MOST_ALIKE = 8
_MOST_KEPT = 256
_MOST_REMEMBERED = 2**17
_MOST_PROCESSES = 2**14
_PREFIX_LENGTH = 200
_LONGEST_KEPT_LINE = 4000
# A text this short was picked by hand, so all of it counts.
_EXCERPT_LINES = 3
# A line with none of these has nothing for us.
_WORDS = (
    "err fail fault exception task stream name rank code ret result ei0 occurred notify entry-h"
)
_CUES = re.compile("|".join([*_WORDS.split(), r"07\d{3}\b"]))
_QUIET_CUES = ("Entry-H", "TaskLaunched", "HCCL_EXEC_TIMEOUT")
_PID = re.compile(r"\((?<=[A-Z]\()(\d{1,9})[,)]|\[PID: ?(\d{1,9})\]|pid=(\d{1,9})[,)]")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[-T ](\d\d:\d\d:\d\d(?:\.\d{3})?)")
_RANK = re.compile(r"(?<![a-z])(?<!remote )(?<!local_)rank(?:[ _]?id)?[\"\s=:\[(#]{1,4}(\d{1,6})\b")
_REASON = re.compile(r"errorStr: ([^\[]{1,200}?)(?:\.|\[|$)")
_LAST_OP = re.compile(r"current working operator name is (\w{1,200})")
_TIMEOUT = re.compile(r"HCCL_EXEC_TIMEOUT set by \w+ to \[(\d{1,9})")
_OWN_EXCEPTION = re.compile(
    r"\b((?:(?:Value|Key|Index|Type|Name|Attribute|Assertion|ZeroDivision|Memory"
    r"|FileNotFound|OutOfMemory)Error\b|RuntimeError: NPU out of memory).{0,160})"
)
# After a word, an exception is only spoken of: "ignoring KeyError", "raise ValueError(...)".
_PROSE_END = re.compile(r"[A-Za-z]{2}[:,]?[ (\[]*$")
_NO_DIGITS = str.maketrans("", "", "0123456789")


def parse_text(text: str) -> Log:
    parser = Parser()
    parser.read(StringIO(text, newline=None), "")
    return parser.finish()


class Parser:
    """Give it each file with `read`, and then call `finish`."""

    def __init__(self) -> None:
        self._log = Log()
        self._processes: dict[tuple[object, ...], Process] = {}
        self._calls: dict[Call, int] = {}
        self._alike: Counter[int] = Counter()
        self._launched: dict[tuple[int | None, int, int], str] = {}
        self._file = ""
        self._writer = Process(file="")
        # The writer's rank is from a prefix, which holds for its own line, and not from a heading.
        self._is_prefixed = False
        # The last report of a task, and the number of its line.
        self._open: tuple[Failure, int] | None = None

    def read(self, stream: TextIO, name: str) -> None:
        self._log.files.append(name)
        self._file, self._open, self._is_prefixed = name, None, False
        self._writer = self._processes[name, None, None] = Process(file=name)
        excerpt, count = [], 0
        for count, (number, line) in enumerate(numbered_lines(stream, _matters)):
            if not QUIET.search(line, 0, _PREFIX_LENGTH):
                lowered = line.lower()
                if count < _EXCERPT_LINES:
                    excerpt.append(line)
                if count < _EXCERPT_LINES or _CUES.search(lowered):
                    self._read_line(line, lowered, number)
                continue
            if count < _EXCERPT_LINES:
                self._writer_of(line)
            if "Entry-H" in line:
                hccl_errors.read_entry(line, number, self._writer_of(line), self._calls)
            elif "TaskLaunched" in line and (launched := task_errors.launched_kernel(line)):
                if len(self._launched) >= _MOST_REMEMBERED:
                    self._launched.clear()
                self._launched[self._writer_of(line).pid, *launched[:2]] = launched[2]
            elif "HCCL_EXEC_TIMEOUT" in line and (timeout := _TIMEOUT.search(line)):
                self._log.timeout_s = int(timeout[1])
        if excerpt and count < _EXCERPT_LINES:
            self._log.error_lines += excerpt
        self._log.is_excerpt &= count < _EXCERPT_LINES
        self._disown_exception(name)

    def _disown_exception(self, file: str) -> None:
        """In a file that ranks share, a bare traceback may be anyone's, or the launcher's."""
        writers = [p for p in self._processes.values() if p.file == file]
        ranks = {p.rank for p in writers if p.rank is not None}
        if len(ranks) > 1 or sum(bool(p.groups or p.waits) for p in writers) > 1:
            for process in writers:
                if process.exception and not process.is_exception_signed:
                    remark = f"A process raised {process.exception.rstrip('.')}."
                    self._log.remarks[f"{remark} Its line does not say which."] = None
                    process.exception = ""

    def finish(self) -> Log:
        log = self._log
        log.calls, log.processes = list(self._calls), assign_ranks(list(self._processes.values()))
        for process in log.processes:
            failures = task_errors.consolidated(process.failures)
            # Many ids and no word of an error are the record of a sound run.
            if sum(failure.severity == Severity.MENTION for failure in failures) > _EXCERPT_LINES:
                failures = [failure for failure in failures if failure.severity]
            process.failures = failures
            process.waits = [wait for wait in process.waits if wait.call.op != "copy"]
        if len(log.processes) == 1 and all(wait == Wait(place=wait.place) for _, wait in log.waits):
            # A bare error code.
            log.processes[0].waits = []
        for _, failure in log.failures[:_MOST_ALIKE]:
            self._name_by_id(failure)
        return log

    def _name_by_id(self, failure: Failure) -> None:
        if not failure.names:
            failure.names = [
                name
                for (_, stream, task), name in self._launched.items()
                if task == failure.task and failure.stream in (None, stream)
            ]
            failure.is_named_by_id = bool(failure.names)

    def _writer_of(self, line: str) -> Process:
        """A line that does not say is the last writer's."""
        has_prefix = "ank" in line or "ANK" in line or "<std" in line
        prefix = RANK_PREFIX.search(line, 0, _PREFIX_LENGTH) if has_prefix else None
        rank = int(prefix[prefix.lastindex or 0]) if prefix else None
        found = _PID.search(line, 0, _PREFIX_LENGTH)
        pid = int(found[found.lastindex or 0]) if found else None
        writer = self._writer
        if prefix:
            self._is_prefixed = any(map(str.isalpha, line[prefix.end() :]))
        is_unclaimed = writer.pid is None and not self._is_prefixed
        if rank is None and (pid in (None, writer.pid) or is_unclaimed):
            writer.pid = writer.pid or pid
            return (
                self._processes.setdefault((self._file, None, writer.pid), writer)
                if pid
                else writer
            )
        key = (self._file, rank, pid if rank is None else None)
        if key not in self._processes and len(self._processes) < _MOST_PROCESSES:
            self._processes[key] = Process(file=self._file, rank=rank)
        self._writer = writer = self._processes.get(key, writer)
        writer.pid = writer.pid or pid
        return writer

    def _read_line(self, line: str, lowered: str, number: int) -> None:
        process, log = self._writer_of(line), self._log
        if "Entry-H" in line:
            hccl_errors.read_entry(line, number, process, self._calls)
            return
        is_hccl = (
            hccl_errors.is_report(lowered) if "information" in lowered else "ei0002" in lowered
        )
        if not is_hccl and self._is_repeat(process, line):
            return
        place = f"line {number:,}" + (f" of {self._file}" if self._file else "")
        if is_hccl or (process.waits and hccl_errors.is_report(lowered)):
            self._read_hccl(line, lowered, Wait(place=place, time=_time_of(line)))
        else:
            self._read_tasks(line, lowered, Failure(place=place, time=_time_of(line)), number)
        if len(process.codes) < _MOST_KEPT:
            process.codes |= dict.fromkeys(codes_in(line))
        if not process.is_exception_signed:
            _read_exception(line, number, process)
        if len(log.remarks) + len(log.abnormal_devices) < _MOST_KEPT:
            hccl_errors.read_remarks(line, log)
            if reason := _REASON.search(line):
                log.remarks[f"The device says: {reason[1].strip()}."] = None
            if op := _LAST_OP.search(line):
                remark = f"The host was at {op[1]}, which may be later than the task that failed."
                log.remarks[remark] = None

    def _is_repeat(self, process: Process, line: str) -> bool:
        if len(self._alike) >= _MOST_REMEMBERED:
            self._alike.clear()
        shape = hash((process, line.translate(_NO_DIGITS)))
        self._alike[shape] += 1
        return self._alike[shape] > _MOST_ALIKE

    def _read_hccl(self, line: str, lowered: str, blank: Wait) -> None:
        process = self._writer
        if len(process.waits) >= _MOST_KEPT:
            return
        size = hccl_errors.read_report(line, lowered, process.waits, blank)
        wait = process.waits[-1]
        if wait.rank is None:
            return
        known = process.groups.get(wait.group)
        if known and known.rank not in (None, wait.rank):
            # Several ranks in one file, with nothing but this to tell their lines apart.
            process = Process(file=self._file, pid=process.pid, waits=[process.waits.pop()])
            self._writer = self._processes[self._file, process] = process
        member = process.groups.setdefault(wait.group, Membership())
        member.rank, member.size = wait.rank, size or member.size

    def _read_tasks(self, line: str, lowered: str, blank: Failure, number: int) -> None:
        process, log = self._writer, self._log
        process.named_ranks.update(map(int, _RANK.findall(lowered)[:2]))
        if len(log.error_lines) < _MOST_KEPT and ERROR_WORDS.search(lowered):
            log.error_lines.append(line[:_LONGEST_KEPT_LINE])
        last, last_number = self._open or (None, 0)
        is_logged = bool(LEVEL.search(line))
        if number - last_number > _EXCERPT_LINES or is_logged:
            last = None
        for failure in task_errors.failures_in(line, lowered, blank):
            if last and task_errors.continues(last, failure):
                task_errors.merge(last, failure)
                failure = last
            elif len(process.failures) < _MOST_KEPT * (1 + failure.severity):
                process.failures.append(failure)
            # A logger's line is whole, and what the program prints after it is no part of it.
            is_whole = is_logged and None not in (failure.stream, failure.task)
            self._open, last = None if is_whole else (failure, number), None


def _read_exception(line: str, number: int, process: Process) -> None:
    if not (raised := _OWN_EXCEPTION.search(line)):
        return
    before = line[: raised.start()][-_PREFIX_LENGTH:]
    if _PROSE_END.search(before) or WARNING.search(before):
        return
    is_signed = bool(RANK_PREFIX.search(before) or _PID.search(before))
    if is_signed or not process.exception:
        process.exception, process.is_exception_signed = raised[1].strip(), is_signed
        process.exception_line = number


def _matters(block: str) -> bool:
    if block.count("\n[INFO]") + block.count("\n[DEBUG]") == block.count("\n", 0, -1):
        return not QUIET.match(block) or any(cue in block for cue in _QUIET_CUES)
    return any(map(block.lower().__contains__, _WORDS.split()))


def _time_of(line: str) -> datetime | None:
    if found := _TIME.search(line, 0, _PREFIX_LENGTH):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{found[1]} {found[2]}")
    return None
