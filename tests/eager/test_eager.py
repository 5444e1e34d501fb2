import threading

import numpy as np
import pytest

from runtime import EagerRun, Run, compile_graph, read_model
from runtime.eager.async_queue import AsyncQueue, AsyncTask
from runtime.eager.comparison import compare_modes
from runtime.eager.kernel_task import KernelTaskContext
from runtime.errors import OperandError
from tests.support.documents import DATA, EXAMPLES, constant, graph_json, node, read, tensor


class Calls(AsyncTask):
    def __init__(self, action):
        self.run = action

    def run(self): ...


def test_the_queue_runs_tasks_in_order_on_its_worker_while_the_host_goes_on():
    queue, gate, seen = AsyncQueue(), threading.Event(), []
    queue.push(Calls(gate.wait))
    for number in range(3):
        queue.push(
            Calls(lambda number=number: seen.append((number, threading.current_thread().name)))
        )
    assert not seen
    gate.set()
    queue.wait()
    queue.worker_join()
    assert seen == [(number, "tasksink-eager") for number in range(3)]


def test_a_failure_drops_the_tasks_behind_it_and_is_raised_once_at_the_next_wait():
    queue, seen = AsyncQueue(), []
    queue.push(Calls(lambda: 1 / 0))
    queue.push(behind := Calls(lambda: seen.append("behind")))
    with pytest.raises(ZeroDivisionError):
        queue.wait()
    queue.push(Calls(lambda: seen.append("later")))
    queue.wait()
    queue.worker_join()
    assert (seen, type(behind.exception)) == (["later"], ZeroDivisionError)


@pytest.mark.parametrize(
    ("index", "message"), [(0, "input 0 is null"), (1, "no input 1"), (-1, "no input -1")]
)
def test_a_context_refuses_a_bad_index_and_a_null_address(index, message):
    with pytest.raises(OperandError, match=message):
        KernelTaskContext(None, [None], [], None).get_input_addr(index)


def test_views_are_packed_only_when_needed_and_an_assignment_is_a_copy():
    run = EagerRun(read_model(EXAMPLES / "eager_views.json"))
    run.resume()
    launches = run.launches()
    assert [launch.kind for launch in launches] == ["view", "contiguous", "view", "kernel", "copy"]
    assert launches[0].inputs[0].address == launches[0].outputs[0].address
    assert run.tensor("change").tolist() == [1, 4, 2, 5, 3, 6]
    run.restart()
    run.resume()
    run.seek(4)
    assert run.tensor("change").tolist() == [0] * 6


def test_a_failing_kernel_is_named_and_what_was_queued_behind_it_is_dropped():
    nodes = node("Neg", "x", "a"), node("Gather", "a i", "b", name="pick"), node("Abs", "b", "y")
    run = EagerRun(read(graph_json({"x": tensor(), "i": constant([7], "int64")}, "x", "y", *nodes)))
    run.resume()
    assert (run.status, run.position, run.failure.op) == ("failed", 2, "Gather")
    assert [launch.status for launch in run.launches()] == ["done", "failed", "dropped"]
    assert run.tensor_state("y").content == "unwritten"
    run.step(-1)
    assert run.status == "paused"


def test_an_empty_queue_is_a_deadlock():
    run = EagerRun(read_model(EXAMPLES / "training.json"))
    run.resume()
    assert (run.status, run.state().streams[0].waits_for) == ("deadlocked", "queue 'batches'")


@pytest.mark.parametrize("name", ["while_if", "mask_select", "llama_dynamo"])
def test_both_modes_agree_and_the_sink_needs_fewer_launches(name):
    graph, inputs = (
        read_model(DATA / "onnx" / name / "model.onnx"),
        dict(np.load(DATA / "onnx" / name / "inputs_0.npz")),
    )
    found = compare_modes(Run(compile_graph(graph), inputs), EagerRun(graph, inputs))
    assert found.same_outputs
    assert found.sink.usage.launches < found.eager.usage.launches


def test_a_failed_run_is_the_same_however_it_was_stepped():
    nodes = node("Gather", "x i", "a"), node("Abs", "a", "y")
    graph = read(graph_json({"x": tensor(), "i": constant([7], "int64")}, "x", "y", *nodes))
    stepped, resumed = EagerRun(graph), EagerRun(graph)
    stepped.step()
    resumed.resume()
    assert (stepped.state(), stepped.launches()) == (resumed.state(), resumed.launches())
