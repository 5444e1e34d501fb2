"""What a log shows, the tasks that it is about, and what to collect next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal, TypeAlias

from runtime.logs.candidates import Candidates, find_tasks
from runtime.logs.codes import described
from runtime.logs.hang import Hang, follow_waits
from runtime.logs.records import Failure, Log, Process
from runtime.sink.sink import Sink
from runtime.sink.wording import sentence
from runtime.views.describe import task_view
from runtime.views.sink_views import TaskView

Basis: TypeAlias = Literal["log", "guess", "words"]

MOST_TASKS = 30
_MOST_LINES = 4
_PLOG = "~/ascend/log/debug/plog, or ASCEND_PROCESS_LOG_PATH"


@dataclass(frozen=True, slots=True, kw_only=True)
class FoundTask(TaskView):
    basis: Basis
    """How it was found."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Matches:
    """`log`: the text names these tasks. `guess`: they only fit it. `words`: a plain search."""

    basis: Basis
    """How the tasks were found."""
    tasks: list[FoundTask]
    """The tasks found, or the first of them."""
    total: int
    """How many tasks were found."""
    guess: int | None = None
    """For a guess: the task at the position that the ids give. The others are its neighbours."""
    tensors: list[str] = field(default_factory=list)
    """The names of the first tensors found."""
    note: str = ""
    """How to read the result."""
    evidence: list[str] = field(default_factory=list)
    """What a log shows, the weightiest first."""
    next_steps: list[str] = field(default_factory=list)
    """What to collect or try next."""
    culprit_ranks: list[int] = field(default_factory=list)
    """The ranks that the logs show to have begun a hang; never those that only wait."""
    suspect_ranks: list[int] = field(default_factory=list)
    """Where no rank is shown to have begun it: those to look at first."""


def found_tasks(views: Sequence[TaskView], basis: Basis) -> list[FoundTask]:
    names = [entry.name for entry in fields(TaskView)]
    return [FoundTask(basis=basis, **{n: getattr(view, n) for n in names}) for view in views]


def explain(log: Log, sink: Sink | None, *, as_search: bool = False) -> Matches:
    """The tasks come best first. A search shows a guess between its neighbours, and fewer."""
    hang = follow_waits(log)
    found = find_tasks(log, sink, hang.culprit_ranks or hang.suspect_ranks) if sink else None
    evidence = list(_evidence(log, hang))
    result = found or Candidates("log", "The log points at no task." if sink else "")
    indices = (result.stretch or result.tasks) if as_search else result.tasks
    shown = indices[: MOST_TASKS if as_search else None]
    return Matches(
        basis=result.basis,
        tasks=found_tasks([task_view(sink, i) for i in shown], result.basis) if sink else [],
        total=len(indices),
        guess=result.guess,
        note=result.note,
        evidence=evidence or ["It has no error of CANN or HCCL."] * (not indices),
        next_steps=list(_next_steps(log, hang, sink, result)),
        culprit_ranks=hang.culprit_ranks,
        suspect_ranks=hang.suspect_ranks,
    )


def in_brief(matches: Matches) -> str:
    """For a notice, where a log came with another command."""
    if not matches.tasks:
        return " ".join(filter(None, [*matches.evidence[:1], matches.note]))
    first, others = matches.tasks[0], matches.total - 1
    lead = "It points at" if matches.basis == "log" else "A guess is"
    more = f", and {others:,} more" if others else ""
    return f"{lead} task {first.index} ({first.op} {first.name!r}){more}."


def _evidence(log: Log, hang: Hang) -> Iterator[str]:
    causes = [cause.text for cause in hang.causes[:_MOST_LINES]]
    is_convicted = any(cause.culprits for cause in hang.causes)
    devices = [f"HCCL reports that {d} {state}." for d, state in log.abnormal_devices.items()]
    is_telling = is_convicted or hang.suspect_ranks or len(hang.lines) > 1
    yield from causes if is_telling else ()
    yield from devices[:_MOST_LINES]
    yield from hang.lines
    yield from () if is_telling else causes
    if len(log.waits) > 1 and len(log.processes) > 1 and not (causes or devices):
        yield "As far as the logs show them, the calls agree. They single out no rank."
    failures = [pair for pair in log.failures if pair[1].names or not pair[0].waits]
    is_job = len(log.processes) > 1
    yield from (_failure_line(*pair, is_job) for pair in failures[:_MOST_LINES])
    if len(failures) > _MOST_LINES:
        yield f"{len(failures) - _MOST_LINES:,} later failures are left out."
    if launch := log.launch:
        yield sentence(
            f"{launch.ids} is the model's launch, which fails when any of its tasks does."
        )
    yield from list(log.remarks)[:_MOST_LINES]
    yield from described(log.codes)
    if not log.has_errors:
        raised = [process for process in log.processes if process.exception][:_MOST_LINES]
        yield from (sentence(f"{p.label} raised {p.exception.rstrip('.')}.") for p in raised)


def _failure_line(process: Process, failure: Failure, is_job: bool) -> str:
    names = ", ".join(failure.names[:3])
    ids = f"the device's {failure.ids}" if failure.ids else ""
    what = f"{names}, at {ids}" if names and ids else names or ids
    where = f" on {process.label}" if is_job or process.rank is not None else ""
    return f"{'Failed' if failure.severity else 'Mentioned'}{where}: {what} ({failure.place})."


def _next_steps(log: Log, hang: Hang, sink: Sink | None, found: Candidates) -> Iterator[str]:
    is_named = any(failure.names for _, failure in log.failures)
    if log.waits or log.abnormal_devices or any(code.startswith("EI") for code in log.codes):
        if not any(cause.culprits for cause in hang.causes):
            yield from _next_for_hang(log, hang)
    elif not is_named and not (found.basis == "log" and found.tasks):
        yield f"Give the process's whole log ({_PLOG}), for its line with 'fault kernel_name'."
        yield "With torch_npu, ASCEND_LAUNCH_BLOCKING=1 makes the traceback stop at the operator."
    if sink is None and (log.failures or log.launch):
        yield "Give the model that ran too, such as its .om file, to find the task in it."


def _next_for_hang(log: Log, hang: Hang) -> Iterator[str]:
    if log.abnormal_devices:
        yield f"Read the last lines that {next(iter(log.abnormal_devices))} has logged."
    elif hang.suspect_ranks:
        yield "Read the last lines of each suspect's own output, and its stack if it still runs."
    if hang.causes or len(log.processes) < 2:
        yield "Give the logs of all ranks together: each host's ~/ascend/log, with run/ and debug/."
    else:
        yield "Search the logs for 'error cqe', which marks a network fault."
    if not log.calls:
        yield "Run again with HCCL_ENTRY_LOG_ENABLE=1, so that every rank's calls can be compared."
