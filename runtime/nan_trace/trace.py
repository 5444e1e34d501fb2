"""From a NaN or an infinity in a run to the task that made it."""

from collections.abc import Iterator
from contextlib import closing
from typing import cast

import numpy as np

from runtime.arguments import require
from runtime.eager.run import EagerRun
from runtime.errors import InputError
from runtime.gc_pause import gc_paused
from runtime.graph.inputs import feed_names
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value
from runtime.nan_trace import result
from runtime.nan_trace.culprits import Culprits, paired_elements
from runtime.nan_trace.eager_steps import EagerSteps
from runtime.nan_trace.elements import element_at, flat, has_nan, index_of
from runtime.nan_trace.result import ChainLink, NanOrigin, NanTrace, OperandValue, element_name
from runtime.nan_trace.search import End, Search, Start, Visit
from runtime.nan_trace.sink_steps import SinkSteps
from runtime.nan_trace.steps import Operand, Step, Steps
from runtime.run.execution import Execution, Progress, unknown_value
from runtime.run.run import Run
from runtime.run.statistics import is_finite, is_inexact, json_numbers, statistics_of

# A longer chain keeps this many links at each end.
_LINKS_AT_EACH_END = 50


def trace_nan(
    run: Execution,
    name: str | None = None,
    element: int | None = None,
    *,
    progress: Progress | None = None,
) -> NanTrace:
    """Follows a tensor's NaNs, or else its infinities, from the run's position to their origin.

    `name` is a tensor or a queue, by default the first output that has any. `element` picks one,
    counted in row-major order. The run stays where it is.
    """
    require("run", run, Execution, "a Run or an EagerRun")
    if isinstance(run, Run) and "values" in run.sink.omits:
        problem = "its kernels do not run here, so it has no values"
        raise InputError("The model", problem, "Check it instead, to find reads of junk.")
    if name is None and element is not None:
        raise InputError(f"Element {element}", "no tensor is named", "Name its tensor too.")
    if (name := _bad_output(run) if name is None else name) is None:
        return _nothing(None, f"No output has a NaN or an infinity at step {run.position:,}.")
    steps: Steps = (
        EagerSteps(run, name, progress)
        if isinstance(run, EagerRun)
        else SinkSteps(cast(Run, run), progress)
    )
    with closing(steps), gc_paused():
        operand = _operand(run, steps, name, progress)
        if operand is None:
            return _nothing(name, f"Nothing has written {name!r} by step {run.position:,}.")
        elements, nan = _bad_elements(operand, element)
        if not elements.size:
            subject = repr(name)
            if element is not None:
                subject = element_name(name, index_of(operand.value, element))
            return _nothing(name, f"{subject} has no NaN or infinity at step {run.position:,}.")
        noun = "launch" if isinstance(run, EagerRun) else "task"
        return _Tracer(steps, noun).trace(((operand, int(at)) for at in elements), nan)


def _nothing(name: str | None, summary: str) -> NanTrace:
    return NanTrace(
        summary=summary,
        tensor=name,
        index=None,
        origin=None,
        infinity=None,
        chain=[],
        exhaustive=True,
        notices=[],
    )


def _bad_output(run: Execution) -> str | None:
    """What the host has drained comes first, since it shows the earliest passes."""
    values: dict[str, Value] = dict(run.drained())
    for name in run.output_names:
        state = run.tensor_state(name)
        # Before the end, an output may simply not be written yet.
        if run.status == "finished" or (state.content == "valid" and not state.unwritten_bytes):
            values[name] = _bytes_now(run, name)
    with_nan = (name for name, value in values.items() if has_nan(value))
    return next(with_nan, next((n for n, value in values.items() if not is_finite(value)), None))


def _bytes_now(run: Execution, name: str) -> Value:
    try:
        return run.value(name)
    except InputError:  # It has no address, or no known value.
        return TensorSequence()


def _operand(run: Execution, steps: Steps, name: str, progress: Progress | None) -> Operand | None:
    tensors = run.program.types if isinstance(run, EagerRun) else cast(Run, run).sink.tensors
    for queue in run.queues.values() if name not in tensors else ():
        if name in (names := feed_names(queue.name, queue.spec)):
            return steps.queued(queue.name, names.index(name))
        if name == queue.name:
            parts = [steps.queued(name, slot) for slot in range(len(names))]
            return min(parts, key=lambda part: (not has_nan(part.value), is_finite(part.value)))
    state, value = run.recover(name, progress)
    if state.content == "unknown":
        raise unknown_value(name)
    # The host reads an output's bytes, whoever wrote them.
    is_read = isinstance(run, Run) and run.status == "finished" and name in run.output_names
    if is_read and flat(now := _bytes_now(run, name)).size:
        return steps.tensor(name, now, as_written=False)
    return None if value is None else steps.tensor(name, value, as_written=True)


