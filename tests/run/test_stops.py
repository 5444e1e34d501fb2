"""Breakpoints and histories, against a run that is taken one step at a time."""

import random
from collections import Counter

import numpy as np
import pytest

from runtime import InputError, Run, compile_graph
from runtime.run.breakpoints import tasks_of
from runtime.run.state import Breakpoint
from runtime.views.passes import pass_page
from runtime.views.search import search
from tests.support.documents import (
    constant,
    kernel,
    read,
    run_to_end,
    sample_sink,
    sink_json,
    tensor,
)
from tests.support.random_graphs import RandomModel


def random_points(sink, rng):
    task = rng.randrange(len(sink.tasks))
    on_pass = rng.choice([None, 1, 2])
    points = [
        Breakpoint(kind="task", target=task, on_pass=on_pass),
        Breakpoint(kind="op", target=rng.choice(sink.tasks).op_type, on_pass=on_pass),
        Breakpoint(kind="above", threshold=rng.choice([0.5, 2.0])),
        Breakpoint(kind="below", threshold=-1.0, on_pass=on_pass),
        Breakpoint(kind="task", target=task, enabled=False),
        *(Breakpoint(kind="label", target=label, on_pass=on_pass) for label in sink.label_tasks),
        *(Breakpoint(kind="event", target=event) for event in sink.event_tasks),
    ]
    return rng.sample(points, rng.randint(1, 3))


def written_values(run, task):
    for name in task.writes:
        if run.tensor_state(name).shape is not None:
            yield from run.tensor(name).astype(float).flat


def stops_by_single_steps(sink, seed, points):
    run, passes, stops = Run(sink, seed=seed), Counter(), set()
    while (index := run.state().next_task) is not None:
        task = sink.tasks[index]
        passes[index] += 1
        run.step()
        subjects = {"task": index, "op": task.op_type, "event": getattr(task, "event", None)}
        subjects["label"] = task.label if task.type == "label_set" else None
        for point in points:
            if not point.enabled or point.on_pass not in (None, passes[index]):
                continue
            if point.kind in subjects:
                if subjects[point.kind] == point.target:
                    stops.add(run.position - 1)
                continue
            sign = 1 if point.kind == "above" else -1
            if any(sign * value > sign * point.threshold for value in written_values(run, task)):
                stops.add(run.position)
    return stops, run.position


def visited(run, **direction):
    positions = [run.position]
    while True:
        run.run_to_stop(**direction)
        if run.position == positions[-1]:
            return positions
        positions.append(run.position)


@pytest.mark.parametrize("case", [*range(12), "label_loop", "queue_pipeline", "switch_loop"])
def test_continuing_visits_exactly_the_stops_in_both_directions(case):
    rng = random.Random(str(case))
    sink = sample_sink(case) if isinstance(case, str) else compile_graph(RandomModel(case).graph())
    for seed in 0, 7, 8:
        points = random_points(sink, rng)
        stops, end = stops_by_single_steps(sink, seed, points)
        run = Run(sink, seed=seed)
        run.set_breakpoints(points)
        assert visited(run) == sorted({0, *stops, end})
        assert visited(run, backwards=True) == sorted({0, *stops, end}, reverse=True)
        assert visited(run) == sorted({0, *stops, end})
        for position in range(min(end + 1, 60)):
            run.seek(position)
            assert bool(run.state().hits) == (position in stops)


def test_a_far_pass_and_a_far_threshold_are_found_from_either_side():
    document = sink_json(
        {"y": tensor([], value=0.0), "one": constant(1.0)},
        {"type": "label_set", "stream": 0, "label": 0},
        kernel("Add", "y one", "y"),
        {"type": "label_goto", "stream": 0, "label": 0},
    )
    run = Run(read(document))
    run.set_breakpoints([Breakpoint(kind="label", target=0, on_pass=20_000)])
    run.run_to_stop()
    assert (run.position, run.tensor("y")) == (3 * 19_999, 19_999)
    run.set_breakpoints([Breakpoint(kind="below", target="y", threshold=18_000)])
    run.run_to_stop(backwards=True)
    assert run.tensor("y") == 17_999
    run.run_to_stop(max_steps=500)
    assert run.position == 3 * 17_999 - 1 + 500


