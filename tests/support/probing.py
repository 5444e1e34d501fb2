"""Asks all that the server can ask of a sink, and holds the answers to what they promise."""

import json
import random
from dataclasses import replace
from typing import get_args

import msgspec
import numpy as np

from runtime import InputError, Run, check
from runtime.checker.checker import Checker
from runtime.checker.rules.deadlocks import explain_hang
from runtime.compare.diff import diff_runs
from runtime.device.stream import LOST
from runtime.graph.inputs import feed_names
from runtime.run.breakpoints import tasks_of
from runtime.run.state import Breakpoint, BreakpointKind
from runtime.views.describe import summarize, task_page, task_view
from runtime.views.memory_map import memory_map
from runtime.views.neighbours import neighbours
from runtime.views.passes import pass_page
from runtime.views.plan import plan_figures
from runtime.views.search import search
from runtime.views.tensor_plot import tensor_plot
from runtime.views.timeline import extent_of, op_times, timeline

# Mutants often loop for ever.
SMALL_LIMITS = {"TASKSINK_MAX_HISTORY_STEPS": "1500", "TASKSINK_MAX_SEARCH_EFFORT": "60000"}
# The largest number that a route accepts.
_LARGEST = 2**53 - 1


def probe(sink, original, seed):
    rng = random.Random(seed)
    _probe_sink(sink, rng)
    inputs = _feeds(sink, rng)
    try:
        run = Run(sink, inputs, seed=rng.choice([0, seed]))
    except InputError:
        _ask(check, sink, inputs)
        return
    _answer(plan_figures, sink, inputs)
    _probe_check(sink, inputs, rng)
    with run:
        steps = run.length().steps
        for position in (0, steps, rng.randint(0, steps)):
            run.seek(position)
            before = run.state()
            _probe_views(run, rng)
            assert run.state() == before
            _probe_moves(run, rng)
    with Run(sink, inputs) as one, Run(sink, inputs) as twin, Run(original) as other:
        if "values" not in sink.omits:
            assert _answer(diff_runs, one, twin).difference is None
        _ask(diff_runs, one, other)


def _feeds(sink, rng):
    feeds = {}
    for name, queue in sink.queues.items():
        if not queue.drain and rng.random() < 0.5:
            entries = rng.choice([0, 1, 2, 5])
            for feed, shape in zip(feed_names(name, queue), queue.shapes, strict=True):
                feeds[feed] = np.ones((entries, *shape), queue.dtype)
    return feeds


def _answer(question, *arguments, **options):
    """Of a question that cannot be wrong. The answer must be strict JSON."""
    answer = question(*arguments, **options)
    json.dumps(msgspec.to_builtins(answer), allow_nan=False)
    return answer


def _ask(question, *arguments, **options):
    """The answer, or None after an error that has a place, a problem and a cure."""
    try:
        return _answer(question, *arguments, **options)
    except InputError as error:
        parts = error.place, error.problem, error.cure
    assert all(parts)
    return None


def _number(rng, count):
    return rng.choice([0, count, _LARGEST, *[rng.randint(0, count)] * 5])


def _name(sink, rng):
    return rng.choice([*sink.tensors, *(f"{queue}.0" for queue in sink.queues), "no such"])


def _probe_sink(sink, rng):
    count = len(sink.tasks)
    _answer(summarize, sink)
    assert _answer(task_page, sink, offset=0, limit=count).total == count
    for _ in range(3):
        _ask(task_view, sink, _number(rng, count))
        _ask(neighbours, sink, _number(rng, count))
    for text in (_name(sink, rng), " ", f"stream_id={rng.randrange(3)}, task_id={count // 2}"):
        _answer(search, sink, text)