def _bad_elements(operand: Operand, element: int | None) -> tuple[Array, bool]:
    """The NaNs, or else the infinities, and whether they are NaNs."""
    numbers = flat(operand.value)
    if element is not None and not 0 <= element < numbers.size:
        problem = f"{operand.name!r} has {numbers.size:,} elements"
        raise InputError(f"Element {element}", problem, "Count from 0, in row-major order.")
    if not is_inexact(numbers.dtype):
        return np.empty(0, int), False
    chosen = numbers if element is None else numbers[element : element + 1]
    nan = has_nan(chosen)
    return np.flatnonzero(np.isnan(chosen) if nan else np.isinf(chosen)) + (element or 0), nan


class _Tracer:
    def __init__(self, steps: Steps, noun: str) -> None:
        self._steps, self._noun = steps, noun

    def trace(self, starts: Iterator[tuple[Operand, int]], nan: bool) -> NanTrace:
        search = Search(self._steps, nan)
        end = search.earliest(starts)
        start, visits = _way_to(end)
        origins = [self._origin(end, "NaN" if nan else "infinity")]
        if nan and end.step and (infinities := _infinities(end)):
            earlier = Search(self._steps, nan=False).earliest(infinities)
            if isinstance(earlier.last, Start):
                earlier = End(earlier.source, end.last, None)
            else:
                visits += _way_to(earlier)[1]
            origins.append(self._origin(earlier, "infinity"))
        overwrites = {
            (visit.source.other, visit.task): visit for visit in visits if visit.source.other
        }
        notices = [
            f"{victim!r} was overwritten: {self._place(_link(visit))} wrote {visit.tensor!r} "
            "to the same bytes."
            for (victim, _), visit in overwrites.items()
        ]
        if not search.is_exhaustive:
            kind = "NaNs" if nan else "infinities"
            notices.append(f"Other {kind} join this one. Not all were followed; one may be older.")
        return NanTrace(
            summary=" ".join(origin.message for origin in origins),
            tensor=start.operand.name,
            index=index_of(start.operand.value, start.element),
            origin=origins[0] if nan else None,
            infinity=origins[-1] if origins[nan:] else None,
            chain=_chain(visits),
            exhaustive=search.is_exhaustive,
            notices=notices,
        )

    def _place(self, link: ChainLink) -> str:
        return result.link_place(link, self._noun, self._steps.last_execution)

    def _origin(self, end: End, what: str) -> NanOrigin:
        source, link = end.source, _link(end.last) if isinstance(end.last, Visit) else None
        place, operands = self._place(link) if link else "", []
        if end.step and link:
            tensor, index = link.tensor, link.index
            operands = _operand_values(end.step, source.slot, source.element)
            given = " and ".join(map(result.operand_words, operands)) or "no operands"
            made = f"{element_name(tensor, index)} from {given}"
            message = f"The {what} starts in {place}, which makes {made}."
        else:
            tensor, index = source.tensor, list(source.position)
            cause, element = source.cause or "computed", element_name(tensor, index)
            message = result.cause_words(cause, what, element, place, source.other)
        return NanOrigin(
            cause=source.cause or "computed",
            message=message,
            tensor=tensor,
            index=index,
            link=link,
            operands=operands,
        )


def _infinities(end: End) -> list[tuple[Operand, int]]:
    """Those that the NaN was made from."""
    return Culprits().of(cast(Step, end.step), end.source.slot, end.source.element, nan=False)[0]


def _way_to(end: End) -> tuple[Start, list[Visit]]:
    visits, last = [], end.last
    while isinstance(last, Visit):
        visits.append(last)
        last = last.reader
    return last, visits[::-1]


def _chain(visits: list[Visit]) -> list[ChainLink]:
    skipped = len(visits) - 2 * _LINKS_AT_EACH_END
    if skipped <= 0:
        return list(map(_link, visits))
    resumed, *oldest = visits[-_LINKS_AT_EACH_END:]
    return [*map(_link, visits[:_LINKS_AT_EACH_END]), _link(resumed, skipped), *map(_link, oldest)]


def _link(visit: Visit, skipped: int = 0) -> ChainLink:
    return ChainLink(
        execution=visit.source.execution,
        step=visit.source.step,
        task=visit.task,
        name=visit.name,
        op=visit.op,
        rank=visit.rank,
        tensor=visit.tensor,
        index=visit.position,
        value=_number(visit.number),
        skipped=skipped,
    )


def _number(number: object) -> result.Number:
    return json_numbers(np.reshape(np.asarray(number), 1))[0]


def _operand_values(step: Step, slot: int, element: int) -> list[OperandValue]:
    pairs = paired_elements(step, slot, element)
    shown = {id(step.operands[position]): at for position, at in pairs or ()}
    for operand, at in Culprits().of(step, slot, element, nan=False)[0]:
        shown.setdefault(id(operand), at)
    values = []
    for operand in filter(None, (*step.operands, *step.sums[slot : slot + 1])):
        numbers = flat(operand.value)
        chosen = shown.get(id(operand), 0 if numbers.size == 1 else None)
        figures = statistics_of(numbers)
        values.append(
            OperandValue(
                tensor=operand.name,
                index=None if chosen is None else index_of(operand.value, chosen),
                value=None if chosen is None else _number(element_at(operand.value, chosen)),
                min=figures.min,
                max=figures.max,
            )
        )
    return values
