"""What a trace finds, as plain data and in words."""

from dataclasses import dataclass
from typing import TypeAlias

from runtime.nan_trace.steps import Cause

Number: TypeAlias = bool | int | float | str


@dataclass(frozen=True, slots=True, kw_only=True)
class ChainLink:
    """One element that is NaN or infinite, and the step that wrote it."""

    execution: int
    """Which execution on the loaded model, from 1."""
    step: int
    """The position just after the write."""
    task: int
    """The task's index, or in an eager run the launch's."""
    name: str
    """The task's name."""
    op: str
    """Its op type."""
    rank: int | None
    """Its rank, in a job."""
    tensor: str
    """The tensor that it wrote. For a put, the queue."""
    index: list[int]
    """The element's index. In a sequence, the item's comes first."""
    value: Number
    """The element."""
    skipped: int
    """How many links are left out between the one before and this one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class OperandValue:
    tensor: str
    """The operand's name."""
    index: list[int] | None
    """The element that the result was made from; null if it was made from many."""
    value: Number | None
    """That element."""
    min: int | float | None
    """The least finite element of the whole operand."""
    max: int | float | None
    """The greatest."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NanOrigin:
    cause: Cause
    """`computed` if a task made it from operands that held none."""
    message: str
    """What happened, in words."""
    tensor: str
    """The tensor in which it first appears."""
    index: list[int]
    """The element's index."""
    link: ChainLink | None
    """The step that made it, or else the first in the chain that read it; null if none did."""
    operands: list[OperandValue]
    """If it was computed: the task's operands."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NanTrace:
    summary: str
    """The outcome, in words."""
    tensor: str | None
    """The tensor that the trace starts from; null if none was named and no output is bad."""
    index: list[int] | None
    """The element that it starts from; null if all are finite."""
    origin: NanOrigin | None
    """Where the NaN was made; null if there is none."""
    infinity: NanOrigin | None
    """Where the infinity was made that became the NaN, or that the trace starts from."""
    chain: list[ChainLink]
    """The writes that carried it, the latest first."""
    exhaustive: bool
    """False if other NaNs join it that were not all followed, and one may be older."""
    notices: list[str]
    """What else the reader should know, in words."""


def element_name(tensor: str, index: list[int]) -> str:
    return f"{tensor!r}{index or ''}"


def link_place(link: ChainLink, noun: str, executions: int) -> str:
    rank = "" if link.rank is None else f", rank {link.rank}"
    execution = f" of execution {link.execution}" * (executions > 1)
    return f"{noun} {link.task} ({link.op} {link.name!r}{rank}) at step {link.step:,}{execution}"


def operand_words(operand: OperandValue) -> str:
    if operand.index is not None:
        return f"{element_name(operand.tensor, operand.index)} = {operand.value}"
    if operand.min is None:
        return repr(operand.tensor)
    return f"{operand.tensor!r} ({operand.min:.4g} to {operand.max:.4g})"


def cause_words(cause: Cause, what: str, element: str, place: str, other: str) -> str:
    """For a cause that is no task's arithmetic. `place` is the step that read it, if any."""
    read = f" It is read by {place}." if place else ""
    left = f"what {other!r} left there" if other else "the junk that memory starts with"
    return {
        "input": f"The {what} is in the input {element}: no task made it.{read}",
        "weight": (
            f"The {what} is in {element} as loaded, a weight or a folded constant: "
            f"no task made it.{read}"
        ),
        "unwritten": f"Nothing wrote {element}, so the {what} is {left}.{read}",
        "missing_clean": f"A clean is missing: {place} adds to {element}, which nothing zeroed.",
        "workspace": f"The {what} in {element} is junk from the workspace {other!r}.{read}",
        "reinterpreted": (
            f"The {what} in {element} is bytes of {other!r}, "
            f"which has another type or alignment.{read}"
        ),
        "earlier_execution": (
            f"The {what} in {element} is from an execution too far back to be replayed. "
            "Raise TASKSINK_MAX_CHECKPOINT_BYTES."
        ),
    }[cause]
