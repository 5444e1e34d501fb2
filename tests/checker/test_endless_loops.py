"""An endless loop is told long before the step limit, and a long one is not taken for it."""

import random
from collections import Counter
from itertools import product

import pytest

from runtime import Run, check, compile_graph
from runtime.checker.engine import cycles
from tests.support.documents import constant, kernel, read, sink_json, task, tensor
from tests.support.onnx_text import graph_of, parsed

FAR = 2**62


def counting(stream, *inner, dtype="int64", start=0, by=1, bound=FAR, test="Less", label=None):
    """The tensors and tasks of `do inner; i += by while test(i, bound)`."""
    top = 10 * stream if label is None else label
    i, step, end, more = (f"{name}{top}" for name in ("i", "by", "bound", "more"))
    tensors = {n: constant(v, dtype) for n, v in {i: start, step: by, end: bound}.items()}
    return tensors | {more: tensor([], "bool")}, [
        task("label_set", stream, label=top),
        *inner,
        kernel("Add", f"{i} {step}", i, stream),
        kernel(test, f"{i} {end}", more, stream),
        task("label_switch", stream, index=more, labels=[top + 1, top]),
        task("label_set", stream, label=top + 1),
    ]


def sink_of(*parts, **fields):
    tensors = {name: entry for own, _ in parts for name, entry in own.items()}
    return read(sink_json(tensors, *(entry for _, tasks in parts for entry in tasks), **fields))


def spinning(stream):
    work = kernel("Neg", f"x{stream}", f"x{stream}", stream, cost_us=1 + stream**0.5)
    jumps = (task(kind, stream, label=stream) for kind in ("label_set", "label_goto"))
    return {f"x{stream}": tensor(value=1)}, [next(jumps), *[work] * (1 + stream % 4), next(jumps)]


def ring():
    def turn(s):
        return task("event_wait", s, event=s), task("event_record", s, event=(s + 1) % 3)

    return sink_of(
        ({}, [task("event_record", event=0)]), *(counting(s, *turn(s)) for s in range(3))
    )


def nested():
    tensors, inner = counting(0, bound=20, label=4)
    outer = counting(0, task("memcpy", src="zero", dst="i4"), *inner)
    return sink_of((tensors | {"zero": constant(0, "int64")}, []), outer)


def exported_while():
    model = parsed("""g (float[4] x) => (float[4] y)
        <int64 n = {9223372036854775807}, bool t = {1}> {
        y = Loop (n, t, x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
            a = Neg (v)
            b = Abs (v)
            w = Max (a, b)
            d = Identity (c)
        }>
    }""")
    return compile_graph(graph_of(model), streams=2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: sink_of(*map(spinning, range(12))),
        lambda: sink_of(counting(0, dtype="int16", by=2, bound=2**15 - 1)),
        lambda: sink_of(counting(0, dtype="float16", bound=4000)),
    ],
)
def test_a_loop_whose_state_repeats_never_ends(make):
    report = check(make())
    assert (report.verdict, report.steps < 20_000) == ("faulty", True)
    assert "never ends" in report.findings[0].message


@pytest.mark.parametrize(
    "make",
    [
        lambda: sink_of(counting(0, dtype="float32", by=0.1, bound=1e9)),
        lambda: sink_of(counting(0), ({"u": tensor([], "int32", unknown=True)}, [])),
        ring,
        nested,
        exported_while,
    ],
)
def test_a_loop_whose_counter_outlasts_the_step_limit_is_told_early(make):
    report = check(make())
    assert (report.verdict, report.steps < 50_000) == ("inconclusive", True)
    assert "may_not_end" in {finding.kind for finding in report.findings}


def test_a_task_that_fails_early_in_such_a_loop_is_still_found():
    tensors = {"zero_at": constant(2000, "int64"), "d": tensor([], "int64")}
    inner = kernel("Sub", "i0 zero_at", "d"), kernel("Div", "by0 d", "d")
    assert check(sink_of((tensors, []), counting(0, *inner))).findings[0].kind == "task_failed"


