"""Ties the findings of a recorded program to its lines, and to how much of it was recorded."""

from dataclasses import replace

from runtime.checker.findings import Finding
from runtime.sink.capture import Capture
from runtime.sink.sink import Sink
from runtime.sink.wording import Note

_MOST_CALLERS = 3
_CUT = Note(None, "That rank's capture is cut short, so it may have gone on to make the call.")


def in_program(sink: Sink, capture: Capture, finding: Finding) -> Finding:
    sources = [source for task in finding.tasks if (source := sink.tasks[task].source)]
    finding = replace(
        finding, sources=sources, notes=[_quoted(sink, capture, note) for note in finding.notes]
    )
    # A rank whose host is blocked can issue no more, wherever its capture ends.
    blocked = {sink.rank_of(t) for t in finding.tasks if sink.is_host(sink.tasks[t].stream)}
    may_go_on = set(capture.cut_ranks).intersection(finding.culprit_ranks) - blocked
    if finding.cause == "missing_call" and may_go_on:
        states = [replace(state, is_culprit=False) for state in finding.rank_states]
        finding = replace(finding, severity="warning", culprit_ranks=[], rank_states=states)
        finding.notes.append(_CUT)
    return finding


def _quoted(sink: Sink, capture: Capture, note: Note) -> Note:
    if note.task is None or not (task := sink.tasks[note.task]).source:
        return note
    line = capture.lines.get(task.source)
    text = f"{note.text}, at {task.source}" + (f": {line.text}" if line and line.text else "")
    callers = ", ".join(dict.fromkeys(task.callers[::-1][:_MOST_CALLERS]))
    return replace(note, text=f"{text} (from {callers})" if callers else text)