def _probe_views(run, rng):
    sink, length = run.sink, run.furthest
    _answer(run.state, rng.choice([None, 0, 1]))
    _answer(run.output_states)
    assert (_answer(explain_hang, run) is not None) == (run.status == "deadlocked")
    for _ in range(3):
        name = _name(sink, rng)
        (_answer if name in sink.tensors else _ask)(tensor_plot, run, name, _number(rng, 2))
        _answer(run.dynamic_kernel, _number(rng, len(sink.tasks)))
    subjects = {"label": sink.label_tasks, "event": sink.event_tasks, "queue": sink.queues}
    for kind, known in (subjects | {"task": range(len(sink.tasks))}).items():
        if tasks := _ask(tasks_of, sink, kind, rng.choice([*known, _LARGEST])):
            _answer(pass_page, run, tasks, rng.choice([0, 0, 1, _LARGEST]), 20)
    steps, columns = rng.choice([None, _number(rng, length)]), rng.choice([1, 7, 400])
    extent = _answer(extent_of, run, steps)
    whole = _answer(timeline, run, steps=steps, columns=columns)
    assert sum(part.count for track in whole.tracks for part in track.slices) == extent.steps
    assert sum(item.steps for item in _answer(op_times, run, steps).items) == extent.steps
    start, end = sorted(rng.choice([0, 1e308, rng.uniform(0, extent.time_us)]) for _ in range(2))
    _answer(timeline, run, steps=steps, start_us=start, end_us=rng.choice([end, None]), columns=9)
    start, end = sorted(_number(rng, length) for _ in range(2))
    for region in ("dynamic", "static"):
        _answer(memory_map, run, region=region, steps=steps, start=start, end=end, columns=columns)


def _probe_moves(run, rng):
    sink = run.sink
    kind = rng.choice(get_args(BreakpointKind))
    task = rng.choice([*sink.tasks, None])
    point = Breakpoint(
        kind=kind,
        target=rng.choice([None, _name(sink, rng), _number(rng, 3), task and task.op_type]),
        threshold=rng.choice([0.0, -1e308]) if kind in ("above", "below") else None,
        on_pass=rng.choice([None, None, 2, _LARGEST]),
    )
    _ask(run.set_breakpoints, [point, replace(point, enabled=False)])
    _answer(run.run_to_stop, backwards=rng.random() < 0.5, max_steps=rng.choice([0, 50, _LARGEST]))
    _answer(run.state)
    _ask(run.take_branch, _number(rng, 2))
    _ask(run.step_stream, rng.choice([*sink.stream_tasks, _LARGEST]))
    _ask(run.run_to_stop, task=_number(rng, len(sink.tasks)))


def _probe_check(sink, inputs, rng):
    checker = Checker(sink, inputs)
    findings = _answer(checker.report).findings
    index = _number(rng, len(findings))
    (_answer if index < len(findings) else _ask)(checker.finding, index)
    if any(task.is_unsupported for task in sink.tasks):
        return  # The checker runs past one, and a run stops there.
    for index in rng.sample(range(len(findings)), min(len(findings), 4)):
        if witness := _ask(checker.witness, index, rng.choice([0, 0, 1])):
            with Run(sink, inputs, choices=witness.choices) as run:
                assert_shows(run, findings[index], witness.step)
    if checker.plain.method != "partial" and not sink.has_unknowns:
        _assert_nothing_is_missed(sink, inputs, checker.plain)


def _assert_nothing_is_missed(sink, inputs, report):
    kinds, outputs = {finding.kind for finding in report.findings}, set()
    for seed in range(4):
        with Run(sink, inputs, seed=seed) as run:
            run.resume()
            assert "deadlock" in kinds or run.status != "deadlocked"
            assert kinds & {"lost_record", "lost_activation"} or LOST not in run.history.outcomes
            assert set(report.unreached).isdisjoint(run.history.tasks)
            if report.verdict == "proved":
                assert run.status == "finished"
                outputs.add(b"".join(array.tobytes() for array in run.outputs().values()))
    assert len(outputs) <= 1 or "schedule_dependent" in kinds


def assert_shows(run, finding, step):
    """`run` has a witness's choices. At `step` it is just before the fault."""
    run.seek(step)
    assert run.position == step
    if finding.kind == "race":
        assert set(finding.tasks) <= {stream.task for stream in run.state().streams}
    elif finding.kind == "deadlock":
        run.resume()
        assert (run.status, run.blocked_tasks) == ("deadlocked", finding.tasks)
    elif finding.kind in ("lost_record", "lost_activation"):
        run.step()
        assert (run.last_task, run.history.outcomes[step]) == (finding.tasks[0], LOST)
    elif finding.kind in ("task_failed", "out_of_range"):
        run.step()
        assert run.failure.task == finding.tasks[0]
    elif finding.kind != "incomplete" and finding.tasks:
        assert run.next_task in finding.tasks