def test_a_kernel_that_would_fail_only_after_the_last_pass_is_no_fault():
    tensors = {"most": constant(500, "int64"), "left": tensor([], "int64")}
    step = kernel("Sub", "most i0", "left"), kernel("Div", "left left", "by0")
    assert check(sink_of((tensors, []), counting(0, *step, bound=500))).verdict == "proved"


def test_a_counter_that_goes_on_at_random_is_not_taken_to_stand_still():
    tensors = {"one": constant(1), "ratio": constant(0.5), "training": constant(True, "bool")}
    for ratio, seed in product(["ratio", ""], range(3)):
        step = kernel("Dropout", "", "by0", attrs={"seed": seed})
        step["inputs"] = ["one", ratio, "training"]
        loop = counting(0, step, dtype="float32", bound=600)
        assert check(sink_of((tensors, []), loop)).verdict == "proved"


def test_a_loop_that_waits_for_a_slow_stream_or_uses_up_a_feed_is_not_endless():
    queues = {"q": {"size": 2, "dtype": "float32", "shapes": [[4]]}}
    tensors = {"x": tensor(value=1), "y": tensor(), "n": tensor([], "int64")}
    polling = [
        task("label_set", label=0),
        task("queue_size", queue="q", output="n"),
        task("label_switch", index="n", labels=[0, 1]),
        task("label_set", label=1),
    ]
    slow = [kernel("Neg", "x", "y", 1, cost_us=5000), task("queue_put", 1, queue="q", inputs=["x"])]
    assert check(sink_of((tensors, polling + slow), queues=queues)).verdict == "inconclusive"
    getting = counting(0, task("queue_get", queue="q", outputs=["y"]))
    report = check(sink_of((tensors, []), getting, queues=queues), {"q.0": [[0] * 4] * 400})
    assert report.findings[0].cause == "starved_queue"


def random_loop(seed):
    """A counter that may wrap, saturate or be folded back, beside a second that it feeds."""
    rng = random.Random(seed)
    dtype = rng.choice(["int8", "int16", "int16", "int32", "float16", "float32"])
    most = 127 if dtype == "int8" else 2048
    by = rng.choice([1, 1, 2, -1, 3, *[0.3] * dtype.startswith("float")])
    tensors = {"k": constant(rng.randint(2, most), dtype), "sum": constant(0, dtype)}
    inner = rng.choice([
        [],
        [kernel("Mod", "i0 k", "i0", attrs={"fmod": 1})],
        [kernel("Min", "i0 k", "i0")],
        [task("memcpy", src="i0", dst="sum"), kernel("Abs", "sum", "i0")],
        [kernel("Add", "sum by0", "sum"), kernel("Sub", "bound0 by0", "bound0")],
        [kernel("Add", "sum by0", "sum"), kernel("Max", "i0 sum", "i0")],
        [kernel("ReduceMax", "i0", "sum"), task("memcpy", src="sum", dst="i0")],
    ])  # fmt: skip
    loop = counting(0, *inner, dtype=dtype, by=by, bound=rng.randint(most // 2, most))
    return sink_of((tensors, []), loop)


def compare_with_a_plain_run(seed, limit=6000):
    sink = random_loop(seed)
    report, run = check(sink, max_steps=limit), Run(sink)
    run.resume(max_steps=limit)
    assert (report.verdict == "proved") == (run.status == "finished")
    if report.verdict == "faulty":
        run.resume(max_steps=5 * limit)
        assert run.status == "paused"
    return report.verdict


def test_counters_agree_with_a_plain_run(monkeypatch):
    # Or else the check would run on to the limit, and so hide a wrong count.
    monkeypatch.setattr(cycles, "_LAST_EFFORT", 0)
    assert len(Counter(map(compare_with_a_plain_run, range(16)))) == 3
