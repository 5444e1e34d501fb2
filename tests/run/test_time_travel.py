import random

import numpy as np
import pytest

from runtime import InputError, Run, compile_graph
from runtime.run import checkpoints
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


def everything(run):
    sink, device = run.sink, run.device
    placed = {name: device.bytes_of(name).tobytes() for name in sink.layout.placements}
    slots = {
        name: (slot.placement, slot.value.shape, slot.value.tobytes())
        for name, slot in device.slots.items()
    }
    return run.state(), placed, slots, repr(run.model.state_keys(["report"])[0])


@pytest.fixture
def dense_checkpoints(monkeypatch):
    monkeypatch.setattr(checkpoints, "_REPLAY_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_WORK_RATIO", 0)


@pytest.mark.usefixtures("dense_checkpoints")
@pytest.mark.parametrize("case", [*range(8), "queue_pipeline", "early_record", "switch_loop"])
def test_any_walk_gives_the_state_of_a_fresh_run_to_that_step(case):
    rng = random.Random(str(case))
    is_sample = isinstance(case, str)
    sink = (
        sample_sink(case) if is_sample else compile_graph(RandomModel(case, dynamic=True).graph())
    )
    seed = rng.choice([0, rng.randrange(1000)])
    length = run_to_end(sink, seed=seed).position
    walked = Run(sink, seed=seed)
    for _ in range(12):
        if rng.random() < 0.5:
            walked.seek(rng.randint(0, length + 3))
        else:
            walked.step(rng.randint(-9, 9))
        fresh = Run(sink, seed=seed)
        for _ in range(walked.position):
            fresh.step()
        assert everything(walked) == everything(fresh)


@pytest.mark.usefixtures("dense_checkpoints")
def test_checkpoints_keep_to_their_budget_and_leave_the_weights_out(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_CHECKPOINT_BYTES", "20000")
    tensors = {
        "w": tensor([10**6], value=1.0),
        "y": tensor([1000], value=0.0),
        "one": constant(1.0),
    }
    run = run_to_end(read(sink_json(tensors, *[kernel("Add", "y one", "y")] * 3000)))
    assert 4000 < run._checkpoints.nbytes <= 20000
    run.seek(1234)
    assert run.tensor("y")[0] == 1234


def test_a_move_that_is_cancelled_leaves_a_valid_run():
    def cancel(_):
        raise KeyboardInterrupt

    run = Run(sample_sink("label_loop"))
    with pytest.raises(KeyboardInterrupt):
        run.resume(progress=cancel)
    assert (run.status, run.position > 0) == ("paused", True)
    run.resume()
    assert run.tensor("y").tolist() == [3, -6, 9, -12]


@pytest.mark.usefixtures("dense_checkpoints")
@pytest.mark.parametrize("case", range(6))
def test_an_order_forced_by_hand_replays_and_looking_ahead_changes_nothing(case):
    rng = random.Random(case)
    sink = compile_graph(RandomModel(case, dynamic=True).graph())
    walked = Run(sink, seed=case)
    for _ in range(15):
        walked.step(rng.randint(-4, 5))
        if ready := [stream.id for stream in walked.state().streams if stream.status == "ready"]:
            walked.step_stream(rng.choice(ready))
        length = walked.length()
        fresh = Run(sink, seed=case, choices=walked.choices)
        fresh.seek(walked.position)
        assert everything(walked) == everything(fresh)
        fresh.resume()
        assert (length.steps, length.complete) == (fresh.position, True)


def test_labels_count_their_hits_and_know_their_last_jump():
    state = run_to_end(sample_sink("label_loop")).state()
    assert [(label.hits, label.last_jump.step) for label in state.labels] == [(3, 10), (1, 15)]


def test_a_tensor_says_when_its_bytes_are_not_its_value():
    run = Run(sample_sink("clobbered"))
    seen = []
    for step in range(3):
        run.seek(step)
        seen.append(run.tensor_state("a").content)
    assert seen == ["unwritten", "valid", "overwritten"]
    assert run.tensor_state("a").last_write.task == 1
    with pytest.raises(InputError, match="no such tensor"):
        run.tensor("nothing")


def test_generated_inputs_are_the_same_under_every_seed():
    sink = read(sink_json({"x": tensor([50]), "ids": tensor([50], "int64")}, inputs=["x", "ids"]))
    first, second = Run(sink, seed=0), Run(sink, seed=5)
    np.testing.assert_array_equal(first.tensor("x"), second.tensor("x"))
    assert set(first.tensor("ids")) == {0, 1}
    assert "generated" in first.notices[0]
