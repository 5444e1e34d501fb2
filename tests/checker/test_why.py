"""`why` against a walk of all interleavings, and its words on sinks written by hand."""

import random
from collections import Counter
from itertools import combinations, pairwise
from math import inf

import pytest

from runtime import InputError, Run, SinkBuilder, compile_graph, read_model, why
from runtime.checker.checker import Checker
from runtime.checker.why.events import role_of
from runtime.checker.why.ordering import Orders
from runtime.checker.why.sharing import sharing_of
from tests.support import random_sinks
from tests.support.brute_force import Walk
from tests.support.captures import Script
from tests.support.documents import EXAMPLES, constant, kernel, read, sink_json, task, tensor
from tests.support.random_jobs import collective, job_of
from tests.support.random_sinks import give, looped, take


class OrderWalk(Walk):
    """Notes which tasks are ever ready together, and keeps the graph of states."""

    def __init__(self, document, inputs):
        self.together, self.moves = set(), {}
        super().__init__(document, inputs)

    def successors(self, state):
        following = super().successors(state)
        ready = [i for i in state.cursors if i is not None and self.released_at(state, i) < inf]
        self.together.update(combinations(sorted(ready), 2))
        self.moves[state] = list(zip(ready, following, strict=True))
        return following

    def runs_without(self, held):
        pending, ran = [next(iter(self.moves))], set()
        seen = set(pending)
        while pending:
            for index, later in self.moves[pending.pop()]:
                if index != held:
                    ran.add(index)
                    pending += [] if later in seen else [later]
                    seen.add(later)
        return ran


def assert_goes_first(sink, inputs, answer):
    for first, witness in zip(answer.tasks, answer.schedules, strict=True):
        with Run(sink, inputs, choices=witness.choices) as run:
            run.resume(max_steps=witness.step + 1)
            assert run.history.tasks[witness.step] == first


def test_why_agrees_with_brute_force_on_random_sinks():
    seen = Counter()
    for seed in range(80):
        document, inputs = random_sinks.synchronising(seed)
        if len(document["tasks"]) > 17:
            continue
        sink, walk = read(document), OrderWalk(document, inputs)
        orders, reached = Orders(sink, inputs), walk.runs_without(None)
        for _ in range(8):
            a, b = random.Random(seen.total()).sample(range(len(sink.tasks)), 2)
            answer, case = orders.between(a, b), (seed, a, b)
            leads = a in walk.runs_without(b), b in walk.runs_without(a)
            seen[answer.order] += 1
            if answer.order == "unordered":
                assert all(leads) or (min(a, b), max(a, b)) in walk.together, case
                assert_goes_first(sink, inputs, answer)
            elif answer.order == "unreached":
                assert not {a, b} <= reached, case
            else:
                assert leads == (answer.order == "before", answer.order == "after"), case
                ends = [link.source for link in answer.chain[:1]]
                ends += [link.target for link in answer.chain[-1:]]
                assert ends in ([], [a, b] if leads[0] else [b, a]), case
                assert all(x.target == y.source for x, y in pairwise(answer.chain)), case
            assert any(c.is_written for c in answer.contacts) == walk.conflict(a, b), case
    assert min(seen[order] for order in ("before", "after", "unordered", "unreached")) >= 5, seen


TENSORS = {"x": tensor(value=1), "a": tensor(offset=0), "b": tensor(offset=0), "y": tensor()}


def edge(event, source, target):
    return task("event_record", source, event=event), task("event_wait", target, event=event)


def test_the_chain_is_the_one_with_the_fewest_edges():
    tasks = [kernel("Neg", "x", "a"), *edge(0, 0, 1), *edge(1, 1, 2), *edge(2, 0, 2)]
    answer = why(read(sink_json(TENSORS, *tasks, kernel("Neg", "a", "y", 2))), 7, 0)
    links = [(link.source, link.kind, link.target) for link in answer.chain]
    assert (answer.order, links) == ("after", [(0, "stream", 5), (5, "event", 6), (6, "stream", 7)])


def test_unordered_tasks_get_their_nearest_common_ancestor():
    tasks = [kernel("Neg", "x", "y"), *edge(0, 0, 1), kernel("Neg", "x", "a")]
    answer = why(read(sink_json(TENSORS, *tasks, kernel("Neg", "x", "b", 1))), 3, 4)
    assert (answer.order, answer.ancestor) == ("unordered", 1)
    assert answer.contacts[0].tensors == ["a", "b"]


def test_a_later_pass_may_be_unordered_where_the_first_is_not():
    counters = {
        f"{n}{s}": tensor([], "int32", value=v) for s in (0, 1) for n, v in (("i", 0), ("n", 2))
    }
    counters |= {"one": tensor([], "int32", value=1)} | {
        f"more{s}": tensor([], "bool") for s in (0, 1)
    }
    (record, wait), (answer, awaited) = edge(0, 0, 1), edge(1, 1, 0)
    writer = looped(0, [kernel("Neg", "x", "a"), record, awaited])
    reader = looped(1, [wait, answer, kernel("Neg", "a", "y", 1)])
    found = why(read(sink_json(TENSORS | counters, *writer, *reader)), 1, len(writer) + 3)
    assert (found.order, found.passes) == ("unordered", [2, 1])


