"""A job steps, rewinds, breaks and dumps like one device. A step-by-step walk is the oracle."""

import io
import json
import zipfile
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from runtime import Job, Run, compile_graph
from runtime.compare.diff import diff_runs
from runtime.dumps.run_dumps import RUN_DUMPS
from runtime.run.state import Breakpoint, RunState
from runtime.views.describe import task_view
from runtime.views.memory_map import memory_map
from runtime.views.neighbours import neighbours
from runtime.views.passes import pass_page
from runtime.views.plan import plan_figures
from runtime.views.search import search
from tests.support import random_graph_jobs
from tests.support.documents import (
    constant,
    graph_json,
    kernel,
    node,
    outputs_of,
    read,
    read_bytes,
    run_to_end,
    sink_json,
    tensor,
)
from tests.support.random_jobs import collective, job_of, random_job

SEEDS = pytest.mark.parametrize("seed", range(40))


class Step(NamedTuple):
    task: int
    # Whether the task begins and ends in this step, and which of its passes that is, from 1.
    begins: bool
    ends: bool
    number: int
    read: list
    written: list
    state: RunState


def values(run, names):
    return [np.array(run.value(name)) for name in names]


@cache
def walk(seed):
    """A quarter of the jobs are compiled graphs."""
    if seed % 4:
        sink, inputs = job_of(random_job(seed)), None
    else:
        documents, inputs, _ = random_graph_jobs.random_job(seed)
        sink = compile_graph(Job(ranks=dict(enumerate(map(read, documents)))), inputs=inputs)
    run, steps, taken = Run(sink, inputs, seed=seed % 3), [], Counter()
    while (index := run.next_task) is not None:
        task, before = sink.tasks[index], values(run, sink.tasks[index].reads)
        done, is_second = divmod(taken[index], 1 + task.is_call)
        taken[index] += 1
        run.step()
        ends = bool(is_second or not task.is_call)
        after = values(run, task.writes if ends else ())
        steps.append(Step(index, not is_second, ends, done + 1, before, after, run.state()))
    return run, steps


def stops_of(run, point, *, backwards):
    end = 0 if backwards else run.furthest
    run.seek(run.furthest - end)
    run.set_breakpoints([point])
    found = [run.position] * bool(run.state().hits)
    while run.position != end:
        run.run_to_stop(backwards=backwards)
        assert run.state().hits or run.position == end
        found += [run.position] * bool(run.state().hits)
    run.set_breakpoints([])
    return sorted(found)


def calls_in(run):
    return [index for index, task in enumerate(run.sink.tasks) if task.is_call]


def same(arrays, others):
    return [a.tobytes() for a in arrays] == [a.tobytes() for a in others]


@SEEDS
def test_going_back_restores_each_state(seed):
    run, steps = walk(seed)
    for position, step in reversed(list(enumerate(steps, 1))[-25:]):
        run.seek(position)
        assert run.state() == step.state
        if step.ends and (writes := run.sink.tasks[step.task].writes):
            assert same(values(run, writes), step.written)


@SEEDS
def test_a_call_is_stopped_at_once_in_each_pass(seed):
    run, steps = walk(seed)
    for task in calls_in(run)[:2]:
        for on_pass in None, 1, 2:
            point = Breakpoint(kind="task", target=task, on_pass=on_pass)
            own = ((at, s) for at, s in enumerate(steps) if s.task == task and s.begins)
            expected = [at for at, step in own if on_pass in (None, step.number)]
            assert stops_of(run, point, backwards=bool(seed % 2)) == expected


@SEEDS
def test_a_watchpoint_holds_after_a_completion_and_not_after_a_post(seed):
    run, steps = walk(seed)
    for point, holds in (
        (Breakpoint(kind="write"), lambda array: True),
        (Breakpoint(kind="above", threshold=0.5), lambda array: (array > 0.5).any()),
    ):
        expected = [at for at, step in enumerate(steps, 1) if any(map(holds, step.written))]
        assert stops_of(run, point, backwards=bool(seed % 2)) == expected


@SEEDS
def test_a_pass_is_a_completion_and_a_value_is_kept_from_it(seed):
    run, steps = walk(seed)
    run.seek(len(steps))
    latest = {}
    for step in steps:
        latest |= dict(zip(run.sink.tasks[step.task].writes, step.written, strict=False))
    for task in calls_in(run):
        ends = [(at, s.number) for at, s in enumerate(steps, 1) if s.task == task and s.ends]
        passes = pass_page(run, [task], 0, 99).items
        assert [(item.step, item.number) for item in passes] == ends[::-1]
        peers = neighbours(run.sink, task)
        for cause in (item.cause.task for item in passes if item.released):
            assert cause in [other.index for other in peers.producers.items + peers.consumers.items]
        for name in latest.keys() & run.sink.tasks[task].writes:
            assert same([run.last_written(name)], [latest[name]])


@SEEDS
def test_a_wait_s_pass_names_the_record_that_released_it(seed):
    run, steps = walk(seed)
    run.seek(len(steps))
    waits = [index for index, task in enumerate(run.sink.tasks) if task.type == "event_wait"]
    released = {wait + 1: signal + 1 for signal, wait in run.device.releases(run.past())}
    passes = pass_page(run, waits, 0, 999).items
    assert {item.step: item.cause.step for item in passes}.items() <= released.items()


