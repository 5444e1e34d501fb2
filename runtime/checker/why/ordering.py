"""Why one task comes before another, or that nothing makes it."""

from collections.abc import Mapping
from dataclasses import replace

from numpy.typing import ArrayLike

from runtime.arguments import require, require_named, whole
from runtime.checker.engine.accesses import share_bytes
from runtime.checker.engine.branch_paths import branch_paths
from runtime.checker.engine.context import CheckContext
from runtime.checker.engine.trace import forced_length
from runtime.checker.findings import Witness, bytes_text, shared_bytes
from runtime.checker.rules.races import Pair, race_witnesses
from runtime.checker.schedule import Schedule
from runtime.checker.why.answers import Contact, Order, Ordering
from runtime.checker.why.chains import common_ancestor, passes_of, shortest_chain, unordered_passes
from runtime.checker.why.overtaking import Overtaking
from runtime.errors import InputError
from runtime.gc_pause import gc_paused
from runtime.graph.types import Array
from runtime.limits import max_search_effort
from runtime.run.execution import Progress, step_limit
from runtime.run.inputs import complete_inputs
from runtime.run.run import Run
from runtime.sink.calls import CallTaskInfo
from runtime.sink.sink import Sink
from runtime.sink.wording import numbered, sentence, task_at

_MOST_CONTACTS = 16


def why(
    sink: Sink,
    first: int,
    second: int,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    progress: Progress | None = None,
) -> Ordering:
    """What orders two tasks under every schedule, with `inputs`; or a schedule for each order."""
    require("sink", sink, Sink)
    first, second = whole("first", first), whole("second", second)
    require_named("inputs", inputs, "arrays")
    return Orders(sink, inputs, progress).between(first, second)


