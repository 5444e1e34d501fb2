import numpy as np
import pytest

from runtime import EagerRun, compile_graph, read_model
from tests.support.documents import EXAMPLES, outputs_of, run_to_end

GRAPH = read_model(EXAMPLES / "training.json")
BATCHES = dict(np.load(EXAMPLES / "training.inputs.npz"))


def first(count):
    return {name: array[:count] for name, array in BATCHES.items()}


def trained_by_numpy(batches):
    w1, b1, w2, b2 = (GRAPH.values[name].astype(float) for name in ("w1", "b1", "w2", "b2"))
    losses = []
    for x, y in zip(*batches.values(), strict=True):
        h = np.tanh(x @ w1 + b1)
        error = h @ w2 + b2 - y
        losses.append((error**2).mean())
        step = 0.02 * error
        hidden = step @ w2.T * (1 - h**2)
        w1, b1, w2, b2 = w1 - x.T @ hidden, b1 - hidden.sum(0), w2 - h.T @ step, b2 - step.sum(0)
    return {"w1": w1, "b1": b1, "w2": w2, "b2": b2, "losses.0": np.array(losses)}


def assert_trained(outputs, batches):
    for name, expected in trained_by_numpy(batches).items():
        np.testing.assert_allclose(outputs[name], expected, rtol=1e-3, atol=1e-5, err_msg=name)


def test_a_network_trains_for_200_iterations_in_one_launch():
    run = run_to_end(compile_graph(GRAPH, sink_size=200), BATCHES)
    assert_trained(run.outputs(), BATCHES)
    losses, state = run.tensor("losses.0"), run.state()
    assert losses[-20:].mean() < losses[:20].mean() / 4
    assert (state.status, state.iteration, state.usage.launches) == ("finished", 200, 1)


@pytest.mark.parametrize("seed", range(1, 25))
def test_the_loop_is_right_under_every_schedule(seed):
    sink = compile_graph(GRAPH, sink_size=6, streams=1 + seed % 4)
    assert_trained(outputs_of(sink, first(6), seed), first(6))


def test_eager_mode_trains_alike():
    run = EagerRun(GRAPH, first(10), sink_size=10)
    run.resume()
    assert_trained(run.outputs(), first(10))


def test_the_next_batch_is_fetched_during_this_iteration():
    run = run_to_end(compile_graph(GRAPH, sink_size=5), first(5))
    names = [run.sink.task_name(task) for task in run.history.tasks]
    fetches, updates = (
        [i for i, name in enumerate(names) if name == wanted]
        for wanted in ("next_batch", "update/w1")
    )
    assert fetches[1] < updates[0]


def test_a_second_launch_counts_from_zero_and_goes_on_training():
    run = run_to_end(compile_graph(GRAPH, sink_size=3), first(3))
    run.restart({name: array[3:6] for name, array in BATCHES.items()})
    run.resume()
    np.testing.assert_allclose(run.tensor("w1"), trained_by_numpy(first(6))["w1"], rtol=1e-4)


def test_too_few_batches_are_a_deadlock():
    run = run_to_end(compile_graph(GRAPH, sink_size=5), first(3))
    assert (run.status, run.state().iteration) == ("deadlocked", 3)