@SEEDS
def test_the_communicators_show_each_call_in_flight(seed):
    run, steps = walk(seed)
    sink, in_flight = run.sink, set()
    for step in steps:
        in_flight ^= {step.task} if sink.tasks[step.task].is_call else set()
        pending = [call for group in step.state.communicators for call in group.pending]
        assert sorted(task for call in pending for task in call.tasks) == sorted(in_flight)
        assert {stream.task for stream in step.state.streams if stream.posted} == in_flight
        for call in pending:
            assert sorted(call.posted + call.awaited) == sorted(sink.participants(call.tasks[0]))
            assert set(call.posted) >= set(map(sink.rank_of, call.tasks))
            assert not call.awaited or len(call.posted) == len(call.tasks)
    if steps[-1].state.status == "finished":
        for group in steps[-1].state.communicators:
            own = [s.task for s in steps if getattr(sink.tasks[s.task], "group", "") == group.group]
            shares = sum(1 / len(sink.participants(task)) for task in own) / 2
            assert group.completed == round(shares)


@SEEDS
def test_a_tensor_dump_has_each_rank_s_values_and_reads_back_to_the_job(seed):
    run, steps = walk(seed)
    run.seek(len(steps))
    content = RUN_DUMPS["tensors"].render(run)
    archive, found, expected = zipfile.ZipFile(io.BytesIO(content)), {}, {}
    for name in (name for name in archive.namelist() if name.endswith(".npy")):
        rank, _, _, number, file = name.split("/")
        _, _, task, _, _, role, slot, *_ = file.split(".")
        key = rank, int(task), int(number), role, int(slot)
        assert key not in found
        found[key] = np.load(io.BytesIO(archive.read(name))).tobytes()
    for step in (step for step in steps if step.task in calls_in(run)):
        for role, arrays in ("input", step.read * step.begins), ("output", step.written):
            start = f"rank_{run.sink.rank_of(step.task)}", step.task, step.number - 1, role
            expected |= {(*start, slot): array.tobytes() for slot, array in enumerate(arrays)}
    assert {key: found[key] for key in found if key[1] in calls_in(run)} == expected

    again = run_to_end(read_bytes(content), run.inputs, run.seed)
    assert again.history.tasks == run.history.tasks
    assert again.state().communicators == run.state().communicators
    assert diff_runs(again, run).difference is None


@SEEDS
def test_a_trace_has_a_process_for_each_rank(seed):
    run, steps = walk(seed)
    run.seek(len(steps))
    events = json.loads(RUN_DUMPS["trace"].render(run))["traceEvents"]
    assert [e["pid"] for e in events if e["name"] == "process_name"] == list(run.sink.ranks)
    slices = [(e["pid"], not e["name"].endswith("(post)")) for e in events if e["ph"] == "X"]
    assert slices == [(run.sink.rank_of(step.task), step.ends) for step in steps]


@SEEDS
def test_an_order_chosen_by_hand_replays(seed):
    sink, inputs = walk(seed)[0].sink, walk(seed)[0].inputs
    run = Run(sink, inputs)
    while run.position < 12 and run.status == "paused":
        run.step_stream(
            max(stream.id for stream in run.state().streams if stream.status == "ready")
        )
    again = Run(sink, inputs, choices=run.choices)
    again.seek(run.position)
    assert again.state() == run.state()


def summing(ranks):
    tensors = {"x": constant([1, 2]), "sum": tensor([2], offset=0), "y": tensor([2])}
    calls = collective("all_reduce", "x", "sum", name="grads"), collective("barrier")
    return job_of([sink_json(tensors, *calls, kernel("Neg", "sum", "y"), outputs="y")] * ranks)


def test_a_call_s_output_has_one_lifetime_from_its_post():
    run = run_to_end(summing(2))
    steps = defaultdict(list)
    for position, task in enumerate(run.history.tasks):
        steps[task].append(position)
    blocks = [block for block in memory_map(run).blocks if block.name == "rank_0/sum"]
    assert [(block.born, block.died) for block in blocks] == [(steps[0][0], steps[2][0] + 1)]


def test_a_call_is_linked_to_the_same_call_of_its_peers():
    sink = summing(3)
    assert task_view(sink, 4).released_by == [1, 7]
    assert [other.index for other in neighbours(sink, 0).consumers.items] == [2, 3, 6]


def test_a_log_that_names_a_rank_finds_that_rank_s_task():
    sink = summing(12)
    assert [task.index for task in search(sink, "[rank 2] op_name=grads failed").tasks] == [6]
    assert search(sink, "rank_id=10, stream_id=0, task_id=2").guess == 32
    assert {task.device for task in search(sink, "rank_1/ barrier").tasks} == {1}


def test_no_plan_of_a_job_beats_its_lower_bound():
    figures = plan_figures(summing(8))
    assert figures.best_times[0].time_us <= figures.time_us * (1 + 1e-9)


def test_ranks_may_give_one_dimension_different_sizes():
    nodes = node("ReduceSum", "x", "own"), node("AllReduce", "own", "y")
    graph = read(graph_json({"x": tensor(["batch"])}, "x", "y", *nodes))
    inputs = {"rank_0/x": np.ones(2, np.float32), "rank_1/0": np.ones(5, np.float32)}
    sink = compile_graph(Job(ranks={0: graph, 1: graph}), dynamic=["batch"])
    assert [y.tolist() for y in outputs_of(sink, inputs).values()] == [[7], [7]]


def test_a_sink_loop_has_come_as_far_as_its_slowest_rank():
    graph = read(graph_json({"x": tensor()}, "x", "y", node("Neg", "x", "y")))
    run = Run(compile_graph(Job(ranks={0: graph, 1: graph}), sink_size=2))
    while ready := [s.id for s in run.state().streams if s.status == "ready" and not s.device]:
        run.step_stream(ready[0])
    assert run.state().iteration == 0
    run.resume()
    assert run.state().iteration == 2