class Orders:
    """The schedules of one sink, kept for any number of questions."""

    @gc_paused()
    def __init__(
        self, sink: Sink, inputs: Mapping[str, ArrayLike] | None, progress: Progress | None = None
    ) -> None:
        if sink.uncheckable:
            raise InputError("The sink", sink.uncheckable, "Give the model that it came from.")
        self.sink, arrays = sink, complete_inputs(sink, inputs or {})[0]
        context = self.context = CheckContext(sink, arrays, step_limit(None), progress)
        paths, _, has_all_paths = branch_paths(context)
        self.schedules = []
        for path in paths:
            schedule = Schedule(context, path.picks, (), context.max_steps, path.is_feasible)
            self.schedules.append(schedule)
            has_all_paths &= schedule.stands_for_all() and not schedule.trace.is_cut_short
            schedule.trace.run.close()
        self._is_one_pass = has_all_paths
        # A schedule in which a slow host is seen need not be the only one.
        roles = [role for schedule in self.schedules for role in schedule.host_roles.values()]
        self._is_timed = any(role.is_slow and role.observers for role in roles)

    def between(self, first: int, second: int) -> Ordering:
        sink, pair = self.sink, (first, second)
        for task in pair:
            sink.require_task(task)
        if first == second:
            raise InputError(f"Task {first}", "it is given twice", "Give two different tasks.")
        answer = self._concurrent(pair) or (self._settled if self._is_one_pass else self._searched)(
            pair
        )
        suspects = [index for index, task in enumerate(self.context.sink.tasks) if task.is_suspect]
        if answer.order == "unordered" and suspects:
            doubt = f"Nothing that is known orders them, but {numbered('task', suspects)} might."
            answer = replace(answer, order="inconclusive", summary=doubt)
        elif answer.order != "unordered" and self._is_timed:
            doubt = f"{answer.summary} That may rest on the host's speed, which is simulated."
            answer = replace(answer, order="inconclusive", summary=doubt)
        contacts = self._contacts(pair)
        summary = f"{answer.summary} {_contact_words(contacts, answer.order)}"
        if "operands" in sink.omits:
            summary = f"{answer.summary} The file does not say what they touch."
        return replace(answer, summary=summary, contacts=contacts[:_MOST_CONTACTS])

    def _concurrent(self, pair: Pair) -> Ordering | None:
        """If, in one of the schedules, two of their passes have no order."""
        for schedule in (schedule for schedule in self.schedules if schedule.is_feasible):
            trace, order = schedule.trace, schedule.order
            ones, others = (passes_of(trace, task) for task in pair)
            if not (found := unordered_passes(order, ones, others)):
                continue
            begins = ones[found[0]].begin, others[found[1]].begin
            witnesses = race_witnesses(trace, order, pair, (min(begins), max(begins)))
            witnesses = witnesses if all(map(self._goes_first, witnesses, pair)) else []
            if witnesses or self._is_one_pass:
                summary = f"Nothing orders {' and '.join(task_at(self.sink, t) for t in pair)}"
                if max(len(ones), len(others)) > 1:
                    summary += f", in their passes {found[0] + 1} and {found[1] + 1}"
                hidden = " On the simulated device, where calls block, one order cannot be shown."
                return Ordering(
                    tasks=list(pair),
                    order="unordered",
                    summary=f"{summary}.{'' if witnesses else hidden}",
                    passes=[found[0] + 1, found[1] + 1],
                    ancestor=common_ancestor(order, begins),
                    schedules=witnesses,
                )
        return None

    def _goes_first(self, witness: Witness, task: int) -> bool:
        with Run(self.context.sink, self.context.inputs, choices=witness.choices or ()) as run:
            run.resume(max_steps=witness.step + 1)
            return run.position == witness.step + 1 and run.history.tasks[witness.step] == task

    def _settled(self, pair: Pair) -> Ordering:
        """From schedules that stand for all."""
        answers = [found for s in self.schedules if (found := self._ordered(s, pair))]
        if not answers:
            return self._unreached(pair, [s.trace.reached for s in self.schedules])
        orders = {answer.order for answer in answers}
        if len(orders) > 1 or not all(answer.chain for answer in answers):
            return _plain(pair, "inconclusive", "Their order depends on unknown values.")
        return answers[0]

    def _ordered(self, schedule: Schedule, pair: Pair) -> Ordering | None:
        """Their first passes in one schedule, if both run in it."""
        trace, passes = schedule.trace, {task: passes_of(schedule.trace, task) for task in pair}
        if not all(passes.values()):
            return None
        early, late = sorted(pair, key=lambda task: passes[task][0])
        chain = shortest_chain(trace, schedule.order, passes[early][0].end, passes[late][0].begin)
        summary = (
            f"{sentence(task_at(self.sink, early))} ends before {task_at(self.sink, late)} begins"
        )
        summary += ", in every schedule."
        if self._is_one_pass and unordered_passes(schedule.order, *passes.values()):
            chain = []
        elif self._is_one_pass and passes[early][-1] > passes[late][0]:
            summary += " That is for their first passes; later ones take turns, in a fixed order."
        elif not self._is_one_pass:
            summary += " That is for their first passes; other schedules may have other chains."
        order: Order = "before" if early == pair[0] else "after"
        return Ordering(tasks=list(pair), order=order, summary=summary, chain=chain)

    def _searched(self, pair: Pair) -> Ordering:
        """Holds each task back in turn, and looks for a way to the other."""
        searches = [self._search(*pair), self._search(*pair[::-1])]
        if len(witnesses := [search.witness for search in searches if search.witness]) == 2:
            summary = "Either may go first: the schedule decides."
            return replace(_plain(pair, "unordered", summary), schedules=witnesses)
        calls = (task for task in self.context.sink.tasks if isinstance(task, CallTaskInfo))
        if any(call.may_finish_early for call in calls) or not all(s.is_decided for s in searches):
            summary = (
                "Not every schedule could be covered, and none was found for one of the orders."
            )
            return _plain(pair, "inconclusive", summary)
        if not witnesses:
            return _plain(pair, "unreached", "No schedule runs either of them, with these inputs.")
        late = self._search(pair[0] if searches[1].witness else pair[1], None)
        if not late.witness:
            summary = f"No schedule that was tried runs task {late.goal}, with these inputs."
            return _plain(pair, "unreached" if late.is_decided else "inconclusive", summary)
        choices = [choice for choice in late.witness.choices or () if choice.branch is None]
        picks = [choice for choice in late.witness.choices or () if choice.branch is not None]
        steps = forced_length(choices) + 2 * len(self.sink.tasks)
        schedule = Schedule(self.context, picks, choices, steps, True)
        schedule.trace.run.close()
        return self._ordered(schedule, pair) or _plain(pair, "unreached", "One of them never ends.")

    def _search(self, goal: int, held: int | None) -> Overtaking:
        search = Overtaking(self.context, max_search_effort(), goal, held)
        search.explore()
        return search

    def _unreached(self, pair: Pair, reached: list[Array]) -> Ordering:
        never = [task for task in pair if not any(run[task] for run in reached)]
        what = numbered("task", never) if never else "both to their end"
        return _plain(pair, "unreached", f"No schedule runs {what}, with these inputs.")

    def _contacts(self, pair: Pair) -> list[Contact]:
        ones, others = (self.context.table.touched(task) for task in pair)
        found = [
            Contact(
                tensors=[one.name, other.name],
                is_written=writes_one or writes_other,
                bytes=shared_bytes(one.placement, other.placement),
            )
            for one, writes_one in ones
            for other, writes_other in others
            if share_bytes(one, other)
        ]
        reads = [set(self.sink.tasks[task].reads) for task in pair]
        for name in sorted(filter(self.sink.layout.is_constant, reads[0] & reads[1])):
            span = shared_bytes(*[self.sink.layout.placements[name]] * 2)
            found.append(Contact(tensors=[name, name], is_written=False, bytes=span))
        return sorted(found, key=lambda contact: not contact.is_written)


def _plain(pair: Pair, order: Order, summary: str) -> Ordering:
    return Ordering(tasks=list(pair), order=order, summary=summary)


def _contact_words(contacts: list[Contact], order: Order) -> str:
    if not contacts:
        return "They touch no bytes in common."
    first = contacts[0]
    what = f"{' and '.join(map(repr, dict.fromkeys(first.tensors)))} ({bytes_text(first.bytes)})"
    if not first.is_written:
        return f"Both read {what}, and neither writes what the other touches."
    risk = ", so their order can change the result" * (order == "unordered")
    return f"Both touch {what}, and at least one writes there{risk}."
