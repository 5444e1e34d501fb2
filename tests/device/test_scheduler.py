"""A slice keeps a heap of streams, while `next_lane` looks at all of them afresh."""

import random

import pytest

from runtime import Run
from tests.support.documents import read, sink_json, task


def random_sink(rng):
    """Some have so many streams on one event that the scheduler treats them as a crowd."""
    streams = rng.choice([2, 3, 24])
    tasks = [task("label_set", stream, label=stream) for stream in range(streams)]
    for stream in range(streams):
        tasks += [task("event_record", stream, event=0), task("event_wait", stream, event=0)]
        for _ in range(rng.randint(0, 5)):
            kind, field, choices = rng.choice(
                [
                    ("event_record", "event", 2),
                    ("event_wait", "event", 2),
                    ("label_goto", "label", streams),
                    ("stream_active", "target", streams),
                ]
            )
            tasks.append(task(kind, stream, **{field: rng.randrange(choices)}))
    return read(sink_json({}, *(t | {"cost_us": rng.choice([0, 1, 1, 2.5])} for t in tasks)))


@pytest.mark.parametrize("seed", range(30))
def test_a_slice_takes_the_streams_in_order_of_simulated_time(seed):
    sink = random_sink(random.Random(seed))
    sliced, single = Run(sink), Run(sink)
    sliced.resume(max_steps=300)
    for index in sliced.history.tasks:
        assert single.device.cursors[single.device.next_lane(0, 0)] == index
        single.step()
    assert vars(single.history) == vars(sliced.history)
    assert single.status == sliced.status