def test_a_chain_crosses_ranks_only_with_the_data():
    def ranks(op):
        tasks = kernel("Neg", "x", "y"), collective(op, "y", "y"), kernel("Neg", "y", "y")
        return job_of([sink_json(TENSORS, *tasks)] * 2)

    assert [link.kind for link in why(ranks("all_reduce"), 3, 2).chain] == [
        "stream",
        "collective",
        "stream",
    ]
    assert why(ranks("broadcast"), 0, 5).order == "before"
    assert why(ranks("broadcast"), 3, 2).order == "unordered"


def test_the_host_of_a_capture_orders_streams():
    script = Script()
    script.op(1, 1, writes=[block := script.block(0, 1)])
    script.add("synchronize", 2, streams=[1])
    script.op(3, 0, [block])
    sink = script.sink()
    answer = why(sink, 1, len(sink.tasks) - 1)
    assert "comes earlier on the host" in [link.text for link in answer.chain]


def test_an_unknown_task_may_give_the_order():
    tasks = kernel("Neg", "x", "a"), kernel("Odd", "", "y", 1, opaque=True, suspect=True)
    assert why(read(sink_json(TENSORS, *tasks)), 0, 1).order == "inconclusive"


@pytest.mark.parametrize("pair", [(0, 0), (0, 9)])
def test_it_needs_two_tasks_of_the_sink(pair):
    with pytest.raises(InputError, match=f"Task {pair[1]}"):
        why(read(sink_json(TENSORS, kernel("Neg", "x", "a"))), *pair)


def test_what_breaks_without_an_event_keeps_this_sink_s_indices():
    tasks = [kernel("Neg", "x", "a"), *edge(0, 0, 1), kernel("Neg", "a", "y", 1), *edge(1, 0, 1)]
    checker = Checker(read(sink_json(TENSORS, *tasks)))
    assert [(error.kind, error.tasks) for error in role_of(checker, 0).errors] == [("race", [0, 3])]
    assert (role_of(checker, 1).errors, role_of(checker, 1).verdict) == ([], "proved")


def test_shared_bytes_are_safe_by_a_chain_or_unsafe_by_a_finding():
    def sharer(*events):
        tasks = (
            kernel("Neg", "x", "a"),
            kernel("Neg", "a", "y"),
            *events,
            kernel("Neg", "x", "b", 1),
        )
        sink = read(sink_json(TENSORS, *tasks))
        (found,) = sharing_of(Orders(sink, None), Checker(sink).plain, "a").sharers
        return found

    safe, unsafe = sharer(*edge(0, 0, 1)), sharer()
    assert (safe.tensor, safe.status, len(safe.chain)) == ("b", "safe", 3)
    assert (unsafe.status, bool(unsafe.findings)) == ("unsafe", True)


def sharers_of(sink, name):
    found = sharing_of(Orders(sink, None), Checker(sink).plain, name)
    return {sharer.tensor: sharer.status for sharer in found.sharers}


@pytest.mark.parametrize("stream", [0, 1])
def test_a_conflict_that_its_error_does_not_name_is_not_safe(stream):
    builder = SinkBuilder()
    for name, offset in {"a": 0, "b": 512, "c": 0, "d": 512, "y": 1024}.items():
        builder.tensor(name, "float32", [4], offset=offset)
    for at, reads, writes in (0, "", "ab"), (stream, "", "cd"), (0, "ab", "y"):
        builder.task("kernel", stream=at, op="K", opaque=True, inputs=[*reads], outputs=[*writes])
    assert sharers_of(builder.build(), "a") == {"c": "unsafe"}
    assert sharers_of(builder.build(), "b") == {"d": "unknown"}


def test_the_repeat_of_a_captured_race_is_not_safe():
    script = Script()
    for address in 0, 512:
        script.op(1, 1, writes=[block := script.block(address, name="a")])
        script.add("free", 2, block=block)
        script.op(3, 0, writes=[script.block(address, name="b")])
    assert sharers_of(script.sink(), "a#3") == {"b#4": "unknown"}


def test_an_event_is_needed_though_the_same_lines_race_elsewhere():
    script = Script()
    for address in 0, 512:
        script.op(1, 1, writes=[block := script.block(address)])
        if address:
            script.wait_stream(2, 0, 1)
        script.op(3, 0, reads=[block])
    sink = script.sink()
    assert [error.count for error in role_of(Checker(sink), *sink.event_tasks).errors] == [2]


def test_all_that_the_compiler_shares_is_safe():
    sink = compile_graph(read_model(EXAMPLES / "branches_cnn.onnx"))
    orders, report = Orders(sink, None), Checker(sink).plain
    sharers = [s for name in [*sink.tensors][::3] for s in sharing_of(orders, report, name).sharers]
    assert {sharer.status for sharer in sharers} - {"alias"} == {"safe"}
    assert any(len(sharer.chain) > 1 for sharer in sharers)


def test_a_task_is_reached_though_the_first_order_that_is_tried_fails_before_it():
    tensors = {name: tensor([], "int32") for name in ("divisor", "y", "z")}
    tensors |= {"zero": constant(0, "int32"), "one": constant(1, "int32")}
    setting = take(0), task("memcpy", src="one", dst="divisor"), give(0)
    zeroing = take(1), task("memcpy", 1, src="zero", dst="divisor"), give(1), give(1, 1)
    dividing = take(0, 1), kernel("Div", "one divisor", "y"), kernel("Neg", "y", "y")
    tasks = give(0), *setting, *dividing, *zeroing, kernel("Neg", "one", "z", 2)
    assert why(read(sink_json(tensors, *tasks)), 6, 11).order == "unordered"