def test_watchpoints_follow_a_tensor_and_take_no_poison_for_a_nan():
    tensors = {
        "x": constant([1.0, -1.0]),
        "whole": tensor([4]),
        "half": tensor([2], alias_of="whole"),
        "root": tensor([2]),
    }
    tasks = [kernel("Neg", "x", "half"), kernel("Sqrt", "x", "root"), kernel("Neg", "root", "half")]
    run = Run(read(sink_json(tensors, *tasks, kernel("Neg", "x", "root"))))
    for kind, target, stops in [
        ("non_finite", "whole", [3]),
        ("non_finite", None, [2, 3]),
        ("write", "whole", [1, 3]),
    ]:
        run.seek(0)
        run.set_breakpoints([Breakpoint(kind=kind, target=target)])
        assert visited(run) == [0, *stops, 4]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"kind": "op", "target": "add"}, "Did you mean 'Add'"),
        ({"kind": "label", "target": 9}, "It has 0, 1"),
        ({"kind": "task", "target": 6}, "from 0 to 5"),
        ({"kind": "event"}, "no target"),
        ({"kind": "above", "target": "y"}, "needs a threshold"),
        ({"kind": "write", "target": "nothing"}, "no such tensor"),
    ],
)
def test_a_breakpoint_that_can_never_hold_is_refused(fields, complaint):
    with pytest.raises(InputError, match=complaint):
        Run(sample_sink("label_loop")).set_breakpoints([Breakpoint(**fields)])


@pytest.mark.parametrize("name", ["early_record", "switch_loop"])
@pytest.mark.parametrize("seed", range(4))
def test_each_wait_in_a_history_names_the_record_that_released_it(name, seed):
    run = run_to_end(sample_sink(name), seed=seed)
    set_by = {}
    passes = pass_page(run, list(range(len(run.sink.tasks))), 0, 10_000).items[::-1]
    assert [entry.task for entry in passes] == list(run.history.tasks)
    for entry in passes:
        assert entry.number == run.history.tasks[: entry.step].count(entry.task)
        event = getattr(run.sink.tasks[entry.task], "event", None)
        if entry.type == "event_record":
            assert entry.lost == (event in set_by)
            set_by.setdefault(event, entry.step)
        elif entry.type == "event_wait":
            assert entry.cause.step == set_by.pop(event)


def test_a_label_names_the_jump_of_each_pass():
    run = run_to_end(sample_sink("label_loop"))
    page = pass_page(run, tasks_of(run.sink, "label", 0), 0, 10)
    assert [(p.step, p.cause and p.cause.step) for p in page.items] == [(11, 10), (6, 5), (1, None)]


def test_each_get_names_the_put_of_its_entry():
    run = run_to_end(sample_sink("queue_pipeline"))
    passes = pass_page(run, tasks_of(run.sink, "queue", "data"), 0, 10).items
    puts = [entry.step for entry in passes if entry.type == "queue_put"]
    assert [entry.cause.step for entry in passes if entry.type == "queue_get"] == puts != []


def test_a_name_in_a_log_wins_and_bare_ids_are_a_guess():
    names = ["failed", "net/Relu-op3", *(f"net/Neg-op{n}" for n in range(6))]
    tasks = [kernel("Neg", "x", "x", 2 * (n > 1), name=name) for n, name in enumerate(names)]
    sink = read(sink_json({"x": constant(np.ones(2))}, *tasks))

    def found(text):
        matches = search(sink, text)
        return matches.basis, [task.index for task in matches.tasks], matches.guess

    log = "[ERROR] Task run failed, stream_id=2, task_id=3"
    assert found(log) == ("guess", [3, 4, 5, 6, 7], 5)
    assert found("stream 2, task 30") == ("guess", [5, 6, 7], None)
    assert found("stream 9, task 0") == ("guess", [2, 0, 3, 4, 1], None)
    assert found("stream 9, task 30") == ("guess", [], None)
    assert found(f"{log}, fault kernel_name=net/Relu-op3_17.") == ("log", [1], None)
    assert found(f"{log}, op name:failed") == ("log", [0], None)
    assert found("Dump of node net/Neg-op4 follows") == ("log", [6], None)
    assert found("relu") == ("words", [1], None)
