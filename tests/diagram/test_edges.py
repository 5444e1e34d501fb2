"""The graph's edges, against the checker's happens-before and against bytes counted one by one."""

from collections import defaultdict
from itertools import pairwise

import pytest

from runtime import compile_graph, read_model
from runtime.checker.checker import Checker
from runtime.checker.engine.context import CheckContext
from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.diagram.edges import MATCHED
from runtime.diagram.task_graph import TaskGraph
from runtime.run.inputs import complete_inputs
from tests.support import random_sinks
from tests.support.brute_force import Walk
from tests.support.captures import Script, random_script, view
from tests.support.documents import (
    EXAMPLES,
    constant,
    read,
    run_to_end,
    sample_sink,
    sink_json,
    task,
)
from tests.support.random_jobs import job_of

ORDERING = "stream", "event", "jump", "queue", "collective"


def trace_of(sink):
    return Trace(CheckContext(sink, complete_inputs(sink, {})[0], 5000, None), (), (), 5000)


def descendants(graph):
    followers = defaultdict(set)
    for kind in ORDERING:
        for (source, target), words in graph.edges[kind].items():
            followers[source].add(target)
            followers[target] |= {source} if words == MATCHED else set()
    found = {}
    for index in range(len(graph.sink.tasks)):
        found[index], pending = set(), [index]
        while pending:
            pending += (new := followers[pending.pop()] - found[index])
            found[index] |= new
    return found


def ordered_pairs(trace):
    order, steps = HappensBefore(trace), range(1, len(trace.tasks) + 1)
    pairs = ((a, b) for a in steps for b in steps if a < b and order.precedes(a, b))
    return {(order.tasks[a], order.tasks[b]) for a, b in pairs if order.tasks[a] != order.tasks[b]}


@pytest.mark.parametrize("family", ["synchronising", "keeping"])
def test_every_order_that_the_checker_finds_is_a_path(family):
    for seed in range(60):
        sink = read(getattr(random_sinks, family)(seed)[0])
        paths, trace = descendants(TaskGraph(sink)), trace_of(sink)
        # A stream that is started again also follows its own last pass, which is no edge.
        restarts = [
            s
            for s, users in sink.channel_tasks("stream").items()
            if trace.past.passes[users].sum() > 1
        ]
        missing = [(a, b) for a, b in ordered_pairs(trace) if b not in paths[a]]
        assert restarts or not missing, seed


def test_without_jumps_the_paths_are_exactly_the_checkers_order():
    sinks = [random_script(seed).sink() for seed in range(20)]
    sinks.append(compile_graph(read_model(EXAMPLES / "branches_cnn.onnx")))
    for sink in sinks:
        paths = descendants(TaskGraph(sink))
        assert {(a, b) for a in paths for b in paths[a]} == ordered_pairs(trace_of(sink))


def test_a_jobs_calls_are_joined_as_the_run_matches_them():
    sink = compile_graph(read_model(EXAMPLES / "jobs" / "tensor_parallel"))
    trace = trace_of(sink)
    ((posts, _),) = trace.run.device.communicators.matched_steps(trace.past)
    calls = [trace.tasks[post] for post in posts]
    assert list(TaskGraph(sink).edges["collective"]) == list(pairwise(calls))


@pytest.mark.parametrize(("sender", "receiver"), [(0, 1), (1, 0)])
def test_a_transfer_points_from_the_send_to_the_receive(sender, receiver):
    calls = {
        sender: task("send", peer=receiver, inputs=["x"]),
        receiver: task("recv", peer=sender, outputs=["x"]),
    }
    sink = job_of([sink_json({"x": constant([1.0])}, calls[rank]) for rank in (0, 1)])
    assert TaskGraph(sink).edges["collective"] == {(sender, receiver): "transfer"}


class Bytes(Walk):
    """The oracle's own reading of each task's bytes, without its search."""

    def walk(self, start):
        pass


def flows_by_byte(walk, tasks):
    """The pairs of a writer and a reader, and of a user and the next writer, in one schedule."""
    writers, readers, data, reuse = {}, defaultdict(dict), set(), set()
    for index in tasks:
        entry = walk.tasks[index]
        added_to = walk.writes(index)[-1:] if "atomic_workspaces" in entry else []
        for name, touched in walk.reads(index) + added_to:
            for byte in touched:
                readers[byte][entry["stream"]] = index
                if byte in writers and writers[byte][1] == walk.root(name):
                    data.add((writers[byte][0], index))
        for name, touched in walk.writes(index):
            for byte in touched:
                reuse |= {(user, index) for user in readers.pop(byte, {}).values()}
                writers[byte] = index, walk.root(name)
    return ({(a, b) for a, b in pairs if a != b} for pairs in (data, reuse))


@pytest.mark.parametrize("family", ["touching", "synchronising"])
def test_the_data_edges_of_a_sound_sink_are_those_of_any_schedule(family):
    sound = 0
    for seed in range(150):
        document, _ = getattr(random_sinks, family)(seed)
        if Checker(sink := read(document), search=False).plain.verdict != "proved":
            continue
        graph, walk, sound = TaskGraph(sink), Bytes(document), sound + 1
        edges = {kind: set(found) for kind, found in (graph.edges | {"reuse": graph.reuse}).items()}
        run = run_to_end(sink, seed=seed)
        data, reuse = flows_by_byte(walk, run.history.tasks[: run.position])
        if edges["jump"] or edges["queue"]:
            assert data <= edges["data"], seed
        else:
            assert data == edges["data"], seed
            assert reuse <= edges["reuse"] | data, seed
        assert all(walk.conflict(*pair) for pair in edges["data"] | edges["reuse"]), seed
    assert sound >= 12


def test_both_branches_and_the_last_pass_feed_a_loop():
    sink = compile_graph(read_model(EXAMPLES / "while_if.onnx"), streams=1)
    data = TaskGraph(sink).edges["data"]
    named = {task.name: index for index, task in enumerate(sink.tasks)}

    def producers(name):
        return sorted(source for source, target in data if target == named[name])

    assert producers("/Abs_1") == [named["/Mul"] + 1, named["/Mul_1"] + 1]
    before, behind = producers("/Mul")
    assert before < named["/Mul"] < named["/Abs_1"] < behind


def test_a_race_keeps_its_data_edge_and_has_no_path():
    graph = TaskGraph(sample_sink("missing_event"))
    lanes, paths = graph.sink.lanes, descendants(graph)
    ((source, target),) = [
        (a, b) for a, b in graph.edges["data"] if lanes[a] != lanes[b] and b not in paths[a]
    ]
    assert graph.edges["data"][source, target] in graph.sink.tasks[target].reads


def test_interleaved_views_feed_only_their_own_readers():
    script = Script()
    block = script.block(0)
    even, odd = (view(block, start, (8,), (2,)) for start in (0, 1))
    for line, (reads, writes) in enumerate(
        [([], [even]), ([], [odd]), ([even], []), ([block], [])]
    ):
        script.op(line + 1, 0, reads, writes)
    graph = TaskGraph(script.sink())
    lines = [
        tuple(graph.sink.tasks[task].source[-1] for task in pair) for pair in graph.edges["data"]
    ]
    assert sorted(lines) == [("1", "3"), ("1", "4"), ("2", "4")]
    assert not graph.reuse
