"""What is too large is refused before it is allocated, and what is merely long stays cheap."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

from runtime import EagerRun, InputError, Run, compile_graph
from tests.support.documents import (
    body,
    constant,
    graph_json,
    kernel,
    node,
    outputs_of,
    read,
    run_to_end,
    sink_json,
    task,
    tensor,
)
from tests.support.modes import finished, in_both_modes

MIB = 2**20
LIMIT = "TASKSINK_MAX_DEVICE_BYTES"


@pytest.fixture(autouse=True)
def small_device(monkeypatch):
    monkeypatch.setenv(LIMIT, str(16 * MIB))


@contextmanager
def allocating_under(nbytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < nbytes
    finally:
        tracemalloc.stop()


@in_both_modes
@pytest.mark.parametrize("dynamic", [(), ("n",)])
def test_inputs_that_are_too_large_together_are_not_generated(start, dynamic):
    tensors = {name: tensor(["n", 3 * MIB]) for name in "ab"}
    graph = read(graph_json(tensors, "a b", "a b"))
    with allocating_under(4 * MIB), pytest.raises(InputError, match=LIMIT):
        start(graph, dynamic=dynamic)


@in_both_modes
@pytest.mark.parametrize("size", [2**26, 2**45, 2**62])
@pytest.mark.parametrize(
    "grow",
    [
        node("Expand", "one sizes", "y"),
        node("Tile", "one sizes", "y"),
        node("ConstantOfShape", "sizes", "y"),
        node("Range", "zero size step", "y"),
        node("OneHot", "one size pair", "y"),
        node("HannWindow", "size", "y"),
    ],
    ids=lambda entry: entry["op"],
)
def test_an_output_whose_size_comes_at_run_time_fails_its_task(start, grow, size):
    tensors = {"sizes": tensor([1], "int64"), "size": tensor([], "int64")}
    tensors |= {"one": constant([1.0]), "pair": constant([0.0, 1.0])}
    tensors |= {"zero": constant(0, "int64"), "step": constant(1, "int64")}
    graph = read(graph_json(tensors, "sizes size", "y", grow))
    run = start(graph, {"sizes": [size], "size": size})
    with allocating_under(32 * MIB):
        run.resume()
    assert run.failure.op == grow["op"]
    assert LIMIT in run.failure.message or "too large for any device" in run.failure.message


@in_both_modes
def test_an_output_whose_size_depends_on_the_data_is_refused_by_its_bound(start):
    shape = [1, 1, 1, 1, 1, 1, 1, MIB]
    graph = read(graph_json({"x": tensor(shape, "bool")}, "x", "y", node("NonZero", "x", "y")))
    run = start(graph, {"x": np.ones(shape, bool)})
    with allocating_under(8 * MIB):
        run.resume()
    assert LIMIT in run.failure.message


@pytest.mark.parametrize(
    ("shape", "greedy"),
    [
        ([2**28, 0], node("SplitToSequence", "x", "y")),
        ([1, 1, 1], node("MaxUnpool", "x first long", "y", kernel_shape=[1])),
        ([1, 1, 2], node("LpPool", "x", "y", kernel_shape=[1], pads=[2**28] * 2, strides=[2**28])),
    ],
)
def test_what_a_kernel_needs_besides_its_inferred_outputs_counts_too(shape, greedy):
    tensors = {"first": constant([[[0]]], "int64"), "long": constant([1, 1, 2**28], "int64")}
    run = Run(compile_graph(read(graph_json(tensors | {"x": tensor(shape)}, "x", "y", greedy))))
    with allocating_under(8 * MIB):
        run.resume()
    assert LIMIT in run.failure.message


def test_a_window_that_is_nearly_all_padding_is_refused():
    wide = node("LRN", "x", "y", size=2**31)
    with pytest.raises(InputError, match=r"LRN.*a window of 2,147,483,648 elements"):
        Run(compile_graph(read(graph_json({"x": tensor([1, 3, 2, 2])}, "x", "y", wide))))


@pytest.mark.parametrize("shape", [[0, 2**62, 2**62], [2**60], [1] * 33])
def test_a_shape_that_no_array_can_have_is_refused_by_its_node(shape):
    fill = node("ConstantOfShape", "shape", "y", name="fill")
    with pytest.raises(InputError, match=r"Node 'fill'.*(too large for any device|33 axes)"):
        compile_graph(read(graph_json({"shape": constant(shape, "int64")}, "", "y", fill)))


@pytest.mark.parametrize("op", ["Not", "NonZero"])
def test_folding_stops_at_its_budget_and_tasks_do_the_rest(op, monkeypatch):
    mask = np.ones(1000, bool)
    expected = ~mask if op == "Not" else np.array(np.nonzero(mask))
    monkeypatch.setenv("TASKSINK_MAX_FOLDED_BYTES", str(2 * expected.nbytes))
    nodes = [node(op, "mask", name) for name in "abcde"]
    sink = compile_graph(
        read(graph_json({"mask": constant(mask, "bool")}, "", "a b c d e", *nodes))
    )
    assert [entry.op_type for entry in sink.tasks].count(op) == 3
    for value in outputs_of(sink).values():
        np.testing.assert_array_equal(value, expected)


def test_a_queue_takes_the_bytes_of_its_entries_and_no_more():
    def with_queue(shape):
        queues = {"q": {"size": 2**20, "dtype": "int8", "shapes": [shape]}}
        return read(sink_json({}, task("queue_clear", queue="q"), queues=queues))

    with allocating_under(4 * MIB):
        assert run_to_end(with_queue([])).status == "finished"
        with pytest.raises(InputError, match=f"Queue 'q'.*{LIMIT}"):
            Run(with_queue([1024]))


def test_an_endless_loop_cannot_fill_the_host_through_a_drained_queue():
    queues = {"q": {"size": 1, "dtype": "int8", "shapes": [[MIB]], "drain": True}}
    put = task("queue_put", queue="q", inputs=["x"])
    loop = task("label_set", label=0), put, task("label_goto", label=0)
    run = Run(read(sink_json({"x": tensor([MIB], "int8")}, *loop, queues=queues)))
    run.resume(max_steps=300)
    assert LIMIT in run.failure.message


def test_kernels_share_the_buffers_that_the_sink_does_not_plan():
    adding = kernel("Neg", "x", "y", atomic=True)
    tensors = {"x": tensor([MIB // 4], value=1), "y": tensor([MIB // 4], value=0)}
    sink = read(sink_json(tensors, *[adding] * 50, outputs="y"))
    with allocating_under(10 * MIB):
        assert (outputs_of(sink)["y"] == -50).all()


def test_a_task_list_without_values_takes_no_memory():
    tensors = {"a": tensor([2**45], unknown=True), "b": tensor([2**45])}
    tasks = task("clean", tensors=["b"]), task("memcpy", src="a", dst="b")
    run = run_to_end(read(sink_json(tensors, *tasks, outputs="b")))
    assert (run.status, run.tensor_state("b").content) == ("finished", "unknown")


def test_eager_mode_lets_go_of_large_tensors_as_it_runs(monkeypatch):
    monkeypatch.setattr("runtime.eager.driver._SLICE_SECONDS", 60)
    nodes = [node("Neg", f"v{number}", f"v{number + 1}") for number in range(60)]
    run = EagerRun(read(graph_json({"v0": tensor([MIB])}, "v0", "v60", *nodes)))
    with allocating_under(100 * MIB):
        np.testing.assert_array_equal(finished(run)["v60"], run.inputs["v0"])


def test_the_largest_stream_id_leaves_room_for_the_sink_loop():
    pinned = node("Neg", "x", "y", stream=2**32 - 1)
    sink = compile_graph(read(graph_json({"x": tensor()}, "x", "y", pinned)), sink_size=2)
    assert list(sink.stream_tasks) == [0, 1, 2, 2**32 - 1]
    assert outputs_of(sink, {"x": [1, 2, 3, 4]})["y"].tolist() == [-1, -2, -3, -4]


def test_too_many_pinned_streams_are_refused():
    nodes = [node("Neg", "x", f"y{number}", stream=number) for number in range(2049)]
    with pytest.raises(InputError, match=r"'Default/Neg-op2048'.*2,049 different streams"):
        compile_graph(read(graph_json({"x": tensor()}, "x", "y0", *nodes)))


def test_a_crowd_on_one_event_is_let_through_one_by_one():
    crowd = range(1, 1001)
    tasks = [
        task(kind, stream, event=7) for stream in crowd for kind in ("event_wait", "event_record")
    ]
    sink = read(sink_json({}, task("event_record", event=7), *tasks))
    with allocating_under(8 * MIB):
        run = Run(sink)
    run.resume(max_steps=101)
    assert list(run.history.tasks) == list(range(101))


def test_views_that_share_their_sources_are_inferred_once_each():
    tensors = {"v0": constant([1], "int64"), "y": tensor([1], "int64")}
    for number in range(1, 1201):
        view = {"op": "Reshape", "inputs": [f"v{number - 1}"]}
        tensors[f"v{number}"] = tensor([None], "int64", alias_of=f"v{number - 1}", view=view)
    sink = read(sink_json(tensors, task("memcpy", src="v1200", dst="y"), outputs="y"))
    assert sink.layout.backing("v1200") == ["v0"]
    assert outputs_of(sink)["y"].tolist() == [1]


@in_both_modes
def test_a_chain_of_calls_may_be_deeper_than_pythons_stack(start):
    depth = 1200
    functions = {f"f{depth}": body("v", "w", node("Abs", "v", "w"))}
    for number in range(depth):
        call = node("Call", "v", "r", function=f"f{number + 1}")
        functions[f"f{number}"] = body("v", "w", call, node("Add", "r v", "w"))
    first = node("Call", "x", "y", function="f0")
    graph = read(graph_json({"x": tensor([])}, "x", "y", first, functions=functions))
    assert finished(start(graph, {"x": -1}))["y"] == 1 - depth


def scanning(passes):
    step = body("i go", "go row", node("Add", "x i", "row"))
    tensors = {"n": constant(passes, "int64"), "x": tensor([64], "int64")}
    loop = node("Loop", "n", "rows", body=step)
    return read(graph_json(tensors, "x", "rows", loop))


@in_both_modes
def test_the_simulated_time_of_a_scan_is_linear_in_its_passes(start):
    times = []
    for passes in (100, 200, 300):
        finished(run := start(scanning(passes)))
        times.append(run.state().time_us)
    assert times[2] - times[1] == pytest.approx(times[1] - times[0], rel=1e-3)


@in_both_modes
def test_a_scan_output_is_right_after_going_back_and_forth(start):
    run = start(scanning(50), {"x": np.arange(64)})
    for step in (200, 40, 130, 7):
        run.seek(step)
    np.testing.assert_array_equal(finished(run)["rows"], np.arange(50)[:, None] + np.arange(64))
