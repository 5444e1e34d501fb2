import random
from collections import deque

import numpy as np
import pytest

from runtime import InputError, Run, Sink, compile_graph
from runtime.device.memory import DeviceMemory
from runtime.device.queues import DeviceQueue
from runtime.graph.model import Queue
from tests.support.documents import (
    constant,
    graph_json,
    node,
    outputs_of,
    read,
    run_to_end,
    sink_json,
    task,
    tensor,
)


def queue_json(size=2, **fields):
    return {"q": {"size": size, "dtype": "float32", "shapes": [[]], **fields}}


def getter(count, **fields):
    gets = [task("queue_get", queue="q", outputs=["y"], cost_us=1)] * count
    return read(sink_json({"y": tensor([])}, *gets, outputs="y", queues=queue_json(**fields)))


@pytest.mark.parametrize("seed", range(20))
def test_the_ring_behaves_as_a_bounded_deque(seed):
    rng = random.Random(seed)
    size, memory = rng.randint(1, 5), DeviceMemory(Sink(tensors={}, tasks=()))
    queue = DeviceQueue("q", Queue(size=size, dtype=np.dtype("int32"), shapes=((), (2,))), memory)
    queue.create()
    model, out = deque(), [np.empty((), "int32"), np.empty(2, "int32")]
    for number in range(200):
        action = rng.choices(["put", "pop", "peek", "clear"], [9, 6, 3, 1])[0]
        if action == "put":
            assert queue.put([np.array(number), np.full(2, -number)]) == (len(model) < size)
            model.extend([number] * (len(model) < size))
        elif action == "clear":
            queue.clear()
            model.clear()
        else:
            assert queue.get(out, action == "pop") == bool(model)
            if model:
                front = model.popleft() if action == "pop" else model[0]
                assert (out[0], out[1].tolist()) == (front, [-front] * 2)
        assert (queue.available_size(), queue.is_empty(), queue.is_full()) == (
            len(model),
            not model,
            len(model) == size,
        )
    queue.free()
    assert memory.used_bytes == 0


def test_a_put_blocks_on_a_full_queue():
    puts = [task("queue_put", queue="q", inputs=["x"])] * 3
    run = run_to_end(read(sink_json({"x": constant(1.0)}, *puts, queues=queue_json())))
    assert (run.status, run.position, run.state().streams[0].waits_for) == (
        "deadlocked",
        2,
        "room in queue 'q'",
    )


@pytest.mark.parametrize(
    ("fed", "status"), [(0, "deadlocked"), (4, "deadlocked"), (5, "finished"), (9, "finished")]
)
def test_entries_are_never_made_up(fed, status):
    run = run_to_end(getter(5), {"q.0": np.arange(fed)} if fed else None)
    assert (run.status, run.position) == (status, min(fed, 5))


def test_a_slow_host_delays_the_stream_but_is_no_deadlock():
    for interval, expected in ((0, 5), (100, 501)):
        run = Run(getter(5), {"q.0": np.arange(5)}, host_interval_us=interval)
        run.resume()
        assert (run.status, run.tensor("y"), run.state().time_us) == ("finished", 4, expected)


def test_a_feed_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match=r"'q\.0'.*\[3, 2\]"):
        Run(getter(1), {"q.0": np.zeros((3, 2))})


def test_a_put_that_the_host_has_no_room_for_fails_and_has_no_effect(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_DEVICE_BYTES", "20000")
    queues = {"q": {"size": 1, "dtype": "float32", "shapes": [[128]], "drain": True}}
    put = task("queue_put", queue="q", inputs=["x"])
    tasks = task("label_set", label=0), put, task("label_goto", label=0)
    run = run_to_end(read(sink_json({"x": tensor([128], value=1)}, *tasks, queues=queues)))
    assert "drained from queue 'q'" in run.failure.message
    assert len(run.drained()["q.0"]) == run.history.tasks.count(1) - 1


def test_the_host_drains_a_queue_at_its_own_pace():
    tensors = {f"x{k}": constant(float(k)) for k in range(4)}
    puts = [task("queue_put", queue="q", inputs=[name], cost_us=1) for name in tensors]
    run = run_to_end(
        read(sink_json(tensors, *puts, queues=queue_json(1, drain=True, host_interval_us=10)))
    )
    assert (run.outputs()["q.0"].tolist(), run.state().time_us) == ([0, 1, 2, 3], 34)
    run.seek(2)
    assert run.tensor("q.0").tolist() == [0, 1]


def test_graphs_use_queues_through_operators_in_list_order():
    document = graph_json(
        {"x": tensor([])},
        "x",
        "first again second stored left",
        node("TensorsQueuePut", "minus", "", queue="q"),
        node("TensorsQueuePut", "x", "", queue="q"),
        node("TensorsQueueSize", "", "stored", queue="q"),
        node("TensorsQueueGet", "", "first", queue="q", pop=False),
        node("TensorsQueueGet", "", "again", queue="q"),
        node("TensorsQueueGet", "", "second", queue="q", pop=False),
        node("TensorsQueueClear", "", "", queue="q"),
        node("TensorsQueueSize", "", "left", queue="q"),
        node("Neg", "x", "minus"),
        queues=queue_json(),
    )
    assert list(outputs_of(compile_graph(read(document)), {"x": 7}).values()) == [-7, -7, 7, 2, 0]
