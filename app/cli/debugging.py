"""The debugger on the command line: breakpoints, and the trace of a NaN."""

import re
from typing import cast, get_args

from app.cli.output import say
from runtime.errors import InputError, listing, suggest
from runtime.nan_trace.result import NanTrace, element_name, link_place
from runtime.run.breakpoints import WATCHES
from runtime.run.execution import Execution
from runtime.run.state import Breakpoint, BreakpointKind

_BREAKPOINT = re.compile(
    r"(?P<kind>\w+)(:(?P<threshold>[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?))?"
    r"(@(?P<on_pass>\d{1,15}))?(=(?P<target>.+))?",
    re.DOTALL,
)


def parse_breakpoint(text: str) -> Breakpoint:
    """From KIND[:THRESHOLD][@PASS][=TARGET]."""
    match, kinds = _BREAKPOINT.fullmatch(text), get_args(BreakpointKind)
    if match is None:
        cure = "Write it like op=MatMul, task@3=12, non_finite or above:100=loss."
        raise InputError("Option --break", f"{text!r} cannot be read", cure)
    kind, threshold, on_pass, target = match.group("kind", "threshold", "on_pass", "target")
    if kind not in kinds:
        cure = suggest(kind, kinds, f"The kinds are {listing(kinds)}.")
        raise InputError("Option --break", f"there is no kind {kind!r}", cure)
    is_id = kind in ("task", "label", "event") and re.fullmatch("[0-9]{1,15}", target or "")
    return Breakpoint(
        kind=cast(BreakpointKind, kind),
        target=int(target) if is_id else target,
        threshold=float(threshold) if threshold else None,
        on_pass=int(on_pass) if on_pass else None,
    )


def task_noun(run: Execution) -> str:
    return "launch" if run.mode == "eager" else "task"


def stop_words(run: Execution, point: Breakpoint) -> str:
    state, is_watch = run.state(most=0), point.kind in WATCHES
    task = cast(int, state.last_task if is_watch else state.next_task)
    stop = "A watchpoint holds after" if is_watch else "A breakpoint holds before"
    return f"{stop} {task_noun(run)} {task} ({run.task_name(task)})."


def show_trace(run: Execution, trace: NanTrace, executions: int) -> None:
    say(trace.summary)
    for link in trace.chain:
        if link.skipped:
            say(f"  ({link.skipped:,} more writes)")
        place = link_place(link, task_noun(run), executions)
        say(f"  {element_name(link.tensor, link.index)} = {link.value}, by {place}")
    for notice in trace.notices:
        say(notice)
