"""Who shares a tensor's bytes, and what makes that safe."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from runtime.checker.findings import MOST_OF_A_KIND, Report, shared_bytes
from runtime.checker.why.answers import Sharer, Sharing
from runtime.checker.why.chains import shortest_chain
from runtime.checker.why.ordering import Orders
from runtime.errors import InputError, suggest
from runtime.sink.wording import sentence, task_at
from runtime.text import counted

_MOST_SHARERS = 30


def sharing_of(orders: Orders, report: Report, name: str) -> Sharing:
    sink, layout = orders.sink, orders.sink.layout
    if name not in sink.tensors:
        cure = suggest(name, sink.tensors, "Give one of its tensors.")
        raise InputError(f"Tensor {name!r}", "the sink has no such tensor", cure)
    own, place = layout.root[name], layout.placements.get(layout.backing(name)[0])
    if place is None:
        summary = "It lives in the pool, where each value gets a block of its own."
        return Sharing(tensor=name, summary=summary, sharers=[], total=0)
    errors = defaultdict[str, list[int]](list)
    for index, finding in enumerate(report.findings):
        roots = {layout.root[tensor] for tensor in finding.tensors}
        for root in roots - {own} if own in roots else ():
            errors[root] += [index] * (finding.severity == "error")
    others = [
        other
        for other, theirs in layout.placements.items()
        if other != name and layout.root[other] in (own, other) and place.overlaps(theirs)
    ]
    others.sort(key=lambda other: not errors[other])
    uses, sharers = _uses(orders, {own, *others[:_MOST_SHARERS]}), []
    near = _errors_near(orders, report, {own, *others[:_MOST_SHARERS]})
    for other in others[:_MOST_SHARERS]:
        span = shared_bytes(place, layout.placements[other])
        sharer = Sharer(tensor=other, bytes=span, status="alias", summary="It is the same tensor.")
        if found := errors[other]:
            message = report.findings[found[0]].message
            sharer = replace(sharer, status="unsafe", summary=message, findings=found)
        elif layout.root[other] != own and (found := sorted({*near[own], *near[other]})):
            doubt = f"An error may concern these two as well. {report.findings[found[0]].message}"
            sharer = replace(sharer, status="unknown", summary=doubt)
        elif layout.root[other] != own:
            sharer = _handover(orders, report, sharer, uses[own], uses[other])
        sharers.append(sharer)
    unsafe = sum(bool(errors[other]) for other in others)
    summary = f"It shares bytes with {counted(len(others), 'tensor')}"
    summary += f"; unsafe: {unsafe:,}." if unsafe else "."
    summary = summary if others else "No other tensor has any of its bytes."
    return Sharing(tensor=name, summary=summary, sharers=sharers, total=len(others))


def _errors_near(orders: Orders, report: Report, roots: set[str]) -> defaultdict[str, list[int]]:
    """By tensor: the errors that may stand for one of its own.

    An error names one conflict of its tasks, and in a capture one of all at those lines.
    """
    sink, table = orders.sink, orders.context.table
    by_line = defaultdict[str, list[int]](list)
    for index, task in enumerate(sink.tasks if sink.capture else ()):
        by_line[task.source].append(index)
    found = defaultdict(list)
    for index, error in enumerate(report.findings):
        if error.severity == "error" and error.tensors:
            tasks = (t for at in error.tasks for t in by_line.get(sink.tasks[at].source, [at]))
            touched = {operand.root for task in tasks for operand, _ in table.touched(task)}
            for root in roots & {*touched, *(sink.layout.root[name] for name in error.tensors)}:
                found[root].append(index)
    return found


def _uses(orders: Orders, roots: set[str]) -> defaultdict[str, list[int]]:
    """By tensor: the steps that touch it, in the first schedule."""
    table, found = orders.context.table, defaultdict(list)
    for step, task in enumerate(orders.schedules[0].trace.tasks, 1):
        for root in roots.intersection(operand.root for operand, _ in table.touched(task)):
            found[root].append(step)
    return found


def _handover(
    orders: Orders, report: Report, sharer: Sharer, mine: list[int], theirs: list[int]
) -> Sharer:
    """The first time that the bytes pass from one tensor to the other."""
    sink, schedule = orders.sink, orders.schedules[0]
    # A report that is full may have left their race out.
    if not {"races", "memory"} <= set(report.checked) or len(report.findings) >= MOST_OF_A_KIND:
        return replace(sharer, status="unknown", summary="The check of this sink is not complete.")
    uses = sorted([*((step, True) for step in mine), *((step, False) for step in theirs)])
    turns = ((a, b) for (a, is_mine), (b, is_next) in pairwise(uses) if is_mine != is_next)
    if not (turn := next(turns, None)):
        return replace(sharer, status="safe", summary="No run of the check uses both.")
    last, first = (task_at(sink, schedule.trace.tasks[step - 1]) for step in turn)
    chain = shortest_chain(schedule.trace, schedule.order, *turn)
    summary = f"{sentence(last)} is done with the bytes before {first} takes them."
    if turn[0] == turn[1]:
        summary = f"{sentence(first)} works in place."
    elif not chain:
        summary = "The check finds no schedule in which one spoils the other."
    return replace(sharer, status="safe", summary=summary, chain=chain)
